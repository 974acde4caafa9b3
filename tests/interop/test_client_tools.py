"""Kafka's console clients, and the verifiable ones that its own system tests drive."""

import signal

import inspector
from differential.scenarios import steps
from differential.session import first

PARTITIONS = 4


def test_the_console_clients(tools, address, name, tmp_path):
    inspector.create_topic(address, name, 1)
    lines = [f"n:{number}\tkey {number % 7}\tvalue {number} é" for number in range(300)]
    (tmp_path / "lines").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    parsing = "--reader-property parse.key=true --reader-property parse.headers=true"
    with (tmp_path / "lines").open() as source:
        command = f"console-producer --topic {name} --compression-codec zstd {parsing}"
        tools.start(address, command, stdin=source).wait()

    def consume(options):
        printing = "--formatter-property print.key=true --formatter-property print.headers=true"
        consumer = tools.start(address, f"console-consumer --topic {name} {printing} {options}")
        consumer.wait()
        return consumer.lines

    assert consume(f"--group {name} --from-beginning --max-messages 100") == lines[:100]
    assert inspector.committed(address, name) == {0: 100}
    assert consume(f"--group {name} --max-messages 200") == lines[100:]
    assert consume("--partition 0 --offset 290 --max-messages 10") == lines[290:]


def events(process, name):
    return [event for event in process.json_lines() if event["name"] == name]


def places(records):
    return sorted((each["partition"], each["offset"], int(each["value"])) for each in records)


def test_the_verifiable_clients_through_a_kill_of_a_leader_and_coordinator(tools, cluster, name):
    topics = [steps.new_topic(name, PARTITIONS, -1)]
    inspector.ask(cluster[1].address, "CreateTopics", Topics=topics)
    command = f"verifiable-consumer --topic {name} --group-id {name} --verbose"
    consumers = [tools.start(cluster.address, command) for _ in range(2)]

    def share(consumer):
        assignments = events(consumer, "partitions_assigned")
        return len(assignments[-1]["partitions"]) if assignments else 0

    def consumed():
        return places(record for each in consumers for record in events(each, "record_data"))

    def acknowledged():
        return places(events(producer, "producer_send_success"))

    def await_progress():
        wanted = len(acknowledged()) + 300
        producer.wait_until(lambda: len(consumed()) > wanted, "new records to be consumed")

    consumers[0].wait_until(lambda: [*map(share, consumers)] == [2, 2], "an even share for each")
    command = f"verifiable-producer --topic {name} --throughput 200 --repeating-keys 50"
    producer = tools.start(cluster.address, command)
    await_progress()
    # Four partitions on three nodes: it leads at least one.
    reply = inspector.ask(cluster[1].address, "FindCoordinator", 3, Key=name)
    cluster[first("NodeId", reply)].kill()
    await_progress()

    # It makes no second try, so what was under way may fail, and may or may not be stored.
    producer.stop(status=128 + signal.SIGTERM)
    in_doubt = {int(event["value"]) for event in events(producer, "producer_send_error")}
    sure = acknowledged()
    consumers[0].wait_until(lambda: {*consumed()} >= {*sure}, "every acknowledged record")
    for consumer in consumers:
        consumer.stop(status=128 + signal.SIGTERM)
    assert [place for place in consumed() if place[2] not in in_doubt] == sure
    assert len({value for *_, value in consumed()}) == len(consumed())
    (summary,) = events(producer, "tool_data")
    assert summary["acked"] == len(sure)
