"""`leat produce`, from files and pipes to a broker."""

import csv
import json
import os
import pty
import signal
import subprocess
from datetime import datetime

import pytest
from harness import PROGRAM, data_file, environment, wait_for


def stored(leat, topic="t"):
    return leat("consume", topic, "--until", "end", "--json").json_lines()


def values(leat, topic="t"):
    return leat("consume", topic, "--until", "end").lines


def piped(leat, *flags):
    leat("topic", "create", "t")
    return leat.start("produce", "t", *flags, stdin=subprocess.PIPE, bufsize=0)


def test_files_and_standard_input_are_sent_in_order(leat, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\ntwo")
    (tmp_path / "b.JSON").write_text('[\n {"n": 1.10}\n]\n')
    result = leat("produce", "t", "a.txt", "-", "b.JSON", input="three\n")
    assert (result.stdout, result.stderr) == ("", "t: 4 records acknowledged\n")
    assert values(leat) == ["one", "two", "three", '{"n":1.10}']


def test_the_weather_arrives_whole_with_its_keys_and_times(leat):
    path = data_file("nyc-weather-2013.csv")
    leat("topic", "create", "t", "-p", 3)
    result = leat("produce", "t", path, "--key", "origin", "--time", "time_hour")
    assert result.stderr == "t: 26115 records acknowledged\n"
    with path.open() as file:
        rows = [{k: None if v == "NA" else v for k, v in r.items()} for r in csv.DictReader(file)]
    records = sorted(stored(leat), key=lambda record: record["key"])
    assert [json.loads(r["value"], parse_int=str, parse_float=str) for r in records] == rows
    assert [r["key"] for r in records] == [row["origin"] for row in rows]
    times = [datetime.fromisoformat(row["time_hour"]) for row in rows]
    assert [datetime.fromisoformat(r["time"]) for r in records] == times
    assert len({(r["key"], r["partition"]) for r in records}) == 3
    assert all(isinstance(json.loads(r["value"])["precip"], int | float) for r in records)


def test_the_earthquakes_arrive_byte_for_byte_with_a_nested_time(leat):
    path = data_file("earthquakes.jsonl")
    leat("produce", "t", path, "--key", "id", "--time", "properties.time", "--compression", "zstd")
    records = stored(leat)
    assert [record["value"] for record in records] == path.read_text().splitlines()
    for record in records:
        event = json.loads(record["value"])
        time_ms = round(datetime.fromisoformat(record["time"]).timestamp() * 1000)
        assert (record["key"], time_ms) == (event["id"], event["properties"]["time"])


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_used_and_read_back(leat, broker, codec):
    lines = ["the same words again " * 20] * 100
    leat("produce", "t", "--compression", codec, input="\n".join(lines))
    assert values(leat) == lines
    logs = b"".join(path.read_bytes() for path in broker.data.rglob("*.log"))
    assert (lines[0].encode() in logs) == (codec == "none")


def test_partition_headers_and_tombstones_are_set(leat):
    leat("topic", "create", "t", "-p", 3)
    flags = ["-p", 2, "-H", "from=a=b", "-K", "tab", "--tombstones"]
    leat("produce", "t", *flags, input="k\tv\tw\nk\t\n")
    records = stored(leat)
    assert [(r["partition"], r["key"], r["value"]) for r in records] == [
        (2, "k", "v\tw"),
        (2, "k", None),
    ]
    assert all("a=b" in json.dumps(record["headers"]) for record in records)
    assert "partition" in leat.fails("produce", "t", "-p", 3, input="x\n")


def test_a_bad_row_stops_it_after_the_rows_before_are_acknowledged(leat, tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n1,"x\ny"\n2,z\n3\n4,w\n')
    assert leat.fails("produce", "t", "a.csv") == (
        'leat produce: a.csv:5: "3" has 1 field, but the header has 2; '
        "2 records acknowledged; --skip-bad skips such rows\n"
    )
    assert values(leat) == ['{"a":1,"b":"x\\ny"}', '{"a":2,"b":"z"}']


def test_bad_rows_can_be_skipped_and_counted(leat):
    rows = ['{"k":1,"t":"2024-01-31"}', "{", '{"t":0}', '{"k":2,"t":"soon"}', '{"k":null,"t":0}']
    flags = ["--format", "json", "--key", "k", "--time", "t", "--skip-bad"]
    *skipped, summary = leat("produce", "t", *flags, input="\n".join(rows)).stderr.splitlines()
    assert [line.split(": ")[0] for line in skipped] == [f"skipped stdin:{n}" for n in (2, 3, 4)]
    assert summary == "t: 2 records acknowledged, 3 bad rows skipped"
    assert [(r["key"], r["time"]) for r in stored(leat)] == [
        ("1", "2024-01-31T00:00:00.000Z"),
        (None, "1970-01-01T00:00:00.000Z"),
    ]


def test_a_row_too_large_for_a_record_is_a_bad_row(leat):
    text = "a\n" + "x" * (2**20 - 1) + "\nb\n"
    assert "stdin:2: " in leat.fails("produce", "t", input=text)
    assert values(leat) == ["a"]


def test_a_record_that_the_broker_refuses_is_a_failure(leat):
    leat("topic", "create", "t", "--set", "max.message.bytes=1000")
    result = leat("produce", "t", input="x" * 2000, status=1)
    assert "0 records acknowledged, 1 not stored" in result.stderr


def test_a_missing_file_is_found_before_anything_is_sent(leat, tmp_path):
    leat("topic", "create", "t")
    (tmp_path / "a.txt").write_text("one\n")
    assert "b.txt: No such file" in leat.fails("produce", "t", "a.txt", "b.txt")
    assert values(leat) == []


def test_an_unreachable_broker_is_named(offline):
    assert offline.address in offline.fails("produce", "t", input="x\n")


@pytest.mark.parametrize(
    ("kind", "first", "expected"),
    [("lines", "a\n", "a"), ("json", "[{},", "{}"), ("csv", "n\n1\n", '{"n":1}')],
)
def test_a_trickle_is_sent_while_the_pipe_stays_open(leat, kind, first, expected):
    producer = piped(leat, "--format", kind)
    with producer.popen.stdin as pipe:
        pipe.write(first.encode())
        assert producer.wait_until(lambda: values(leat)) == [expected]
        producer.stop(signal.SIGINT)
    assert producer.stderr == "t: 1 record acknowledged\n"


def test_a_signal_in_the_middle_reports_where_it_stopped(leat, tmp_path):
    leat("topic", "create", "t")
    (tmp_path / "later.txt").write_text("never\n")
    producer = leat.start("produce", "t", "-", "later.txt", stdin=subprocess.PIPE, bufsize=0)
    with producer.popen.stdin as pipe:
        pipe.write(b"a\nb\nhalf")
        producer.wait_until(lambda: len(values(leat)) == 2)
        producer.stop(status=1)
    assert "stdin:3: interrupted before this line; 2 records acknowledged" in producer.stderr
    assert values(leat) == ["a", "b"]


def test_a_restart_of_the_broker_loses_and_repeats_nothing(leat, broker):
    producer = piped(leat)
    with producer.popen.stdin as pipe:
        pipe.write(b"before\n")
        producer.wait_until(lambda: values(leat))
        broker.kill()
        pipe.write(b"during\n")
        broker.start()
    producer.wait()
    assert values(leat) == ["before", "during"]


def test_a_broker_that_stays_away_ends_it_with_the_count(leat, broker):
    producer = piped(leat, "--timeout", 5)
    with producer.popen.stdin as pipe:
        pipe.write(b"before\n")
        producer.wait_until(lambda: values(leat))
        broker.stop()
        pipe.write(b"after\n")
        producer.wait(status=1)
    assert "1 record acknowledged, 1 " in producer.stderr


def test_a_terminal_shows_progress(leat):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    seen = bytearray()
    words = [PROGRAM, "produce", "t", "-b", leat.address]
    env = environment({"TERM": "xterm"})
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=theirs, env=env, bufsize=0) as run:

        def shows_rate():
            run.stdin.write(b"line\n")
            try:
                seen.extend(os.read(ours, 4096))
            except BlockingIOError:
                return False
            return b"/s" in seen

        wait_for(shows_rate)
    os.close(ours)
    os.close(theirs)
    assert run.returncode == 0
