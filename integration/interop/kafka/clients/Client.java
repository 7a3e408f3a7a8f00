import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client, as doc.go describes. */
public final class Client {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    public static void main(String[] args) throws Exception {
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", args[0]));
        if (args[1].equals("consume")) {
            consume(config);
        } else {
            produce(config, args.length > 2 ? args[2] : null);
        }
    }

    private static KafkaConsumer<String, String> consumer(Map<String, Object> config, String group) {
        Map<String, Object> own = new HashMap<>(config);
        own.putAll(Map.of("group.id", group, "auto.offset.reset", "earliest", "enable.auto.commit", false,
                "isolation.level", "read_committed", "heartbeat.interval.ms", 200));
        return new KafkaConsumer<>(own, new StringDeserializer(), new StringDeserializer());
    }

    private static void produce(Map<String, Object> config, String transactionalId) throws Exception {
        ConsumerGroupMetadata group;
        try (var outsider = consumer(config, "txn")) {
            group = outsider.groupMetadata();
        }
        config.put("compression.type", transactionalId == null ? "snappy" : "zstd");
        if (transactionalId != null) {
            config.put("transactional.id", transactionalId);
        }
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            if (transactionalId != null) {
                producer.initTransactions();
            }
            List<Future<?>> sent = new ArrayList<>();
            for (String line = INPUT.readLine(); line != null; line = INPUT.readLine()) {
                String[] words = line.split(" ");
                switch (words[0]) {
                    case "send" -> {
                        for (int n = Integer.parseInt(words[1]); n < Integer.parseInt(words[2]); n++) {
                            sent.add(producer.send(new ProducerRecord<>("s", "key" + n % 20, "" + n)));
                        }
                    }
                    case "flush" -> {
                        for (Future<?> each : sent) {
                            each.get();
                        }
                    }
                    case "begin" -> producer.beginTransaction();
                    case "position" -> producer.sendOffsetsToTransaction(
                            Map.of(new TopicPartition("s", 0), new OffsetAndMetadata(Long.parseLong(words[1]))), group);
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    default -> throw new IllegalArgumentException(line);
                }
                System.out.println("done");
            }
        }
    }

    private static void consume(Map<String, Object> config) {
        Thread input = new Thread(() -> INPUT.lines().count());
        input.start();
        try (var consumer = consumer(config, "g")) {
            consumer.subscribe(List.of("s"));
            for (int held = 0; input.isAlive(); ) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println("read " + record.value()));
                if (held != consumer.assignment().size()) {
                    held = consumer.assignment().size();
                    System.out.println("holds " + held);
                }
                try {
                    if (held > 0) {
                        consumer.commitSync();
                    }
                } catch (RebalanceInProgressException e) {
                    System.err.println(e);
                }
            }
        }
    }
}
