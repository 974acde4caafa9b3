"""tools/bench: runs the workloads, and prints the results on standard output as Markdown."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import lifecycle
import peers
import replicated
import report
import stream_state
import streams
import transactions
import workloads
from brokers import CORES
from measure import GB, Failure, Program, proc_figure
from session import Session, note

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "build-bench"


@dataclass(frozen=True)
class Workload:
    summary: str
    run: Callable[[Session], Iterator[report.Line]]
    # Brokers stay up from one workload to the next of the same kind. None: it starts its own.
    brokers: str | None = "lone"
    peers: tuple[str, ...] = ("kafka",)


WORKLOADS = {
    "B1": Workload("produce in large batches", workloads.large_batches),
    "B2": Workload("one small record a request", workloads.small_writes_unsynced),
    "B3": Workload("the same, durable", workloads.small_writes_durable),
    "B4": Workload("fetch: tailing and replay", workloads.fetching),
    "B5": Workload("end-to-end latency", workloads.latency),
    "B6": Workload("the same during a cold replay", workloads.latency_during_replay),
    "B7": Workload("start-up and idle memory", lifecycle.starting, brokers=None),
    "B8": Workload("100,000 idle partitions", lifecycle.idle_partitions, brokers=None),
    "B9": Workload("recovery from kill -9", lifecycle.recovery, brokers=None),
    "B10": Workload("B1 and B2 on three nodes", replicated.throughput, "clusters"),
    "B11": Workload("pauses in failover", replicated.failover, "clusters", ("kafka", "librdkafka")),
    "B12": Workload("small transactions", transactions.small_transactions),
    "C1": Workload("libleat beside librdkafka", workloads.client_libraries, peers=("librdkafka",)),
    "S1": Workload("a job, topic to topic", streams.topic_to_topic, None, ("kafka", "streams")),
    "S3": Workload("a sum over a JSON file", streams.file_sum, None, ("flink-sql",)),
    "S4": Workload("recovery of a job with 1 GB of state", stream_state.recovery, None, ()),
    "S5": Workload("hopping windows of any overlap", streams.overlap, None, ()),
    "S6": Workload("a job's memory over a long run", stream_state.flat_memory, None, ()),
}


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:3}  {workload.summary}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description="Runs Leat beside its peers and the floor. See docs/benchmarks.md.",
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", type=str.upper, help="workloads to run (default: all)")
    add("--quick", action="store_true", help="for tuning: --runs 1 --scale 0.3")
    add("--only-leat", action="store_true", help="leave out the peers, but not the floor")
    add("--runs", type=int, metavar="N", help="measured runs of each contender (default: 3)")
    add("--scale", type=float, metavar="X", help="multiplies sizes and durations (default: 1)")
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder on the disk to use (default: build-bench)",
    )
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for Leat")
    options = parser.parse_args()

    for name in options.names:
        if name not in WORKLOADS:
            parser.error(f"there is no workload {name}; there are {', '.join(WORKLOADS)}")
    if options.runs is None:
        options.runs = 1 if options.quick else 3
    if options.scale is None:
        options.scale = 0.3 if options.quick else 1.0
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be above 0")
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data: {options.data} is not a folder")
    options.names = list(dict.fromkeys(options.names or WORKLOADS))
    return options


def prepare(needed_peers: Sequence[str]) -> None:
    """Builds as a user would, in a folder of its own, so that no debugging flag is measured."""
    steps = [
        ["tools/bootstrap", "--dir", str(PROGRAMS)],
        ["make", "--silent", f"--jobs={CORES}", f"--directory={PROGRAMS}", "bench-programs"],
        *(["tools/peers", peer] for peer in needed_peers),
    ]
    for step in steps:
        if subprocess.run(step, cwd=TOP, stdout=sys.stderr, check=False).returncode != 0:
            sys.exit(f"tools/bench: {' '.join(step)} failed")


def jar_version(peer: str, pattern: str) -> str:
    return next(peers.installed(peer).glob(f"lib/{pattern}.jar")).stem.split("-")[-1]


def describe(session: Session, needed_peers: Sequence[str]) -> str:
    def first_line(*words: object, library: str = "") -> str:
        with Program([str(word) for word in words], session.client_variables(library)) as program:
            return str(program.output.readline().strip())

    versions = [first_line(PROGRAMS / "leat", "--version")]
    if "kafka" in needed_peers:
        java = first_line("java", "--version")
        versions.append(f"Kafka {jar_version('kafka', 'kafka_*')} on {java}")
    if "streams" in needed_peers:
        versions.append(f"Kafka Streams {jar_version('streams', 'kafka-streams-*')}")
    if "flink-sql" in needed_peers:
        versions.append(f"Flink {jar_version('flink-sql', 'flink-table-runtime-*')}")
    if "librdkafka" in needed_peers:
        version = first_line(PROGRAMS / "bench-librdkafka", "version", library="librdkafka")
        versions.append(f"librdkafka {version}")

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    memory_gb = proc_figure("meminfo", "MemTotal") * 1024 / GB
    file_system = first_line("findmnt", "--noheadings", "--output=FSTYPE", "-T", session.folder)
    return (
        f"{'; '.join(versions)}.\n"
        f"{CORES} cores ({models[0] if models else 'model unknown'}), {memory_gb:.0f} GB, "
        f"{file_system}. Medians of {session.runs} at scale {session.scale:g}; "
        "in brackets, the range of the runs."
    )


def run_workloads(session: Session, names: Sequence[str]) -> tuple[list[report.Line], list[str]]:
    """Returns the results, and the workloads that failed. A failure does not stop the rest."""
    lines, failed, standing = [], [], None
    for name in names:
        workload = WORKLOADS[name]
        note(f"{name}: {workload.summary}")
        began = time.monotonic()
        if workload.brokers is None or workload.brokers != standing:
            session.close_brokers()
        standing = workload.brokers
        try:
            for line in workload.run(session):
                lines.append(line)
        except (Failure, RuntimeError, OSError, subprocess.TimeoutExpired) as failure:
            note(f"tools/bench: {name}: {failure}")
            failed.append(name)
            session.close_brokers()
        note(f"{name} took {time.monotonic() - began:.0f} s")
    return lines, failed


def main() -> None:
    options = parse_options()
    wanted = {peer for name in options.names for peer in WORKLOADS[name].peers}
    needed_peers = [] if options.only_leat else sorted(wanted)
    prepare(needed_peers)

    # So that the brokers and their data go in any case.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=options.data or PROGRAMS) as folder,
        ExitStack() as cleanup,
    ):
        session = Session(
            programs=PROGRAMS,
            folder=Path(folder).resolve(),
            runs=options.runs,
            scale=options.scale,
            only_leat=options.only_leat,
            leat_settings=options.set,
            cleanup=cleanup,
        )
        setting = describe(session, needed_peers)
        lines, failed = run_workloads(session, options.names)

    print(*filter(None, (setting, report.results(lines), report.details(lines))), sep="\n\n")
    if failed:
        sys.exit(f"tools/bench: no figures, because a run went wrong: {' '.join(failed)}")


if __name__ == "__main__":
    main()
