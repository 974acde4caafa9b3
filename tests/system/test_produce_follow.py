"""`leat produce --follow`, through rotation and kills."""

import os
import random
import shutil
import signal

import pytest


class Followed:
    """A log file, the process that follows it, and the topic that it goes to."""

    def __init__(self, leat, folder, name):
        self.leat = leat
        self.path = folder / "logs" / name
        self.path.parent.mkdir()
        self.state = folder / "state"
        leat("topic", "create", "t")

    def words(self, *flags):
        return ["produce", "t", self.path, "--follow", "--state", self.state, *flags]

    def start(self, *flags):
        self.process = self.leat.start(*self.words(*flags))

    def write(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def numbered(self, number):
        return self.path.with_name(f"{self.path.name}.{number}")

    def rotate(self, how):
        """As logrotate does, with or without copytruncate."""
        for number in range(9, 0, -1):
            if self.numbered(number).exists():
                self.numbered(number).rename(self.numbered(number + 1))
        if how == "rename":
            self.path.rename(self.numbered(1))
        else:
            shutil.copyfile(self.path, self.numbered(1))
            os.truncate(self.path, 0)

    def values(self):
        return self.leat("consume", "t", "--until", "end").lines

    def expect(self, *lines):
        self.process.wait_until(lambda: lines[-1] in self.values(), lines[-1])
        assert self.values() == list(lines)


@pytest.fixture
def log(leat, tmp_path):
    return Followed(leat, tmp_path, "app.log")


ROTATIONS = pytest.mark.parametrize("how", ["rename", "copy"])


def test_it_waits_for_the_file_and_for_whole_lines(log):
    log.start()
    log.process.wait_until(lambda: "waiting for" in log.process.stderr)
    log.write("one\ntw")
    log.expect("one")
    log.write("o\n")
    log.expect("one", "two")
    log.process.stop()
    assert log.process.stderr.endswith("t: 2 records acknowledged\n")


@ROTATIONS
def test_it_follows_a_rotation(log, how):
    log.write("one\n")
    log.start()
    log.expect("one")
    log.write("two\n")
    log.rotate(how)
    log.write("three, which is longer than all before\n")
    log.expect("one", "two", "three, which is longer than all before")


@ROTATIONS
def test_it_follows_rotations_that_come_faster_than_it_looks(log, how):
    log.write("0\n")
    log.start()
    log.expect("0")
    log.process.popen.send_signal(signal.SIGSTOP)
    for number in range(1, 6):
        log.rotate(how)
        log.write(f"{number}\n")
    log.process.popen.send_signal(signal.SIGCONT)
    log.expect("0", "1", "2", "3", "4", "5")


def test_a_renamed_file_is_read_until_its_writer_moves_on(log):
    with log.path.open("ab", buffering=0) as old:
        old.write(b"one\n")
        log.start()
        log.expect("one")
        log.rotate("rename")
        log.path.touch()
        old.write(b"two\n")
        log.expect("one", "two")
        old.write(b"unfinished")
    log.write("three\n")
    log.expect("one", "two", "unfinished", "three")


def test_a_truncation_under_a_writer_that_keeps_its_offset_sends_no_zeros(log):
    with log.path.open("wb", buffering=0) as writer:
        writer.write(b"one\n")
        log.start()
        log.expect("one")
        os.truncate(log.path, 0)
        writer.write(b"two\n")
        log.expect("one", "two")
    assert "no copy lies beside it" in log.process.stderr


def test_a_restart_goes_on_after_the_last_line_sent(log):
    log.write("one\ntw")
    log.start()
    log.expect("one")
    log.process.stop()
    shutil.copyfile(log.path, log.path.with_suffix(".bak"))
    log.write("o\n")
    log.start()
    log.expect("one", "two")
    log.process.stop()
    log.write("three\n")
    log.start("--from-start")
    log.expect("one", "two", "one", "two", "three")


@ROTATIONS
@pytest.mark.parametrize("first", ["", "one\n"], ids=["empty", "written"])
def test_files_rotated_while_it_was_down_are_sent_in_order(log, how, first):
    log.write("older\n")
    log.rotate(how)
    log.write(first)
    log.start()
    log.process.wait_until(lambda: any(p.stat().st_size for p in log.state.glob("*.latest")))
    log.process.wait_until(lambda: log.values() == first.split())
    log.process.stop()
    for line in ["two\n", "three\n"]:
        log.write(line)
        log.rotate(how)
    log.write("four\n")
    log.start()
    log.expect(*first.split(), "two", "three", "four")


@ROTATIONS
def test_a_table_keeps_its_header_over_a_restart_and_a_rotation(leat, tmp_path, how):
    log = Followed(leat, tmp_path, "app.csv")
    rows = [f'{{"n":{n},"word":"x"}}' for n in range(5)]
    log.write("n;word\n0;x\n")
    log.start()
    log.expect(*rows[:1])
    log.process.stop()
    log.write("1;x\n")
    log.rotate(how)
    log.write("2;x\n")
    log.start()
    log.expect(*rows[:3])
    log.process.stop()
    log.write("3;x\n")
    log.rotate(how)
    log.write("n;word\n4;x\n")
    log.start()
    log.expect(*rows)


def test_an_older_file_with_the_same_header_is_not_sent_again(leat, tmp_path):
    log = Followed(leat, tmp_path, "app.csv")
    log.write("n\n0\n")
    log.rotate("rename")
    log.write("n\n")
    changed = log.path.stat().st_mtime_ns
    os.utime(log.numbered(1), ns=(changed, changed))
    log.start()
    log.process.wait_until(lambda: any(p.stat().st_size for p in log.state.glob("*.latest")))
    log.process.stop()
    log.write("1\n")
    log.start()
    log.expect('{"n":1}')


@ROTATIONS
def test_kills_at_any_moment_lose_no_line(log, how):
    chance = random.Random(1)
    lines = []
    for turn in range(8):
        log.start()
        for step in range(chance.randrange(1, 4)):
            added = [f"{turn}-{step}-{n}" for n in range(chance.randrange(1, 3000))]
            log.write("".join(f"{line}\n" for line in added))
            lines += added
            if turn == 0:
                log.expect(*lines)
            log.values()  # Gives the follower some time, in which it gets anywhere.
        log.process.kill()
        if turn % 3 == 1:
            log.rotate(how)
    log.write("last\n")
    log.start()
    log.process.wait_until(lambda: "last" in log.values())
    assert list(dict.fromkeys(log.values())) == [*lines, "last"]


def test_a_kill_repeats_nothing_that_was_acknowledged_before_the_last_read(log):
    log.write("one\n")
    log.start()
    log.expect("one")
    log.write("two\n")
    log.expect("one", "two")
    log.write("three\n")
    log.expect("one", "two", "three")
    log.process.kill()
    log.write("four\n")
    log.start()
    log.process.wait_until(lambda: "four" in log.values())
    assert log.values().count("one") == 1


def test_lines_read_while_the_broker_was_away_are_not_lost_by_a_kill(log, broker):
    log.write("one\n")
    log.start()
    log.expect("one")
    broker.kill()
    log.write("two\n")
    log.process.wait_until(lambda: "warning" in log.process.stderr)
    log.process.kill()
    broker.start()
    log.start()
    log.process.wait_until(lambda: "two" in log.values())


def test_a_bad_row_is_met_again_until_it_is_skipped(log):
    log.write("1\nx\n2\n")
    for _ in range(2):
        assert "app.log:2: not valid JSON" in log.leat(*log.words("--format=json"), status=1).stderr
    log.start("--format=json", "--skip-bad")
    log.expect("1", "2")


def test_a_second_follower_of_the_same_file_is_refused(log):
    log.write("one\n")
    log.start()
    log.expect("one")
    assert "another process is following" in log.leat.fails(*log.words())


def test_a_torn_position_falls_back_on_the_synced_one(log):
    log.write("one\n")
    log.start()
    log.expect("one")
    log.process.stop()
    synced, latest = sorted(log.state.iterdir())
    latest.write_bytes(b"\0" * 40)
    log.write("two\n")
    log.start()
    log.expect("one", "two")
    log.process.stop()
    for path in (synced, latest):
        path.write_bytes(path.read_bytes()[:-1])
    assert "is damaged; --from-start" in log.leat.fails(*log.words())


def test_several_files_are_followed_and_positions_go_under_the_home_folder(log, tmp_path):
    other = tmp_path / "other.log"
    other.write_text("one\n")
    env = {"HOME": str(tmp_path), "XDG_STATE_HOME": None}
    log.process = log.leat.start("produce", "t", log.path, other, "-F", env=env)
    log.expect("one")
    log.write("two\n")
    log.expect("one", "two")
    assert len(list((tmp_path / ".local/state/leat/follow").glob("*.latest"))) == 2
