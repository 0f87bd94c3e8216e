import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Deduplicates JSON events by their id with Kafka Streams, tuned for throughput. */
public final class Deduplicate {
  private static final String STORE = "seen";
  private static final Duration WINDOW = Duration.ofDays(1);
  private static final JsonFactory JSON = new JsonFactory();

  /** Takes the broker, the application's ID, the state directory, and the input, output and error topics. */
  public static void main(String[] args) {
    var settings = new Properties();
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[0]);
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, args[1]);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, args[2]);
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, 2);
    settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.ByteArraySerde.class);
    settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.ByteArraySerde.class);
    // The default of 100 ms favours latency.
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 2000);
    settings.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, "lz4");
    settings.put(ProducerConfig.BATCH_SIZE_CONFIG, 256 << 10);
    settings.put(ProducerConfig.BUFFER_MEMORY_CONFIG, 64 << 20);

    var streams = new KafkaStreams(topology(args[3], args[4], args[5]), settings);
    streams.setStateListener((state, before) -> {
      if (state == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    streams.start();
  }

  private static Topology topology(String input, String output, String errors) {
    var builder = new StreamsBuilder();
    // A window store would expire the IDs itself, but its range reads cannot use RocksDB's Bloom filters.
    // The record cache is left off, since no ID is written twice.
    builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(STORE), Serdes.ByteArray(), Serdes.Long()));
    KStream<byte[], byte[]> byId = builder.<byte[], byte[]>stream(input).selectKey((key, event) -> idOf(event));
    byId.filter((id, event) -> id == null).to(errors);
    byId.filter((id, event) -> id != null)
        .repartition(Repartitioned.as("by-id"))
        .processValues(Decider::new, STORE)
        .split()
        .branch((id, verdict) -> verdict.isDuplicate(), writeTo(errors))
        .defaultBranch(writeTo(output));
    return builder.build();
  }

  private static Branched<byte[], Verdict> writeTo(String topic) {
    return Branched.withConsumer(verdicts -> verdicts.mapValues(Verdict::event).to(topic));
  }

  /** Returns null unless the event is one well-formed JSON object whose id is a string. */
  private static byte[] idOf(byte[] event) {
    if (event == null) {
      return null;
    }
    try (JsonParser parser = JSON.createParser(event)) {
      if (parser.nextToken() != JsonToken.START_OBJECT) {
        return null;
      }
      byte[] id = null;
      for (String name; (name = parser.nextFieldName()) != null; parser.skipChildren()) {
        if (parser.nextToken() == JsonToken.VALUE_STRING && name.equals("id")) {
          id = parser.getText().getBytes(StandardCharsets.UTF_8);
        }
      }
      return parser.nextToken() == null ? id : null;
    } catch (IOException malformed) {
      return null;
    }
  }

  private record Verdict(byte[] event, boolean isDuplicate) {}

  /** Stores when each ID expires, and deletes the expired ones every hour. */
  private static final class Decider implements FixedKeyProcessor<byte[], byte[], Verdict> {
    private FixedKeyProcessorContext<byte[], Verdict> context;
    private KeyValueStore<byte[], Long> expiries;

    @Override
    public void init(FixedKeyProcessorContext<byte[], Verdict> context) {
      this.context = context;
      expiries = context.getStateStore(STORE);
      context.schedule(Duration.ofHours(1), PunctuationType.WALL_CLOCK_TIME, this::deleteExpired);
    }

    @Override
    public void process(FixedKeyRecord<byte[], byte[]> record) {
      long now = context.currentSystemTimeMs();
      Long expiry = expiries.get(record.key());
      boolean isDuplicate = expiry != null && now < expiry;
      if (!isDuplicate) {
        expiries.put(record.key(), now + WINDOW.toMillis());
      }
      context.forward(record.withValue(new Verdict(record.value(), isDuplicate)));
    }

    private void deleteExpired(long now) {
      try (var all = expiries.all()) {
        all.forEachRemaining(entry -> {
          if (entry.value <= now) {
            expiries.delete(entry.key);
          }
        });
      }
    }
  }
}
