"""Plays a case to both brokers at once and reports each disagreement."""

import traceback
from concurrent.futures import ThreadPoolExecutor

from .normalise import Normaliser, differences
from .session import Session, errors_in


def warm_up(address):
    """Waits out the retriable errors of a broker's first producer ids and first groups."""
    groups = [f"warm-up-{number}" for number in range(20)]
    with Session(address, is_kafka=False) as session:
        for api, request in [
            ("FindCoordinator", {"CoordinatorKeys": groups}),
            ("OffsetFetch", {"Groups": [{"GroupId": group} for group in groups]}),
            ("InitProducerId", {"TransactionalId": None}),
            ("FindCoordinator", {"KeyType": 1, "CoordinatorKeys": groups}),
            ("InitProducerId", {"TransactionalId": "warm-up", "TransactionTimeoutMs": 60_000}),
        ]:
            session.wait_until(lambda reply: not errors_in(reply), api, **request)


def play(case, name, address, is_kafka):
    with Session(address, is_kafka, name, case.api, case.version) as session:
        try:
            case.play(session)
        except Exception:  # The replies up to here usually explain it, so report both.
            session.surprises.append(traceback.format_exc(limit=3))
        if (case.api, case.version) not in session.exercised:
            session.surprises.append(f"was never sent {case.api} v{case.version}")
        return session


def disagreements(case, name, leat_address, kafka_address):
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(play, case, name, kafka_address, True)
        leat, kafka = play(case, name, leat_address, False), playing.result()
    found = [f"Kafka: {surprise}" for surprise in kafka.surprises]
    found += [f"Leat: {surprise}" for surprise in leat.surprises]
    replies = zip(Normaliser(leat).replies(), Normaliser(kafka).replies(), strict=False)
    for exchange, pair in zip(kafka.transcript, replies, strict=False):
        if lines := list(differences(*pair)):
            found.append("\n    ".join([str(exchange), *lines]))
    return found
