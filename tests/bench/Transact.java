import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Transact BROKER TOPIC COUNT: transaction N holds one record, N in 100 decimal digits. It makes
 * twice COUNT, and prints the seconds that the second half took. */
public final class Transact {
    public static void main(String[] words) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", words[0]);
        settings.put("transactional.id", words[1]);
        settings.put("linger.ms", 0);
        int count = Integer.parseInt(words[2]);
        try (var producer =
                new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            long beganNs = 0;
            for (int number = 0; number < 2 * count; number++) {
                if (number == count) {
                    beganNs = System.nanoTime();
                }
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(words[1], String.format("%0100d", number)));
                producer.commitTransaction();
            }
            System.out.println("{\"seconds\": " + (System.nanoTime() - beganNs) / 1e9 + "}");
        }
    }
}
