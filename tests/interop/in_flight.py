"""Applications that write in transactions, and kills that are sure to come in the middle of one."""

import signal
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import contextmanager

import inspector
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition
from differential.session import Session, values_of
from harness import Process, wait_for

PARTITIONS = 3
QUICK_RETURN = {"reconnect.backoff.max.ms": 500}


def coordinator(cluster, transactional_id):
    """Waits until it is a node that is awake."""

    def find():
        request = {"KeyType": 1, "Key": transactional_id}
        reply = inspector.ask(cluster.awake[0].address, "FindCoordinator", 3, **request)
        return [node for node in cluster.awake if node.id == reply["NodeId"]]

    return wait_for(find, "a coordinator")[0]


def leader_in_transaction(nodes, topic, partition):
    """The partition's leader, if it holds records of a transaction that is not yet ending."""
    topics = [{"Name": topic, "PartitionIndexes": [partition]}]
    for node in nodes:
        with Session(node.address, is_kafka=False) as session:
            reply = session.line.ask("DescribeProducers", quietly=True, Topics=topics)
        starts = values_of("CurrentTxnStartOffset", reply)
        producers = zip(values_of("ProducerId", reply), starts, strict=True)
        writers = [producer for producer, start in producers if start >= 0]
        filters = {"StateFilters": ["Ongoing"], "ProducerIdFilters": writers}
        if writers and any(
            inspector.ask(each.address, "ListTransactions", 0, **filters)["TransactionStates"]
            for each in nodes
        ):
            return node
    return None


class Reader:
    """Follows a topic whose values are numbers. They are listed as read, under what `by` says."""

    def __init__(self, address, topic, isolation="read_committed", by=Message.key):
        settings = {"bootstrap.servers": address, "group.id": "-", "isolation.level": isolation}
        self._consumer = Consumer(settings | QUICK_RETURN)
        self._consumer.assign(
            [TopicPartition(topic, index, OFFSET_BEGINNING) for index in range(PARTITIONS)]
        )
        self._by = by
        self._seen = defaultdict(list)

    def read(self):
        for message in self._consumer.consume(10_000, 0.01):
            assert not message.error(), message.error()
            self._seen[self._by(message)].append(int(message.value()))
        return self._seen

    def count(self):
        return sum(map(len, self.read().values()))

    def close(self):
        self._consumer.close()


class Application(ABC):
    """A process that turns what it is fed into records of `topic`, in transactions."""

    topic: str
    process: Process

    @abstractmethod
    def feed(self):
        """Gives it a little more to do."""

    @abstractmethod
    def fed(self):
        """How many results are due so far."""

    @abstractmethod
    def results(self):
        """How many have been committed."""

    def keep_busy(self):
        """Feeds it until some of the new results are out. The latest are then still under way."""
        before = self.fed()

        def step():
            self.feed()
            return self.results() > before + 100

        self.process.wait_until(step, "new results")

    @contextmanager
    def caught_in_transaction(self, nodes, partition):
        """Holds it still with a transaction open on the partition, and gives the leader."""

        def catch():
            self.feed()
            self.process.popen.send_signal(signal.SIGSTOP)
            leader = leader_in_transaction(nodes, self.topic, partition)
            if not leader:
                self.process.popen.send_signal(signal.SIGCONT)
            return leader

        yield self.process.wait_until(catch, "an open transaction")
        self.process.popen.send_signal(signal.SIGCONT)

    def outlive_each_leader(self, cluster):
        """kill -9 of each partition's leader in turn, in the middle of a transaction. Results must
        come before the node is started again."""
        for partition in range(PARTITIONS):
            self.keep_busy()
            with self.caught_in_transaction(cluster, partition) as leader:
                leader.kill()
            self.keep_busy()
            cluster.start()
