import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * Sends a connector's events to Kafka through the converters that Kafka Connect would use. The
 * arguments are the connector's properties file, the broker, and whether events carry schemas.
 */
public class Debezium {
  private final JsonConverter keys = new JsonConverter();
  private final JsonConverter values = new JsonConverter();
  private final SimpleHeaderConverter headers = new SimpleHeaderConverter();
  private final KafkaProducer<byte[], byte[]> producer;

  private Debezium(String broker, String hasSchemas) {
    keys.configure(Map.of("schemas.enable", hasSchemas), true);
    values.configure(Map.of("schemas.enable", hasSchemas), false);
    var bytes = new ByteArraySerializer();
    producer = new KafkaProducer<>(Map.of("bootstrap.servers", broker), bytes, bytes);
  }

  private ProducerRecord<byte[], byte[]> convert(SourceRecord event) {
    String topic = event.topic();
    var converted = new RecordHeaders();
    for (var header : event.headers()) {
      String name = header.key();
      converted.add(name, headers.fromConnectHeader(topic, name, header.schema(), header.value()));
    }
    byte[] key = keys.fromConnectData(topic, event.keySchema(), event.key());
    byte[] value = values.fromConnectData(topic, event.valueSchema(), event.value());
    return new ProducerRecord<>(
        topic, event.kafkaPartition(), event.timestamp(), key, value, converted);
  }

  private void send(List<SourceRecord> events) throws InterruptedException {
    var deliveries = new ArrayList<Future<?>>();
    for (var event : events) deliveries.add(producer.send(convert(event)));
    try {
      for (var delivery : deliveries) delivery.get();
    } catch (ExecutionException failure) {
      throw new IllegalStateException(failure);
    }
  }

  public static void main(String[] arguments) throws Exception {
    var properties = new Properties();
    properties.load(Files.newBufferedReader(Path.of(arguments[0])));
    var sender = new Debezium(arguments[1], arguments[2]);
    DebeziumEngine.create(Connect.class)
        .using(properties)
        .notifying(
            (events, committer) -> {
              sender.send(events.stream().map(event -> event.value()).toList());
              for (var event : events) committer.markProcessed(event);
              committer.markBatchFinished();
            })
        .build()
        .run();
    // The engine returns only if it failed.
    System.exit(1);
  }
}
