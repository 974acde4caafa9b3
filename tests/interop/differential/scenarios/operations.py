"""Folders, features, voters, and the things other than topics and brokers that have settings."""

from uuid import UUID

from frames import Error

from ..intended import Differs, Intended
from ..session import first, values_of
from . import scenario
from .configs import DELETE, SET, change
from .moves import QUORUM, quorum_request
from .steps import BROKER, TOPIC, create, missing

LOGGER, CLIENT_METRICS, GROUP = 8, 16, 32
BAD_UPDATE = Error.INVALID_UPDATE_VERSION


@scenario("AlterReplicaLogDirs")
def a_replica_may_be_asked_to_stay_in_its_folder(s):
    def place(path, name, partitions, expect=()):
        folders = [{"Path": path, "Topics": [{"Name": name, "Partitions": partitions}]}]
        s.ask("AlterReplicaLogDirs", expect=expect, Dirs=folders)

    topic = create(s, partitions=2)
    own = first("LogDir", s.ask("DescribeLogDirs", quietly=True, Topics=None))
    place(own, topic.name, [0, 1])
    place(own, topic.name, [0, 2], Error.UNKNOWN_TOPIC_OR_PARTITION)
    place(own, missing(s).name, [0], Error.UNKNOWN_TOPIC_OR_PARTITION)
    place(own + "-other", topic.name, [0], Error.LOG_DIR_NOT_FOUND)
    s.ask("AlterReplicaLogDirs", Dirs=[])


def update(s, levels, expect=(), kind=1, **fields):
    how = {"UpgradeType": kind} if s.version > 0 else {}
    updates = [{"Feature": name, "MaxVersionLevel": level} | how for name, level in levels.items()]
    s.ask("UpdateFeatures", expect=expect, FeatureUpdates=updates, **fields)


@scenario("UpdateFeatures")
def a_feature_may_be_set_to_the_level_that_it_has(s):
    update(s, {"transaction.version": 2})
    update(s, {})
    for level in (-1, 1, 3):
        update(s, {"transaction.version": level}, BAD_UPDATE)
    for level in (0, 1):
        update(s, {"transaction.version": 2, "no.such.feature": level}, BAD_UPDATE)


@scenario("UpdateFeatures", since=1)
def only_kafka_lowers_a_feature(s):
    update(s, {"transaction.version": 2}, BAD_UPDATE, kind=0)
    refused = Differs(Intended.FEWER_REQUESTS, kafka=(), leat=BAD_UPDATE)
    update(s, {"transaction.version": 1}, refused, kind=2, ValidateOnly=True)


@scenario("ListConfigResources", until=0)
def there_is_no_subscription_to_client_metrics(s):
    s.ask("ListConfigResources")


@scenario("ListConfigResources", since=1)
def the_things_that_have_settings_are_listed_by_type(s):
    topic = create(s)
    for types in ([BROKER], [LOGGER, BROKER], [GROUP], [CLIENT_METRICS]):
        s.ask("ListConfigResources", ResourceTypes=types)
    s.ask("ListConfigResources", expect=Error.UNSUPPORTED_VERSION, ResourceTypes=[TOPIC, 3])
    for types, wanted in ([TOPIC], {TOPIC}), ([], {TOPIC, BROKER, LOGGER}):
        reply = s.ask("ListConfigResources", quietly=True, ResourceTypes=types)
        assert {"ResourceName": topic.name, "ResourceType": TOPIC} in reply["ConfigResources"]
        assert set(values_of("ResourceType", reply)) == wanted


@scenario("DescribeConfigs")
def loggers_groups_and_subscriptions_can_be_described(s):
    def describe(kind, name, expect=(), quietly=False):
        resource = {"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": None}
        return s.ask("DescribeConfigs", expect=expect, quietly=quietly, Resources=[resource])

    loggers = first("Configs", describe(LOGGER, "1", quietly=True))
    (root,) = (each for each in loggers if each["Name"] == "root")
    assert root["ConfigSource"] == 6 and root["Value"] in ("OFF", "ERROR", "WARN", "INFO")
    describe(LOGGER, "2", Error.INVALID_REQUEST)
    for kind in (LOGGER, GROUP, CLIENT_METRICS):
        describe(kind, "", Error.INVALID_REQUEST)
    for kind in (GROUP, CLIENT_METRICS):
        describe(kind, s.name, Differs(Intended.OTHER_RESOURCES, kafka=(), leat=()))


@scenario("IncrementalAlterConfigs")
def loggers_groups_and_subscriptions_refuse_what_they_do_not_know(s):
    change(s, "1", (SET, "no.such.logger", "INFO"), kind=LOGGER, expect=Error.INVALID_CONFIG)
    for kind, error in (GROUP, Error.INVALID_CONFIG), (CLIENT_METRICS, Error.INVALID_REQUEST):
        change(s, s.name, (SET, "no.such.setting", "1"), kind=kind, expect=error)
        change(s, "", (DELETE, "no.such.setting", None), kind=kind, expect=Error.INVALID_REQUEST)
    timeout = "consumer.session.timeout.ms"
    change(s, s.name, (DELETE, timeout, None), kind=GROUP, ValidateOnly=True)
    refused = Differs(Intended.OTHER_RESOURCES, kafka=(), leat=Error.INVALID_CONFIG)
    change(s, s.name, (SET, timeout, "50000"), kind=GROUP, expect=refused, ValidateOnly=True)


@scenario("AddRaftVoter", "RemoveRaftVoter")
def a_lone_nodes_quorum_stays_as_it_is(s):
    """This Kafka has a static quorum, so it refuses what passes its first checks."""

    def ask(expect, **fields):
        request = {"ClusterId": None, "VoterId": 1, "VoterDirectoryId": UUID(int=7 << 64)}
        if s.api == "AddRaftVoter":
            host, port = s.address.split(":")
            listener = {"Name": "CONTROLLER", "Host": host, "Port": int(port)}
            request |= {"TimeoutMs": 30_000, "Listeners": [listener]}
        s.ask(s.api, expect=expect, **request | fields)

    def on_leat(error):
        return Differs(Intended.VOTERS, kafka=Error.UNSUPPORTED_VERSION, leat=error)

    ask(Error.INCONSISTENT_CLUSTER_ID, ClusterId="another")
    ask(Error.INVALID_REQUEST, VoterDirectoryId=UUID(int=0))
    ask(on_leat(Error.VOTER_NOT_FOUND))
    if not s.is_kafka:
        quorum = s.ask("DescribeQuorum", quietly=True, **quorum_request(QUORUM, 0))
        error = Error.DUPLICATE_VOTER if s.api == "AddRaftVoter" else Error.POLICY_VIOLATION
        ask(on_leat(error), VoterDirectoryId=first("ReplicaDirectoryId", quorum))
