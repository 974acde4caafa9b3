"""Where Leat answers otherwise than Kafka on purpose. Nothing else may excuse a difference.

Each has a row of that title in docs/compatibility.md, which gives the reason.
"""

from dataclasses import dataclass
from enum import Enum

from .protocol import api_of


class Intended(Enum):
    FEWER_REQUESTS = "Requests and features"
    TRANSACTIONS = "Transactions"
    FETCH_SESSIONS = "Fetch sessions"
    OWN_SETTINGS = "Own settings"
    FIXED_BROKER_SETTINGS = "Changing a broker's settings"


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
    DeleteGroups IncrementalAlterConfigs OffsetDelete DescribeCluster
""".split()


def comparable(api, reply, is_kafka):
    """The reply without the parts that differ in every scenario."""
    match api:
        case "ApiVersions" if is_kafka:  # FEWER_REQUESTS
            reply["ApiKeys"] = [e for e in reply["ApiKeys"] if api_of(e["ApiKey"]) in SERVED]
            none = {"SupportedFeatures": [], "FinalizedFeatures": [], "FinalizedFeaturesEpoch": -1}
            reply |= {field: value for field, value in none.items() if field in reply}
        case "Fetch" if is_kafka and "SessionId" in reply:  # FETCH_SESSIONS
            reply["SessionId"] = 0
        case "CreateTopics" | "DescribeConfigs" if not is_kafka:  # OWN_SETTINGS
            for entry in reply.get("Topics") or reply.get("Results") or []:
                if entry.get("Configs"):
                    entry["Configs"] = [
                        config
                        for config in entry["Configs"]
                        if config["Name"] != "flush.before.ack"
                    ]
        case "DescribeConfigs":  # FIXED_BROKER_SETTINGS
            for entry in reply["Results"]:
                for config in entry["Configs"] if entry["ResourceType"] == 4 else []:
                    config["ReadOnly"] = True
    return reply
