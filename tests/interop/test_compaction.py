"""Kafka and Leat compact the same batches, and real consumers then read the same from both."""

import random
import time
from contextlib import closing

import batches
from clients import Stored
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from differential.compression import DECOMPRESS, FRAMINGS
from differential.scenarios import steps
from differential.session import first, values_of
from harness import PATIENCE_SECONDS, Broker, wait_for
from inspector import ask, stored_batches
from peers import Kafka

BRISK = {"log.cleaner.backoff.ms": 100, "log.cleaner.dedupe.buffer.size": 4 << 20}
KAFKAS_OWN = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
COMPACT = {
    "cleanup.policy": "compact",
    "max.compaction.lag.ms": "1",
    "min.cleanable.dirty.ratio": "0",
}
# In the first, tombstones stay with a horizon. In the second they go.
TOPICS = {
    "kept": {},
    "purged": {"delete.retention.ms": "0", "message.timestamp.type": "LogAppendTime"},
}
PARTITIONS = range(len(FRAMINGS))  # One for each.
DELETE_HORIZON = 0x40
SET, OF_A_TOPIC, OF_A_TRANSACTION = 0, 2, 1


class Writer:
    """Writes the same records to every partition of a topic, and notes where they went."""

    def __init__(self, address, topic, name=None):
        self.address, self.topic, self.sequence = address, topic, 0
        self.name = name and f"{topic}-{name}"
        self.ids = {}
        if name:
            ask(address, "FindCoordinator", 3, KeyType=OF_A_TRANSACTION, Key=self.name)
            reply = ask(
                address, "InitProducerId", 2, TransactionalId=self.name, TransactionTimeoutMs=600000
            )
            self.ids = {field: reply[field] for field in ("ProducerId", "ProducerEpoch")}

    def begin(self):
        topics = [{"Name": self.topic, "Partitions": list(PARTITIONS)}]
        fields = {"TransactionalId": self.name, "Topics": topics, **self.ids}
        ask(
            self.address,
            "AddPartitionsToTxn",
            3,
            **{f"V3AndBelow{k}": v for k, v in fields.items()},
        )

    def end(self, commit):
        ask(self.address, "EndTxn", 3, TransactionalId=self.name, Committed=commit, **self.ids)

        def marked():
            reply = ask(self.address, "DescribeTransactions", TransactionalIds=[self.name])
            return first("TransactionState", reply).startswith("Complete")

        wait_for(marked, "the markers")

    def _batch(self, framing, records):
        fields = {"attributes": batches.CODECS.index(framing.split("-")[0])}
        if self.name:
            fields["attributes"] |= batches.TRANSACTIONAL
            fields["base_sequence"] = self.sequence
            fields["producer_id"], fields["producer_epoch"] = self.ids.values()
        return batches.build(records, FRAMINGS[framing](batches.encode_records(records)), **fields)

    def write(self, records):
        topic = steps.Topic(self.topic, None)
        made = {(topic, p): self._batch(framing, records) for p, framing in enumerate(FRAMINGS)}
        request = steps.produce_request(made)
        reply = ask(self.address, "Produce", 9, TransactionalId=self.name, **request)
        self.sequence += len(records)
        columns = (values_of(field, reply) for field in ("Index", "BaseOffset", "LogAppendTimeMs"))
        return [
            row(partition, base + i, stamp if stamp >= 0 else r.time_ms, r.key, r.value, r.headers)
            for partition, base, stamp in zip(*columns, strict=True)
            for i, r in enumerate(records)
        ]


def row(partition, offset, time_ms, key, value, headers):
    """As the Java program prints it."""
    text = ",".join(f"source={value.decode()}" for _, value in headers)
    return Stored(partition, offset, time_ms, key.decode(), (value or b"null").decode(), text)


def drawn(draw, count=25):
    return [
        batches.Record(
            None if draw.random() < 0.2 else draw.randbytes(8).hex().encode() * 10,
            b"key %d" % draw.randrange(40),
            batches.SOME_TIME_MS + draw.randrange(1000),
            ((b"source", b"%d" % draw.randrange(10)),),
        )
        for _ in range(count)
    ]


def fill_and_compact(address, topic):
    """Returns what should be left of the committed records, and those of an open transaction."""
    settings = steps.KEEP | {"segment.ms": "1"} | TOPICS[topic]
    ask(
        address, "CreateTopics", Topics=[steps.new_topic(topic, len(PARTITIONS), settings=settings)]
    )
    draw = random.Random(1)
    plain, one, other = (Writer(address, topic, name) for name in (None, "one", "other"))
    committed = plain.write(drawn(draw))
    for winner, loser in ((one, other), (other, one)):
        winner.begin()
        loser.begin()
        loser.write(drawn(draw))
        committed += winner.write(drawn(draw))
        loser.write(drawn(draw))
        winner.end(commit=True)
        committed += plain.write(drawn(draw, 5))
        loser.end(commit=False)

    changes = [{"Name": k, "ConfigOperation": SET, "Value": v} for k, v in COMPACT.items()]
    resource = {"ResourceType": OF_A_TOPIC, "ResourceName": topic, "Configs": changes}
    ask(address, "IncrementalAlterConfigs", Resources=[resource])
    latest = list({(each.partition, each.key): each for each in committed}.values())

    # Kafka rolls a segment only for an append, and looks at tombstones again only after a roll.
    latest += plain.write(
        as_of_now([batches.Record(b"value", b"last", headers=((b"source", b"0"),))])
    )
    wait_for(lambda: held(address, topic) <= places(latest), f"a first round at {address}")
    one.begin()
    unstable = one.write(as_of_now(drawn(draw)))
    return sorted(each for each in latest if topic == "kept" or each.value != "null"), unstable


def as_of_now(records):
    """Late enough for Kafka, which goes by the records' times, to start a segment."""
    later_ms = time.time_ns() // 10**6 + 10
    wait_for(lambda: time.time() * 1000 > later_ms)
    return [record._replace(time_ms=later_ms) for record in records]


def stored(address, topic):
    """For each batch that still has records: its partition, bounds, attributes and offsets."""
    return [
        (partition, batch.base_offset, batch.last_offset_delta, batch.base_sequence)
        + (batch.attributes, [batch.base_offset + record.offset_delta for record in records])
        for partition in PARTITIONS
        for batch in stored_batches(address, topic, partition)
        if not batch.attributes & batches.CONTROL
        and (records := batch.records(DECOMPRESS[batch.codec]))
    ]


def held(address, topic):
    return {(each[0], offset) for each in stored(address, topic) for offset in each[-1]}


def places(rows):
    return {(each.partition, each.offset) for each in rows}


def await_compaction(address, topic, rows):
    wait_for(lambda: held(address, topic) == places(rows), f"{topic} to be compacted at {address}")


def read_with_librdkafka(address, topic, isolation):
    settings = {"group.id": "unused", "isolation.level": isolation, "enable.partition.eof": True}
    settings |= {"check.crcs": True, "enable.auto.commit": False}
    rows, unfinished = [], set(PARTITIONS)
    with closing(Consumer({"bootstrap.servers": address, **settings})) as consumer:
        consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in PARTITIONS])
        while unfinished:
            got = consumer.poll(PATIENCE_SECONDS)
            if got.error():
                assert got.error().code() == KafkaError._PARTITION_EOF
                unfinished.discard(got.partition())
            else:
                place = got.partition(), got.offset(), got.timestamp()[1]
                rows.append(row(*place, got.key(), got.value(), got.headers()))
    return sorted(rows)


def test_consumers_read_the_same_from_kafka_and_from_leat(tmp_path, clients):
    with (
        Kafka(tmp_path / "kafka", BRISK | KAFKAS_OWN) as kafka,
        closing(Broker(tmp_path / "leat", BRISK)) as leat,
    ):
        leat.start()
        addresses = (kafka.address, leat.address)
        expected = {(a, topic): fill_and_compact(a, topic) for a in addresses for topic in TOPICS}
        for (address, topic), (left, unstable) in expected.items():
            await_compaction(address, topic, left + unstable)
            views = {"read_committed": left, "read_uncommitted": sorted(left + unstable)}
            for isolation, rows in views.items():
                assert read_with_librdkafka(address, topic, isolation) == rows
                assert clients["java"].replay(address, topic, offset=0, isolation=isolation) == rows

        assert stored(leat.address, "kept") == stored(kafka.address, "kept")
        assert any(each[4] & DELETE_HORIZON for each in stored(leat.address, "kept"))
