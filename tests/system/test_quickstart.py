"""tools/quickstart, run on the program under test."""

import os
import signal
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, Process, environment


@pytest.fixture
def start_tour(tmp_path, offline):
    """Afterwards no file and no process may be left of it."""
    scratch = tmp_path / "scratch dir"
    scratch.mkdir()
    tours = []

    def start(program=PROGRAM, *flags):
        changes = {"LEAT": str(program), "TMPDIR": str(scratch), "LEAT_BROKERS": offline.address}
        env = environment({**changes, "LEAT_CLIENT_CONFIG": "absent.properties"})
        tours.append(Process([str(ROOT / "tools/quickstart"), *flags], tmp_path / "tour", env=env))
        return tours[0]

    yield start
    tours[0].kill()
    assert list(scratch.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.killpg(tours[0].popen.pid, 0)


def test_the_tour_runs_the_main_job_and_checks_its_counts(start_tour):
    tour = start_tour()
    tour.wait()
    assert "Nothing was lost: 86400 orders, each exactly once." in tour.stdout
    assert "The result is exact: 161 sums, each exactly once." in tour.stdout
    assert "All counts are right." in tour.stdout
    assert tour.stderr == ""


def test_the_tour_of_a_cluster_loses_nothing_with_its_leader(start_tour):
    tour = start_tour(PROGRAM, "--cluster")
    tour.wait()
    assert "Kill the leader of partition 0" in tour.stdout
    assert "Nothing was lost: 86400 orders, each exactly once." in tour.stdout
    assert "The result is exact: 161 sums, each exactly once." in tour.stdout
    assert "All counts are right." in tour.stdout
    assert tour.stderr == ""


def test_a_lost_record_fails_the_tour(start_tour, tmp_path):
    lossy = tmp_path / "lossy"
    lossy.write_text(f'#!/bin/sh\n[ "$1" != produce ] || sed -i 9d "$3"\nexec "{PROGRAM}" "$@"\n')
    lossy.chmod(0o755)
    (tmp_path / "client").symlink_to(Path(PROGRAM).parent / "client")
    tour = start_tour(lossy)
    tour.wait(status=1)
    assert "found 43199 records" in tour.stderr


def test_an_interrupted_tour_cleans_up(start_tour):
    tour = start_tour()
    tour.wait_until(lambda: "bob.jsonl &" in tour.stdout)
    tour.stop(signal.SIGTERM, status=143)
