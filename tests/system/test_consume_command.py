"""leat consume, reading alone."""

import base64
import signal
import subprocess
import time
from datetime import UTC, datetime

import pytest
from batches import SOME_TIME_MS, Record
from harness import wait_for
from seeding import MINUTE_MS, append, fill, numbered, values
from terminal import Terminal


def read(leat, *flags):
    return sorted(leat("consume", "orders", *flags).lines)


def in_minutes(minutes):
    return int(time.time() * 1000) + minutes * MINUTE_MS


def iso(time_ms):
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds")


def test_each_value_is_printed_on_a_line_byte_for_byte(leat):
    leat("topic", "create", "orders")
    append(
        leat, "orders", 0, [Record(v) for v in (b"one", b"", None, b"\xff\x00\x1b", b"x" * 99999)]
    )
    result = leat("consume", "orders", "--until", "end")
    assert result.raw == b"one\n\n\n\xff\x00\x1b\n" + b"x" * 99999 + b"\n"
    assert result.stderr == ""


def test_json_holds_the_whole_record_and_loses_no_byte(leat):
    leat("topic", "create", "orders", "-p", 2)
    text = 'say "é"\\\n\t\x00\x1b'
    headers = ((b"trace", b"1"), (b"trace", None), (b"raw", b"\xfe"))
    append(leat, "orders", 1, [Record(text.encode(), b"", headers=headers), Record(None)])
    append(leat, "orders", 1, [Record(b"\xff" * size, b"\xc3") for size in (1, 2, 3)])
    first, null, *binary = leat("consume", "orders", "--json", "--until", "end").json_lines()
    assert first == {
        "topic": "orders",
        "partition": 1,
        "offset": 0,
        "time": "2023-11-14T22:13:20.000Z",
        "time_ms": SOME_TIME_MS,
        "key": "",
        "headers": [
            {"name": "trace", "value": "1"},
            {"name": "trace", "value": None},
            {"name": "raw", "value": {"base64": "/g=="}},
        ],
        "value": text,
    }
    assert (null["key"], null["value"], null["offset"]) == (None, None, 1)
    assert [record["value"] for record in binary] == [
        {"base64": base64.b64encode(b"\xff" * size).decode()} for size in (1, 2, 3)
    ]


def test_a_value_cannot_control_a_terminal(leat):
    leat("topic", "create", "orders")
    append(leat, "orders", 0, [Record("é\x1b[2J\n".encode())])
    with Terminal() as terminal:
        leat("consume", "orders", "-n", 1, stdout=terminal.fd)
        assert wait_for(terminal.text) == "é\\x1b[2J\\n\n"


def test_from_and_until_take_every_form_of_where(leat):
    fill(leat, "orders", 10, 3, 0)
    for start, until, first, second in [
        ("earliest", "end", range(10), range(3)),
        ("earliest", "latest", range(10), range(3)),
        ("earliest", "earliest", range(0), range(0)),
        ("latest", "end", range(0), range(0)),
        ("end", "latest", range(0), range(0)),
        ("2", "5", range(2, 5), range(2, 3)),
        ("5", "2", range(0), range(0)),
        ("7", "1000", range(7, 10), range(0)),
        ("-4", "end", range(6, 10), range(3)),
        ("0", "-2", range(8), range(1)),
        ("2023-11-14T22:14:20Z", "2023-11-14T22:17:20Z", range(1, 4), range(1, 3)),
        ("2023-11-14T23:14:20.001+01:00", "2023-11-15", range(2, 10), range(2, 3)),
        ("1960-01-01", "2023-11-14 22:14", range(1), range(1)),
    ]:
        expected = values(0, first) + values(1, second)
        assert read(leat, "--from", start, "--until", until) == expected, (start, until)


def test_a_time_names_a_place_even_among_timestamps_out_of_order(leat):
    leat("topic", "create", "orders")
    early, late = numbered(0, range(0, 10, 9))
    append(leat, "orders", 0, [early, late, early])
    between = iso(SOME_TIME_MS + MINUTE_MS)
    assert read(leat, "--until", between) == ["p0-0"]
    assert read(leat, "--from", between, "--until", "end") == ["p0-0", "p0-9"]


def test_an_age_counts_back_from_now(leat):
    leat("topic", "create", "orders")
    ages = (3000, 150, 100, 20)
    append(leat, "orders", 0, [Record(b"%d" % age, time_ms=in_minutes(-age)) for age in ages])
    assert read(leat, "--from", "2h", "--until", "end") == ["100", "20"]
    assert read(leat, "--from", "1d", "--until", "1h30m") == ["100", "150"]


def test_until_a_time_to_come_ends_at_the_first_record_that_late(leat):
    fill(leat, "orders", 1)
    consumer = leat.start("consume", "orders", "--until", iso(in_minutes(30)))
    consumer.wait_until(lambda: consumer.lines)
    times = {b"before": 29, b"after": 31, b"straggler": 1}
    append(leat, "orders", 0, [Record(v, time_ms=in_minutes(m)) for v, m in times.items()])
    consumer.wait()
    assert consumer.lines == ["p0-0", "before"]


def test_until_a_time_to_come_ends_when_it_has_come(leat):
    fill(leat, "orders", 2, 0)
    until_ms = in_minutes(0) + 700
    assert read(leat, "--until", iso(until_ms)) == values(0, range(2))
    assert in_minutes(0) >= until_ms - 1


def test_until_end_leaves_out_what_arrives_meanwhile(leat):
    fill(leat, "orders", 2)
    wait = "touch started; until [ -e go ]; do sleep 0.01; done; cat; echo"
    consumer = leat.start("consume", "orders", "--until", "end", "--exec", wait)
    consumer.wait_until((leat.folder / "started").exists)
    append(leat, "orders", 0, numbered(0, range(2, 5)))
    (leat.folder / "go").touch()
    consumer.wait()
    assert consumer.lines == values(0, range(2))


def test_until_does_not_wait_for_a_deleted_topic(leat):
    fill(leat, "orders", 1)
    consumer = leat.start("consume", "orders", "--until", iso(in_minutes(30)))
    consumer.wait_until(lambda: consumer.lines)
    leat("topic", "delete", "orders")
    consumer.wait(status=1)
    assert "topic 'orders' has been deleted" in consumer.stderr


def test_a_person_is_told_why_nothing_happens(leat):
    fill(leat, "orders", 0)
    with Terminal() as terminal:
        streams = {"stdout": terminal.fd, "stderr": terminal.fd}
        consumer = leat.start("consume", "orders", env={"TERM": "xterm"}, **streams)
        consumer.wait_until(lambda: "waiting for records" in terminal.text())
        consumer.stop()


def test_until_ends_in_a_gap_that_compaction_has_left(start_broker):
    leat = start_broker({"log.cleaner.backoff.ms": 10}).leat
    settings = ["cleanup.policy=compact", "internal.segment.bytes=1024"]
    settings += ["min.cleanable.dirty.ratio=0"]
    leat("topic", "create", "orders", *(word for s in settings for word in ("--set", s)))
    append(leat, "orders", 0, [Record(b"kept", b"a")])
    for _ in range(8):
        append(leat, "orders", 0, [Record(b"x" * 600, b"b")])
    wait_for(lambda: read(leat, "--until", 5) == ["kept"], "compaction")
    assert read(leat, "--from", 2, "--until", 5) == []


def test_a_count_ends_it_early(leat):
    fill(leat, "orders", 5000)
    assert leat("consume", "orders", "-n", 3000).lines == values(0, range(3000))
    assert read(leat, "--count", 0) == []
    assert read(leat, "-n", 9, "--until", 2) == values(0, range(2))


def test_one_partition_can_be_chosen(leat):
    fill(leat, "orders", 2, 3)
    assert read(leat, "--partition", 1, "--from", 1, "--until", "end") == values(1, range(1, 3))
    assert "no partition 2; its last is 1" in leat.fails("consume", "orders", "-p", 2)


def test_several_topics_are_each_read_once(leat):
    fill(leat, "orders", 1)
    fill(leat, "refunds", 0, 2)
    records = leat(
        "consume", "orders", "refunds", "orders", "--json", "--until", "end"
    ).json_lines()
    assert sorted((record["topic"], record["value"]) for record in records) == [
        ("orders", "p0-0"),
        ("refunds", "p1-0"),
        ("refunds", "p1-1"),
    ]


@pytest.mark.parametrize("flags", [(), ("--group", "billing"), ("--until", "end")])
def test_a_mistyped_topic_is_an_error_and_is_not_created(leat, flags):
    fill(leat, "orders", 1)
    assert "no topic 'ordres'; did you mean 'orders'?" in leat.fails("consume", "ordres", *flags)
    assert [topic["name"] for topic in leat("topic", "list", "--json").json()] == ["orders"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_follows_the_topic_until_it_is_told_to_stop(leat, number):
    fill(leat, "orders", 1)
    consumer = leat.start("consume", "orders")
    consumer.wait_until(lambda: consumer.lines == ["p0-0"])
    append(leat, "orders", 0, numbered(0, range(1, 2)))
    consumer.wait_until(lambda: consumer.lines == ["p0-0", "p0-1"])
    consumer.stop(number)


def test_it_goes_on_through_a_crash_of_the_broker(leat, broker):
    fill(leat, "orders", 2)
    consumer = leat.start("consume", "orders", "-n", 4)
    consumer.wait_until(lambda: len(consumer.lines) == 2)
    broker.restart()
    append(leat, "orders", 0, numbered(0, range(2, 4)))
    consumer.wait()
    assert consumer.lines == values(0, range(4))


def test_an_added_partition_is_read_from_its_beginning(leat):
    fill(leat, "orders", 3)
    (leat.folder / "quick.properties").write_text("metadata.max.age.ms=100\n")
    consumer = leat.start(
        "consume", "orders", "--from", -1, "-n", 4, "--config", "quick.properties"
    )
    consumer.wait_until(lambda: consumer.lines)
    leat("topic", "alter", "orders", "-p", 2)
    append(leat, "orders", 1, numbered(1, range(3)))
    consumer.wait()
    assert consumer.lines == ["p0-2", *values(1, range(3))]


def test_it_ends_quietly_when_its_reader_goes_even_with_nothing_to_write(leat):
    fill(leat, "orders", 1)
    consumer = leat.start("consume", "orders", stdout=subprocess.PIPE)
    assert consumer.popen.stdout.readline() == b"p0-0\n"
    consumer.popen.stdout.close()
    consumer.wait()
    assert consumer.stderr == ""


def test_a_terminal_gets_a_progress_bar_that_fits_and_is_erased(leat):
    fill(leat, "orders", 1)
    with Terminal(columns=45) as terminal:
        consumer = leat.start(
            "consume", "orders", "-n", 2, stderr=terminal.fd, env={"TERM": "xterm"}
        )
        consumer.wait_until(lambda: "[##########..........]  50%  1 rec" in terminal.text())
        append(leat, "orders", 0, numbered(0, range(1, 2)))
        consumer.wait()
        wait_for(lambda: terminal.text().endswith("\r\x1b[K"))
        assert max(map(len, terminal.text().replace("\x1b[K", "").split("\r"))) < 45
    assert consumer.lines == values(0, range(2))


def test_a_command_gets_the_value_on_its_input_and_the_rest_in_variables(leat):
    leat("topic", "create", "orders", "-p", 2)
    key = b"$(touch injected); `touch injected` '\""
    append(leat, "orders", 1, [Record(b"; touch injected\n\x00", key, headers=((b"a", b"b"),))])
    leat("consume", "orders", "-n", 1, "--exec", "cat > value; env > variables")
    assert (leat.folder / "value").read_bytes() == b"; touch injected\n\x00"
    lines = (leat.folder / "variables").read_text().splitlines()
    assert dict(line[12:].split("=", 1) for line in lines if line.startswith("LEAT_RECORD_")) == {
        "TOPIC": "orders",
        "PARTITION": "1",
        "OFFSET": "0",
        "TIME": "2023-11-14T22:13:20.000Z",
        "TIME_MS": str(SOME_TIME_MS),
        "KEY": key.decode(),
        "KEY_BYTES": str(len(key)),
        "VALUE_BYTES": "18",
        "HEADERS": '[{"name":"a","value":"b"}]',
    }
    assert not (leat.folder / "injected").exists()


def test_a_key_that_no_variable_can_hold_leaves_it_unset(leat):
    leat("topic", "create", "orders")
    append(leat, "orders", 0, [Record(None, key) for key in (None, b"", b"a\x00", b"k" * 200000)])
    show = 'echo "${LEAT_RECORD_KEY-unset} $LEAT_RECORD_KEY_BYTES $LEAT_RECORD_VALUE_BYTES"'
    result = leat("consume", "orders", "-n", 4, "--exec", show, env={"LEAT_RECORD_KEY": "stale"})
    assert result.lines == ["unset -1 -1", " 0 -1", "unset 2 -1", "unset 200000 -1"]


def test_with_json_a_command_gets_the_line_that_would_be_printed(leat):
    fill(leat, "orders", 2)
    flags = ("--json", "--until", "end")
    assert read(leat, *flags, "--exec", "cat") == read(leat, *flags) != []


def test_a_command_need_not_read_a_large_value(leat):
    leat("topic", "create", "orders")
    append(leat, "orders", 0, [Record(b"x" * 200000)])
    result = leat("consume", "orders", "-n", 1, "--exec", "yes | head -n 1")
    assert (result.stdout, result.stderr) == ("y\n", "")
