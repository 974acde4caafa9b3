"""S1, S3 and S5: what a row costs a stream job. docs/benchmarks.md describes them."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from brokers import Broker
from engines import Flink, KafkaStreams
from measure import (
    Sample,
    add_rates,
    command,
    cpu_s,
    machine_cpu_s,
    memory,
    metered,
    run,
    write_back,
)
from report import Line, Target
from sales import Sales, check, read_results, sales_tool, start_job, start_pipeline
from session import Runs, Session, Topic
from workloads import PER_CPU

WINDOW_MS = 10_000
COMMIT_MS = 100
HOUR_MS = 3_600_000
SLIDES_MS = {"1 h": HOUR_MS, "10 min": 600_000, "1 min": 60_000, "10 s": 10_000}


def busy_shop(session: Session) -> Sales:
    """A window has 100 sales of each item."""
    return Sales(session, items=session.scaled(10_000), per_s=session.scaled(100_000))


def await_results(session: Session, output: Topic, expected: Sample, began: float) -> float:
    """Returns the seconds that they took."""
    return read_results(session, output, results=expected["results"])["finished_at"] - began


def job_on_leat(session: Session, source: Topic, records: int, expected: Sample) -> Sample:
    with session.topic(source.broker) as output, ExitStack() as stack:
        options = {"size_ms": WINDOW_MS, "epoch_ms": COMMIT_MS, "folder": session.new_folder()}
        with metered(source.broker.pid) as sample:
            began = time.monotonic()
            job = stack.enter_context(start_job(session, source, output, **options))
            sample.update(records=records, seconds=await_results(session, output, expected, began))
        sample["broker_cpu_s"] = sample["cpu_s"]
        sample["cpu_s"] += cpu_s(job.pid)
        for name, size in memory(job.pid).items():
            sample[name] += size
        add_rates(sample)
        job.stop()
        check("The job", read_results(session, output), expected)
    return sample


def job_on_kafka(
    session: Session, streams: KafkaStreams, source: Topic, records: int, expected: Sample
) -> Sample:
    broker = source.broker
    with session.topic(broker) as output:
        with metered(broker.pid, streams.pid) as sample:
            began, broker_before_s = time.monotonic(), cpu_s(broker.pid)
            streams.start(broker.address, source.name, output.name, WINDOW_MS, COMMIT_MS)
            sample.update(records=records, seconds=await_results(session, output, expected, began))
        sample["broker_cpu_s"] = cpu_s(broker.pid) - broker_before_s
        streams.stop()
        check("Kafka Streams", read_results(session, output), expected)
    return sample


def topic_to_topic(session: Session) -> Iterator[Line]:
    sales = busy_shop(session)
    rows = range(50 * sales.per_s + 1)  # The last one closes the fifth window.
    expected = sales.model(rows, size_ms=WINDOW_MS, counts=1, endless=1)
    with ExitStack() as stack:

        def task_on(broker: Broker) -> tuple[Topic, int, Sample]:
            source = stack.enter_context(session.topic(broker))
            sales.send(rows, source)
            write_back(broker.data)
            return source, len(rows), expected

        contenders = {"Leat": partial(job_on_leat, session, *task_on(session.unsynced_leat()))}
        if not session.only_leat:
            streams = stack.enter_context(closing(KafkaStreams(session)))
            task = task_on(session.standing("Kafka"))
            contenders["Kafka Streams"] = partial(job_on_kafka, session, streams, *task)
        runs = session.alternate(contenders)
    title = "Tumbling count and sum, topic to topic, exactly once"
    yield Line("S1", title, runs, "per_cpu_s", PER_CPU, Target(20), peer="Kafka Streams")


def sum_with_leat(session: Session, file: Path, output: Path) -> Sample:
    with start_pipeline(session, "sum", file=file, output=output, size_ms=WINDOW_MS) as program:
        return program.finish()


def sum_with_floor(session: Session, file: Path, output: Path) -> Sample:
    floor = session.programs / "bench-floor-sum"
    return run(command(floor, file=file, output=output / "totals", size_ms=WINDOW_MS))


def sum_with_flink(flink: Flink, file: Path, output: Path) -> Sample:
    in_json = "'connector' = 'filesystem', 'format' = 'json'"
    return flink.execute(
        f"""CREATE TABLE sales (ts BIGINT, item STRING, price BIGINT,
                sold AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR sold AS sold)
            WITH ({in_json}, 'path' = '{file}')""",
        f"""CREATE TABLE totals (item STRING, window_start TIMESTAMP(3), window_end TIMESTAMP(3),
                total BIGINT)
            WITH ({in_json}, 'path' = '{output}')""",
        f"""INSERT INTO totals SELECT item, window_start, window_end, SUM(price)
            FROM TUMBLE(TABLE sales, DESCRIPTOR(sold), INTERVAL '{WINDOW_MS // 1000}' SECOND)
            GROUP BY item, window_start, window_end""",
    )


def file_sum(session: Session) -> Iterator[Line]:
    sales = busy_shop(session)
    rows = range(100 * sales.per_s)
    expected = sales.model(rows, size_ms=WINDOW_MS)
    with sales.file(rows) as file, ExitStack() as stack:

        def once(name: str, contender: Callable[[Path, Path], Sample]) -> Sample:
            output = session.new_folder()
            output.mkdir()
            machine_before_s = machine_cpu_s()
            sample = contender(file, output)
            sample.update(records=len(rows), machine_cpu_s=machine_cpu_s() - machine_before_s)
            if "client_cpu_s" in sample:  # A process of its own, which counts from start to exit.
                sample["cpu_s"] = sample.pop("client_cpu_s")
            add_rates(sample)
            check(name, run(sales_tool(session, "files", *map(str, output.iterdir()))), expected)
            shutil.rmtree(output)
            return sample

        ways = {"Leat": partial(sum_with_leat, session), "floor": partial(sum_with_floor, session)}
        if not session.only_leat:
            ways["Flink"] = partial(sum_with_flink, stack.enter_context(closing(Flink(session))))
        runs = session.alternate({name: partial(once, name, way) for name, way in ways.items()})
    # Two lines, since the target has two terms that must both hold.
    line = Line("S3", "Tumbling sum over a JSON file", runs, "per_cpu_s", PER_CPU, Target(20))
    yield replace(line, peer="Flink")
    yield replace(line, title="The same, beside the floor", target=Target(within_floor=2))


def hop(session: Session, mode: str, records: int, expected: Sample, **arguments: object) -> Sample:
    machine_before_s = machine_cpu_s()
    with start_pipeline(session, mode, size_ms=HOUR_MS, **arguments) as program:
        sample = program.finish()
    sample.update(records=records, machine_cpu_s=machine_cpu_s() - machine_before_s)
    check("The pipeline", sample, expected)
    del sample["client_cpu_s"]
    sample["cpu_s"] -= sample.get("making_cpu_s", 0)
    sample["row_ns"] = sample["cpu_s"] / records * 1e9
    add_rates(sample)
    return sample


def overlap_lines(rows: str, runs: Runs, target: Target) -> Iterator[Line]:
    for slide in runs:
        title = f"Hopping hour over {rows}, slide {slide}"
        yield Line("S5", title, {"Leat": runs[slide]}, "row_ns", "CPU-ns a row", Target())
    costs = sorted(([run["row_ns"] for run in samples] for samples in runs.values()), key=median)
    rounds = [{"times": dear / cheap} for dear, cheap in zip(costs[-1], costs[0], strict=True)]
    title = "The dearest of those slides over the cheapest"
    yield Line("S5", title, {"Leat": rounds}, "times", "times", target)


def overlap(session: Session) -> Iterator[Line]:
    sales = Sales(session, items=session.scaled(10_000), per_s=session.scaled(10_000))
    rows = range(3 * 3600 * sales.per_s)
    expected = {
        slide: sales.model(rows, size_ms=HOUR_MS, slide_ms=slide_ms, maximises=1)
        for slide, slide_ms in SLIDES_MS.items()
    }

    def measure(mode: str, slides: Iterable[str], **source: object) -> Runs:
        def once(slide: str) -> Sample:
            slide_ms = SLIDES_MS[slide]
            return hop(session, mode, len(rows), expected[slide], slide_ms=slide_ms, **source)

        return session.alternate({slide: partial(once, slide) for slide in slides}, warm=False)

    with sales.file(rows) as file:
        decoded = measure("hop-file", SLIDES_MS, file=file)
    yield from overlap_lines("JSON", decoded, Target(limit=1.5))
    generated = measure("hop-generated", ("1 h", "10 s"), **sales.arguments(rows))
    yield from overlap_lines("generated rows", generated, Target())
