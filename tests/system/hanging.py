"""`leat transaction`, and so libleat, on a hanging transaction in Leat or in Apache Kafka."""

from collections.abc import Callable

from confluent_kafka import Producer
from harness import PATIENCE_SECONDS, Leat, wait_for


def leave_open(
    address: str, name: str, topic: str, partition: int, timeout_ms: int = 600_000
) -> Producer:
    """Its one record's value is its transactional id."""
    settings = {"transactional.id": name, "transaction.timeout.ms": timeout_ms}
    producer = Producer({"bootstrap.servers": address, **settings})
    producer.list_topics(topic, PATIENCE_SECONDS)
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(topic, name, partition=partition)
    assert producer.flush(PATIENCE_SECONDS) == 0
    return producer


def check_hanging_transaction(leat: Leat, lose_state: Callable[[], None]) -> None:
    """`lose_state` makes the coordinators forget every transaction."""

    def hanging(*flags: str) -> list[tuple[str, int, int]]:
        (rows,) = leat("transaction", "hanging", "--json", *flags).json_lines()
        return [(row["topic"], row["partition"], row["offset"]) for row in rows]

    def abort_at(partition: int, offset: int) -> tuple[object, ...]:
        return "transaction", "abort", "-t", "t", "-p", partition, "--offset", offset

    def committed() -> list[str]:
        return leat("consume", "t", "--until", "end").lines

    leat("produce", "t", "--partition", 1, input="before")
    leave_open(leat.address, "lost", "t", 1)
    leat("produce", "t", "--partition", 1, input="behind")
    assert hanging() == []
    assert "does not hang" in leat.fails(*abort_at(1, 1))

    lose_state()
    live = leave_open(leat.address, "live", "t", 1)
    assert hanging() == hanging("--topic", "t") == [("t", 1, 1)]
    assert "--topic t --partition 1 --offset 1" in leat("transaction", "hanging").stderr
    assert "not known" in leat.fails("transaction", "abort", "lost")
    assert "no open transaction" in leat.fails(*abort_at(1, 2))
    assert "does not hang" in leat.fails(*abort_at(1, 3))
    assert "no partition 2" in leat.fails(*abort_at(2, 1))
    live.commit_transaction(PATIENCE_SECONDS)
    assert committed() == ["before"]

    leat(*abort_at(1, 1))
    assert hanging() == []
    wait_for(lambda: committed() == ["before", "behind", "live"], "the records behind it")
