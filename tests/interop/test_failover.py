"""Real clients carry on when the node that leads their partitions and their group is killed."""

import inspector
import pytest
from clients import Row, wait_until_shared
from differential.scenarios import steps
from differential.session import first
from harness import wait_for

PARTITIONS = 2
ROWS = [Row(1_700_000_000_000 + n, f"key {n % 7}", f"value {n}") for n in range(3000)]


def coordinator(cluster):
    reply = inspector.ask(cluster.awake[0].address, "FindCoordinator", 3, Key="readers")
    return cluster[reply["NodeId"]]


def await_commits(cluster, count):
    def total():
        return sum(inspector.committed(coordinator(cluster).address, "readers").values())

    wait_for(lambda: total() == count, f"the group to commit {count} records")


@pytest.mark.parametrize("kind", ["confluent-kafka", "kafka-python", "java"])
def test_produces_and_consumes_through_a_kill_of_leader_and_coordinator(kind, clients, cluster):
    client, victim = clients[kind], coordinator(cluster)
    replicas = [victim.id, *(node.id for node in cluster if node is not victim)]
    places = [{"PartitionIndex": index, "BrokerIds": replicas} for index in range(PARTITIONS)]
    topic = steps.new_topic("t", -1, -1, Assignments=places)
    assert first("Name", inspector.ask(victim.address, "CreateTopics", Topics=[topic])) == "t"
    member = client.join(cluster.address, "t", "readers")
    wait_until_shared([member], PARTITIONS)
    client.produce(cluster.address, "t", ROWS[:1000])
    await_commits(cluster, 1000)
    rebalances = member.rebalances

    with client.producing(cluster.address, "t") as send:
        send(ROWS[1000:2000])
        wait_for(lambda: len(member.process.lines) > 1000, "the producer to be under way")
        victim.kill()
        send(ROWS[2000:])

    await_commits(cluster, len(ROWS))
    assert member.rebalances == rebalances
    by_key = sorted(member.records, key=lambda record: record.key)
    assert [r.value for r in by_key] == [r.value for r in sorted(ROWS, key=lambda row: row.key)]
    member.stop()
