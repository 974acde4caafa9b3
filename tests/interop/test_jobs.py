"""The system tests of stream jobs and of `leat job`, with Apache Kafka as the broker."""

import pytest

pytest.register_assert_rewrite("job_rig")

from job_rig import BROKER_SETTINGS, job_for  # noqa: E402
from peers import Kafka  # noqa: E402
from test_job_changes import *  # noqa: E402, F403
from test_job_command import *  # noqa: E402, F403
from test_job_recovery import *  # noqa: E402, F403

KAFKA_SETTINGS = {
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    # Kafka expires records by their timestamps, and a result's is its event time, years ago here.
    "log.retention.ms": -1,
}


@pytest.fixture(scope="module")
def job_broker(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), BROKER_SETTINGS | KAFKA_SETTINGS) as kafka:
        yield kafka


@pytest.fixture
def job(request, tmp_path, job_broker):
    with job_for(request, tmp_path, job_broker) as made:
        yield made
