import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaCommittable;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaWriterState;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.sink.TwoPhaseCommittingStatefulSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.SupportsPostCommitTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/**
 * FlinkWordCount ADDRESS FOLDER NAMING: counts the words of the topic "lines" exactly once, and
 * writes every step of each count to "counts", until its input closes. It prints "submitted" once
 * Flink has the job, and obeys two lines of input:
 *
 * <p>"hold": the next transaction to be committed, which a completed checkpoint has prepared, is
 * held back, and "held ID" is printed.
 *
 * <p>"fail": the task that holds it fails, and the job starts again from that checkpoint. "resumed
 * ID" is printed for each transaction that is then committed from the checkpoint's state alone.
 */
public class FlinkWordCount {
    private static final AtomicBoolean HOLD = new AtomicBoolean();
    private static final Semaphore FAIL = new Semaphore(0);

    public static void main(String[] arguments) throws Exception {
        String address = arguments[0];
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(2, settings(arguments[1]));
        flink.fromSource(source(address), WatermarkStrategy.noWatermarks(), "lines")
                .flatMap(FlinkWordCount::split, Types.TUPLE(Types.STRING, Types.LONG))
                .keyBy(step -> step.f0, Types.STRING)
                .sum(1)
                .sinkTo(new Holding<>(sink(address, arguments[2])));

        JobClient job = flink.executeAsync();
        job.getJobExecutionResult().whenComplete((result, failure) -> {
            System.err.println("the job has ended: " + failure);
            Runtime.getRuntime().halt(1);
        });
        System.out.println("submitted");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            switch (line) {
                case "hold" -> HOLD.set(true);
                case "fail" -> FAIL.release();
                default -> throw new IllegalArgumentException(line);
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private static Configuration settings(String folder) {
        return Configuration.fromMap(Map.of(
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1",
                "rest.bind-address", "127.0.0.1",
                "rest.bind-port", "0",
                "io.tmp.dirs", folder,
                "execution.checkpointing.interval", "300 ms",
                "execution.checkpointing.min-pause", "300 ms",
                "restart-strategy.type", "fixed-delay",
                "restart-strategy.fixed-delay.attempts", "5",
                "restart-strategy.fixed-delay.delay", "100 ms"));
    }

    private static void split(String line, Collector<Tuple2<String, Long>> out) {
        for (String word : line.split(" ")) {
            out.collect(Tuple2.of(word, 1L));
        }
    }

    private static KafkaSource<String> source(String address) {
        return KafkaSource.<String>builder()
                .setBootstrapServers(address)
                .setTopics("lines")
                .setGroupId("word-count")
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
    }

    private static KafkaSink<Tuple2<String, Long>> sink(String address, String naming) {
        // The builder's schema names its topic, as POOLING needs.
        KafkaRecordSerializationSchema<Tuple2<String, Long>> schema =
                KafkaRecordSerializationSchema.<Tuple2<String, Long>>builder()
                        .setTopic("counts")
                        .setKeySerializationSchema(step -> bytes(step.f0))
                        .setValueSerializationSchema(step -> bytes(step.f1))
                        .build();
        return KafkaSink.<Tuple2<String, Long>>builder()
                .setBootstrapServers(address)
                .setRecordSerializer(schema)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix("word-count")
                .setTransactionNamingStrategy(TransactionNamingStrategy.valueOf(naming))
                // Longer than a test: what Flink fails to abort must not go away by itself.
                .setProperty("transaction.timeout.ms", "900000")
                .build();
    }

    private static byte[] bytes(Object value) {
        return value.toString().getBytes(StandardCharsets.UTF_8);
    }

    private record HoldingCommitter(Committer<KafkaCommittable> inner)
            implements Committer<KafkaCommittable> {
        @Override
        public void commit(Collection<CommitRequest<KafkaCommittable>> requests)
                throws IOException, InterruptedException {
            for (CommitRequest<KafkaCommittable> request : requests) {
                KafkaCommittable transaction = request.getCommittable();
                if (transaction.getProducer().isEmpty()) {
                    System.out.println("resumed " + transaction.getTransactionalId());
                } else if (HOLD.getAndSet(false)) {
                    System.out.println("held " + transaction.getTransactionalId());
                    FAIL.acquire();
                    throw new IOException("failing as told");
                }
            }
            inner.commit(requests);
        }

        @Override
        public void close() throws IOException {
            try {
                inner.close();
            } catch (Exception failure) {
                throw new IOException(failure);
            }
        }
    }

    /** The connector's sink, unchanged but for a HoldingCommitter in front of its own. */
    private record Holding<T>(KafkaSink<T> inner)
            implements TwoPhaseCommittingStatefulSink<T, KafkaWriterState, KafkaCommittable>,
                    SupportsPostCommitTopology<KafkaCommittable> {
        @Override
        public Committer<KafkaCommittable> createCommitter(CommitterInitContext context) {
            return new HoldingCommitter(inner.createCommitter(context));
        }

        @Override
        public PrecommittingStatefulSinkWriter<T, KafkaWriterState, KafkaCommittable> createWriter(
                WriterInitContext context) throws IOException {
            return inner.createWriter(context);
        }

        @Override
        public PrecommittingStatefulSinkWriter<T, KafkaWriterState, KafkaCommittable> restoreWriter(
                WriterInitContext context, Collection<KafkaWriterState> state) {
            return inner.restoreWriter(context, state);
        }

        @Override
        public SimpleVersionedSerializer<KafkaCommittable> getCommittableSerializer() {
            return inner.getCommittableSerializer();
        }

        @Override
        public SimpleVersionedSerializer<KafkaWriterState> getWriterStateSerializer() {
            return inner.getWriterStateSerializer();
        }

        @Override
        public void addPostCommitTopology(DataStream<CommittableMessage<KafkaCommittable>> stream) {
            inner.addPostCommitTopology(stream);
        }
    }
}
