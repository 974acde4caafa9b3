"""Producer ids, epochs and sequence numbers."""

from batches import TRANSACTIONAL, build
from frames import Error

from ..intended import Differs, Intended
from . import scenario
from .steps import at, create, delete_topic, fetch, produce, records

LAST_SEQUENCE = (1 << 31) - 1
OUT_OF_ORDER = Error.OUT_OF_ORDER_SEQUENCE_NUMBER


def init(s, expect=(), **fields):
    request = {"TransactionalId": None, "TransactionTimeoutMs": 60_000} | fields
    return s.ask("InitProducerId", expect=expect, **request)["ProducerId"]


def sequenced(producer_id, sequence, count=2, epoch=0, **lies):
    batch = records(count, sequence % 100)
    return build(
        batch, producer_id=producer_id, producer_epoch=epoch, base_sequence=sequence, **lies
    )


@scenario("InitProducerId")
def each_producer_gets_a_new_id(s):
    old = init(s)
    init(s)
    init(s, ProducerId=old, ProducerEpoch=0)
    init(s, TransactionTimeoutMs=-1)
    init(s, Error.INVALID_REQUEST, TransactionalId="")


@scenario("InitProducerId", since=3)
def an_id_and_its_epoch_come_together(s):
    init(s, Error.INVALID_REQUEST, ProducerId=5)
    init(s, Error.INVALID_REQUEST, ProducerEpoch=5)


@scenario("Produce")
def a_retry_of_the_last_five_batches_gets_its_first_offset(s):
    topic, producer = create(s), init(s)
    for sequence in range(0, 12, 2):
        produce(s, topic, sequenced(producer, sequence))
    for sequence in range(2, 12, 2):
        produce(s, topic, sequenced(producer, sequence))
    produce(s, topic, sequenced(producer, 0), OUT_OF_ORDER)
    produce(s, topic, sequenced(producer, 10, count=1), OUT_OF_ORDER)
    fetch(s, topic)


@scenario("Produce")
def a_gap_in_the_sequence_is_refused(s):
    topic, producer, other = create(s, 2), init(s), init(s)
    produce(s, topic, sequenced(producer, 0))
    produce(s, topic, sequenced(producer, 3), OUT_OF_ORDER)
    produce(s, topic, sequenced(other, 0))
    produce(s, topic, sequenced(producer, 0), partition=1)
    produce(s, topic, sequenced(producer, 2))
    fetch(s, topic, at(0, 0), at(0, 1))


@scenario("Produce")
def a_new_epoch_starts_at_zero_and_fences_the_old(s):
    topic, producer = create(s), init(s)
    produce(s, topic, sequenced(producer, 0))
    produce(s, topic, sequenced(producer, 2, epoch=1), OUT_OF_ORDER)
    produce(s, topic, sequenced(producer, 0, epoch=1))
    produce(s, topic, sequenced(producer, 2), Error.INVALID_PRODUCER_EPOCH)
    produce(s, topic, sequenced(producer, 0), Error.INVALID_PRODUCER_EPOCH)
    fetch(s, topic)


@scenario("Produce")
def a_second_batch_does_not_overtake_the_first(s):
    refusal = Differs(Intended.FIRST_SEQUENCE, kafka=(), leat=OUT_OF_ORDER)
    produce(s, create(s), sequenced(init(s), 2), refusal)


@scenario("Produce")
def a_producer_starts_anywhere_in_a_topic_made_again_and_sequences_wrap(s):
    delete_topic(s, create(s).name)
    topic, ending, straddling = create(s), init(s), init(s)
    produce(s, topic, sequenced(ending, LAST_SEQUENCE - 1))
    produce(s, topic, sequenced(ending, 0))
    for _ in range(2):
        produce(s, topic, sequenced(straddling, LAST_SEQUENCE, count=3))
    produce(s, topic, sequenced(straddling, 2))
    fetch(s, topic)


@scenario("Produce", versions=(3, 13))
def a_retry_gets_its_first_append_time(s):
    topic, producer = create(s, settings={"message.timestamp.type": "LogAppendTime"}), init(s)
    for _ in range(2):
        produce(s, topic, sequenced(producer, 0))
    fetch(s, topic)


@scenario("Produce")
def a_transactional_batch_needs_a_transactional_id(s):
    topic = create(s)
    batch = sequenced(init(s), 0, attributes=TRANSACTIONAL)
    produce(s, topic, batch, Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
    fetch(s, topic)
