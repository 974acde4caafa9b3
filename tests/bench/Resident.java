import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;

/** A JVM that stays up, and so warm, from one run to the next. It answers each line of its input,
 * whose words are parted by tabs, with a line of JSON. Any failure ends it. */
final class Resident {
    interface Handler {
        String answer(String[] words) throws Exception;
    }

    static void serve(Handler handler) {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            System.out.println("{}");
            for (String line; (line = input.readLine()) != null; ) {
                System.out.println(handler.answer(line.split("\t")));
            }
        } catch (Throwable failure) {
            fail(failure);
        }
        System.exit(0);
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    /** User plus system time of all threads. */
    static double cpuSeconds() {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        return system.getProcessCpuTime() / 1e9;
    }
}
