"""Existing applications work when only the address changes: four real clients, on real data."""

import inspector
import pytest
from batches import CODECS
from clients import HEADERS, wait_until_shared
from harness import wait_for
from lossy_proxy import LossyProxy

PARTITIONS = 4


def crash(broker):
    broker.kill()
    broker.start()


def check_stored(address, topic, rows, with_times):
    """The topic holds each row once, and each key's rows in order. Returns its records."""
    log = inspector.stored_records(address, topic)
    found = sorted(log, key=lambda record: record.key)
    sent = sorted(rows, key=lambda row: row.key)
    assert [(r.key, r.value, r.headers) for r in found] == [(r.key, r.value, HEADERS) for r in sent]
    if with_times:
        assert [record.time_ms for record in found] == [row.time_ms for row in sent]
    return log


def check_consumed(address, group, members, expected):
    """The members commit `expected`, and have between them read it exactly once."""
    ends = {record.partition: record.offset + 1 for record in expected}
    wait_for(lambda: inspector.committed(address, group) == ends, "the group to commit everything")
    wait_for(lambda: sum(len(member.process.lines) for member in members) >= len(expected))
    assert sorted(record for member in members for record in member.records) == expected


def from_time(log, time_ms):
    starts = {r.partition: r.offset for r in reversed(log) if r.time_ms >= time_ms}
    return [r for r in log if r.partition in starts and r.offset >= starts[r.partition]]


def test_produces_shares_a_group_resumes_after_a_kill_and_replays(client, start_broker, weather):
    broker = start_broker({})
    address = broker.address

    def produce(start, end):
        client.produce(address, "weather", weather[start:end])
        return check_stored(address, "weather", weather[:end], client.sets_times)

    inspector.create_topic(address, "weather", PARTITIONS)
    members = [client.join(address, "weather", "readers") for _ in range(2)]
    wait_until_shared(members, PARTITIONS)
    check_consumed(address, "readers", members, produce(0, 10_000))
    assert all(member.records for member in members)

    crash(broker)
    read = produce(10_000, 20_000)
    check_consumed(address, "readers", members, read)
    for member in members:
        member.stop()

    log = produce(20_000, None)
    crash(broker)
    successor = client.join(address, "weather", "readers")
    check_consumed(address, "readers", [successor], sorted(set(log) - set(read)))
    successor.stop()

    assert client.replay(address, "weather", offset=0) == log
    assert client.replay(address, "weather", offset=5000) == [r for r in log if r.offset >= 5000]
    middle_ms = sorted(record.time_ms for record in log)[len(log) // 2]
    assert 0 < len(from_time(log, middle_ms)) < len(log)
    assert client.replay(address, "weather", time=middle_ms) == from_time(log, middle_ms)
    assert client.replay(address, "weather", time=max(r.time_ms for r in log) + 1) == []


def test_every_codec_it_writes_is_read_by_all(client, clients, address, name, weather):
    rows = weather[:2000]
    inspector.create_topic(address, name, len(CODECS))
    for partition, codec in enumerate(CODECS):
        client.produce(address, name, rows, codec, partition=partition)
        stored = inspector.stored_batches(address, name, partition)
        # Clients send a batch of a record or two as it is, if compressing would not shrink it.
        assert {batch.codec for batch in stored if batch.count > 5} == {codec}
    log = inspector.stored_records(address, name)
    assert [record.value for record in log] == [row.value for row in rows] * len(CODECS)
    for reader in clients.values():
        assert reader.replay(address, name, offset=0) == log


def test_a_batch_retried_after_a_kill_is_stored_once(client, start_broker, weather):
    """Kafka itself fails this: on a restart it forgets producers whose records are dated 2013."""
    with LossyProxy(victim=3) as proxy:
        broker = start_broker({"advertised.listeners": f"PLAINTEXT://{proxy.address}"})
        inspector.create_topic(broker.address, "weather", PARTITIONS)
        proxy.start(broker.address, on_loss=lambda: crash(broker))
        try:
            client.produce(proxy.address, "weather", weather[:5000])
        finally:
            proxy.shutdown()
    assert proxy.lost
    check_stored(broker.address, "weather", weather[:5000], client.sets_times)


def test_a_cooperative_member_gives_up_only_what_moves(client, address, name, weather):
    inspector.create_topic(address, name, PARTITIONS)
    client.produce(address, name, weather[:1000])
    members = [client.join(address, name, name, "cooperative-sticky")]
    check_consumed(address, name, members, inspector.stored_records(address, name))

    members.append(client.join(address, name, name, "cooperative-sticky"))
    wait_until_shared(members, PARTITIONS)
    revoked = [moved for kind, moved in members[0].rebalances if kind == "revoke" and moved]
    assert revoked == [members[1].partitions]
    client.produce(address, name, weather[1000:2000])
    check_consumed(address, name, members, inspector.stored_records(address, name))

    members[1].stop()
    wait_until_shared(members[:1], PARTITIONS)


@pytest.mark.parametrize("restarted", [0, 1], ids=["leader", "follower"])
def test_a_static_member_restarts_without_a_rebalance(client, restarted, address, name, weather):
    def join(number):
        return client.join(address, name, name, instance=f"instance-{number}")

    inspector.create_topic(address, name, PARTITIONS)
    members = []
    for number in range(2):
        members.append(join(number))
        wait_until_shared(members, PARTITIONS)
    bystander = members[1 - restarted]
    seen = bystander.rebalances

    members[restarted].process.kill()
    members[restarted] = join(restarted)
    wait_until_shared(members, PARTITIONS)
    client.produce(address, name, weather[:1000])
    check_consumed(address, name, members, inspector.stored_records(address, name))
    assert bystander.rebalances == seen


def test_all_four_clients_share_one_group(clients, address, name, weather):
    inspector.create_topic(address, name, PARTITIONS)
    members = [client.join(address, name, name) for client in clients.values()]
    wait_until_shared(members, PARTITIONS)
    clients["java"].produce(address, name, weather)
    check_consumed(address, name, members, check_stored(address, name, weather, with_times=True))
    assert all(member.records for member in members)
