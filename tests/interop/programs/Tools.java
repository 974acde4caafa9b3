import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.kafka.common.utils.Exit;

/**
 * Runs Kafka's tools one after another in one JVM, since starting one takes far longer than most
 * tools do. A line of input is a main class and its arguments, separated by tabs. The tool's output
 * is followed by a NUL, its exit status and a newline.
 */
public class Tools {
    private static final BlockingQueue<Integer> STATUSES = new LinkedBlockingQueue<>();

    public static void main(String[] unused) throws Exception {
        // Tools count on exit() never returning, and would catch whatever it threw.
        Exit.setExitProcedure((status, message) -> {
            STATUSES.add(status);
            new Semaphore(0).acquireUninterruptibly();
        });
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split("\t");
            new Thread(() -> STATUSES.add(run(words))).start();
            int status = STATUSES.take();
            System.out.println("\0" + status);
        }
        Runtime.getRuntime().halt(0);
    }

    private static int run(String[] words) {
        try {
            Method main = Class.forName(words[0]).getMethod("main", String[].class);
            main.invoke(null, (Object) Arrays.copyOfRange(words, 1, words.length));
            return 0;
        } catch (ReflectiveOperationException failure) {
            failure.printStackTrace();
            return 1;
        }
    }
}
