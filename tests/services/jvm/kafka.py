"""Kafka as one node, with a listener for each way to log in."""

import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from ..process import HOST, accepts_connections, free_port
from .runtime import jars, java, running_jvm

PATIENCE_SECONDS = 60
PROTOCOLS = {
    "OPEN": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_SSL",
    "CONTROLLER": "PLAINTEXT",
}
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "OPEN",
    "log.dirs": "data",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # After a kill, the next start waits until the controller has given up on the last.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    # Records with an old timestamp would be deleted in the middle of a test.
    "log.retention.ms": -1,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": "keystore.pem",
    "ssl.truststore.type": "PEM",
    "ssl.truststore.location": "client.pem",
    "listener.name.tls.ssl.client.auth": "requested",
    "listener.name.mutual.ssl.client.auth": "required",
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
}

# A value, or the arguments of Producer.produce: value, key, partition, headers and timestamp.
Record = bytes | Mapping[str, Any] | None
Partition = tuple[str, int]


def _self_signed(directory: Path, name: str) -> tuple[Path, Path]:
    certificate, key = directory / f"{name}.pem", directory / f"{name}.key"
    openssl = str(Path(sys.executable).with_name("openssl"))
    make = [openssl, "req", "-x509", "-newkey", "rsa:2048", "-noenc"]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(
        [*make, *names, "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    return certificate, key


def _await(condition: Callable[[], object]) -> None:
    """A refusal by the broker counts as not yet."""
    deadline, refusal = time.monotonic() + PATIENCE_SECONDS, None
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except KafkaException as error:
            refusal = error
        time.sleep(0.02)
    raise TimeoutError("Kafka did not get there") from refusal


class Kafka:
    """A broker that a test can stop, and start again on the same data and ports."""

    user = "test"
    password = "kafka-test-secret"

    def __init__(self, directory: Path, is_tuned: bool = False) -> None:
        """A tuned one is slower to start, and faster in the long run."""
        self._directory = directory
        self._ports = {name: free_port() for name in PROTOCOLS}
        self._stack = ExitStack()
        self._java = java(jars("kafka"), heap_mb=1024 if is_tuned else 512)
        self._java += ["-Djava.io.tmpdir=.", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self._java += ["-XX:TieredStopAtLevel=4"] if is_tuned else ["-XX:+UseSerialGC"]
        self.address = self._address("OPEN")
        # The first takes a client's certificate if there is one, and the second insists on it.
        self.tls_address = self._address("TLS")
        self.mutual_tls_address = self._address("MUTUAL")
        self.sasl_address = self._address("SASL")
        self.ca_file, key = _self_signed(directory, "broker")
        self.cert_file, self.key_file = _self_signed(directory, "client")
        (directory / "keystore.pem").write_text(key.read_text() + self.ca_file.read_text())

    def __enter__(self) -> "Kafka":
        lines = [f"{name}={value}\n" for name, value in self._settings().items()]
        (self._directory / "kafka.properties").write_text("".join(lines))
        tool = [*map(str, self._java), "kafka.tools.StorageTool", "format"]
        cluster = ["--cluster-id", uuid.uuid4().hex[:21] + "A", "--config", "kafka.properties"]
        login = ["--add-scram", f"SCRAM-SHA-256=[name={self.user},password={self.password}]"]
        subprocess.run(
            [*tool, *cluster, *login], cwd=self._directory, stdout=subprocess.DEVNULL, check=True
        )
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def _address(self, listener: str) -> str:
        return f"{HOST}:{self._ports[listener]}"

    def _settings(self) -> dict[str, object]:
        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{self.user}="{self.password}";'
        scram = f"{modules}.scram.ScramLoginModule required;"
        return SETTINGS | {
            "controller.quorum.voters": f"1@{self._address('CONTROLLER')}",
            "listeners": ",".join(f"{name}://{self._address(name)}" for name in PROTOCOLS),
            "listener.security.protocol.map": ",".join(map(":".join, PROTOCOLS.items())),
            "listener.name.sasl.plain.sasl.jaas.config": plain,
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        }

    def _client_config(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0}

    def start(self) -> None:
        """Does nothing if it runs already."""
        if accepts_connections(self._ports["OPEN"]):
            return
        self._process = self._stack.enter_context(
            running_jvm(
                [*self._java, "kafka.Kafka", "kafka.properties"],
                self._directory,
                ready=lambda: all(map(accepts_connections, self._ports.values())),
            )
        )
        self._admin = AdminClient(self._client_config())
        _await(lambda: self._admin.list_topics(timeout=5).brokers)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait(timeout=PATIENCE_SECONDS)
        self._stack.close()

    def kill(self) -> None:
        self._stack.close()

    def create_topic(self, partitions: int = 1, name: str | None = None, **config: object) -> str:
        """An underscore in a setting's name stands for a dot."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        settings = {key.replace("_", "."): str(value) for key, value in config.items()}
        self._admin.create_topics([NewTopic(name, partitions, config=settings)])[name].result()
        _await(lambda: len(self.end_offsets(name)) == partitions)
        return name

    def delete_topic(self, name: str) -> None:
        self._admin.delete_topics([name])[name].result()
        _await(lambda: name not in self._admin.list_topics(timeout=5).topics)

    def end_offsets(self, topic: str) -> dict[Partition, int]:
        # Asking for one topic by its name could create it.
        found = self._admin.list_topics(timeout=PATIENCE_SECONDS).topics.get(topic)
        if not found or not found.partitions:
            return {}
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(topic, number): latest for number in found.partitions}
        answers = self._admin.list_offsets(wanted)
        return {(topic, each.partition): end.result().offset for each, end in answers.items()}

    def producer(self, **config: Any) -> Producer:
        """An underscore stands for a dot, except in the name of a callback."""
        settings = {
            key if callable(value) else key.replace("_", "."): value
            for key, value in config.items()
        }
        return Producer(self._client_config() | settings)

    def send(self, topic: str, records: Iterable[Record], **config: Any) -> None:
        """Returns once the broker has them all. The settings are those of `producer`."""
        errors: list[KafkaError] = []
        reports = {"delivery.report.only.error": True, "on_delivery": lambda e, _: errors.append(e)}
        # One request at a time keeps the order if one is repeated.
        usual = {"max.in.flight": 1, "message.max.bytes": 100 << 20}
        producer = self.producer(**usual | config | reports)
        producer.list_topics(topic, timeout=PATIENCE_SECONDS)
        for record in records:
            arguments: Any = record if isinstance(record, Mapping) else {"value": record}
            while True:
                try:
                    producer.produce(topic, **arguments)
                    break
                except BufferError:
                    producer.poll(0.01)
        if producer.flush(PATIENCE_SECONDS) or errors:
            raise RuntimeError(f"Kafka did not take every record: {errors[:1] or 'timed out'}")

    def read(self, topic: str, count: int) -> list[Message]:
        """Waits for the topic, and for its first `count` records."""
        _await(lambda: self.end_offsets(topic))
        config = self._client_config() | {"group.id": "reader", "enable.auto.commit": False}
        with closing(Consumer(config)) as consumer:
            partitions = self.end_offsets(topic)
            consumer.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in partitions])
            messages = consumer.consume(count, PATIENCE_SECONDS)
        if len(messages) < count or any(message.error() for message in messages):
            raise RuntimeError(f"{topic} did not give {count} records")
        return messages

    def delete_records(self, topic: str, partition: int, before_offset: int) -> None:
        first_kept = TopicPartition(topic, partition, before_offset)
        [deletion] = self._admin.delete_records([first_kept]).values()
        deletion.result()

    def group_offsets(self, group: str) -> dict[Partition, int]:
        found: dict[Partition, int] = {}

        def ask() -> bool:
            answers = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
            for each in answers[group].result().topic_partitions:
                found[each.topic, each.partition] = each.offset
            return True

        _await(ask)  # A new coordinator refuses until it has loaded its groups.
        return found

    def group_assignments(self, group: str) -> list[list[Partition]]:
        """The partitions of each member, sorted. They are empty during a rebalance."""
        members = self._admin.describe_consumer_groups([group])[group].result().members
        return sorted(
            sorted((each.topic, each.partition) for each in member.assignment.topic_partitions)
            for member in members
        )
