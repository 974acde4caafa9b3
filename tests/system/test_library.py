"""libleat against `leat serve`: the tests in library/, and the examples."""

import signal
import subprocess

import pytest
from harness import Process, wait_for
from library import BUILD, QUIET_SUITES, check_transform_example, run_suite

QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0}
LINES = [f"user{number % 7} order {number}" for number in range(300)]


@pytest.fixture
def broker(start_broker):
    return start_broker(QUICK_GROUPS)


@pytest.mark.parametrize("suite", [*QUIET_SUITES, "transactions", "outages"])
def test_the_library_passes_its_suite(broker, tmp_path, suite):
    run_suite(suite, broker, tmp_path)


@pytest.fixture
def example(broker, tmp_path):
    started = []

    def start(name, *words, **options):
        command = [BUILD / "client" / "examples" / name, broker.address, *words]
        started.append(Process(command, tmp_path / f"{name}-{len(started)}", **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(process):
    process.wait()
    return process.lines


def produce(example, tmp_path):
    (tmp_path / "lines").write_text("".join(f"{line}\n" for line in LINES))
    with (tmp_path / "lines").open() as lines:
        return finish(example("produce", "shop", stdin=lines))


def total_lag(example):
    return sum(int(line.split()[-1]) for line in finish(example("admin", "shop", "tills")))


def test_the_first_program_reads_its_own_record(example):
    assert finish(example("first")) == ["2 lamps"]


def test_the_examples_produce_share_commit_and_replay(example, tmp_path):
    assert finish(example("admin", "shop", "tills")) == [f"shop-{i} lag 0" for i in range(3)]
    reports = produce(example, tmp_path)
    assert sorted(report.split(":")[0] for report in reports) == sorted(LINES)
    assert len({report.split(":")[1] for report in reports}) == total_lag(example) == len(LINES)

    member = example("group", "shop", "tills")
    member.wait_until(lambda: len(member.lines) == len(LINES))
    member.stop(signal.SIGINT)
    assert sorted(member.lines) == sorted(LINES)
    assert "leaving shop-2" in member.stderr
    assert total_lag(example) == 0

    assert sorted(finish(example("replay", "shop", "0"))) == sorted(LINES)
    assert finish(example("replay", "shop", str(2**50))) == []


def test_the_event_loop_example_copies_a_topic(example, leat, tmp_path):
    leat("topic", "create", "copy")
    produce(example, tmp_path)
    copier = example("event_loop", "shop", "copy", stdin=subprocess.PIPE)
    wait_for(lambda: finish(example("replay", "copy", "0")) == LINES)
    copier.popen.stdin.close()
    copier.wait()


def test_the_transform_example_copies_each_record_once(broker, leat, tmp_path):
    check_transform_example(broker, leat, tmp_path)
