import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/** S1 in Kafka Streams. "start INPUT OUTPUT SIZE_MS NAME=VALUE..." starts an application with those
 * settings, and "stop" closes it. Records are keyed by item, so it need not repartition them. */
public final class StreamsTotals {
    private record Sale(long timeMs, long price) {}

    private record Totals(long sales, long total) {}

    private static final JsonFactory JSON = new JsonFactory();

    private static final Serde<Sale> SALES = Serdes.serdeFrom(
            (topic, sale) -> {
                throw new UnsupportedOperationException("sales are only read");
            },
            (topic, bytes) -> parse(bytes));

    private static final Serde<Totals> TOTALS = Serdes.serdeFrom(
            (topic, totals) -> totals == null
                    ? null
                    : ByteBuffer.allocate(16).putLong(totals.sales).putLong(totals.total).array(),
            (topic, bytes) -> {
                if (bytes == null) {
                    return null;
                }
                ByteBuffer fields = ByteBuffer.wrap(bytes);
                return new Totals(fields.getLong(), fields.getLong());
            });

    private static KafkaStreams streams;

    public static void main(String[] ignored) {
        Resident.serve(words -> {
            if (words[0].equals("start")) {
                start(words);
            } else {
                streams.close();
            }
            return "{}";
        });
    }

    private static void start(String[] words) {
        Properties settings = new Properties();
        for (int i = 4; i < words.length; i++) {
            String[] setting = words[i].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        Duration size = Duration.ofMillis(Long.parseLong(words[3]));
        streams = new KafkaStreams(topology(words[1], words[2], size), settings);
        streams.setUncaughtExceptionHandler(failure -> {
            Resident.fail(failure);
            return null;
        });
        streams.start();
    }

    /** The store's cache and suppress() spare the changelog a record for every sale, which
     * EmitStrategy.onWindowClose() would not: it turns the cache off. */
    private static Topology topology(String input, String output, Duration size) {
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(input, Consumed.with(Serdes.String(), SALES)
                        .withTimestampExtractor((record, last) -> ((Sale) record.value()).timeMs))
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeWithNoGrace(size))
                .aggregate(
                        () -> new Totals(0, 0),
                        (item, sale, sum) -> new Totals(sum.sales + 1, sum.total + sale.price),
                        store(size))
                .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
                .toStream()
                .map(StreamsTotals::result)
                .to(output, Produced.with(Serdes.String(), Serdes.String()));
        return builder.build();
    }

    private static Materialized<String, Totals, WindowStore<Bytes, byte[]>> store(Duration size) {
        return Materialized.<String, Totals>as(
                        Stores.inMemoryWindowStore("totals", size.multipliedBy(2), size, false))
                .withKeySerde(Serdes.String())
                .withValueSerde(TOTALS);
    }

    /** Jackson's streaming parser, which builds no tree and decodes no string that is not used. */
    private static Sale parse(byte[] bytes) {
        try (JsonParser parser = JSON.createParser(bytes)) {
            long timeMs = 0;
            long price = 0;
            parser.nextToken();
            for (String name; (name = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (name) {
                    case "ts" -> timeMs = parser.getLongValue();
                    case "price" -> price = parser.getLongValue();
                    default -> parser.skipChildren();
                }
            }
            return new Sale(timeMs, price);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static KeyValue<String, String> result(Windowed<String> pane, Totals totals) {
        return KeyValue.pair(pane.key(), "{\"item\":\"" + pane.key()
                + "\",\"window_start\":\"" + pane.window().startTime()
                + "\",\"window_end\":\"" + pane.window().endTime()
                + "\",\"sales\":" + totals.sales + ",\"total\":" + totals.total + "}");
    }
}
