"""Rewrites a transcript so that only what two brokers should agree on is left.

Generated ids become numbers in order of appearance, so that their reuse still shows. Addresses
and clock readings become words, if they are right. Free text is dropped. Lists are sorted where
their order has no meaning. Record batches are opened.
"""

import time
from uuid import UUID

import batches
import crc32c

from . import intended
from .compression import DECOMPRESS
from .protocol import NO_ID
from .session import CLOSED, values_of

FREE_TEXT = {"ErrorMessage", "BatchIndexErrorMessage", "Documentation"}
CLOCK_READINGS = {
    "LogAppendTimeMs",
    "Timestamp",
    "max_time_ms",
    "LastTimestamp",
    "TransactionStartTimeMs",
}
CLOCK_TOLERANCE_MS = 600_000
ORDER_MATTERS = {"Synonyms", "Records", "RecordErrors"}
# How a batch spells its records, which are themselves compared once the CRC has been verified.
ENCODING = {"length", "crc", "base_time_ms", "body"}
MADE_UP_IDS = 1 << 100  # Scenarios make up topic ids below this.


def open_batches(data):
    opened = []
    for batch in batches.split(data, crc32c.crc32c):
        fields = vars(batch) | {"records": tuple(batch.records(DECOMPRESS[batch.codec]))}
        if batch.attributes & batches.CONTROL:  # A marker is dated by the broker's clock.
            fields["records"] = tuple(
                record._replace(time_ms=record.time_ms - batch.max_time_ms)
                for record in fields["records"]
            )
        opened.append({k: v for k, v in fields.items() if k not in ENCODING})
    return opened


class Normaliser:
    def __init__(self, session):
        self.session = session
        self.aliases = {}
        for exchange in session.transcript:
            if exchange.api == "JoinGroup" and exchange.reply != CLOSED:
                self._alias("member", exchange.reply["MemberId"], unless="")
            for producer_id in values_of("ProducerId", exchange.reply):
                self._alias("producer", producer_id, unless=-1)
            for session_id in values_of("SessionId", exchange.reply):
                self._alias("session", session_id, unless=0)
            for topic_id in values_of("TopicId", self._sorted_by_name(exchange.reply)):
                if topic_id.int >= MADE_UP_IDS:
                    self._alias("topic", topic_id, unless=NO_ID)

    def replies(self):
        for exchange in self.session.transcript:
            reply = exchange.reply
            if reply != CLOSED and self.session.is_kafka:
                intended.excuse_kafka(exchange.api, reply)
            elif reply != CLOSED:
                intended.excuse_leat(reply)
            yield self._rewrite(exchange.api, None, reply)

    @staticmethod
    def _sorted_by_name(reply):
        lists = [*values_of("Topics", reply), *values_of("Responses", reply)]
        return [sorted(items, key=lambda item: item.get("Name") or "") for items in lists]

    def _alias(self, kind, value, unless):
        if value != unless:
            self.aliases.setdefault((kind, value), f"<{kind} {len(self.aliases)}>")

    def _rewrite(self, api, name, value):
        if name == "Records" and isinstance(value, bytes):
            value = open_batches(value)
        if isinstance(value, dict):
            kept = (field for field in value if field not in FREE_TEXT)
            return {field: self._rewrite(api, field, value[field]) for field in kept}
        if isinstance(value, list):
            items = [self._rewrite(api, name, item) for item in value]
            return items if api == "Fetch" or name in ORDER_MATTERS else sorted(items, key=repr)
        return self._rewrite_scalar(name, value)

    def _rewrite_scalar(self, name, value):
        if isinstance(value, UUID):
            return self.aliases.get(("topic", value), value)
        if name in ("MemberId", "Leader"):
            return self.aliases.get(("member", value), value)
        if name in ("ProducerId", "producer_id"):
            return self.aliases.get(("producer", value), value)
        if name == "SessionId":
            return self.aliases.get(("session", value), value)
        if name == "ClusterId" and value:
            return "<cluster>"
        if name == "FinalizedFeaturesEpoch" and value >= 0:
            return "<known>"
        if name == "Port" and self.session.address.endswith(f":{value}"):
            return "<port>"
        if name in CLOCK_READINGS and abs(value - time.time() * 1000) < CLOCK_TOLERANCE_MS:
            return "<now>"
        return value


def differences(leat, kafka, path=""):
    """A line for each place where two normalised replies disagree."""
    if isinstance(leat, dict) and isinstance(kafka, dict) and leat.keys() == kafka.keys():
        for field in leat:
            yield from differences(leat[field], kafka[field], f"{path}.{field}")
    elif isinstance(leat, list) and isinstance(kafka, list) and len(leat) == len(kafka):
        for index, pair in enumerate(zip(leat, kafka, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif leat != kafka:
        yield f"{path}: Leat {leat!r:.700}, Kafka {kafka!r:.700}"
