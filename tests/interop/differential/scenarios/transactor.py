"""A transactional producer, in the classic flow or in that of KIP-890."""

from batches import TRANSACTIONAL, build
from frames import Error

from ..protocol import versions_of
from ..session import first
from .steps import LONG_MS, produce_request, records

# The last versions of the classic flow. Later ones enrol by themselves, or raise the epoch.
CLASSIC = {
    "Produce": 11,
    "TxnOffsetCommit": 4,
    "EndTxn": 4,
    "AddPartitionsToTxn": 3,
    "AddOffsetsToTxn": 4,
}
FENCED_SINCE = {"InitProducerId": 4, "AddPartitionsToTxn": 2, "AddOffsetsToTxn": 2, "EndTxn": 2}
COMMIT, ABORT = True, False


class Transactor:
    """It follows the classic flow if the version under test belongs to that, or if told to."""

    def __init__(self, session, suffix="", classic=False, timeout_ms=LONG_MS):
        self.session = session
        self.name = session.name + suffix
        self.classic = classic or session.version <= CLASSIC.get(session.api, -1)
        self.timeout_ms = timeout_ms
        self.id = self.epoch = -1
        self.sequences = {}
        self.init()

    def version_of(self, api):
        if api == self.session.api:
            return self.session.version
        if api in CLASSIC and (self.classic or api == "AddPartitionsToTxn"):
            return CLASSIC[api]
        return versions_of(api)[-1]

    def fenced(self, api):
        """The error that tells it of a successor."""
        knows = self.version_of(api) >= FENCED_SINCE[api]
        return Error.PRODUCER_FENCED if knows else Error.INVALID_PRODUCER_EPOCH

    def identity(self):
        return {"TransactionalId": self.name, "ProducerId": self.id, "ProducerEpoch": self.epoch}

    def _ask(self, api, expect, request):
        return self.session.insist(api, self.version_of(api), expect, **request)

    def _adopt(self, reply):
        if reply["ErrorCode"] == Error.NONE and "ProducerId" in reply:
            self.id, self.epoch, self.sequences = reply["ProducerId"], reply["ProducerEpoch"], {}

    def init(self, expect=(), **fields):
        request = {"TransactionalId": self.name, "TransactionTimeoutMs": self.timeout_ms}
        self._adopt(self._ask("InitProducerId", expect, request | fields))

    def add(self, topic, partitions=(0,), expect=(), **fields):
        request = self.identity() | {"Topics": [{"Name": topic.name, "Partitions": partitions}]}
        request = {f"V3AndBelow{name}": value for name, value in (request | fields).items()}
        self._ask("AddPartitionsToTxn", expect, request)

    def add_group(self, expect=(), **fields):
        request = self.identity() | {"GroupId": self.session.name}
        self._ask("AddOffsetsToTxn", expect, request | fields)

    def produce(self, topic, partition=0, expect=(), **lies):
        """Two records, in a request of their own."""
        sequence = self.sequences.get((topic, partition), 0)
        header = {"producer_id": self.id, "producer_epoch": self.epoch, "base_sequence": sequence}
        batch = build(records(2, sequence), **header | {"attributes": TRANSACTIONAL} | lies)
        request = produce_request({(topic, partition): batch}) | {"TransactionalId": self.name}
        reply = self._ask("Produce", expect, request)
        if first("ErrorCode", reply) == Error.NONE and not lies:
            self.sequences[topic, partition] = sequence + 2

    def write(self, topic, partition=0):
        """Enrols the partition as its flow requires, and produces."""
        if self.classic:
            self.add(topic, [partition])
        self.produce(topic, partition)

    def commit_offset(self, topic, offset, expect=(), partitions=(0,), metadata="né", **fields):
        entry = {"CommittedOffset": offset, "CommittedLeaderEpoch": 0}
        entries = [entry | {"PartitionIndex": p, "CommittedMetadata": metadata} for p in partitions]
        request = {"GroupId": self.session.name}
        request["Topics"] = [{"Name": topic.name, "Partitions": entries}]
        self._ask("TxnOffsetCommit", expect, self.identity() | request | fields)

    def send_offset(self, topic, offset, **options):
        """Enrols the group as its flow requires, and commits."""
        if self.classic:
            self.add_group()
        self.commit_offset(topic, offset, **options)

    def end(self, outcome, expect=(), wait=True, **fields):
        reply = self._ask("EndTxn", expect, self.identity() | {"Committed": outcome} | fields)
        if not fields:
            self._adopt(reply)
        if wait:
            self.wait_for(lambda state: not state.startswith("Prepare"))

    def wait_for(self, holds):
        self.session.wait_until(
            lambda reply: holds(first("TransactionState", reply)),
            "DescribeTransactions",
            TransactionalIds=[self.name],
        )

    def describe(self):
        self.session.ask("DescribeTransactions", TransactionalIds=[self.name])
