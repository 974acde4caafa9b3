"""The workloads that put a running broker under load. docs/benchmarks.md describes them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from brokers import Broker
from measure import (
    GB,
    MB,
    Sample,
    add_rates,
    expect,
    machine_cpu_s,
    metered,
    proc_figure,
    write_back,
)
from report import Line, Target
from session import Runs, Session, Topic, note

PER_CPU = "records/CPU-s"
RUN_S = 4
OFFERED_PER_S = 10_000
SMALL_PARTITIONS = 100
SMALL_WRITES = {"codec": "none", "connections": 50, "key_bytes": 16, "value_bytes": 100}


def bulk(size: float, batch_records: int = 500, codec: str = "none") -> dict[str, object]:
    """The arguments that produce about `size` bytes of 1 KB records."""
    requests = max(1, round(size / (1000 * batch_records)))
    return {
        "codec": codec,
        "value_bytes": 1000,
        "batch_records": batch_records,
        "requests": requests,
    }


def replay_log(topic: Topic, size: float) -> Sample:
    """Fills a log to be replayed.

    Kafka fills each fetch to the byte and the client drops the cut-off batch at its end. Batches of
    100 KB keep that waste to a few percent.
    """
    produced = topic.load("produce", **bulk(size, batch_records=100))
    write_back(topic.broker.data)
    return produced


def warm_up(session: Session, broker: Broker) -> None:
    """Gives the JVM time to compile every path that is measured."""
    note(f"  warming up {broker.name}")
    with session.topic(broker, partitions=SMALL_PARTITIONS) as topic:
        topic.verify(topic.load("produce", ms=session.scaled(20_000), **SMALL_WRITES))
    with session.topic(broker) as topic:
        topic.load("tail", records=session.scaled(100_000), consumers=10, batch_records=1000)
    with session.topic(broker, durable=True) as topic:
        topic.verify(topic.load("produce", **bulk(session.scaled(200 * MB), 10, "lz4")))


def brokers(session: Session) -> list[Broker]:
    leat = session.standing("Leat")
    if session.only_leat:
        return [leat]
    return [leat, session.standing("Kafka", partial(warm_up, session))]


def on_topics(
    session: Session, contenders: Sequence[Broker], once: Callable[[Topic], Sample]
) -> Runs:
    """Alternates `once` over a topic on each broker, which lasts for all its runs."""
    with ExitStack() as stack:
        topics = [stack.enter_context(session.topic(broker)) for broker in contenders]
        return session.alternate({topic.broker.name: partial(once, topic) for topic in topics})


def measure_load(topic: Topic, mode: str, **arguments: object) -> Sample:
    with metered(*topic.broker.pids) as sample:
        sample.update(topic.load(mode, **arguments))
    return sample


def measure_produce(topic: Topic, **arguments: object) -> Sample:
    sample = measure_load(topic, "produce", **arguments)
    topic.verify(sample)
    return sample


def large_batches(session: Session) -> Iterator[Line]:
    def once(broker: Broker, durable: bool, codec: str) -> Sample:
        with session.topic(broker, durable) as topic:
            return measure_produce(topic, **bulk(session.scaled(GB), codec=codec))

    contenders = [*brokers(session), session.floor()]
    for durable in (False, True):
        for codec in ("none", "lz4"):
            title = f"1 KB records in large batches, {'durable' if durable else 'no sync'}"
            title += ", lz4" if codec == "lz4" else ""
            note(f" {title}")
            runs = session.alternate({b.name: partial(once, b, durable, codec) for b in contenders})
            target = Target(within_floor=1.5) if durable else Target(2, within_floor=1.25)
            yield Line("B1", title, runs, "per_cpu_s", PER_CPU, target)


def small_writes(
    session: Session, contenders: dict[str, tuple[Broker, bool]], run_s: int = RUN_S
) -> Runs:
    """Each contender is a broker, and whether its topic is durable."""

    def once(topic: Topic) -> Sample:
        sample = measure_produce(topic, ms=session.scaled(1000 * run_s), **SMALL_WRITES)
        # Or the next contender's syncs would queue behind this one's dirty pages.
        write_back(topic.broker.data)
        return sample

    with ExitStack() as stack:
        topics = {
            name: stack.enter_context(session.topic(broker, durable, SMALL_PARTITIONS))
            for name, (broker, durable) in contenders.items()
        }
        return session.alternate({name: partial(once, topic) for name, topic in topics.items()})


def small_writes_unsynced(session: Session) -> Iterator[Line]:
    runs = small_writes(session, {broker.name: (broker, False) for broker in brokers(session)})
    yield Line("B2", "One 100 B record a request, no sync", runs, "per_cpu_s", PER_CPU, Target(4))


def small_writes_durable(session: Session) -> Iterator[Line]:
    contenders = {broker.name: (broker, True) for broker in brokers(session)}
    unsynced = "Kafka with no sync"
    if not session.only_leat:
        contenders[unsynced] = (contenders["Kafka"][0], False)
    runs = small_writes(session, contenders)
    yield Line("B3", "One 100 B record a request, durable", runs, "per_s", "records/s", Target(5))
    yield Line("B3", "The same, by CPU", runs, "per_cpu_s", PER_CPU, Target(5))
    yield Line(
        "B3", "The same, Kafka not syncing", runs, "per_s", "records/s", Target(1), peer=unsynced
    )


def offered(session: Session, **arguments: int) -> dict[str, object]:
    records = session.scaled(OFFERED_PER_S * RUN_S)
    return {"records": records, "records_per_s": OFFERED_PER_S, **arguments}


def fetching(session: Session) -> Iterator[Line]:
    def tail(topic: Topic) -> Sample:
        return measure_load(topic, "tail", **offered(session, producers=10, consumers=10, commit=1))

    runs = on_topics(session, brokers(session), tail)
    yield Line("B4", "10 groups tailing one-record batches", runs, "per_cpu_s", PER_CPU, Target(3))

    filled: dict[str, Sample] = {}

    def replay(topic: Topic) -> Sample:
        if topic.name not in filled:
            filled[topic.name] = replay_log(topic, session.scaled(GB))
        with metered(topic.broker.pid) as sample:
            sample.update(topic.verify(filled[topic.name]))
        return sample

    floors = [session.floor("floor, sendfile"), session.floor("floor, pread", copy=1)]
    runs = on_topics(session, [*brokers(session), *floors], replay)
    target = Target(within_floor=1.25)
    yield Line("B4", "Replay of a cached log of 1 KB records", runs, "per_cpu_s", PER_CPU, target)


def measure_latency(session: Session, topic: Topic) -> Sample:
    return topic.load("tail", **offered(session, batch_records=1000))


def latency(session: Session) -> Iterator[Line]:
    def once(topic: Topic) -> Sample:
        with metered(topic.broker.pid) as sample:
            sample.update(measure_latency(session, topic))
        return sample

    runs = on_topics(session, [*brokers(session), session.floor(relay=1)], once)
    target = Target(3, within_floor=1.5)
    yield Line("B5", "End-to-end p99 at 10,000 records/s", runs, "p99_us", "us", target)


def latency_during_replay(session: Session) -> Iterator[Line]:
    replay_bytes_per_s = round(220 * MB)

    def once(live: Topic, cold: Topic) -> Sample:
        pid = live.broker.pid
        with metered(pid) as quiet:
            quiet.update(measure_latency(session, live))
        write_back(live.broker.data, evict=True)
        disk_before = proc_figure(f"{pid}/io", "read_bytes")
        with metered(pid) as sample, cold.start("read", bytes_per_s=replay_bytes_per_s) as reader:
            sample.update(measure_latency(session, live))
            read = reader.finish()
        from_disk = proc_figure(f"{pid}/io", "read_bytes") - disk_before
        expect(from_disk > 0.8 * read["bytes"], "the log stayed in the page cache; try --data")
        sample["quiet_p99_us"] = quiet["p99_us"]
        sample["slowdown"] = sample["p99_us"] / quiet["p99_us"]
        sample["replay_mb_per_s"] = read["bytes"] / read["seconds"] / MB
        return sample

    with ExitStack() as stack:
        contenders: dict[str, Callable[[], Sample]] = {}
        for broker in brokers(session):
            live, cold = (stack.enter_context(session.topic(broker)) for _ in range(2))
            # Enough to outlast the live load.
            replay_log(cold, replay_bytes_per_s * (RUN_S * session.scale + 0.2))
            contenders[broker.name] = partial(once, live, cold)
        runs = session.alternate(contenders)
    line = partial(Line, "B6", runs=runs, contested=False)
    yield Line("B6", "B5's p99 during a cold replay", runs, "p99_us", "us", Target(1))
    yield line(
        "The same, over the p99 without", key="slowdown", unit="times", target=Target(limit=2)
    )
    yield line("The replay's speed", key="replay_mb_per_s", unit="MB/s", target=Target(limit=200))


def client_libraries(session: Session) -> Iterator[Line]:
    broker = session.standing("Leat")
    libraries = ["libleat"] if session.only_leat else ["libleat", "librdkafka"]
    records = session.scaled(5_000_000)

    def measure(library: str, mode: str, topic: Topic) -> Sample:
        machine_before = machine_cpu_s()
        job = session.client(
            library, mode, broker=broker.address, topic=topic.name, records=records
        )
        expect(
            job["records"] == records, f"{library} handled {job['records']} of {records} records"
        )
        sample = {
            "records": job["records"],
            "seconds": job["seconds"],
            "cpu_s": job["client_cpu_s"],
            "rss_mb": job["peak_rss_mb"],
            "machine_cpu_s": machine_cpu_s() - machine_before,
        }
        add_rates(sample)
        return sample

    def produce(library: str, checker: str) -> Sample:
        with session.topic(broker) as topic:
            sample = measure(library, "produce", topic)
            measure(checker, "consume", topic)
        return sample

    line = partial(Line, "C1", key="per_cpu_s", unit=PER_CPU, ours="libleat", peer="librdkafka")
    pairs = zip(libraries, reversed(libraries), strict=True)
    runs = session.alternate({one: partial(produce, one, other) for one, other in pairs})
    yield line("A client producing 100 B records", runs, target=Target(4))

    with session.topic(broker) as topic:
        measure(libraries[-1], "produce", topic)
        runs = session.alternate(
            {name: partial(measure, name, "consume", topic) for name in libraries}
        )
    yield line("A client consuming them", runs, target=Target(10))
