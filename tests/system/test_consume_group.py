"""leat consume --group commits exactly what it has written out, or what --exec has finished."""

import fcntl
import os
import signal
import struct
import subprocess
import termios

import pytest
from batches import Record
from harness import wait_for
from seeding import append, committed, fill, numbered, shares, values

BILLING = ("consume", "orders", "--group", "billing")
QUICK = ("--config", "quick.properties")
PIPE_BYTES = 65536
# Holds up the record at offset 2 until the file `go` exists.
HELD = """[ "$LEAT_RECORD_OFFSET" != 2 ] || { touch held; until [ -e go ]; do sleep 0.01; done; }
cat; echo"""


@pytest.fixture(autouse=True)
def quick_heartbeats(tmp_path):
    (tmp_path / "quick.properties").write_text("heartbeat.interval.ms=30\n")


def start_held(leat, *flags):
    consumer = leat.start(*BILLING, "--exec", HELD, *flags)
    consumer.wait_until((leat.folder / "held").exists)
    return consumer


def start_with_a_full_pipe(leat):
    """Lines are 1,000 bytes, so the pipe fills in the middle of the 66th."""
    leat("topic", "create", "orders")
    append(leat, "orders", 0, [Record(b"x" * 999)] * 200)
    consumer = leat.start(*BILLING, stdout=subprocess.PIPE, pipesize=PIPE_BYTES)

    def unread():
        return struct.unpack("i", fcntl.ioctl(consumer.popen.stdout, termios.FIONREAD, b"1234"))[0]

    consumer.wait_until(lambda: unread() == PIPE_BYTES)
    return consumer


def test_each_run_goes_on_where_the_last_stopped(leat):
    fill(leat, "orders", 7, 7, 7)
    seen = []
    for runs in (1, 2, 3):
        seen += leat(*BILLING, "-n", 5).lines
        assert sum(committed(leat, "billing").values()) == len(seen) == 5 * runs
    seen += leat(*BILLING, "--until", "end").lines
    assert sorted(seen) == [value for p in range(3) for value in values(p, range(7))]
    assert leat(*BILLING, "--until", "end").lines == []


def test_from_counts_only_where_the_group_has_no_offset(leat):
    fill(leat, "orders", 5, 5)
    assert leat(*BILLING, "--partition", 0, "-n", 1).lines == ["p0-0"]
    rest = leat(*BILLING, "--from", -1, "--until", "end").lines
    assert sorted(rest) == [*values(0, range(1, 5)), "p1-4"]


def test_a_start_at_the_end_is_kept_so_that_the_next_run_misses_nothing(leat):
    fill(leat, "orders", 3)
    assert leat(*BILLING, "--from", "latest", "--until", "end").lines == []
    append(leat, "orders", 0, numbered(0, range(3, 5)))
    assert leat(*BILLING, "--from", "latest", "--until", "end").lines == values(0, range(3, 5))


def test_until_commits_nothing_past_it_and_never_rewinds(leat):
    fill(leat, "orders", 9)
    assert leat(*BILLING, "--until", 6).lines == values(0, range(6))
    assert leat(*BILLING, "--until", 2).lines == []
    assert committed(leat, "billing") == {0: 6}


def test_the_properties_file_can_give_the_group_and_the_start(leat):
    fill(leat, "orders", 3)
    (leat.folder / "app.properties").write_text("group.id=app\nauto.offset.reset=latest\n")
    assert leat("consume", "orders", "--config", "app.properties", "--until", "end").lines == []
    assert committed(leat, "app") == {0: 3}


def test_records_deleted_before_they_were_read_are_reported(leat):
    fill(leat, "orders", 9)
    leat(*BILLING, "-n", 2)
    leat("topic", "trim", "orders", "--before", 6)
    (leat.folder / "strict.properties").write_text("auto.offset.reset=none\n")
    assert "orders" in leat.fails(*BILLING, "--config", "strict.properties")
    result = leat(*BILLING, "--until", "end")
    assert result.lines == values(0, range(6, 9))
    assert result.stderr.startswith("warning: ") and result.stderr.count("\n") == 1
    assert committed(leat, "billing") == {0: 9}


def test_a_waiting_consumer_has_committed_so_a_kill_repeats_nothing(leat):
    fill(leat, "orders", 3)
    consumer = leat.start(*BILLING)
    consumer.wait_until(lambda: committed(leat, "billing") == {0: 3})
    assert consumer.lines == values(0, range(3))


def test_a_chosen_partition_is_refused_while_the_group_has_members(leat):
    fill(leat, "orders", 0)
    leat.start(*BILLING).wait_until(lambda: shares(leat, "billing"))
    assert "has members" in leat.fails(*BILLING, "--partition", 0)


def test_nothing_is_committed_that_could_not_be_written(leat):
    fill(leat, "orders", 3)
    with open("/dev/full", "wb") as full:
        assert "No space left" in leat.fails(*BILLING, stdout=full)
    assert committed(leat, "billing") == {}


def test_a_closed_pipe_commits_the_whole_lines_that_went_into_it(leat):
    consumer = start_with_a_full_pipe(leat)
    consumer.popen.stdout.close()
    consumer.wait()
    assert committed(leat, "billing") == {0: PIPE_BYTES // 1000}


def test_a_signal_ends_the_wait_for_a_stuck_reader(leat):
    consumer = start_with_a_full_pipe(leat)
    consumer.stop()
    with consumer.popen.stdout as pipe:
        assert committed(leat, "billing") == {0: pipe.read().count(b"\n")}


def test_a_failed_command_stops_the_run_and_its_record_comes_again(leat):
    fill(leat, "orders", 5)
    message = leat.fails(*BILLING, "--exec", '[ "$(cat)" != p0-3 ] || exit 7')
    assert "offset 3 of topic 'orders', partition 0" in message and "status 7" in message
    assert leat(*BILLING, "--until", "end").lines == values(0, range(3, 5))


def test_a_stop_lets_the_running_command_finish_and_commits_it(leat):
    fill(leat, "orders", 5)
    consumer = start_held(leat)
    assert committed(leat, "billing") == {0: 2}
    consumer.popen.send_signal(signal.SIGTERM)
    (leat.folder / "go").touch()
    consumer.wait()
    assert consumer.lines == values(0, range(3))
    assert committed(leat, "billing") == {0: 3}


def test_ctrl_c_ends_the_command_too_and_does_not_commit_it(leat):
    fill(leat, "orders", 5)
    consumer = start_held(leat)
    os.killpg(consumer.popen.pid, signal.SIGTERM)
    consumer.wait()
    assert committed(leat, "billing") == {0: 2}


def test_a_repeated_signal_ends_a_run_that_is_stuck(leat):
    fill(leat, "orders", 5)
    consumer = start_held(leat)
    wait_for(lambda: consumer.popen.terminate() or not consumer.running)
    (leat.folder / "go").touch()
    assert consumer.popen.returncode == -signal.SIGTERM
    assert committed(leat, "billing") == {0: 2}


def test_the_commit_owed_to_a_crashed_broker_is_made_when_it_is_back(leat, broker):
    fill(leat, "orders", 5)
    consumer = start_held(leat, "--until", "end")
    broker.kill()
    (leat.folder / "go").touch()
    consumer.wait_until(lambda: len(consumer.lines) >= 3)
    broker.start()
    consumer.wait()
    assert consumer.lines == values(0, range(5))
    assert committed(leat, "billing") == {0: 5}


@pytest.mark.parametrize("strategy", ["cooperative-sticky", "range"])
@pytest.mark.parametrize("sink", [(), ("--exec", "cat; echo")])
def test_members_that_come_and_go_neither_repeat_nor_skip_a_record(leat, strategy, sink):
    with (leat.folder / "quick.properties").open("a") as file:
        file.write(f"partition.assignment.strategy={strategy}\n")
    fill(leat, "orders", 0, 0, 0, 0)
    count = 0

    def feed_until_shared_as(expected):
        def feed():
            nonlocal count
            for partition in range(4):
                append(leat, "orders", partition, numbered(partition, range(count, count + 2)))
            count += 2
            return shares(leat, "billing") == expected

        wait_for(feed, f"shares of {expected}")

    members = []
    for expected in ([4], [2, 2], [1, 1, 2]):
        members.append(leat.start(*BILLING, *QUICK, *sink))
        feed_until_shared_as(expected)
    members[0].stop()
    feed_until_shared_as([2, 2])
    for member in members[1:]:
        member.popen.terminate()
    for member in members[1:]:
        member.wait()
    seen = [line for member in members for line in member.lines]
    seen += leat(*BILLING, "--until", "end").lines
    assert sorted(seen) == sorted(v for p in range(4) for v in values(p, range(count)))


def test_members_with_until_all_end_once_the_group_has_read_everything(leat):
    fill(leat, "orders", 30, 30, 0, 30)
    words = (*BILLING, *QUICK, "--until", "end", "--exec", "cat; echo")
    members = [leat.start(*words) for _ in range(3)]
    wait_for(lambda: not all(member.running for member in members))
    seen = [line for member in members for line in member.lines]
    for member in members:
        member.wait()
    assert sorted(seen) == sorted(v for p in (0, 1, 3) for v in values(p, range(30)))
