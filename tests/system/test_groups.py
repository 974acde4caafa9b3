"""The group coordinator in a real broker, through librdkafka: sharing, crashes and damage."""

import pytest
from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic
from harness import PATIENCE_SECONDS, wait_for
from scrape import scrape

NO_OFFSET = -1001
SETTINGS = {"group.initial.rebalance.delay.ms": 0}
# Clients notice a restart at once, and never give up on it before the test does.
QUICK = {"reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 50, "log_level": 0}


class Member:
    """A consumer of "orders" in the group "billing", which records its rebalances."""

    def __init__(self, broker, **settings):
        self.consumer = Consumer(
            {
                "bootstrap.servers": broker.address,
                "group.id": "billing",
                "enable.auto.commit": False,
                "heartbeat.interval.ms": 50,
                "session.timeout.ms": PATIENCE_SECONDS * 1000,
                **QUICK,
                **{name.replace("_", "."): value for name, value in settings.items()},
            }
        )
        self.revoked = []
        self.closed = False
        self.consumer.subscribe(["orders"], on_revoke=self.note, on_lost=self.note)

    def note(self, _, partitions):
        self.revoked += [each.partition for each in partitions]

    def partitions(self):
        self.consumer.poll(0)
        return sorted(each.partition for each in self.consumer.assignment())

    def commit(self, offset):
        """False while the client has yet to find the coordinator again."""
        offsets = [TopicPartition("orders", index, offset) for index in self.partitions()]
        try:
            self.consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException:
            return False
        return True

    def close(self):
        if not self.closed:
            self.consumer.close()
        self.closed = True


class Admin:
    """Each call has a client of its own, so that none remembers a broker from before a crash."""

    def __init__(self, broker):
        self.settings = {"bootstrap.servers": broker.address, **QUICK}

    def call(self, method, *arguments):
        client = AdminClient(self.settings)
        (future,) = getattr(client, method)(*arguments).values()
        return future.result(PATIENCE_SECONDS)

    def create_orders(self):
        self.call("create_topics", [NewTopic("orders", 4)])

    def commit(self, group, offset):
        offsets = ConsumerGroupTopicPartitions(group, [TopicPartition("orders", 0, offset)])
        result = self.call("alter_consumer_group_offsets", [offsets])
        assert result.topic_partitions[0].error is None

    def committed(self, group):
        asked = ConsumerGroupTopicPartitions(group, [TopicPartition("orders", 0)])
        return self.call("list_consumer_group_offsets", [asked]).topic_partitions[0].offset

    def describe(self, group):
        return self.call("describe_consumer_groups", [group])


@pytest.fixture
def broker(start_broker):
    started = start_broker(SETTINGS)
    Admin(started).create_orders()
    return started


@pytest.fixture
def member(broker):
    members = []

    def join(**settings):
        members.append(Member(broker, **settings))
        return members[-1]

    yield join
    for each in members:
        each.close()


def wait_for_even_shares(*members):
    def even():
        shares = [each.partitions() for each in members]
        return all(len(share) == 4 // len(members) for share in shares) and {
            index for share in shares for index in share
        } == {0, 1, 2, 3}

    wait_for(even, "an even share of the partitions")


@pytest.mark.parametrize(("strategy", "revoked"), [("range", 4), ("cooperative-sticky", 2)])
def test_members_share_a_topic_and_take_over_from_one_that_leaves(member, strategy, revoked):
    first = member(partition_assignment_strategy=strategy)
    wait_for_even_shares(first)
    second = member(partition_assignment_strategy=strategy)
    wait_for_even_shares(first, second)
    assert len(first.revoked) == revoked
    second.close()
    wait_for_even_shares(first)


def test_members_go_on_after_a_crash_without_a_rebalance(broker, member):
    members = [member(), member()]
    wait_for_even_shares(*members)
    wait_for(lambda: all(each.commit(5) for each in members))
    before = [list(each.revoked) for each in members]
    ids = {each.member_id for each in Admin(broker).describe("billing").members}
    broker.restart()
    assert Admin(broker).committed("billing") == 5
    wait_for(lambda: all(each.commit(6) for each in members))
    group = Admin(broker).describe("billing")
    assert group.state == ConsumerGroupState.STABLE
    assert {each.member_id for each in group.members} == ids
    assert [each.revoked for each in members] == before


def test_a_static_member_restarts_without_disturbing_the_others(member):
    staying = member(group_instance_id="a")
    wait_for_even_shares(staying)
    restarting = member(group_instance_id="b")
    wait_for_even_shares(staying, restarting)
    share, before = restarting.partitions(), list(staying.revoked)
    restarting.close()
    returned = member(group_instance_id="b")
    wait_for_even_shares(staying, returned)
    assert returned.partitions() == share
    assert staying.revoked == before


def test_a_static_member_that_stays_away_loses_its_share_with_its_session(member):
    staying = member(group_instance_id="a")
    leaving = member(group_instance_id="b", session_timeout_ms=1000)
    wait_for_even_shares(staying, leaving)
    leaving.close()
    wait_for_even_shares(staying)


def test_deleted_groups_and_the_offsets_of_deleted_topics_do_not_come_back(broker):
    admin = Admin(broker)
    admin.commit("deleted", 3)
    admin.commit("kept", 4)
    admin.call("delete_consumer_groups", ["deleted"])
    broker.restart()
    assert (admin.committed("deleted"), admin.committed("kept")) == (NO_OFFSET, 4)
    admin.call("delete_topics", ["orders"])
    broker.restart()
    admin.create_orders()
    assert admin.committed("kept") == NO_OFFSET


def test_offsets_survive_compaction_and_a_crash(start_broker):
    settings = {"offsets.topic.segment.bytes": 1024, "log.cleaner.backoff.ms": 10}
    broker = start_broker({"offsets.topic.num.partitions": 1, **settings})
    admin = Admin(broker)
    admin.create_orders()
    admin.commit("early", 1)
    consumer = Consumer({**admin.settings, "group.id": "busy"})
    for offset in range(1, 201):
        consumer.commit(offsets=[TopicPartition("orders", 0, offset)], asynchronous=False)
    consumer.close()
    size = 'leat_topic_size_bytes{topic="__consumer_offsets"}'
    wait_for(lambda: scrape(broker)[size] < 8192, "compaction")
    broker.restart()
    assert (admin.committed("early"), admin.committed("busy")) == (1, 200)


def test_damage_in_the_offsets_topic_refuses_a_group_rather_than_rewinding_it(broker):
    admin = Admin(broker)
    for offset in (1, 2):
        admin.commit("unlucky", offset)
    admin.commit("lucky", 3)
    broker.stop()
    (segment,) = (path for path in broker.data.rglob("*.log") if b"unlucky" in path.read_bytes())
    segment.write_bytes(b"unluckY".join(segment.read_bytes().rsplit(b"unlucky", 1)))
    broker.start()
    with pytest.raises(KafkaException) as refusal:
        admin.committed("unlucky")
    assert refusal.value.args[0].code() == KafkaError.UNKNOWN
    consumer = Consumer({**admin.settings, "group.id": "unlucky"})
    consumer.assign([TopicPartition("orders", 0)])
    assert consumer.poll(PATIENCE_SECONDS).error().code() == KafkaError.UNKNOWN
    consumer.close()
    assert admin.committed("lucky") == 3
    assert "cannot read all of __consumer_offsets" in broker.leat.fails("group", "list")
    assert "__consumer_offsets" in broker.process.stderr
    assert segment.name in broker.process.stderr
    assert scrape(broker)["leat_offsets_partitions_unreadable"] == 1
