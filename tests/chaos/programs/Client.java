import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Apache Kafka's own client behind the commands that run.py describes. */
public final class Client {
    private static final String PADDING = ".".repeat(200);
    private static final CountDownLatch INPUT_CLOSED = new CountDownLatch(1);

    private Client() {}

    public static void main(String[] words) throws InterruptedException {
        Thread watcher = new Thread(Client::awaitEndOfInput);
        watcher.setDaemon(true);
        watcher.start();
        Map<String, Object> settings = new HashMap<>(Map.of(
            "bootstrap.servers", words[1], "reconnect.backoff.max.ms", 500,
            "retry.backoff.max.ms", 300));
        if (words[0].equals("produce"))
            produce(settings, words[2], Integer.parseInt(words[3]), Integer.parseInt(words[4]));
        else if (words[0].equals("copy"))
            Copier.copy(settings, words[2], Integer.parseInt(words[3]), words[4], words[5]);
        else
            consume(settings, words[2], words[3]);
    }

    private static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException failure) {
            System.err.println(failure);
        }
        INPUT_CLOSED.countDown();
    }

    static boolean goesOn(long pauseMicroseconds) throws InterruptedException {
        return !INPUT_CLOSED.await(pauseMicroseconds, TimeUnit.MICROSECONDS);
    }

    static void event(Object... words) {
        System.out.println(Stream.of(words).map(String::valueOf).collect(Collectors.joining(" ")));
    }

    private static void produce(Map<String, Object> settings, String topic, int partitions, int rate)
            throws InterruptedException {
        settings.put("request.timeout.ms", 2000);
        settings.put("compression.type", "lz4");
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            for (int number = 0; goesOn(1_000_000 / rate); number++) {
                int partition = number % partitions;
                String value = "java-" + number;
                event("sent", partition, value);
                var record = new ProducerRecord<>(topic, partition, PADDING, value);
                producer.send(record, (stored, failure) -> {
                    if (failure == null) {
                        event("acked", partition, value, stored.offset());
                    } else {
                        event("unknown", partition, value);
                        System.err.println(value + " " + failure);
                    }
                });
            }
        }
    }

    private static void commit(KafkaConsumer<String, String> consumer, String group,
            Map<TopicPartition, OffsetAndMetadata> positions) {
        var offsets = Map.copyOf(positions);
        long began = System.nanoTime() / 1000;
        try {
            consumer.commitSync(offsets);
            long ended = System.nanoTime() / 1000;
            offsets.forEach(
                (at, to) -> event("committed", at.partition(), group, to.offset(), began, ended));
            positions.clear();
        } catch (KafkaException failure) {
            offsets.forEach((at, to) -> event("attempted", at.partition(), group, to.offset()));
            System.err.println(failure);
        }
    }

    private static void consume(Map<String, Object> settings, String topic, String group)
            throws InterruptedException {
        settings.putAll(Map.of(
            "group.id", group, "enable.auto.commit", false, "auto.offset.reset", "earliest",
            "session.timeout.ms", 30000, "heartbeat.interval.ms", 500,
            "isolation.level", "read_committed",
            "partition.assignment.strategy", RangeAssignor.class.getName()));
        Map<TopicPartition, OffsetAndMetadata> positions = new HashMap<>();
        var text = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, text, text)) {
            consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
                @Override
                public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                    positions.clear();
                }

                @Override
                public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}
            });
            while (goesOn(50_000)) {
                for (var record : consumer.poll(Duration.ofMillis(50))) {
                    event("read", record.partition(), record.value(), record.offset(), group);
                    positions.put(new TopicPartition(topic, record.partition()),
                        new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), ""));
                }
                if (!positions.isEmpty())
                    commit(consumer, group, positions);
            }
        }
    }
}
