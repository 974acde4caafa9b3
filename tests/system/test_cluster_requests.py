"""librdkafka and hand-built requests against three real nodes. tests/unit/api has each rule."""

import struct

import batches
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from frames import Connection, Cursor, Error
from harness import wait_for
from raw_requests import PRODUCE, Blob, create_topic, numbers, produce, produce_error, request
from scrape import scrape

NOT_LEADER_OR_FOLLOWER = 6
FIND_COORDINATOR = 10
TIMEOUT_S = 30


def exchange(node, payload):
    with Connection(node.address) as connection:
        return connection.exchange(payload)


def create(cluster, topic, replicas):
    admin = AdminClient({"bootstrap.servers": cluster.address})
    admin.create_topics([NewTopic(topic, 1, replica_assignment=[replicas])])[topic].result()


def send(cluster, topic, values):
    producer = Producer({"bootstrap.servers": cluster.address, "enable.idempotence": True})
    for value in values:
        producer.produce(topic, value)
    assert producer.flush(TIMEOUT_S) == 0


def receive(consumer, count):
    messages = consumer.consume(count, TIMEOUT_S)
    assert [message.error() for message in messages] == [None] * count
    return [message.value() for message in messages]


def coordinator(node, group):
    error, number = struct.unpack(">hi", exchange(node, request(FIND_COORDINATOR, 0, group))[4:10])
    assert error == Error.NONE
    return number


def test_a_change_made_through_any_node_is_seen_at_once_on_the_others(cluster):
    for node in cluster:
        topic = f"made-through-{node.id}"
        assert b"\0\0\xff\xff" == exchange(node, create_topic(topic))[-4:]
        errors = [produce_error(exchange(n, produce(topic, batches.build()))) for n in cluster]
        assert sorted(errors) == [Error.NONE, NOT_LEADER_OR_FOLLOWER, NOT_LEADER_OR_FOLLOWER]

    create(cluster, "t", [2, 3, 1])
    partitions = [(numbers("i", 0), Blob(batches.build()))]
    no_transaction = b"\0"
    body = (no_transaction, numbers("hi", -1, 30_000), [("t", partitions)])
    reply = exchange(cluster[1], request(PRODUCE, 10, *body, flexible=True))
    assert struct.unpack(">h", reply[13:15]) == (NOT_LEADER_OR_FOLLOWER,)
    host, port = cluster[2].address.rsplit(":", 1)
    endpoint = Cursor(reply[reply.index(host.encode()) - 5 :])
    assert endpoint.integer(4) == 2
    assert endpoint.take(endpoint.uvarint() - 1) == host.encode()
    assert endpoint.integer(4) == int(port)


def test_a_consumer_reads_in_its_own_rack_and_from_the_leader_when_that_node_dies(make_cluster):
    cluster = make_cluster()
    for node in cluster:
        node.settings = {**node.settings, "broker.rack": f"rack-{node.id}"}
    cluster.start()
    create(cluster, "t", [1, 2, 3])
    send(cluster, "t", [b"near"])
    settings = {"bootstrap.servers": cluster.address, "group.id": "g", "client.rack": "rack-3"}
    consumer = Consumer(settings | {"enable.auto.commit": False})
    try:
        consumer.assign([TopicPartition("t", 0, 0)])
        assert receive(consumer, 1) == [b"near"]
        assert [scrape(node)["leat_fetched_bytes_total"] > 0 for node in cluster] == [0, 0, 1]
        cluster[3].kill()
        send(cluster, "t", [b"far"])
        assert receive(consumer, 1) == [b"far"]
    finally:
        consumer.close()


def test_a_group_outlives_its_coordinator_with_its_commits_and_without_a_rebalance(cluster):
    create(cluster, "t", [1, 2, 3])
    send(cluster, "t", [b"one", b"two"])
    settings = {"bootstrap.servers": cluster.address, "group.id": "g", "enable.auto.commit": False}
    consumer = Consumer(settings | {"auto.offset.reset": "earliest", "heartbeat.interval.ms": 100})
    assignments = []
    try:
        consumer.subscribe(["t"], on_assign=lambda _, partitions: assignments.append(partitions))
        assert receive(consumer, 2) == [b"one", b"two"]
        consumer.commit(asynchronous=False)
        old = coordinator(cluster[1], "g")
        cluster[old].kill()
        wait_for(lambda: coordinator(cluster.awake[0], "g") != old, "another coordinator")
        assert consumer.committed([TopicPartition("t", 0)], TIMEOUT_S)[0].offset == 2
        send(cluster, "t", [b"three"])
        assert receive(consumer, 1) == [b"three"]
        assert consumer.commit(asynchronous=False)[0].offset == 3
        assert len(assignments) == 1
    finally:
        consumer.close()
