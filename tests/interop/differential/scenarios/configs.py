"""Reading and changing the settings of topics and of the broker."""

from batches import Record, build
from frames import Error

from ..intended import Differs, Intended
from . import scenario
from .steps import BROKER, TOPIC, create, missing, pairs, produce

SET, DELETE, APPEND, SUBTRACT = range(4)
SOME = ["cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms"]


def describe_configs(s, name, keys=SOME, expect=(), kind=TOPIC, **fields):
    resource = {"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": keys}
    s.ask("DescribeConfigs", expect=expect, Resources=[resource], **fields)


def replace(s, name, configs, expect=(), **fields):
    resource = {"ResourceType": TOPIC, "ResourceName": name, "Configs": configs}
    s.ask("AlterConfigs", expect=expect, Resources=[resource], **fields)


def change(s, name, *changes, expect=(), kind=TOPIC, copies=1, **fields):
    configs = [{"ConfigOperation": op, "Name": key, "Value": value} for op, key, value in changes]
    resource = {"ResourceType": kind, "ResourceName": name, "Configs": configs}
    s.ask("IncrementalAlterConfigs", expect=expect, Resources=[resource] * copies, **fields)


@scenario("DescribeConfigs")
def a_topics_settings_have_values_sources_and_types(s):
    topic = create(s, settings={"cleanup.policy": "compact,delete", "segment.ms": 5000})
    describe_configs(s, topic.name, None)
    describe_configs(s, topic.name, [])
    describe_configs(s, topic.name, ["segment.ms", "no.such.setting"], IncludeDocumentation=True)


@scenario("DescribeConfigs", settings="strict")
def synonyms_show_where_a_value_comes_from(s):
    keys = ["cleanup.policy", "max.message.bytes"]
    describe_configs(s, create(s).name, keys, IncludeSynonyms=True)
    topic = create(s, settings={"max.message.bytes": 3000}, suffix="-own")
    describe_configs(s, topic.name, keys, IncludeSynonyms=True)


@scenario("DescribeConfigs", settings="strict")
def the_brokers_settings_are_described(s):
    keys = ["auto.create.topics.enable", "group.max.session.timeout.ms", "message.max.bytes"]
    describe_configs(s, "1", keys, kind=BROKER, IncludeSynonyms=True)
    describe_configs(s, "", keys, kind=BROKER)


@scenario("DescribeConfigs")
def what_does_not_exist_has_no_settings(s):
    describe_configs(s, missing(s).name, expect=Error.UNKNOWN_TOPIC_OR_PARTITION)
    describe_configs(s, "two words", expect=Error.INVALID_TOPIC)
    for name in ("2", "first"):
        describe_configs(s, name, expect=Error.INVALID_REQUEST, kind=BROKER)
    describe_configs(s, s.name, expect=Error.INVALID_REQUEST, kind=99)


@scenario("AlterConfigs")
def altering_replaces_all_of_a_topics_settings(s):
    topic = create(s, settings={"retention.bytes": 1 << 30})
    replace(s, topic.name, pairs({"cleanup.policy": "compact"}), ValidateOnly=True)
    describe_configs(s, topic.name)
    replace(s, topic.name, pairs({"max.message.bytes": 500}))
    describe_configs(s, topic.name)
    produce(s, topic, build([Record(b"x" * 500)]), Error.MESSAGE_TOO_LARGE)
    replace(s, topic.name, [])
    describe_configs(s, topic.name)


@scenario("AlterConfigs")
def a_bad_replacement_changes_nothing(s):
    topic, good = create(s), pairs({"retention.bytes": 5})
    for bad in ({"no.such.setting": 1}, {"retention.ms": "soon"}):
        replace(s, topic.name, good + pairs(bad), Error.INVALID_CONFIG)
    replace(s, topic.name, pairs({"retention.ms": None}), Error.INVALID_REQUEST)
    replace(s, topic.name, good + good, Error.INVALID_REQUEST)
    replace(s, missing(s).name, good, Error.UNKNOWN_TOPIC_OR_PARTITION)
    describe_configs(s, topic.name)


@scenario("IncrementalAlterConfigs")
def settings_are_set_deleted_appended_to_and_subtracted_from(s):
    topic = create(s)
    change(s, topic.name, (SET, "max.message.bytes", "7"), ValidateOnly=True)
    for step in [
        (SET, "retention.bytes", "1000000"),
        (APPEND, "cleanup.policy", "compact"),
        (APPEND, "cleanup.policy", "compact"),
        (SUBTRACT, "cleanup.policy", "delete"),
        (DELETE, "retention.bytes", None),
        (DELETE, "max.message.bytes", None),
    ]:
        change(s, topic.name, step)
        describe_configs(s, topic.name)
    produce(s, topic, build(), Error.INVALID_RECORD)


@scenario("IncrementalAlterConfigs")
def a_bad_change_changes_nothing(s):
    topic, good = create(s), (SET, "retention.bytes", "5")
    for error, bad in [
        (Error.INVALID_CONFIG, (SET, "no.such.setting", "1")),
        (Error.INVALID_CONFIG, (SET, "retention.ms", "soon")),
        (Error.INVALID_CONFIG, (APPEND, "retention.ms", "1")),
        (Error.INVALID_CONFIG, (APPEND, "cleanup.policy", "shred")),
        (Error.INVALID_REQUEST, (SET, "retention.ms", None)),
        (Error.INVALID_REQUEST, good),
    ]:
        change(s, topic.name, good, bad, expect=error)
    change(s, topic.name, good, expect=Error.INVALID_REQUEST, copies=2)
    change(s, topic.name, good, expect=Error.INVALID_REQUEST, kind=99)
    change(s, missing(s).name, good, expect=Error.UNKNOWN_TOPIC_OR_PARTITION)
    describe_configs(s, topic.name)


@scenario("IncrementalAlterConfigs")
def a_brokers_value_beats_the_clusters_and_both_reach_topics(s):
    topic, key = create(s), "log.retention.bytes"
    for broker, step in [
        ("", (SET, key, "9000000000")),
        ("1", (SET, key, "8000000000")),
        ("", (DELETE, key, None)),
        ("1", (DELETE, key, None)),
    ]:
        change(s, broker, step, kind=BROKER)
        describe_configs(s, topic.name, ["retention.bytes"], IncludeSynonyms=True)
        for described in ("", "1"):
            describe_configs(s, described, [key], kind=BROKER, IncludeSynonyms=True)


@scenario("IncrementalAlterConfigs")
def a_bad_change_to_a_broker_changes_nothing(s):
    good = (SET, "log.retention.bytes", "9000000000")
    for broker in ("", "1"):
        for bad in [
            (SET, "auto.create.topics.enable", "false"),
            (SET, "log.retention.hours", "1"),
            (SET, "log.retention.ms", "soon"),
            (APPEND, "log.cleanup.policy", "shred"),
        ]:
            change(s, broker, good, bad, expect=Error.INVALID_REQUEST, kind=BROKER)
        change(s, broker, good, kind=BROKER, ValidateOnly=True)
    for broker in ("2", "first"):
        change(s, broker, good, expect=Error.INVALID_REQUEST, kind=BROKER)
    change(s, "1", (SET, "min.insync.replicas", "1"), expect=Error.INVALID_CONFIG, kind=BROKER)
    describe_configs(s, "1", ["log.retention.bytes"], kind=BROKER)


@scenario("IncrementalAlterConfigs", since=1)
def fewer_of_the_brokers_settings_can_change(s):
    refusal = Differs(Intended.FIXED_BROKER_SETTINGS, kafka=(), leat=Error.INVALID_REQUEST)
    for step in [(SET, "max.connections", "5000"), (SET, "no.such.setting", "1")]:
        change(s, "1", step, expect=refusal, kind=BROKER, ValidateOnly=True)


@scenario("IncrementalAlterConfigs", since=1)
def the_offsets_topic_stays_compacted(s):
    refusal = Differs(Intended.OFFSETS_TOPIC, kafka=(), leat=Error.INVALID_CONFIG)
    step = (SET, "cleanup.policy", "delete")
    change(s, "__consumer_offsets", step, expect=refusal, ValidateOnly=True)
