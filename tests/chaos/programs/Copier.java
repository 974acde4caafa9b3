import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Client's command `copy`. */
final class Copier {
    private static final int ABORT_EVERY = 5;

    private final KafkaProducer<String, String> producer;
    private final KafkaConsumer<String, String> consumer;
    private final String target;

    private Copier(Map<String, Object> settings, String id, String target) {
        Map<String, Object> writing = new HashMap<>(settings);
        writing.putAll(Map.of("transactional.id", id, "request.timeout.ms", 2000));
        Map<String, Object> reading = new HashMap<>(settings);
        reading.putAll(Map.of(
            "group.id", id, "enable.auto.commit", false, "auto.offset.reset", "earliest"));
        producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer());
        consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
        this.target = target;
    }

    static void copy(Map<String, Object> settings, String topic, int partitions, String target,
            String run) throws InterruptedException {
        Copier copier = new Copier(settings, run.split("\\.")[0], target);
        persist(copier.producer::initTransactions);
        Client.event("ready", run, System.nanoTime() / 1000);
        try {
            copier.copyAll(
                IntStream.range(0, partitions).mapToObj(i -> new TopicPartition(topic, i)).toList(),
                run);
        } catch (KafkaException failure) {
            if (!isFencing(failure))
                throw failure;
            Client.event("fenced", run);
        }
    }

    private static boolean isFencing(Throwable failure) {
        return failure instanceof ProducerFencedException
            || failure instanceof InvalidProducerEpochException
            || (failure != null && isFencing(failure.getCause()));
    }

    private static void persist(Runnable call) {
        while (true) {
            try {
                call.run();
                return;
            } catch (TimeoutException failure) {
                System.err.println(failure);
            }
        }
    }

    private void copyAll(List<TopicPartition> partitions, String run) throws InterruptedException {
        consumer.assign(partitions);
        for (int number = 1; Client.goesOn(50_000);) {
            var records = consumer.poll(Duration.ofMillis(50));
            if (records.isEmpty())
                continue;
            String transaction = run + "." + number;
            if (transact(transaction, records, number++ % ABORT_EVERY != 0))
                continue;
            persist(producer::abortTransaction);
            Client.event("undone", transaction);
            var committed = consumer.committed(Set.copyOf(partitions));
            for (var at : partitions)
                consumer.seek(at, committed.get(at) == null ? 0 : committed.get(at).offset());
        }
    }

    /** False if it has to be aborted. */
    private boolean transact(String transaction, ConsumerRecords<String, String> records,
            boolean commits) {
        producer.beginTransaction();
        try {
            for (var record : records) {
                String value = transaction + ":" + record.offset();
                Client.event("copied", record.partition(), value);
                producer.send(new ProducerRecord<>(target, record.partition(), null, value));
            }
            persist(() ->
                producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata()));
            producer.flush();
            if (commits) {
                Client.event("asked", transaction, System.nanoTime() / 1000);
                persist(producer::commitTransaction);
                Client.event("confirmed", transaction);
            }
            return commits;
        } catch (KafkaException failure) {
            if (isFencing(failure))
                throw failure;
            System.err.println(transaction + " " + failure + " " + failure.getCause());
            return false;
        }
    }
}
