"""A Kafka Streams application under exactly_once_v2 counts exactly while brokers are killed."""

from contextlib import closing
from pathlib import Path

import pytest
from peers import java, javac
from word_count import WordCount

SOURCE = Path(__file__).parent / "programs" / "WordCount.java"
PEERS = ("kafka", "streams")
SETTINGS = {"offsets.topic.num.partitions": 3, "transaction.state.log.num.partitions": 3}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return javac(SOURCE, tmp_path_factory.mktemp("classes"), PEERS)


def count_through(kills, address, classes, folder):
    command = java("WordCount", address, str(folder / "state"), classes=classes, peers=PEERS)
    with closing(WordCount(address, command, folder)) as application:
        with application.running():
            kills(application)
            application.keep_busy()
            application.check()

        # The store is in memory, so a second run has only the changelog to go on from.
        with application.running():
            application.keep_busy()
            application.check()


def test_counts_exactly_through_a_kill_of_the_only_node(start_broker, classes, tmp_path):
    broker = start_broker(SETTINGS)

    def kill(application):
        application.keep_busy()
        with application.caught_in_transaction([broker], 0):
            broker.kill()
        broker.start()

    count_through(kill, broker.address, classes, tmp_path)


def test_counts_exactly_through_a_kill_of_each_of_three_nodes(cluster, classes, tmp_path):
    def kills(application):
        application.outlive_each_leader(cluster)

    count_through(kills, cluster.address, classes, tmp_path)
