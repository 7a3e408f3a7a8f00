import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs the Flink recipe of docs/kafka.md. The job fails once, at the first click on "/fail". */
public final class Totals {
    /** Passes a page through. */
    public static final class Trip extends ScalarFunction {
        private static final long serialVersionUID = 1;
        private static volatile boolean tripped;

        public String eval(String page) {
            if (page.equals("/fail") && !tripped) {
                tripped = true;
                System.out.println("failing");
                throw new IllegalStateException("on purpose");
            }
            return page;
        }
    }

    public static void main(String[] args) throws Exception {
        Configuration config = new Configuration();
        for (String setting : new String[] {"rest", "jobmanager", "taskmanager"}) {
            config.setString(setting + (setting.equals("rest") ? ".bind-address" : ".bind-host"), "127.0.0.1");
        }
        config.setString("parallelism.default", "2");
        config.setString("execution.checkpointing.interval", "1s");
        config.setString("restart-strategy.type", "fixed-delay");
        config.setString("restart-strategy.fixed-delay.attempts", "5");
        TableEnvironment flink = TableEnvironment.create(config);
        flink.createTemporarySystemFunction("trip", Trip.class);
        for (String statement : Files.readString(Path.of(args[0])).split(";")) {
            if (!statement.isBlank()) {
                flink.executeSql(statement).await();
            }
        }
    }
}
