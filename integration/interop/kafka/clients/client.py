"""librdkafka, as doc.go describes."""

import sys
import threading
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition


def consumer_of(servers: str, group: str) -> Consumer:
    return Consumer({
        "bootstrap.servers": servers, "group.id": group, "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 100, "heartbeat.interval.ms": 200,
    })


def produce(servers: str, transactional_id: str | None) -> None:
    config: dict[str, Any] = {"bootstrap.servers": servers, "enable.idempotence": True, "compression.type": "lz4"}
    if transactional_id:
        config |= {"transactional.id": transactional_id, "compression.type": "gzip"}
    producer, outsider = Producer(config), consumer_of(servers, "txn")
    if transactional_id:
        producer.init_transactions()

    def check(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    for line in sys.stdin:
        match line.split():
            case ["send", first, end]:
                for n in range(int(first), int(end)):
                    producer.produce("s", str(n), f"key{n % 20}", on_delivery=check)
            case ["flush"]:
                producer.flush()
            case ["begin"]:
                producer.begin_transaction()
            case ["position", offset]:
                producer.send_offsets_to_transaction([TopicPartition("s", 0, int(offset))], outsider.consumer_group_metadata())
            case ["commit"]:
                producer.commit_transaction()
            case ["abort"]:
                producer.abort_transaction()
            case _:
                raise ValueError(line)
        print("done", flush=True)
    outsider.close()


def consume(servers: str) -> None:
    waiting = threading.Thread(target=sys.stdin.read)
    waiting.start()
    consumer, held = consumer_of(servers, "g"), 0
    consumer.subscribe(["s"])
    while waiting.is_alive():
        for message in consumer.consume(1000, 0.1):
            if message.error():
                raise KafkaException(message.error())
            print("read", (message.value() or b"").decode())
        if held != len(consumer.assignment()):
            held = len(consumer.assignment())
            print("holds", held)
        sys.stdout.flush()
    consumer.close()


if sys.argv[2] == "consume":
    consume(sys.argv[1])
else:
    produce(sys.argv[1], sys.argv[3] if len(sys.argv) > 3 else None)
