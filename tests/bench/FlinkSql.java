import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Given FILE NAME=VALUE..., runs the statements in the file with those settings, and waits for the
 * job that the last one starts. The time counts from when that job has been planned and submitted
 * to a cluster that is up. */
public final class FlinkSql {
    public static void main(String[] ignored) {
        Resident.serve(FlinkSql::run);
    }

    private static String run(String[] words) throws Exception {
        Configuration settings = new Configuration();
        for (int i = 1; i < words.length; i++) {
            String[] setting = words[i].split("=", 2);
            settings.setString(setting[0], setting[1]);
        }
        TableEnvironment tables = TableEnvironment.create(settings);
        TableResult result = null;
        for (String statement : Files.readString(Path.of(words[0])).split(";\n")) {
            result = tables.executeSql(statement);
        }
        long beganNs = System.nanoTime();
        double cpuBefore = Resident.cpuSeconds();
        result.getJobClient().orElseThrow().getJobExecutionResult().get();
        return "{\"seconds\": " + (System.nanoTime() - beganNs) / 1e9
                + ", \"cpu_s\": " + (Resident.cpuSeconds() - cpuBefore) + "}";
    }
}
