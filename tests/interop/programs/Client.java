import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndTimestamp;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.RoundRobinAssignor;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client behind the command line that clients.py describes. */
public final class Client {
    private static final Duration POLL_WAIT = Duration.ofMillis(100);

    private final String topic;
    private final Map<String, String> options = new HashMap<>();
    private final Map<String, Object> settings = new HashMap<>();

    private Client(String[] arguments) {
        settings.put("bootstrap.servers", arguments[1]);
        topic = arguments[2];
        for (int i = 3; i < arguments.length; i++) {
            String[] option = arguments[i].split("=", 2);
            options.put(option[0], option[1]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Client client = new Client(arguments);
        switch (arguments[0]) {
            case "produce" -> client.produce();
            case "replay" -> client.replay();
            case "member" -> client.member();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    private void produce() throws IOException, InterruptedException, ExecutionException {
        settings.put("compression.type", options.get("codec"));
        Integer partition =
                options.containsKey("partition") ? Integer.valueOf(options.get("partition")) : null;
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            List<Future<RecordMetadata>> reports = new ArrayList<>();
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] fields = line.split("\t");
                Long time = Long.valueOf(fields[0]);
                var record = new ProducerRecord<>(topic, partition, time, fields[1], fields[2]);
                record.headers().add("source", "weather".getBytes(StandardCharsets.UTF_8));
                reports.add(producer.send(record));
            }
            for (Future<RecordMetadata> report : reports) {
                report.get();
            }
        }
    }

    private void replay() {
        settings.put("isolation.level", options.getOrDefault("isolation", "read_uncommitted"));
        try (var consumer = newConsumer()) {
            List<TopicPartition> partitions = new ArrayList<>();
            consumer.partitionsFor(topic)
                    .forEach(info -> partitions.add(new TopicPartition(topic, info.partition())));
            consumer.assign(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            for (TopicPartition partition : partitions) {
                consumer.seek(partition, start(consumer, partition, ends.get(partition)));
            }
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                print(consumer.poll(POLL_WAIT));
            }
        }
    }

    private long start(KafkaConsumer<String, String> consumer, TopicPartition partition, long end) {
        if (options.containsKey("offset")) {
            return Long.parseLong(options.get("offset"));
        }
        Long time = Long.valueOf(options.get("time"));
        OffsetAndTimestamp found = consumer.offsetsForTimes(Map.of(partition, time)).get(partition);
        return found == null ? end : found.offset();
    }

    private void member() {
        Class<?> assignor = switch (options.get("assignor")) {
            case "cooperative-sticky" -> CooperativeStickyAssignor.class;
            case "roundrobin" -> RoundRobinAssignor.class;
            default -> RangeAssignor.class;
        };
        settings.put("partition.assignment.strategy", assignor.getName());
        settings.put("group.id", options.get("group"));
        settings.put("auto.offset.reset", "earliest");
        settings.put("heartbeat.interval.ms", 200);
        if (options.containsKey("instance")) {
            settings.put("group.instance.id", options.get("instance"));
        }
        try (var consumer = newConsumer()) {
            wakeAtEndOfInput(consumer);
            consumer.subscribe(List.of(topic), new Announcer());
            while (true) {
                ConsumerRecords<String, String> records = consumer.poll(POLL_WAIT);
                print(records);
                if (!records.isEmpty()) {
                    consumer.commitSync();
                }
            }
        } catch (WakeupException stopped) {
            System.out.flush();
        }
    }

    private KafkaConsumer<String, String> newConsumer() {
        settings.put("check.crcs", true);
        settings.put("enable.auto.commit", false);
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private static void wakeAtEndOfInput(KafkaConsumer<String, String> consumer) {
        Thread watcher = new Thread(() -> {
            try {
                System.in.readAllBytes();
            } catch (IOException failure) {
                failure.printStackTrace();
            }
            consumer.wakeup();
        });
        watcher.setDaemon(true);
        watcher.start();
    }

    private static void print(ConsumerRecords<String, String> records) {
        StringBuilder lines = new StringBuilder();
        for (ConsumerRecord<String, String> record : records) {
            StringJoiner headers = new StringJoiner(",");
            for (Header header : record.headers()) {
                headers.add(header.key() + "=" + new String(header.value(), StandardCharsets.UTF_8));
            }
            lines.append(String.format("%d\t%d\t%d\t%s\t%s\t%s%n", record.partition(),
                    record.offset(), record.timestamp(), record.key(), record.value(), headers));
        }
        System.out.print(lines);
    }

    private static final class Announcer implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            announce("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            announce("revoked", partitions);
        }

        private static void announce(String event, Collection<TopicPartition> partitions) {
            StringBuilder line = new StringBuilder("rebalanced: " + event);
            partitions.forEach(partition -> line.append(" [" + partition.partition() + "]"));
            System.err.println(line);
        }
    }
}
