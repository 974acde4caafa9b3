"""Records on a real disk: crashes, retention, compaction, damage and a full disk."""

import json
import subprocess
from pathlib import Path

import pytest
import raw_requests as raw
from batches import Record, build
from frames import Connection, Error
from harness import Broker, wait_for
from logs import BRISK, fill, flip_a_byte, numbers, produce, read, segments, small_mount


@pytest.mark.parametrize("flush", ["true", "false"])
def test_every_record_is_stored_once_and_in_order_through_kills(start_broker, flush):
    broker = start_broker({"log.journal.bytes": 262144})
    settings = ("--set", f"flush.before.ack={flush}", "--set", "internal.segment.bytes=50000")
    broker.leat("topic", "create", "steady", *settings)
    producer = broker.leat.start("produce", "steady", stdin=subprocess.PIPE)
    for burst in range(5):
        producer.popen.stdin.write("".join(f"{n}\n" for n in numbers(4000, burst * 4000)).encode())
        producer.popen.stdin.flush()
        broker.restart()
    producer.popen.stdin.close()
    producer.wait()
    assert read(broker.leat, "steady") == numbers(20000)
    broker.stop()
    assert "no damage" in broker.leat("log", "verify", broker.data).stdout


def test_large_fetches_of_many_partitions_arrive_whole_and_leave_nothing_mapped(broker, leat):
    leat("topic", "create", "wide", "-p", 40)
    rows = [f'{{"id":{number},"pad":"{number:04000}"}}' for number in range(4000)]
    produce(leat, "wide", rows, "--format", "json", "--key", "id")
    words = ["kcat", "-C", "-e", "-q", "-b", broker.address, "-t", "wide", "-X", "check.crcs=true"]
    fetched = subprocess.run(words, capture_output=True, text=True, check=True, timeout=60)
    assert sorted(fetched.stdout.splitlines()) == sorted(rows)
    wait_for(lambda: ".log" not in Path(f"/proc/{broker.pid}/maps").read_text())


def test_retention_by_time_empties_a_topic_and_its_offsets_go_on(start_broker):
    broker = start_broker(BRISK)
    broker.leat("topic", "create", "brief")
    produce(broker.leat, "brief", numbers(10))
    (file,) = (Path(segment["file"]) for segment in segments(broker, "brief"))
    broker.leat("topic", "alter", "brief", "--set", "retention.ms=1")
    wait_for(lambda: not file.exists(), "the segment to go")
    broker.leat("topic", "alter", "brief", "--set", "retention.ms=-1")
    broker.restart()
    produce(broker.leat, "brief", ["next"])
    assert [json.loads(line)["offset"] for line in read(broker.leat, "brief", "--json")] == [10]


def test_retention_by_size_keeps_the_newest_segments(start_broker):
    broker = start_broker(BRISK)
    settings = ("--set", "retention.bytes=2000", "--set", "internal.segment.bytes=1024")
    broker.leat("topic", "create", "small", *settings)
    for burst in range(5):
        produce(broker.leat, "small", numbers(10, burst * 10))
    wait_for(lambda: len(segments(broker, "small")) == 2, "two segments to be left")
    assert read(broker.leat, "small") == numbers(20, 30)


def test_a_compacted_topic_keeps_the_latest_value_of_each_key(start_broker):
    broker = start_broker(BRISK)
    settings = ("--set", "cleanup.policy=compact", "--set", "max.compaction.lag.ms=1")
    broker.leat("topic", "create", "prices", *settings)
    rows = [f'{{"item":{number % 7},"price":{number}}}' for number in range(700)]
    produce(broker.leat, "prices", rows, "--format", "json", "--key", "item")
    wait_for(lambda: len(read(broker.leat, "prices")) == 7, "compaction")
    broker.stop()
    broker.start()
    assert read(broker.leat, "prices") == rows[-7:]


def test_a_deleted_topics_files_go_and_an_unknown_folder_is_set_aside(broker, leat):
    produce(leat, "doomed", ["gone"])
    folder = Path(segments(broker, "doomed")[0]["file"]).parent
    leat("topic", "delete", "doomed")
    wait_for(lambda: not folder.exists(), "the folder to go")
    stranger = broker.data / "logs" / ("ab" * 16)
    stranger.mkdir()
    (stranger / "treasure").write_text("gold")
    broker.restart()
    assert [path.read_text() for path in broker.data.glob("aside/*/treasure")] == ["gold"]


def test_damage_is_named_and_the_rest_of_the_log_stays_readable(broker, leat):
    for burst in range(3):
        produce(leat, "ledger", numbers(100, burst * 100))
    broker.stop()
    (segment,) = segments(broker, "ledger")
    batches = leat("log", "dump", segment["file"], "--json").json_lines()
    hit = next(batch for batch in batches if batch["offset"] >= 100)
    after = hit["last_offset"] + 1
    flip_a_byte(segment["file"], hit["position"] + hit["bytes"] - 5)

    report = leat("log", "verify", broker.data, status=1).stderr
    assert f"ledger-0: {segment['file']} is damaged at byte {hit['position']}" in report
    assert f"offsets {hit['offset']} to {after - 1} cannot be read" in report
    salvage = leat("log", "dump", segment["file"], "--records", "--json", status=1)
    survivors = numbers(hit["offset"]) + numbers(300 - after, after)
    assert [record["value"] for record in salvage.json_lines()] == survivors

    broker.start()
    stopped = leat("consume", "ledger", "--until", "end", status=1)
    assert stopped.lines == numbers(hit["offset"])
    assert segment["file"] in broker.process.stderr
    assert read(leat, "ledger", "--from", after) == numbers(300 - after, after)


def test_the_scrub_finds_damage_that_nobody_reads(start_broker):
    broker = start_broker({"log.scrub.interval.ms": 50})
    produce(broker.leat, "cold", numbers(100))
    (segment,) = segments(broker, "cold")
    flip_a_byte(segment["file"], 50)
    wait_for(lambda: f"{segment['file']} is damaged" in broker.process.stderr, "the report")


def test_log_dump_shows_a_running_brokers_batches_and_records(broker, leat):
    flags = ("--format", "json", "--key", "who", "--time", "at", "--compression", "zstd")
    value = json.dumps({"who": "ann", "at": "2024-01-31T09:30:00Z", "pad": "x" * 200})
    produce(leat, "seen", [value], *flags)
    (segment,) = segments(broker, "seen")
    assert (segment["partition"], segment["start"], segment["end"]) == (0, 0, 1)
    assert "records=1 position=48" in leat("log", "dump", segment["file"]).stdout
    assert "compression=zstd" in leat("log", "dump", segment["file"]).stdout
    (record,) = leat("log", "dump", segment["file"], "--records", "--json").json_lines()
    assert (record["key"], record["time"]) == ("ann", "2024-01-31T09:30:00.000Z")
    assert json.loads(record["value"]) == json.loads(value)


def test_log_dump_decodes_the_metadata_log(broker, leat):
    leat("topic", "create", "noted", "--partitions", 2)
    (segment,) = segments(broker, "__cluster_metadata")
    entries = leat("log", "dump", segment["file"], "--records", "--json").json_lines()
    assert [entry["index"] for entry in entries] == list(range(1, segment["end"] + 1))
    assert [member["voter"] for member in entries[0]["members"]] == [True]
    changes = [change for entry in entries for change in entry.get("command", [])]
    (created,) = [change for change in changes if change.get("name") == "noted"]
    assert (created["type"], len(created["replicas"])) == ("create_topic", 2)


def test_log_dump_and_verify_leave_out_what_a_truncation_dropped(make_cluster):
    cluster = make_cluster(3, {"broker.session.timeout.ms": 2000})
    cluster.start()
    produce(cluster.leat, "forked", ["kept"])
    leader = cluster.leader("forked")
    followers = [node for node in cluster if node is not leader]
    for node in followers:
        node.pause()
    # A client would first ask for metadata, which takes a quorum.
    with Connection(leader.address) as connection:
        request = raw.produce("forked", build([Record(b"dropped")]), acks=1)
        assert raw.produce_error(connection.exchange(request)) == Error.NONE
    for node in cluster:
        node.kill()
    for node in followers:
        node.start()
    produce(cluster.leat, "forked", ["instead"])
    cluster.start()
    leader.stop()

    files = [segment["file"] for segment in segments(leader, "forked")]
    dumps = [leader.leat("log", "dump", file, "--records", "--json") for file in files]
    assert [r["value"] for dump in dumps for r in dump.json_lines()] == ["kept", "instead"]
    assert "the log was cut at offset 1" in dumps[0].stderr
    assert "no damage" in leader.leat("log", "verify", leader.data).stdout


def test_log_refuses_what_is_not_a_segment_or_a_data_folder(offline):
    (offline.folder / "notes.txt").write_text("hello")
    assert "segment's header" in offline.fails("log", "dump", "notes.txt")
    assert "No such file" in offline.fails("log", "dump", "absent.log")
    assert "not a Leat data folder" in offline.fails("log", "verify", ".")


@pytest.fixture
def small_disk(tmp_path):
    with small_mount(tmp_path / "data") as disk:
        broker = Broker(tmp_path, {"log.journal.bytes": 1 << 20, "log.reserve.bytes": 2 << 20})
        broker.data = disk
        try:
            broker.start()
            yield broker
        finally:
            broker.close()


def test_a_full_disk_holds_producers_up_and_all_else_goes_on(small_disk):
    broker, leat = small_disk, small_disk.leat
    produce(leat, "kept", numbers(100))
    produce(leat, "spare", numbers(100))
    fill(broker.data / "filler")
    producer = leat.start("produce", "kept", stdin=subprocess.PIPE)
    producer.popen.stdin.write("".join(f"{n}\n" for n in numbers(300, 100)).encode())
    producer.popen.stdin.close()
    wait_for(lambda: "is full: free some space" in broker.process.stderr, "the report")

    assert read(leat, "kept", "--group", "readers", "-n", 100) == numbers(100)
    leat("topic", "delete", "spare")
    broker.restart()
    assert producer.running

    (broker.data / "filler").unlink()
    producer.wait()
    assert read(leat, "kept", "--group", "readers") == numbers(300, 100)
