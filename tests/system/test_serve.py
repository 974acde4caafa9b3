"""`leat serve` as a process: starting, stopping, and what it refuses."""

import resource
import signal
import socket
import subprocess

import pytest
from harness import Broker, wait_for

ANY_PORT = ("--listen", "127.0.0.1:0", "--http", "off")


def allow_descriptors(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def test_the_default_folder_is_made_on_the_first_start(offline):
    server = offline.start("serve", *ANY_PORT)
    assert server.wait_until(lambda: server.lines)[0].startswith("ready kafka=127.0.0.1:")
    assert (offline.folder / "leat-data" / "identity").read_text().startswith("format=1\n")
    server.stop()
    assert len(server.lines) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_signal_leaves_nothing_to_replay(broker, leat, number):
    leat("produce", "notes", input="one\ntwo\n")
    broker.process.stop(number)
    assert leat("log", "verify", broker.data).stderr == ""
    broker.start()
    assert leat("consume", "notes", "--until", "end").lines == ["one", "two"]


def test_a_port_in_use_is_named_with_the_cure(broker, offline):
    message = offline.fails("serve", "--listen", broker.address, "--http", "off")
    assert f"{broker.address} is already in use" in message
    assert "--listen" in message


def test_a_folder_in_use_is_named_with_the_cure(broker, leat):
    message = leat.fails("serve", "--data", broker.data, *ANY_PORT)
    assert f"{broker.data} is locked by another broker" in message
    assert "--data" in message
    leat("topic", "list")


def test_a_folder_of_another_node_cluster_or_format_is_refused(broker, offline):
    broker.stop()
    serve = ("serve", "--data", broker.data, *ANY_PORT)
    assert "belongs to node 1, and this is node 2" in offline.fails(*serve, "--node-id", 2)
    other = "cluster.id=" + "B" * 21 + "A"
    assert "belongs to another cluster" in offline.fails(*serve, "--set", other)
    identity = broker.data / "identity"
    identity.write_text(identity.read_text().replace("format=1", "format=2"))
    assert "format 2" in offline.fails(*serve)


def test_another_programs_folder_is_left_alone(offline):
    (offline.folder / "logs").mkdir()
    (offline.folder / "journal").write_text("Dear diary")
    assert "another program's folder" in offline.fails("serve", "--data", ".", *ANY_PORT)
    assert (offline.folder / "journal").read_text() == "Dear diary"


def test_a_file_given_as_the_folder_is_refused(offline):
    (offline.folder / "plain").write_text("")
    message = offline.fails("serve", "--data", "plain", *ANY_PORT)
    assert "plain" in message
    assert "--data" in message


def test_the_advertised_address_is_what_clients_are_told(start_broker):
    broker = start_broker(flags=("--advertise", "localhost:0"))
    listing = subprocess.run(
        ["kcat", "-L", "-b", broker.address], capture_output=True, text=True, check=True
    )
    assert f"broker 1 at localhost:{broker.port}" in listing.stdout


def test_connections_beyond_the_limit_are_closed_and_the_limit_is_named(start_broker):
    broker = start_broker({"max.connections": 2})
    address = ("127.0.0.1", broker.port)
    with socket.create_connection(address), socket.create_connection(address):
        with socket.create_connection(address, timeout=60) as third:
            assert third.recv(1) == b""
        wait_for(lambda: "max.connections" in broker.process.stderr)
    broker.leat("topic", "list")


def test_an_idle_connection_is_closed(start_broker):
    broker = start_broker({"connections.max.idle.ms": 100})
    with socket.create_connection(("127.0.0.1", broker.port), timeout=60) as silent:
        assert silent.recv(1) == b""


def test_more_partitions_than_descriptors_are_written_and_read_back(tmp_path):
    broker = Broker(tmp_path, {"num.network.threads": 2})
    try:
        broker.start(preexec_fn=lambda: allow_descriptors(160))
        broker.leat("topic", "create", "wide", "-p", 300)
        rows = [f'{{"id":{number}}}' for number in range(3000)]
        broker.leat("produce", "wide", "--format", "json", "--key", "id", input="\n".join(rows))
        broker.kill()
        broker.start(preexec_fn=lambda: allow_descriptors(160))
        assert sorted(broker.leat("consume", "wide", "--until", "end").lines) == sorted(rows)
    finally:
        broker.close()


def test_too_few_descriptors_are_named_with_the_cure(offline):
    assert "ulimit -n" in offline.fails(
        "serve", *ANY_PORT, preexec_fn=lambda: allow_descriptors(50)
    )
