import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** The mode `steady` of client.h, for the Java client. */
public final class Steady {
    private static volatile boolean inputHasEnded;

    public static void main(String[] words) {
        Map<String, String> arguments = new HashMap<>();
        for (String word : words) {
            String[] pair = word.split("=", 2);
            arguments.put(pair[0], pair[1]);
        }
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", arguments.get("broker"));
        String timeout = arguments.get("timeout_ms");
        if (!timeout.equals("0")) {
            settings.put("request.timeout.ms", timeout);
            settings.put("socket.connection.setup.timeout.ms", timeout);
            settings.put("socket.connection.setup.timeout.max.ms", timeout);
        }
        new Thread(Steady::awaitEndOfInput).start();

        String topic = arguments.get("topic");
        int partitions = Integer.parseInt(arguments.get("partitions"));
        long intervalNs = 1_000_000_000L / Long.parseLong(arguments.get("records_per_s"));
        try (var producer =
                new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.partitionsFor(topic);
            long beganNs = System.nanoTime();
            for (long number = 0; !inputHasEnded; number++) {
                String value = Long.toString(number);
                producer.send(
                        new ProducerRecord<>(topic, (int) (number % partitions), null, value),
                        (place, failure) -> report(value, failure));
                LockSupport.parkNanos(beganNs + (number + 1) * intervalNs - System.nanoTime());
            }
        }
    }

    private static void report(String number, Exception failure) {
        if (failure != null) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        System.out.println(number + " " + System.nanoTime());
    }

    private static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException failure) {
            failure.printStackTrace();
        }
        inputHasEnded = true;
    }
}
