"""Incremental fetch sessions: what is repeated, and when a session ends."""

from batches import build
from frames import Error

from ..intended import Differs, Intended
from . import scenario
from .steps import at, delete_records, fetch, filled, produce, records

FIRST_WITH_IDS = 13


class Follow:
    """Opens a session on `places`. Each call is its next request."""

    def __init__(self, s, topic, *places):
        self.s, self.topic, self.epoch = s, topic, 0
        self.id = fetch(s, topic, *places, SessionEpoch=0)["SessionId"]

    def request(self, *places, forget=(), **fields):
        names = {"Topic": self.topic.name, "TopicId": self.topic.id}
        return {
            "MaxWaitMs": 0,
            "MinBytes": 1,
            "SessionId": self.id,
            "SessionEpoch": self.epoch + 1,
            "Topics": [names | {"Partitions": list(places)}] if places else [],
            "ForgottenTopicsData": [names | {"Partitions": list(forget)}] if forget else [],
        } | fields

    def __call__(self, *places, expect=(), **fields):
        self.s.ask("Fetch", expect=expect, **self.request(*places, **fields))
        self.epoch += 1


@scenario("Fetch", since=7)
def a_session_repeats_only_what_has_changed(s):
    topic = filled(s, 3)
    follow = Follow(s, topic, at(9, 0), at(9, 1), at(6, 2))
    follow()
    follow(at(9, 2))
    produce(s, topic, build(records(1)), partition=1)
    follow()
    follow(at(10, 1))
    delete_records(s, topic, 3)
    follow()
    follow(at(0, 0), expect=Error.OFFSET_OUT_OF_RANGE)
    follow(expect=Error.OFFSET_OUT_OF_RANGE)
    follow(forget=[0])
    follow(at(9, 0))
    follow(forget=[0, 1, 2])
    follow(expect=Error.FETCH_SESSION_ID_NOT_FOUND)


@scenario("Fetch", since=7)
def partitions_of_a_session_take_turns(s):
    topic = filled(s, 3)
    follow = Follow(s, topic, at(9, 0), at(9, 1), at(9, 2))
    follow(at(0, 2), at(0, 1), at(0, 0), MaxBytes=1)
    for _ in range(3):
        follow(MaxBytes=1)
    follow()


@scenario("Fetch", since=7)
def a_session_holds_to_its_epoch_and_its_kind_of_name(s):
    topic = filled(s)
    follow = Follow(s, topic, at(9))
    s.ask("Fetch", expect=Error.INVALID_FETCH_SESSION_EPOCH, **follow.request(SessionEpoch=2))
    other = FIRST_WITH_IDS - 1 if s.version >= FIRST_WITH_IDS else FIRST_WITH_IDS
    s.ask("Fetch", other, Error.FETCH_SESSION_TOPIC_ID_ERROR, **follow.request())
    follow()
    fetch(s, topic, SessionId=follow.id, SessionEpoch=-1)
    follow(expect=Error.FETCH_SESSION_ID_NOT_FOUND)


@scenario("Fetch", versions=[FIRST_WITH_IDS])
def a_session_stays_on_its_connection(s):
    follow = Follow(s, filled(s), at(9))
    elsewhere = Differs(Intended.FETCH_SESSIONS, (), Error.FETCH_SESSION_ID_NOT_FOUND)
    s.connect().ask("Fetch", expect=elsewhere, **follow.request())
