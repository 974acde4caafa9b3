"""Jobs whose processes are killed and frozen give the results of a run with no crash."""

import json
import re
import shutil
from contextlib import closing

import pytest
from harness import Broker
from job_rig import PARTITIONS, SHORT_SESSION_MS, frozen

AT_LEAST_ONCE, AT_MOST_ONCE = 1, 2
DEAD_LETTER = 2
FIXED_DELAY, BACKOFF, FAILURE_RATE = 1, 2, 3


def replayed(job):
    """How many epochs each recovery has run again."""
    logs = "".join(process.stderr for process in job.processes)
    return [int(count) for count in re.findall(r"after replaying (\d+)", logs)]


def crash(job, times):
    """Kills processes in the midst of their work."""
    with job.trickle():
        for _ in range(times):
            job.start_and_kill()


@pytest.mark.parametrize(
    ("parallelism", "impure", "no_local_files"),
    [(1, 0, 0), (1, 1, 1), (2, 0, 1), (2, 1, 0)],
    ids=["replay", "snapshots-no-files", "shuffle-replay-no-files", "shuffle-snapshots"],
)
def test_a_job_that_is_killed_again_and_again_is_exact(job, parallelism, impure, no_local_files):
    job.options |= {"parallelism": parallelism, "impure": impure, "no_local_files": no_local_files}
    # The first kills find snapshots on their way, and the last has epochs to replay for certain.
    job.options["snapshot_interval_ms"] = 50
    crash(job, 2)
    job.options["snapshot_interval_ms"] = 600_000
    crash(job, 1)
    job.start()
    job.finish()
    if impure and parallelism == 1:
        assert set(replayed(job)) == {0}
    else:
        assert max(replayed(job)) > 0
    assert any(job.files.rglob("__job.*")) != bool(no_local_files)


def test_processes_share_the_work_and_take_over_from_one_that_is_killed(job):
    job.options |= {"parallelism": 2, "session_timeout_ms": SHORT_SESSION_MS}
    with job.trickle():
        first = job.start()
        job.await_progress()
        job.start(folder=job.files / "second")
        job.await_sharing(2)
        job.await_progress()
        first.kill()
        job.await_sharing(1)
    job.finish()


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_frozen_process_is_replaced_and_does_no_harm_when_it_wakes(job, parallelism):
    job.options |= {"parallelism": parallelism, "session_timeout_ms": SHORT_SESSION_MS}
    with job.trickle():
        zombie = job.start()
        job.await_progress()
        with frozen(zombie):
            other = job.start()
            job.await_progress()
        job.wait_until(lambda: len(job.describe()["processes"]) == 2, "the zombie to rejoin")
        job.await_progress()
        other.stop()
        job.await_progress()
    job.finish()


def test_a_job_outlasts_a_killed_broker(job):
    with job.trickle():
        job.start(parallelism=2)
        job.await_progress()
        job.broker.kill()
        job.broker.start()
        job.await_progress()
    job.finish()


def test_a_source_may_be_on_another_cluster(job, tmp_path):
    with closing(Broker(tmp_path / "elsewhere")) as elsewhere:
        elsewhere.start()
        job.source = elsewhere.leat
        job.source("topic", "create", job.input, "-p", PARTITIONS)
        job.options["source_brokers"] = elsewhere.address
        crash(job, 1)
        job.start()
        job.finish()
        assert job.source("group", "list", "--json").json() == []
    assert sum(one["offset"] for one in job.describe()["inputs"]) == len(job.events)
    assert "no topic of this cluster" in job("reset", "--to", "-5", status=1).stderr


def test_partitions_that_are_added_later_are_read_and_recovered(job):
    job.options |= {"parallelism": 2, "metadata_max_age_ms": 100}
    process = job.start(session_timeout_ms=SHORT_SESSION_MS)
    job.feed()
    job.await_results()
    job.leat("topic", "alter", job.input, "-p", PARTITIONS + 2)
    job.wait_until(lambda: len(job.describe()["inputs"]) == PARTITIONS + 2, "the new partitions")
    with job.trickle():
        job.await_progress()
        process.kill()
    job.start()
    job.finish()
    assert all(one["offset"] > 0 for one in job.describe()["inputs"])


def test_each_bad_row_is_a_dead_letter_exactly_once(job):
    job.add_output("dead")
    job.options["bad_rows"] = DEAD_LETTER
    sent = 0
    with job.trickle():
        for _ in range(2):
            process = job.start(session_timeout_ms=SHORT_SESSION_MS)
            for _ in range(2):
                negative = f'{{"id": {sent}, "k": "bad", "v": -1, "t": {job.closed_ms}}}'
                job.leat("produce", job.input, input=f"not JSON {sent}\n{negative}\n")
                sent += 2
                job.await_progress()
            process.kill()
    job.start()
    job.finish()
    records = job.results().others["dead"]
    letters = [{pair["name"]: pair["value"] for pair in one["headers"]} for one in records]
    assert len({(one["leat.partition"], one["leat.offset"]) for one in letters}) == sent
    assert sorted(one["leat.operator"] for one in letters) == ["check"] * 4 + ["events"] * 4
    bad = {one["operator"]: one["bad"] for one in job.describe()["operators"] if one["bad"]}
    assert bad == {"events": 4, "check": 4}


@pytest.mark.parametrize("guarantee", [AT_LEAST_ONCE, AT_MOST_ONCE], ids=["least", "most"])
def test_the_weaker_guarantees_repeat_or_lose_output_but_keep_exact_state(job, guarantee):
    job.options["guarantee"] = guarantee
    crash(job, 2)
    process = job.start()
    with job.trickle():
        job.await_progress()
    job.feed()
    totals = job.expected_totals()
    job.wait_until(lambda: job.seen().totals == totals, "the totals")
    process.stop()
    results = job.results()
    # No marker of a transaction has taken an offset.
    assert sum(end + 1 for end in results.ends.values()) == results.update_count + len(
        results.windows
    )
    for key, (count, _) in totals.items():
        if guarantee == AT_LEAST_ONCE:
            assert set(results.counts[key]) == set(range(1, count + 1))
        else:
            assert results.counts[key] == sorted(set(results.counts[key]))
    if guarantee == AT_LEAST_ONCE:
        assert set(results.windows) == set(job.expected_windows())
    else:
        assert len(set(results.windows)) == len(results.windows)
        assert set(results.windows) <= set(job.expected_windows())


@pytest.mark.parametrize(
    ("restart", "delays"),
    [(0, []), (FIXED_DELAY, [10, 10, 10]), (BACKOFF, [10, 20, 40]), (FAILURE_RATE, [10, 10, 10])],
    ids=["none", "fixed-delay", "backoff", "failure-rate"],
)
def test_a_failing_task_is_restarted_up_to_the_limit(job, restart, delays):
    job.options |= {"impure": 1, "restart": restart, "restart_limit": 3, "restart_delay_ms": 10}
    job.feed()
    error = job.fails(failures=len(delays) + 1)
    assert "check" in error and "failing as told" in error and job.input in error
    waits = re.findall(r"starts again in (\d+) ms", job.processes[0].stderr)
    assert list(map(int, waits)) == delays
    job.start(failures=len(delays))
    job.finish()


def test_damaged_local_files_are_passed_over(job):
    job.run()
    files = list(job.files.rglob("__job.*"))
    assert len(files) >= 2
    damaged = bytearray(files[0].read_bytes())
    damaged[len(damaged) // 2] ^= 1
    files[0].write_bytes(damaged)
    files[1].write_bytes(files[1].read_bytes()[:-3])
    job.run()
    job.assert_exact()


def test_a_damaged_snapshot_is_an_error_that_local_files_or_a_reset_get_past(job):
    job.run()
    before = job.stored()
    (state,) = job.own_topics(".state")
    job.leat("topic", "trim", state, "--before", "end")
    error = job.fails(no_local_files=1)
    assert f"load the snapshot in {state}" in error and "is gone" in error
    assert job.stored() == before
    assert "kept no snapshot" in job("reset", "--to", "latest", status=1).stderr
    assert "kept no snapshot" in job.leat.fails("job", "snapshot", "create", job.name, job.name)
    assert not any(
        job.name in one["name"] for one in job.leat("job", "snapshot", "list", "--json").json()
    )

    job.run()
    job.assert_exact()

    shutil.rmtree(job.files)
    job("reset", "--to", "earliest")
    job.start(until_end=1).wait()
    job.wait_until(lambda: job.seen().update_count == 2 * len(job.events), "every count again")


def test_missing_input_is_an_error_and_never_a_jump(job):
    job.run()
    before = job.stored()
    job.feed()
    job.leat("topic", "trim", job.input, "--partition", 1, "--before", "-1")
    error = job.fails()
    assert f"{job.input}-1" in error and f"offset {before[0][1][1]}" in error
    assert job.stored()[0][1] == before[0][1]
    assert "now starts at" in job("reset", "--to", "latest", status=1).stderr

    job.leat("topic", "delete", job.input)
    job.leat("topic", "create", job.input, "-p", PARTITIONS)
    assert "deleted and created again" in job.fails()
    assert job.stored()[0][1] == before[0][1]


def test_a_missing_output_topic_is_an_error_that_loses_nothing(job):
    totals = f"{job.name}.totals"
    job.feed()
    job.leat("topic", "delete", totals)
    assert totals in job.fails(no_auto_create=1)
    job.leat("topic", "create", totals)
    job.start()
    job.finish()


def test_the_memory_limit_is_an_error_that_leaves_the_state_as_it_was(job):
    job.run()
    before = job.stored()
    size = job.describe()["state_bytes"]
    assert "max_state_bytes" in job.fails(max_state_bytes=size // 4)
    assert job.stored() == before

    # Each of these has a key of its own.
    job.make_lines(3000)
    for event in job.events[-3000:]:
        event["k"] = f"key-{event['id']}"
    job.produce("".join(f"{json.dumps(event)}\n" for event in job.events[-3000:]))
    assert "max_state_bytes" in job.fails(max_state_bytes=size + 50_000)
    job.start()
    job.finish()
