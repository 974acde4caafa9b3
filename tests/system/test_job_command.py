"""`leat job`: what it shows, and what it refuses."""

import json
import signal

import pytest
from harness import Leat
from job_rig import MAX_DELAY_MS, PARTITIONS, START_MS, frozen, time_ms

SKIP = 1


def listed(job):
    (row,) = [one for one in job.leat("job", "list", "--json").json() if one["name"] == job.name]
    return row["state"], row["parallelism"], row["processes"]


def test_a_job_is_listed_in_each_state_until_it_is_deleted(job):
    job.feed()
    job.start(parallelism=2)
    job.await_results()
    job.await_sharing(1)
    assert listed(job) == ("running", 2, 1)
    assert "stop it first" in job("delete", status=1).stderr
    job.stop()
    assert listed(job) == ("stopped", 2, 0)
    job("stop")
    job("reset", "--to", "earliest")
    assert listed(job) == ("reset", 2, 0)
    finishing = job.start(until_end=1)
    assert finishing.wait() == 0 and finishing.lines == ["finished"]
    assert listed(job) == ("finished", 2, 0)
    assert {one["watermark"] for one in job.describe()["inputs"]} == {"end"}
    assert job.leat("job", "list").lines[0].split() == ["NAME", "STATE", "PARALLELISM", "PROCESSES"]

    assert f"did you mean '{job.name}'?" in job.leat.fails("job", "describe", job.name[:-1])
    written = 2 * len(job.events)
    job.wait_until(lambda: job.seen().update_count == written, "the output of both runs")
    job("delete")
    assert job.own_topics() == []
    assert job.name not in job.leat("group", "list").stdout
    assert job.results().update_count == written
    assert "there is no job" in job("delete", status=1).stderr


def test_a_job_with_a_damaged_control_topic_is_listed_and_can_be_deleted(job):
    job.run(parallelism=2)
    (control,) = job.own_topics(".control")
    neighbour = f"__job.{job.name}.b.{'0' * 16}.state"
    job.leat("topic", "create", neighbour)
    job.leat("produce", control, input="no note\n")
    assert control in job("describe", status=1).stderr
    assert listed(job) == ("unreadable", 2, 0)
    job("delete")
    assert job.own_topics() == []
    job.leat("topic", "delete", neighbour)


@pytest.mark.parametrize("parallelism", [1, 2])
def test_describe_shows_lag_watermarks_and_what_became_of_each_row(job, parallelism):
    job.options |= {"parallelism": parallelism, "bad_rows": SKIP}
    job.run()
    # These share a key, and so a partition, which runs ahead and then has a late and a bad row.
    ahead_ms = job.now_ms + 5 * MAX_DELAY_MS
    rows = [{"t": ahead_ms, "v": 1}, {"t": START_MS, "v": 1}, {"t": ahead_ms, "v": -1}]
    job.produce("".join(json.dumps({"id": 0, "k": "key-0"} | row) + "\n" for row in rows))
    stale = job.describe()
    assert stale["lag_records"] == 3
    assert sorted(one["lag_records"] for one in stale["inputs"]) == [0, 0, 3]

    job.start()
    job.wait_until(lambda: job.describe()["lag_records"] == 0, "no lag")
    job.await_sharing(1)
    job.stop()
    found = job.describe()
    count = len(job.events) + 3
    flows = {
        one["operator"]: (one["rows_in"], one["rows_out"], one["late"], one["bad"])
        for one in found["operators"]
    }
    assert flows["events"] == (count, count, 0, 0)
    assert flows["check"] == (count, count - 1, 0, 1)
    assert flows["windows"] == (count - 1, len(job.expected_windows()), 1, 0)
    assert found["state_bytes"] == sum(task["state_bytes"] for task in found["tasks"]) > 0
    assert [one["partition"] for one in found["inputs"]] == list(range(PARTITIONS))

    watermarks = [time_ms(one["watermark"]) for one in found["inputs"]]
    (laggard,) = [one for one in found["inputs"] if one["holds_time_back"]]
    assert time_ms(laggard["watermark"]) == min(watermarks)
    assert max(watermarks) == ahead_ms - MAX_DELAY_MS
    (windows,) = [one for one in found["operators"] if one["operator"] == "windows"]
    assert windows["watermark"] == laggard["watermark"] and windows["state_bytes"] > 0

    text = job("describe").lines
    assert text[0].startswith(f"Job {job.name}: stopped, 0 processes") and "no lag" in text[0]
    place = f"{job.input}-{laggard['partition']}"
    assert text[1] == f"Event time in events waits for {place}, at {laggard['watermark']}"


def test_a_reset_that_is_refused_or_only_tried_changes_nothing(job):
    job.options["parallelism"] = 2
    job.run()
    first = [one["offset"] for one in job.describe()["inputs"]]
    job.feed()
    stamps = job.leat("consume", job.input, "--from", max(first) + 1, "-n", 1, "--json").json()
    job.start()
    job.await_results()
    assert "stop it first" in job("reset", "--to", "earliest", status=1).stderr
    assert "dry run" in job("reset", "--to", "earliest", "--dry-run").stderr
    job.stop()
    before = job.stored()
    last = [offset for _, offset, _ in before[0]]

    def tried(where):
        return [
            one["new_offset"] for one in job("reset", "--to", where, "--dry-run", "--json").json()
        ]

    assert tried("earliest") == [None] * PARTITIONS
    assert tried("latest") == tried(max(last)) == tried("0s") == last
    assert tried("-1") == tried(max(last) - 1) == tried(stamps["time"]) == first
    assert "from there or before" in job("reset", "--to", "1h", status=1).stderr
    assert job.stored() == before and listed(job)[0] == "stopped"

    job("reset", "--to", "earliest")
    job("reset", "--to", "latest")
    assert job.stored() == before
    job.start()
    job.finish()


def test_a_stop_that_times_out_or_is_interrupted_is_taken_back(job):
    process = job.start()
    job.feed()
    job.await_results()
    job.await_sharing(1)
    with frozen(process):
        assert "goes on as it was" in job("stop", "--timeout", 1, status=1).stderr
        assert listed(job)[0] == "running"
        stopping = job.leat.start("job", "stop", job.name)
        job.wait_until(lambda: listed(job)[0] == "stopping", "the request")
        assert stopping.stop(signal.SIGINT, status=None) != 0
        assert listed(job)[0] == "running"
    job.finish()


def test_a_jobs_topics_are_internal(job, start_broker):
    job.run(count=10)
    job.leat("job", "snapshot", "create", job.name, "internal")
    assert len(job.own_topics()) == 3
    assert "__" not in job.leat("topic", "list").stdout + job.leat("topic", "describe").stdout

    copy = start_broker({})
    runner = Leat(job.leat.folder, copy.address)
    named = runner.fails("mirror", "--from", job.broker.address, f"__job.{job.name}.control")
    assert "is internal" in named
    mirror = runner.start("mirror", "--from", job.broker.address)
    try:
        mirror.wait_until(lambda: job.input in runner("topic", "list").stdout, "the copy")
    finally:
        runner.close()
    names = [one["name"] for one in runner("topic", "list", "--all", "--json").json()]
    assert not any(name.startswith(("__job.", "__snapshot.")) for name in names)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("describe nobody", 1, "there is no job 'nobody'"),
        ("stop nobody", 1, "there is no job 'nobody'"),
        ("reset nobody --to earliest", 1, "there is no job 'nobody'"),
        ("snapshot create nobody name", 1, "there is no job 'nobody'"),
        ("describe a/b", 1, "cannot name a job"),
        ("snapshot delete a/b", 1, "cannot name a snapshot"),
        ("reset nobody", 2, "--to WHERE is required"),
        ("rescale nobody 0", 2, "from 1 up"),
    ],
)
def test_a_mistake_is_named(job_broker, tmp_path, words, status, message):
    runner = Leat(tmp_path, job_broker.address)
    assert message in runner.fails("job", *words.split(), status=status)
