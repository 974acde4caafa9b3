"""Jobs that are rescaled, edited, reset and started from named snapshots."""

import json
from collections import Counter

import pytest
from job_rig import SHORT_SESSION_MS


def offsets_of(job):
    return [one["offset"] for one in job.describe()["inputs"]]


def assert_repeats(job, earlier, **options):
    """Runs it, and it must write those results again and no others."""
    before = job.results()
    process = job.start(**options)

    def have_come():
        seen = job.seen(before)
        return seen.update_count >= earlier.update_count and len(seen.windows) >= len(
            earlier.windows
        )

    job.wait_until(have_come, "the results again")
    process.stop()
    again = job.results(before)
    assert (again.counts, again.totals) == (earlier.counts, earlier.totals)
    assert sorted(again.windows) == sorted(earlier.windows) != []


def test_a_job_is_stopped_and_started_at_another_parallelism(job):
    with job.trickle():
        for parallelism in (1, 3, 2):
            job.start(parallelism=parallelism)
            job.await_progress()
            assert job.describe()["parallelism"] == parallelism
            job.stop()
    job.start(parallelism=1)
    job.finish()


def test_a_running_job_is_rescaled(job):
    with job.trickle():
        job.start()
        job.await_progress()
        for parallelism in (2, 1):
            job("rescale", parallelism)
            assert job.describe()["parallelism"] == parallelism
            job.await_progress()
        assert "256 key groups" in job("rescale", 257, status=1).stderr
    job.finish()
    assert "not running" in job("rescale", 2, status=1).stderr


def test_an_edit_that_fits_keeps_the_state_and_one_that_does_not_changes_nothing(job):
    job.add_output("keys")
    job.options["parallelism"] = 2
    job.run()
    before = job.stored()
    assert "totals" in job.fails(totals="count(*) as n, max(k) as total")
    error = job.fails(totals="")
    assert "totals" in error and "drop_state" in error
    assert job.stored() == before

    earlier = job.expected_windows()
    job.run(recount=1)
    job.assert_exact()
    rows = [json.loads(one["value"]) for one in job.results().others["keys"]]
    keys = {row["window_start"]: row["n"] for row in rows}
    added = Counter(start for _, start, *_ in set(job.expected_windows()) - set(earlier))
    assert sorted(keys.values()) == sorted(added.values())

    job.start(totals="", drop_state=1)
    job.feed()
    windows = job.expected_windows()
    job.wait_until(lambda: sorted(job.seen().windows) == windows, "the windows")
    job.stop()
    assert "totals" not in [one["operator"] for one in job.describe()["operators"]]


def test_an_edit_after_a_crash_waits_for_the_earlier_pipeline(job):
    job.add_output("keys")
    with job.trickle():
        job.start_and_kill()
    assert "not stopped cleanly" in job.fails(recount=1)
    job.run()
    job.run(recount=1)
    job.assert_exact()


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_job_that_is_reset_gives_the_same_results_again(job, parallelism):
    job.options["parallelism"] = parallelism
    job.run()
    middle, first = offsets_of(job), job.results()
    job.run()
    last, second, whole = offsets_of(job), job.results(first), job.results()

    reset = job("reset", "--to", max(middle), "--json")
    assert [one["old_offset"] for one in reset.json()] == last
    assert [one["new_offset"] for one in reset.json()] == middle == offsets_of(job)
    assert "output already written stays" in reset.stderr
    group = job.leat("group", "describe", job.name, "--json").json()
    assert [one["committed"] for one in group["offsets"]] == middle
    assert job.describe()["state"] == "reset"
    assert_repeats(job, second)

    job("reset", "--to", "earliest")
    assert_repeats(job, whole, parallelism=3 - parallelism)


def test_a_reset_after_a_crash_goes_on_from_the_offsets_that_it_prints(job):
    """These snapshots are stored while later epochs commit, which have read further."""
    with job.trickle():
        process = job.start(snapshot_interval_ms=50, session_timeout_ms=SHORT_SESSION_MS)
        for _ in range(5):
            job.await_progress()
        process.kill()
    reset = job("reset", "--to", "latest", "--wait", "--json").json()
    before = job.results()
    job.run()
    again = job.results(before)
    assert again.update_count == len(job.events) - sum(one["new_offset"] for one in reset)
    assert again.totals == job.expected_totals()


def test_any_pipeline_may_follow_a_reset_to_earliest(job):
    job.run()
    job("reset", "--to", "latest")
    assert "totals" in job.fails(totals="count(*) as n")
    job("reset", "--to", "earliest")
    job.start(totals="count(*) as n", until_end=1).wait()
    counts = {key: (n, None) for key, (n, _) in job.expected_totals().items()}
    job.wait_until(lambda: job.seen().totals == counts, "the counts alone")


@pytest.mark.parametrize(("old", "new"), [(1, 2), (2, 1)])
def test_a_named_snapshot_outlives_its_job_and_starts_another(job, old, new):
    def listed():
        found = job.leat("job", "snapshot", "list", "--json").json()
        return [one for one in found if one["name"] == name]

    name = f"saved.{old}"
    job.start(parallelism=old)
    job.feed()
    job.await_results()
    job.leat("job", "snapshot", "create", job.name, name)
    assert "already" in job.leat.fails("job", "snapshot", "create", job.name, name)
    before = job.results()
    job.finish()
    after = job.results(before)
    job("delete")
    (snapshot,) = listed()
    assert snapshot["job"] == job.name and snapshot["complete"] and snapshot["bytes"] > 0

    job.name = job.options["name"] = f"{job.name}-heir"
    assert "totals" in job.fails(from_snapshot=name, totals="count(*) as n")
    assert_repeats(job, after, from_snapshot=name, parallelism=new)

    job.leat("job", "snapshot", "delete", name)
    assert listed() == []
    assert "no such snapshot" in job.leat.fails("job", "snapshot", "delete", name)
    job.run(from_snapshot=name, parallelism=new, no_local_files=1)
    assert job.results().totals == job.expected_totals()
