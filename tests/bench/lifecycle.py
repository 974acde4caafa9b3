"""The workloads that start, stop and kill brokers. docs/benchmarks.md describes them."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

from brokers import Broker, Leat
from measure import GB, MB, Sample, cpu_s, expect, memory, settle, write_back
from report import Line, Target, number
from session import Session, Topic, note
from workloads import SMALL_PARTITIONS, SMALL_WRITES, bulk


def timed_start(broker: Broker, first_use: Callable[[], Sample]) -> float:
    """Seconds from the start of the process until `first_use` says that it had its answer."""
    began = time.monotonic()
    broker.start()
    return first_use()["finished_at"] - began


def starting(session: Session) -> Iterator[Line]:
    def once(make: Callable[[], Broker]) -> Sample:
        with closing(make()) as broker:
            began = time.monotonic()
            broker.start()
            ready_s = time.monotonic() - began
            settle(broker.pids, 2)
            idle = memory(broker.pid)

            def client(mode: str) -> Sample:
                return session.client("libleat", mode, broker=broker.address, topic="first")

            broker.create("first", durable=True)
            broker.stop()
            first_s = timed_start(broker, partial(client, "produce"))
            client("consume")
        return {"ready_ms": 1000 * ready_s, "first_ms": 1000 * first_s, **idle}

    contenders = {name: partial(once, make) for name, make in session.makers().items()}
    runs = session.alternate(contenders, warm=False)
    yield Line("B7", "Start to first acknowledgement", runs, "first_ms", "ms", Target(limit=20))
    yield Line("B7", "Start to ready, empty folder", runs, "ready_ms", "ms", Target(limit=20))
    yield Line("B7", "Idle RSS", runs, "rss_mb", "MB", Target(limit=10))
    yield Line("B7", "Idle RSS, anonymous", runs, "anonymous_mb", "MB", Target(limit=3))


def idle_partitions(session: Session) -> Iterator[Line]:
    topic_count = 100
    # Kafka holds a file open and maps two more for each partition, so it gets far fewer.
    per_topic = {"Leat": session.scaled(1000), "Kafka": session.scaled(10)}

    def once(make: Callable[[], Broker]) -> Sample:
        with closing(make()) as broker:
            if isinstance(broker, Leat):
                broker.descriptor_limit = 1024
            total = topic_count * per_topic[broker.name]
            broker.start()
            settle(broker.pids, 2)
            empty_mb = memory(broker.pid)["rss_mb"]

            began = time.monotonic()
            for index in range(topic_count):
                broker.create(f"idle{index}", True, partitions=per_topic[broker.name], awaited=1)
            create_s = time.monotonic() - began
            settle(broker.pids, 2)
            idle_s = max(0.2, 3 * session.scale)
            cpu_before = cpu_s(broker.pid)
            time.sleep(idle_s)
            idle_cpu_s = cpu_s(broker.pid) - cpu_before
            created_mb = memory(broker.pid)["rss_mb"]

            broker.stop()
            restart_s = timed_start(broker, lambda: broker.load("probe", topic="idle0"))
            settle(broker.pids, 2)
            full_mb = max(created_mb, memory(broker.pid)["rss_mb"])
            found = broker.load("count")["partitions"]
            expect(found == total, f"{broker.name} has {found} of {total} partitions")
        return {
            "bytes_each": (full_mb - empty_mb) * MB / total,
            "idle_percent": 100 * idle_cpu_s / idle_s,
            "create_s": create_s,
            "restart_s": restart_s,
        }

    contenders = {name: partial(once, make) for name, make in session.makers().items()}
    runs = session.alternate(contenders, warm=False)
    ours, theirs = (topic_count * count for count in per_topic.values())
    title = f"{ours:,} idle partitions (Kafka: {theirs:,}), RSS each"
    yield Line("B8", title, runs, "bytes_each", "bytes", Target(limit=1000))
    yield Line("B8", "Their CPU", runs, "idle_percent", "% of a core", Target(limit=1))
    yield Line("B8", "Creating them", runs, "create_s", "s", Target(limit=10))
    yield Line("B8", "Restarting with them", runs, "restart_s", "s", Target(limit=1))


def crash_and_recover(session: Session, topic: Topic) -> Sample:
    broker = topic.broker
    with topic.start("produce", until_killed=1, **SMALL_WRITES) as producer:
        expect(producer.output.readline() == "producing\n", "the load did not start")
        time.sleep(max(0.5, 2 * session.scale))
        broker.kill()
        produced = producer.finish()
    write_back(broker.data, evict=True)
    recovery_s = timed_start(broker, lambda: broker.load("probe", topic=topic.name))
    # Strays are expected: they were stored, and the kill came before their acknowledgement.
    read = topic.load("read")
    expect(read["records"] == produced["records"], f"{broker.name} lost acknowledged records")
    return {"recovery_s": recovery_s, "records": produced["records"]}


def recovery(session: Session) -> Iterator[Line]:
    small, large = session.scaled(GB), session.scaled(10 * GB)
    small_leat = "Leat, small log"
    logs: dict[str, tuple[Callable[[], Broker], int]] = {
        "Leat": (session.new_leat, large),
        small_leat: (session.new_leat, small),
    }
    if not session.only_leat:
        # Kafka reads every partition's last segment again, which is the whole of either log.
        logs["Kafka"] = (session.new_kafka, small)
    needed = 1.25 * sum(size for _, size in logs.values())
    free = shutil.disk_usage(session.folder).free
    expect(free > needed, f"it needs {number(needed / GB)} GB of disk; try --data or --scale")

    with ExitStack() as stack:
        contenders = {}
        for name, (make, size) in logs.items():
            note(f"  {name}: writing {number(size / GB)} GB")
            topic = Topic(stack.enter_context(closing(make())), "log", SMALL_PARTITIONS)
            topic.broker.start()
            topic.broker.create(topic.name, durable=True, partitions=topic.partitions)
            topic.load("produce", connections=4, **bulk(size))
            contenders[name] = partial(crash_and_recover, session, topic)
        runs = session.alternate(contenders, warm=False)

    large_gb, small_gb = number(large / GB), number(small / GB)
    title = f"kill -9 to first write and read, {large_gb} GB of log (Kafka: {small_gb} GB)"
    yield Line("B9", title, runs, "recovery_s", "s", Target(limit=0.25))
    # "No slower" allows for noise: the limit is the slowest run with the small log.
    small_runs = [sample["recovery_s"] for sample in runs[small_leat]]
    title = f"The same, beside Leat with {small_gb} GB"
    target = Target(limit=max(small_runs))
    yield Line("B9", title, runs, "recovery_s", "s", target, peer=small_leat, contested=False)
