"""How real nodes find each other, whom they refuse, and what they say of it over HTTP."""

from contextlib import ExitStack

import pytest
from fake_node import HEARTBEAT, NO_ID, OFFER, hello, open_session, peer_frame, read_hello
from frames import Connection, frame, header
from harness import wait_for
from scrape import get, scrape


def await_page(node, status, part):
    def page():
        assert node.running, node.log
        found = get(node, "/ready")
        return found[0] == status and part in found[1] and found[1]

    return wait_for(page, f"{status} '{part}' from node {node.id}")


def refusal_of(node):
    """Starts a node that must give up, and returns its last words."""
    node.launch().wait(status=1)
    return node.log.splitlines()[-1]


def assert_untouched(cluster, sessions):
    assert cluster.is_healthy()
    assert [scrape(node)["leat_nodes"] for node in cluster] == [3, 3, 3]
    assert [scrape(node)["leat_peer_sessions_total"] for node in cluster] == sessions


@pytest.fixture
def lone(make_cluster):
    """A cluster of one with a peer port. `absent` is an address of ours where nothing listens."""
    cluster = make_cluster(1)
    node = cluster[1].aim()
    node.start()
    node.absent = cluster.make_node(9).peer
    return node


def test_founding_waits_for_every_listed_node_and_says_which_is_missing(make_cluster):
    cluster = make_cluster()
    for node in cluster:
        node.flags = ("--peer-listen", node.peer, "--peers", cluster.peers)  # No --node-id.
    cluster[1].start()
    cluster[2].start()
    assert cluster[2].process.lines[0].endswith(f" peer={cluster[2].peer}")
    await_page(cluster[1], 503, f"node 3 is missing: connect to {cluster[3].peer}")
    assert get(cluster[1], "/health")[0] == 200
    assert scrape(cluster[1])["leat_serving"] == 0

    cluster.start()
    assert [get(node, "/ready") for node in cluster] == [(200, "ready\n")] * 3
    assert sum(scrape(node)["leat_controller"] for node in cluster) == 1
    cluster[3].leat("topic", "create", "orders")
    described = cluster[2].leat("topic", "describe", "orders", "--json").json()
    assert sorted(described["partitions"][0]["replicas"]) == [1, 2, 3]


def test_a_lone_node_with_data_grows_through_any_member(make_cluster):
    cluster = make_cluster(1)
    cluster[1].aim()
    cluster.start()
    cluster.leat("produce", "orders", input="one\n")
    second = cluster.join()
    cluster.await_health()
    third = cluster.nodes[3] = cluster.make_node(3).aim("--join", second.peer)
    cluster.start()
    assert third.leat("consume", "orders", "--until", "end").lines == ["one"]


def test_a_node_on_every_interface_is_known_by_the_address_it_joins_from(make_cluster):
    cluster = make_cluster(1)
    cluster.start()
    node = cluster.nodes[2] = cluster.make_node(2)
    anywhere = node.peer.replace("127.0.0.1", "0.0.0.0")
    node.flags = ("--node-id", 2, "--peer-listen", anywhere, "--join", cluster[1].peer)
    cluster.start()
    assert f"node 2 is up, at {node.peer}" in cluster[1].log


def test_a_node_waits_for_the_one_it_is_to_join_and_tells_a_wrong_port(make_cluster):
    cluster = make_cluster(1)
    early = cluster.nodes[2] = cluster.make_node(2).aim("--join", cluster[1].peer)
    early.start()
    await_page(early, 503, "waiting to join a cluster: connect to")
    cluster.start()

    astray = cluster.make_node(3).aim("--join", cluster[1].address)
    astray.start()
    await_page(astray, 503, "is that a node's peer port?")


def test_strangers_are_refused_with_the_reason_and_change_nothing(cluster):
    sessions = [scrape(node)["leat_peer_sessions_total"] for node in cluster]
    first = cluster[1]

    foreign = cluster.make_node(4)
    foreign.start()
    foreign.leat("produce", "own", input="mine\n")
    foreign.stop()
    assert "belongs to another cluster" in refusal_of(foreign.aim("--join", first.peer))
    assert "refused node 4" in first.log
    foreign.aim().start()
    assert foreign.leat("consume", "own", "--until", "end").lines == ["mine"]

    for taken in (1, 2):
        twin = cluster.make_node(taken).aim("--join", first.peer)
        assert f"duplicate node id: a running node has id {taken}" in refusal_of(twin)

    extra = cluster.make_node(5)
    extra.aim("--peers", f"{cluster.peers},5@{extra.peer}")
    assert "mismatched --peers: node 5 lists node 5" in refusal_of(extra)

    assert scrape(first)["leat_peer_refusals_total"] >= 3
    assert_untouched(cluster, sessions)


def test_founders_with_different_lists_found_nothing_until_they_agree(make_cluster):
    cluster = make_cluster()
    one, two, odd = cluster
    odd.aim("--peers", f"1@{one.peer},3@{odd.peer}")
    for node in cluster:
        node.start()
    for node in (one, two, odd):
        await_page(node, 503, "mismatched --peers")
    wait_for(lambda: scrape(one)["leat_peer_refusals_total"] > 4)
    assert 1 <= one.log.count("mismatched --peers") <= 3  # Each way of saying it once.
    odd.stop()
    odd.aim("--peers", cluster.peers)
    cluster.start()


def test_a_node_with_no_version_in_common_is_refused_and_a_newer_one_is_not(lone):
    with Connection(lone.peer) as connection:
        connection.send(hello(OFFER, lone.absent, versions=(100, 101)))
        assert "node 9 speaks 100 to 101" in read_hello(connection).reason
    assert "no version of the peer protocol in common" in lone.log
    with ExitStack() as cleanup:
        open_session(cleanup, lone.peer, lone.absent, versions=(0, 101))


def flipped(data):
    return data[:-3] + bytes([data[-3] ^ 1]) + data[-2:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (flipped(peer_frame(HEARTBEAT, bytes(16) + NO_ID + b"\1\0")), "fail their checksum"),
        (peer_frame(HEARTBEAT, b"short"), "a malformed frame"),
        (peer_frame(15, b""), "a frame of unknown type 15"),
        (b"\x7f\xff\xff\xff", "a damaged frame"),
    ],
    ids=["bit", "body", "type", "size"],
)
def test_a_damaged_frame_ends_the_session_and_nothing_else(lone, data, reason):
    with ExitStack() as cleanup:
        control = open_session(cleanup, lone.peer, lone.absent)
        control.send(data)
        while control.receive() is not None:
            continue
    assert reason in lone.log
    assert scrape(lone)["leat_peer_bad_frames_total"] == 1
    lone.leat("topic", "create", "orders")


def test_what_is_no_node_is_turned_away_from_the_peer_port(lone):
    for data, reason in [
        (frame(header(18, 0)), "it is a Kafka client"),
        (b"GET / HTTP/1.0\r\n\r\n", "does not speak Leat's peer protocol"),
        (flipped(hello(OFFER, lone.absent)), "fail their checksum"),
        (hello(OFFER, "127.0.0.1:0"), "an impossible id, version or address"),
    ] * 2:
        with Connection(lone.peer) as connection:
            connection.send(data)
            assert connection.receive() is None
        assert lone.log.count(reason) == 1

    with ExitStack() as cleanup:
        silent = [cleanup.enter_context(Connection(lone.peer)) for _ in range(140)]
        open_session(cleanup, lone.peer, lone.absent)
        assert silent[0].receive() is None
        assert silent[-1].receive() is None


def test_ready_and_metrics_follow_the_loss_of_one_node_and_then_of_the_quorum(cluster):
    one, two, three = cluster
    cluster.leat("topic", "create", "single", "-p", 3, "-r", 1)
    cluster.leat("topic", "create", "strict", "--set", "min.insync.replicas=3")
    cluster.await_health()

    three.kill()
    page = await_page(one, 200, "1 partition is offline")
    assert "node 3 is down: " in page and "under-replicated" in page
    figures = scrape(one)
    assert figures["leat_partitions_offline"] == 1
    assert figures["leat_partitions_under_minimum"] >= 1
    assert figures["leat_partitions_under_replicated"] >= 7
    assert (figures["leat_nodes_live"], figures["leat_quorum_voters_up"]) == (2, 2)
    assert (figures['leat_peer_up{node="2"}'], figures['leat_peer_up{node="3"}']) == (1, 0)

    two.pause()
    page = await_page(one, 503, "no quorum: 1 of the 3 voters can be reached, and it takes 2")
    assert "is missing" in page
    assert get(one, "/health")[0] == 200
    two.resume()
    cluster.start()


def test_a_coordinator_reports_the_lag_on_partitions_of_which_it_has_no_replica(cluster):
    cluster.leat("topic", "create", "spread", "-p", 3, "-r", 1)
    rows = "".join(f'{{"key":{number}}}\n' for number in range(60))
    cluster.leat("produce", "spread", "--format", "json", "--key", "key", input=rows)
    cluster.leat("group", "reset", "slow", "--topic", "spread", "--to", "earliest")

    def series(name):
        pages = [scrape(node) for node in cluster]
        return [value for page in pages for key, value in page.items() if key.startswith(name)]

    lags = series('leat_group_lag_records{group="slow"')
    assert (len(lags), sum(lags)) == (3, 60)
    assert len(series('leat_group_lag_seconds{group="slow"')) == 3


def test_a_wiped_first_node_that_founds_a_second_cluster_is_refused_and_told_why(make_cluster):
    cluster = make_cluster(1)
    first = cluster[1].aim()
    cluster.start()
    second, _ = cluster.join(), cluster.join()
    cluster.await_health()
    cluster.leat("produce", "orders", input="kept\n")
    cluster.await_health()
    first.wipe()
    first.start()
    first.leat("produce", "orders", input="astray\n")

    def kinds(node):
        found = node.leat("cluster", "status", "--json", status=None).json()["findings"]
        return [(each["kind"], each["severity"]) for each in found]

    for node, severity in ((first, "outage"), (second, "warning")):
        wait_for(lambda n=node, s=severity: ("second_cluster", s) in kinds(n))
        wait_for(lambda n=node: "has founded a second cluster" in n.log)
        assert "start it on an empty folder with --join 127.0.0.1:" in node.log
    assert second.leat("consume", "orders", "--until", "end").lines == ["kept"]

    first.wipe()
    first.aim("--join", second.peer)
    cluster.start()
    assert first.leat("consume", "orders", "--until", "end").lines == ["kept"]
    # The offsets topic gains its replicas by itself, at a moment of the controller's choosing.
    wait_for(lambda: kinds(second) == [], "the status to find nothing")
