"""Where Leat answers otherwise than Kafka on purpose. Nothing else may excuse a difference.

Each has a row of that title in docs/compatibility.md, which gives the reason.
"""

import time
from dataclasses import dataclass
from enum import Enum

from batches import SOME_TIME_MS

from .protocol import api_of

BROKER = 4
CLUSTER_DEFAULT, BUILT_IN = 3, 5


class Intended(Enum):
    FEWER_REQUESTS = "Requests and features"
    OWN_REQUESTS = "Own requests"
    TRANSACTION_VERSIONS = "Versions of the transaction requests"
    ENDING = "A request while a transaction is ending"
    MARKERS = "Markers from a client"
    FETCH_SESSIONS = "Fetch sessions"
    OWN_SETTINGS = "Own settings"
    FIXED_BROKER_SETTINGS = "Changing a broker's settings"
    OTHER_RESOURCES = "Settings of loggers, groups and client metrics"
    VOTERS = "Choosing the voters"
    OFFSETS_TOPIC = "The offsets topic"
    AUTO_CREATION = "Creating a topic by asking for it"
    UNREADABLE = "A batch that does not decompress"
    INNER_OFFSETS = "Offsets out of step inside a batch"
    TRAILING_BYTES = "Bytes after a batch"
    LARGE_BATCHES = "A batch larger than a segment"
    PRODUCER_TIME = "A producer's last timestamp"
    RETRY_TIME = "The reply to a retried batch"
    FIRST_SEQUENCE = "A producer's first batch"
    LIMITS = "Limits"


@dataclass
class Differs:
    """As a request's `expect`: each broker's error codes, in place of a comparison."""

    why: Intended
    kafka: object
    leat: object


SERVED = """
    Produce Fetch ListOffsets Metadata OffsetCommit OffsetFetch FindCoordinator JoinGroup Heartbeat
    LeaveGroup SyncGroup DescribeGroups ListGroups ApiVersions CreateTopics DeleteTopics
    DeleteRecords InitProducerId OffsetForLeaderEpoch DescribeConfigs AlterConfigs CreatePartitions
    DeleteGroups IncrementalAlterConfigs OffsetDelete DescribeCluster ElectLeaders DescribeQuorum
    AlterPartitionReassignments ListPartitionReassignments UnregisterBroker DescribeLogDirs
    DescribeTopicPartitions AlterReplicaLogDirs UpdateFeatures ListConfigResources AddRaftVoter
    RemoveRaftVoter
    AddPartitionsToTxn AddOffsetsToTxn EndTxn WriteTxnMarkers TxnOffsetCommit DescribeProducers
    DescribeTransactions ListTransactions
""".split()
FEATURES = ("transaction.version",)
NEWEST = {"AddPartitionsToTxn": 3}
OWN_KEYS = (250, 251, 252, 253)


def _entries(reply, *path):
    entries = [reply]
    for field in path:
        entries = [entry for outer in entries for entry in outer.get(field) or []]
    return entries


def _settings(reply):
    return _entries(reply, "Topics", "Configs") + _entries(reply, "Results", "Configs")


def excuse_kafka(api, reply):
    """Rewrites the parts of Kafka's reply that differ throughout, to what Leat means to say."""
    if api == "ApiVersions":  # FEWER_REQUESTS
        reply["ApiKeys"] = [e for e in reply["ApiKeys"] if api_of(e["ApiKey"]) in SERVED]
        for field in {"SupportedFeatures", "FinalizedFeatures"} & reply.keys():
            reply[field] = [feature for feature in reply[field] if feature["Name"] in FEATURES]
        for entry in reply["ApiKeys"]:  # TRANSACTION_VERSIONS
            entry["MaxVersion"] = NEWEST.get(api_of(entry["ApiKey"]), entry["MaxVersion"])
    for producer in _entries(reply, "Topics", "Partitions", "ActiveProducers"):  # PRODUCER_TIME
        if abs(producer["LastTimestamp"] - SOME_TIME_MS) < 10_000:
            producer["LastTimestamp"] = int(time.time() * 1000)
    for partition in _entries(reply, "Responses", "PartitionResponses"):  # RETRY_TIME
        if abs(partition["LogAppendTimeMs"] - SOME_TIME_MS) < 10_000:
            partition["LogAppendTimeMs"] = -1
    for resource in _entries(reply, "Results"):  # FIXED_BROKER_SETTINGS
        if (resource.get("ResourceType"), resource.get("ResourceName")) == (BROKER, ""):
            listed = resource["Configs"]
            resource["Configs"] = [c for c in listed if c["Name"] != "min.insync.replicas"]
    for setting in _settings(reply):  # FIXED_BROKER_SETTINGS
        if (setting["Name"], setting["ConfigSource"]) == ("min.insync.replicas", CLUSTER_DEFAULT):
            setting["ConfigSource"] = BUILT_IN


def excuse_leat(reply):
    if "ApiKeys" in reply:  # OWN_REQUESTS
        reply["ApiKeys"] = [e for e in reply["ApiKeys"] if e["ApiKey"] not in OWN_KEYS]
    for entry in _entries(reply, "Topics") + _entries(reply, "Results"):  # OWN_SETTINGS
        if entry.get("Configs"):
            entry["Configs"] = [c for c in entry["Configs"] if c["Name"] != "flush.before.ack"]
