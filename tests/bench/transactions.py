"""B12: one producer that commits small transactions, one after another."""

import subprocess
from collections.abc import Iterator
from functools import partial

import peers
from brokers import PATIENCE_S, Broker
from measure import Sample, expect, run
from report import Line, Target
from session import Session, java_classes


def with_libleat(session: Session, broker: Broker) -> Sample:
    count = session.scaled(2000)
    with session.topic(broker, durable=broker.name == "Leat") as topic:
        job = partial(session.client, "libleat", broker=broker.address, topic=topic.name)
        made = job("produce", records=count, transactions=1)
        job("consume", records=count)
    return {"rate": count / made["seconds"]}


def with_java(session: Session, broker: Broker) -> Sample:
    count = session.scaled(1500)
    classes = java_classes(session.folder, "Transact")
    with session.topic(broker, durable=broker.name == "Leat") as topic:
        words = (broker.address, topic.name, str(count))
        made = run(peers.java("Transact", *words, classes=classes), {})
        # The last marker may still be on its way, so the end is not asked for.
        reader = [str(session.programs / "leat"), "consume", topic.name, "-b", broker.address]
        read = subprocess.run(
            [*reader, "-n", str(2 * count)], capture_output=True, timeout=PATIENCE_S, check=False
        )
        expect(
            list(map(int, read.stdout.split())) == list(range(2 * count)),
            f"{broker.name} does not hold the transactions that it committed",
        )
    return {"rate": count / made["seconds"]}


def small_transactions(session: Session) -> Iterator[Line]:
    brokers = [session.standing(name) for name in session.makers()]
    line = partial(Line, "B12", key="rate", unit="transactions/s")
    runs = session.alternate({one.name: partial(with_libleat, session, one) for one in brokers})
    yield line("Small transactions: libleat", runs, target=Target(limit=1000))
    if not session.only_leat:
        runs = session.alternate({one.name: partial(with_java, session, one) for one in brokers})
        yield line("Small transactions: Java", runs, target=Target(3))
