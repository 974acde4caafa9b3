"""Two answers to an idempotent producer's retries that real clients need from a cluster. The run
under real faults found both."""

import raw_requests as raw
from batches import build
from frames import Connection, Error
from harness import wait_for
from scrape import scrape


def send(connection, sequence):
    batch = build(producer_id=7, producer_epoch=0, base_sequence=sequence)
    return raw.produce_error(connection.exchange(raw.produce("orders", batch)))


def test_a_retry_from_far_back_succeeds_at_a_new_leader_and_is_not_stored(cluster):
    cluster.leat("topic", "create", "orders")
    first = cluster.leader("orders")
    with Connection(first.address) as connection:
        assert [send(connection, sequence) for sequence in range(8)] == [Error.NONE] * 8
    first.kill()
    with Connection(cluster.leader("orders").address) as connection:
        wait_for(lambda: send(connection, 7) == Error.NONE)
        assert send(connection, 0) == Error.DUPLICATE_SEQUENCE_NUMBER
    assert len(cluster.leat("consume", "orders", "--until", "end").lines) == 8


def test_batches_in_flight_behind_a_refused_one_get_its_error(cluster):
    cluster.leat("topic", "create", "orders", "--set", "min.insync.replicas=3")
    leader = cluster.leader("orders")
    next(node for node in cluster if node is not leader).stop()
    wait_for(lambda: scrape(leader)["leat_partitions_under_minimum"])
    with Connection(leader.address) as connection:
        # While a replica that may lead next is away, no batch is called out of order.
        while_away = [send(connection, sequence) for sequence in (1, 2, 3, 4, 5, 6, 0)]
        cluster.start()
        once_back = [send(connection, sequence) for sequence in range(1, 6)]
    assert while_away == [Error.NOT_ENOUGH_REPLICAS] * 7
    assert once_back == [Error.NOT_ENOUGH_REPLICAS] * 4 + [Error.OUT_OF_ORDER_SEQUENCE_NUMBER]
