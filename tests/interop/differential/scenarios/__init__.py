"""What both brokers are asked. A scenario is a function of a Session, named as a claim."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from ..protocol import versions_of

# Both brokers run with one of these sets. The first only shortens waits.
SETTINGS = {
    "usual": {
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "log.cleaner.backoff.ms": 200,
        "offsets.topic.num.partitions": 4,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
        "transaction.state.log.num.partitions": 1,
    },
    # Apart, because Kafka's check can sweep away a group that is just being joined.
    "expiring": {
        "offsets.retention.check.interval.ms": 200,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.num.partitions": 1,
    },
    "strict": {
        "auto.create.topics.enable": "false",
        "delete.topic.enable": "false",
        "group.initial.rebalance.delay.ms": 2000,
        "group.max.size": 2,
        "message.max.bytes": 2000,
        "num.partitions": 3,
        "offset.metadata.max.bytes": 10,
        "offsets.topic.num.partitions": 4,
        "transaction.state.log.num.partitions": 1,
    },
}


@dataclass
class Case:
    play: Callable
    api: str
    version: int
    settings: str

    @property
    def name(self):
        return f"{self.play.__name__}-{self.api}-v{self.version}"


def scenario(*apis, since=0, until=1 << 15, versions=None, settings="usual"):
    """Has the function played once for every version of each of `apis`."""

    def declare(play):
        play.cases = [
            Case(play, api, version, settings)
            for api in apis
            for version in versions or versions_of(api)
            if since <= version <= until
        ]
        return play

    return declare


def all_cases():
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [c for m in modules for item in vars(m).values() for c in getattr(item, "cases", [])]
