import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.annotation.JsonProperty;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.table.source.StreamTableScan;
import org.apache.paimon.types.RowType;

/** Answers each line of standard input, a request of package interop, with Paimon's Java reader. */
public final class Read {
  /** Jackson fills these in. */
  static final class Request {
    public Map<String, String> catalog = Map.of();
    public Map<String, String> options = Map.of();
    public Map<String, String> where = Map.of();
    public List<String> columns = List.of();
    public String database;
    public String table;
    @JsonProperty("null") public String nullColumn;
    public boolean changes;
  }

  private Read() {}

  public static void main(String[] args) throws IOException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    System.setOut(System.err); // libraries print too
    ObjectMapper mapper = new ObjectMapper();
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        out.println(answer(mapper.readValue(line, Request.class)));
      } catch (Exception | AssertionError e) {
        StringBuilder message = new StringBuilder(e.toString());
        for (Throwable cause = e.getCause(); cause != null; cause = cause.getCause()) {
          message.append(", from ").append(cause);
        }
        out.println("{\"error\":" + Forms.quote(message.toString()) + "}");
      }
    }
    System.exit(0); // Paimon leaves threads running
  }

  private static String answer(Request request) throws Exception {
    Map<String, String> options = new HashMap<>(request.catalog);
    options.put("cache-enabled", "false");
    Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(options)));
    try {
      return read(catalog.getTable(Identifier.create(request.database, request.table)).copy(request.options), request);
    } finally {
      catalog.close();
    }
  }

  private static String read(Table table, Request request) throws IOException {
    List<Predicate> filters = filters(table.rowType(), request);
    ReadBuilder builder = table.newReadBuilder().withFilter(filters);
    if (!request.columns.isEmpty()) {
      builder = builder.withReadType(table.rowType().project(request.columns));
    }
    RowType type = builder.readType();
    List<String> rows = new ArrayList<>();
    int files = 0;
    for (Split split : request.changes ? changes(table, builder) : builder.newScan().plan().splits()) {
      files += split instanceof DataSplit ? ((DataSplit) split).dataFiles().size() : 0;
      int before = rows.size();
      try (RecordReader<InternalRow> reader = builder.newRead().executeFilter().createReader(split)) {
        reader.forEachRemaining(row -> {
          String json = Forms.json(type, row);
          rows.add(request.changes ? "{\"_op\":\"" + row.getRowKind().shortString() + "\"," + json.substring(1) : json);
        });
      }
      // Engines answer COUNT(*) with this, and open no file.
      long read = rows.size() - before;
      if (filters.isEmpty() && !request.changes && split.mergedRowCount().orElse(read) != read) {
        throw new IllegalStateException("a split of " + read + " rows claims " + split.mergedRowCount());
      }
    }
    return "{\"files\":" + files + ",\"rows\":[" + String.join(",", rows) + "]}";
  }

  private static List<Predicate> filters(RowType type, Request request) {
    PredicateBuilder builder = new PredicateBuilder(type);
    List<Predicate> filters = new ArrayList<>();
    request.where.forEach((column, text) ->
        filters.add(builder.equal(builder.indexOf(column), Forms.parse(type.getField(column).type(), text))));
    if (request.nullColumn != null) {
      filters.add(builder.isNull(builder.indexOf(request.nullColumn)));
    }
    return filters;
  }

  /** Follows the table as a streaming job would, until it has seen the latest snapshot. */
  private static List<Split> changes(Table table, ReadBuilder builder) {
    long latest = table.latestSnapshot().orElseThrow().id();
    StreamTableScan scan = builder.newStreamScan();
    List<Split> splits = new ArrayList<>();
    for (Long next = null; next == null || next <= latest; ) {
      splits.addAll(scan.plan().splits());
      Long before = next;
      next = scan.checkpoint();
      if (next == null || next.equals(before)) {
        throw new IllegalStateException("the streaming scan is stuck at snapshot " + next);
      }
    }
    return splits;
  }
}
