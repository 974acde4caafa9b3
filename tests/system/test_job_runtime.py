"""The runtime of stream jobs against `leat serve`: the tests in job_runtime/."""

import pytest
from job_rig import job_for
from library import JOB_SUITES, run_suite

QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0}
# Longer than any test will wait.
SLOW_GROUPS = {"group.initial.rebalance.delay.ms": 600_000}


@pytest.mark.parametrize("suite", [*JOB_SUITES, "pace", "tables", "volume"])
def test_the_job_runtime_passes_its_suite(start_broker, tmp_path, suite):
    run_suite(suite, start_broker(QUICK_GROUPS), tmp_path, "job-runtime-checks")


def test_a_job_does_not_wait_for_an_empty_group(start_broker, tmp_path):
    run_suite("alone", start_broker(SLOW_GROUPS), tmp_path, "job-runtime-checks")


def test_a_job_that_was_killed_while_its_group_gathered_does_not_wait(
    request, start_broker, tmp_path
):
    with job_for(request, tmp_path, start_broker(SLOW_GROUPS)) as job:
        job.feed()
        first = job.start()
        job.await_results()
        job.wait_until(lambda: job.describe()["processes"], "the process to join")
        first.kill()
        job.start()
        job.finish()
