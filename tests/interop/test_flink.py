"""A Flink job with an exactly-once sink counts exactly while brokers are killed and it fails over.

After a failover the sink commits the transactions that its checkpoint prepared, knowing only their
producer ids and epochs, and aborts later ones. It finds those by trying ids under INCREMENTING, and
with DescribeProducers and ListTransactions under POOLING.
"""

from contextlib import closing
from pathlib import Path

import inspector
import pytest
from differential.session import first
from in_flight import Reader, coordinator
from peers import java, javac
from word_count import WordCount

SOURCE = Path(__file__).parent / "programs" / "FlinkWordCount.java"
PEERS = ("flink",)
# Enough that each of the job's two tasks counts some.
LATE_WORDS = {b"late-%d" % number for number in range(20)}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return javac(SOURCE, tmp_path_factory.mktemp("classes"), PEERS)


def tell(job, line):
    job.process.popen.stdin.write(f"{line}\n".encode())
    job.process.popen.stdin.flush()


def hold_a_prepared_transaction(job):
    """Returns its id."""

    def held():
        job.feed()
        return [line.split()[1] for line in job.process.lines if line.startswith("held ")]

    tell(job, "hold")
    return job.process.wait_until(held, "a prepared transaction")[0]


@pytest.mark.parametrize("naming", ["INCREMENTING", "POOLING"])
def test_counts_exactly_through_kills_and_a_failover(naming, cluster, classes, tmp_path):
    arguments = (cluster.address, str(tmp_path), naming)
    command = java("FlinkWordCount", *arguments, classes=classes, peers=PEERS)
    with (
        closing(WordCount(cluster.address, command, tmp_path)) as job,
        closing(Reader(cluster.address, job.topic, "read_uncommitted")) as everything,
        job.running(),
    ):
        job.process.wait_until(lambda: "submitted" in job.process.lines, "Flink to start")
        job.outlive_each_leader(cluster)

        # While one task holds it no checkpoint completes, so what the other writes must be aborted.
        prepared = hold_a_prepared_transaction(job)
        job.send([word.decode() for word in LATE_WORDS])
        doomed = job.process.wait_until(lambda: LATE_WORDS & everything.read().keys(), "a write")
        victim = coordinator(cluster, prepared)
        state = inspector.ask(victim.address, "DescribeTransactions", TransactionalIds=[prepared])
        assert first("TransactionState", state) == "Ongoing"
        victim.kill()
        tell(job, "fail")

        job.keep_busy()
        assert f"resumed {prepared}" in job.process.lines
        job.check()
        job.process.wait_until(
            lambda: all(everything.read()[word] == [1, 1] for word in doomed),
            "the aborted counts and the committed ones",
        )
