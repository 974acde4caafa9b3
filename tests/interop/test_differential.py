"""Leat answers as Apache Kafka does, at every version that it advertises, errors included."""

import re
from contextlib import ExitStack, closing
from functools import cache

import inspector
import pytest
from differential import compare, protocol
from differential.intended import OWN_KEYS, Intended
from differential.scenarios import SETTINGS, all_cases
from harness import ROOT, Broker
from peers import Kafka

CASES = sorted(all_cases(), key=lambda case: case.settings)
NO_LINGER = {"controller.quorum.append.linger.ms": 0}
MANUAL = (ROOT / "docs" / "compatibility.md").read_text()


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    """addresses(settings) gives Leat's and Kafka's, and starts the two at the first call."""
    with ExitStack() as cleanup:

        @cache
        def start(name):
            kafka = Kafka(tmp_path_factory.mktemp("kafka"), SETTINGS[name] | NO_LINGER)
            cleanup.enter_context(kafka)
            leat = Broker(tmp_path_factory.mktemp("leat"), SETTINGS[name] | {"node.id": 1})
            cleanup.enter_context(closing(leat)).start()
            for broker in (leat, kafka):
                compare.warm_up(broker.address)
            return leat.address, kafka.address

        yield start


@pytest.fixture(scope="module")
def advertised(address):
    entries = inspector.ask(address, "ApiVersions", 0)["ApiKeys"]
    entries = [entry for entry in entries if entry["ApiKey"] not in OWN_KEYS]
    return {protocol.api_of(e["ApiKey"]): (e["MinVersion"], e["MaxVersion"]) for e in entries}


def test_every_advertised_version_has_a_scenario(advertised):
    wanted = {(api, v) for api, (low, high) in advertised.items() for v in range(low, high + 1)}
    assert wanted == {(case.api, case.version) for case in CASES}


def test_the_manual_lists_what_is_advertised(advertised):
    rows = re.findall(r"^\| \d+ \| (\w+) \| (\d+)(?:-(\d+))? \|", MANUAL, re.MULTILINE)
    assert {api: (int(low), int(high or low)) for api, low, high in rows} == advertised


def test_the_manual_explains_each_intended_difference():
    assert [each.value for each in Intended if f"\n| {each.value} |" not in MANUAL] == []


@pytest.mark.parametrize(
    ("number", "case"), list(enumerate(CASES)), ids=[case.name for case in CASES]
)
def test_the_replies_agree(addresses, number, case):
    found = compare.disagreements(case, f"case{number:04}", *addresses(case.settings))
    if found:
        pytest.fail("\n".join(found), pytrace=False)
