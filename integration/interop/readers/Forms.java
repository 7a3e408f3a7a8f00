import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.List;
import java.util.StringJoiner;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DecimalType;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowType;

/** Converts between Paimon's values and Tarn's JSON and text forms. */
final class Forms {
  private Forms() {}

  static String json(DataType type, Object value) {
    if (value == null) {
      return "null";
    }
    switch (type.getTypeRoot()) {
      case BOOLEAN: case TINYINT: case SMALLINT: case INTEGER: case BIGINT:
        return text(type, value);
      case FLOAT: case DOUBLE:
        return Double.isFinite(((Number) value).doubleValue()) ? text(type, value) : quote(text(type, value));
      case ARRAY:
        return array(((ArrayType) type).getElementType(), (InternalArray) value);
      case MAP:
        return map((MapType) type, (InternalMap) value);
      case ROW:
        return struct(((RowType) type).getFields(), (InternalRow) value);
      default:
        return quote(text(type, value));
    }
  }

  private static Object element(DataType type, InternalArray array, int i) {
    return InternalArray.createElementGetter(type).getElementOrNull(array, i);
  }

  private static String array(DataType type, InternalArray array) {
    StringJoiner items = new StringJoiner(",", "[", "]");
    for (int i = 0; i < array.size(); i++) {
      items.add(json(type, element(type, array, i)));
    }
    return items.toString();
  }

  private static String map(MapType type, InternalMap map) {
    StringJoiner entries = new StringJoiner(",", "{", "}");
    InternalArray keys = map.keyArray();
    InternalArray values = map.valueArray();
    for (int i = 0; i < map.size(); i++) {
      String key = text(type.getKeyType(), element(type.getKeyType(), keys, i));
      entries.add(quote(key) + ":" + json(type.getValueType(), element(type.getValueType(), values, i)));
    }
    return entries.toString();
  }

  private static String struct(List<DataField> fields, InternalRow row) {
    StringJoiner members = new StringJoiner(",", "{", "}");
    for (int i = 0; i < fields.size(); i++) {
      DataType type = fields.get(i).type();
      members.add(quote(fields.get(i).name()) + ":" + json(type, InternalRow.createFieldGetter(type, i).getFieldOrNull(row)));
    }
    return members.toString();
  }

  private static String text(DataType type, Object value) {
    switch (type.getTypeRoot()) {
      case FLOAT: case DOUBLE:
        return number((Number) value);
      case DECIMAL:
        return ((Decimal) value).toBigDecimal().toPlainString();
      case VARBINARY:
        return Base64.getEncoder().encodeToString((byte[]) value);
      case DATE:
        return LocalDate.ofEpochDay((Integer) value).toString();
      case TIMESTAMP_WITHOUT_TIME_ZONE:
        return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(((Timestamp) value).toLocalDateTime());
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
        return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(((Timestamp) value).toLocalDateTime()) + "Z";
      default:
        return value.toString();
    }
  }

  /** The fewest digits that read back, which toString does not always give before Java 19. */
  private static String number(Number value) {
    double wide = value.doubleValue();
    if (wide == 0 || !Double.isFinite(wide)) {
      return value.toString().replace(".0", "");
    }
    for (int digits = 1; ; digits++) {
      for (RoundingMode mode : List.of(RoundingMode.HALF_EVEN, RoundingMode.UP)) {
        BigDecimal near = new BigDecimal(wide).round(new MathContext(digits, mode)).stripTrailingZeros();
        if ((value instanceof Float ? Float.parseFloat(near.toString()) : Double.parseDouble(near.toString())) == wide) {
          int power = near.precision() - near.scale() - 1;
          boolean plain = Math.abs(wide) >= 1e-6 && Math.abs(wide) < 1e21;
          return plain ? near.toPlainString() : near.scaleByPowerOfTen(-power).toPlainString() + String.format("e%+d", power);
        }
      }
    }
  }

  static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char c : text.toCharArray()) {
      int named = "\"\\\n\r\t".indexOf(c);
      if (named >= 0) {
        quoted.append('\\').append("\"\\nrt".charAt(named));
      } else if (Character.isISOControl(c)) {
        quoted.append(String.format("\\u%04x", (int) c));
      } else {
        quoted.append(c);
      }
    }
    return quoted.append('"').toString();
  }

  static Object parse(DataType type, String text) {
    switch (type.getTypeRoot()) {
      case BOOLEAN: return Boolean.valueOf(text);
      case TINYINT: return Byte.valueOf(text);
      case SMALLINT: return Short.valueOf(text);
      case INTEGER: return Integer.valueOf(text);
      case BIGINT: return Long.valueOf(text);
      case FLOAT: return Float.valueOf(text);
      case DOUBLE: return Double.valueOf(text);
      case VARCHAR: return BinaryString.fromString(text);
      case VARBINARY: return Base64.getDecoder().decode(text);
      case DATE: return Math.toIntExact(LocalDate.parse(text).toEpochDay());
      case DECIMAL:
        return Decimal.fromBigDecimal(new BigDecimal(text), ((DecimalType) type).getPrecision(), ((DecimalType) type).getScale());
      case TIMESTAMP_WITHOUT_TIME_ZONE: case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
        return Timestamp.fromLocalDateTime(LocalDateTime.parse(text.replace("Z", "")));
      default:
        throw new IllegalArgumentException("cannot filter a column of type " + type);
    }
  }
}
