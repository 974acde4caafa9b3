"""Transactions: their coordinator, their records and offsets, and an operator's view of them."""

from copy import copy

from batches import SOME_TIME_MS, build
from frames import Error

from ..intended import Differs, Intended
from ..session import first
from . import scenario, steps
from .members import alone
from .offsets import commit, committed
from .steps import (
    EARLIEST,
    LATEST,
    at,
    delete_topic,
    fetch,
    fetch_request,
    list_offset,
    missing,
    produce,
    records,
)
from .transactor import ABORT, COMMIT, Transactor

READ_COMMITTED = 1
BAD_STATE = Error.INVALID_TXN_STATE
BAD_EPOCH = Error.INVALID_PRODUCER_EPOCH
BAD_MAPPING = Error.INVALID_PRODUCER_ID_MAPPING
UNKNOWN_PARTITION = Error.UNKNOWN_TOPIC_OR_PARTITION
UNSTABLE = Error.UNSTABLE_OFFSET_COMMIT
# Later versions pass between Kafka's brokers, and are not served.
ADDING = range(4)


def create(s, partitions=1, suffix=""):
    """Markers are years younger than the records. That must not begin a new segment, at which
    Kafka would end a fetch."""
    return steps.create(s, partitions, {"segment.ms": 1 << 50}, suffix)


def read(s, topic, *places, **fields):
    return fetch(s, topic, *places, IsolationLevel=READ_COMMITTED, **fields)


def describe_producers(s, topic, partitions=(0,), expect=()):
    topics = [{"Name": topic.name, "PartitionIndexes": partitions}]
    return s.ask("DescribeProducers", expect=expect, Topics=topics)


def abort_by_hand(s, producer, topic, expect=(), partitions=(0,), **fields):
    marker = {"ProducerId": producer.id, "ProducerEpoch": producer.epoch, "CoordinatorEpoch": 0}
    marker["Topics"] = [{"Name": topic.name, "PartitionIndexes": partitions}]
    s.ask("WriteTxnMarkers", expect=expect, Markers=[marker | fields])


@scenario("FindCoordinator", since=1)
def a_transactional_id_has_a_coordinator(s):
    s.ask("FindCoordinator", KeyType=1, Key=s.name, CoordinatorKeys=[s.name, f"{s.name}-other"])


@scenario("InitProducerId")
def a_transactional_id_keeps_its_producer_id_and_counts_epochs(s):
    producer = Transactor(s)
    producer.init()
    producer.init(TransactionTimeoutMs=900_000)
    for timeout_ms in (900_001, 0, -1):
        producer.init(Error.INVALID_TRANSACTION_TIMEOUT, TransactionTimeoutMs=timeout_ms)
    producer.describe()
    Transactor(s, "-other")


@scenario("InitProducerId", since=3)
def a_producer_raises_its_own_epoch_and_may_retry_that(s):
    producer = Transactor(s)
    fenced, oldest = producer.fenced("InitProducerId"), producer.identity()
    producer.init(**oldest)
    producer.init(**oldest)
    producer.init(**producer.identity())
    producer.init(fenced, **oldest)
    producer.init(fenced, **producer.identity() | {"ProducerEpoch": 9})
    producer.init(fenced, **producer.identity() | {"ProducerId": producer.id + 1})
    producer.describe()


@scenario("InitProducerId", "EndTxn")
def a_successor_aborts_the_open_transaction(s):
    topic, old = create(s), Transactor(s)
    old.write(topic)
    new = Transactor(s)
    read(s, topic)
    old.end(COMMIT, old.fenced("EndTxn"))
    old.end(ABORT, old.fenced("EndTxn"))
    new.write(topic)
    new.end(COMMIT)
    read(s, topic)


@scenario("Produce", "TxnOffsetCommit", since=3)
def a_fenced_producer_writes_nothing(s):
    topic, old = create(s, 2), Transactor(s)
    old.write(topic)
    old.send_offset(topic, 1)
    Transactor(s)
    old.produce(topic, 0, BAD_EPOCH)
    old.produce(topic, 1, BAD_EPOCH)
    old.commit_offset(topic, 2, BAD_EPOCH)
    read(s, topic, at(0, 0), at(0, 1))
    committed(s, topic, RequireStable=True)


@scenario("EndTxn")
def a_transaction_that_outlasts_its_timeout_is_aborted(s):
    topic, producer = create(s), Transactor(s, timeout_ms=2000)
    producer.write(topic)
    producer.wait_for(lambda state: state == "CompleteAbort")
    producer.describe()
    producer.end(COMMIT, BAD_STATE if s.version >= 5 else producer.fenced("EndTxn"))
    producer.produce(topic, expect=BAD_EPOCH)
    read(s, topic)


@scenario("AddPartitionsToTxn", versions=ADDING)
def partitions_are_added_all_or_none(s):
    topic, producer = create(s, 3), Transactor(s)
    producer.add(topic, [0, 7], [UNKNOWN_PARTITION, Error.OPERATION_NOT_ATTEMPTED])
    producer.add(missing(s), [0], UNKNOWN_PARTITION)
    producer.describe()
    producer.add(topic, [0, 1])
    producer.add(topic, [1])
    producer.describe()
    producer.end(COMMIT)
    read(s, topic, at(0, 0), at(0, 1), at(0, 2))


@scenario("AddPartitionsToTxn", versions=ADDING)
def only_the_current_producer_adds_partitions(s):
    topic, old, producer = create(s), Transactor(s), Transactor(s)
    old.add(topic, expect=old.fenced(s.api))
    producer.add(topic, expect=old.fenced(s.api), ProducerEpoch=9)
    producer.add(topic, expect=BAD_MAPPING, ProducerId=producer.id + 1)
    producer.add(topic, expect=BAD_MAPPING, TransactionalId=f"{s.name}-unknown")
    producer.add(topic, expect=Error.INVALID_REQUEST, TransactionalId="")
    producer.describe()


@scenario("AddOffsetsToTxn")
def only_the_current_producer_adds_a_group(s):
    old, producer = Transactor(s), Transactor(s)
    old.add_group(old.fenced(s.api))
    producer.add_group(BAD_MAPPING, ProducerId=producer.id + 1)
    producer.add_group(BAD_MAPPING, TransactionalId=f"{s.name}-unknown")
    producer.add_group(Error.INVALID_REQUEST, TransactionalId="")
    producer.describe()
    producer.add_group()
    producer.add_group()
    producer.end(COMMIT)
    producer.describe()


@scenario("EndTxn")
def an_outcome_may_be_repeated_but_not_reversed(s):
    topic, producer = create(s), Transactor(s)
    for outcome in (COMMIT, ABORT):
        producer.write(topic)
        before = producer.identity()
        producer.end(outcome)
        producer.end(outcome, **before)
        producer.end(not outcome, BAD_STATE, **before)
        producer.describe()
    read(s, topic)


@scenario("EndTxn")
def only_the_current_producer_ends_a_transaction(s):
    topic, producer = create(s), Transactor(s)
    producer.write(topic)
    producer.end(COMMIT, producer.fenced("EndTxn"), ProducerEpoch=9)
    producer.end(COMMIT, BAD_MAPPING, ProducerId=producer.id + 1)
    producer.end(COMMIT, BAD_MAPPING, TransactionalId=f"{s.name}-unknown")
    producer.end(COMMIT, Error.INVALID_REQUEST, TransactionalId="")
    producer.describe()
    read(s, topic)


@scenario("EndTxn")
def with_no_transaction_open_only_the_new_flow_can_abort(s):
    producer = Transactor(s)
    producer.end(COMMIT, BAD_STATE)
    producer.end(ABORT, BAD_STATE if producer.classic else ())
    producer.end(COMMIT, BAD_STATE)
    producer.write(create(s))
    producer.end(COMMIT)
    producer.end(ABORT, BAD_STATE if producer.classic else ())


@scenario("EndTxn", since=5)
def a_late_request_does_not_land_in_the_next_transaction(s):
    topic, producer = create(s, 2), Transactor(s)
    producer.write(topic)
    late = copy(producer)
    producer.end(ABORT)
    producer.write(topic)
    late.produce(topic, 0, BAD_EPOCH)
    late.produce(topic, 1, BAD_EPOCH)
    late.end(ABORT, Error.PRODUCER_FENCED)
    producer.end(COMMIT)
    read(s, topic, at(0, 0), at(0, 1))


@scenario("EndTxn")
def transactions_in_a_row_each_keep_their_outcome(s):
    topic, producer = create(s, 2), Transactor(s)
    for number in range(6):
        producer.write(topic, 0)
        producer.write(topic, 1)
        producer.end(number % 3 != 0, wait=number == 5)
    read(s, topic, at(0, 0), at(0, 1))


@scenario("EndTxn", since=4)
def a_transaction_ends_though_one_of_its_topics_is_deleted(s):
    kept, gone, producer = create(s), create(s, suffix="-gone"), Transactor(s)
    producer.write(kept)
    producer.write(gone)
    delete_topic(s, gone.name)
    producer.end(COMMIT)
    read(s, kept)


@scenario("Produce", until=11)
def a_write_outside_its_transaction_is_refused(s):
    topic, producer = create(s, 2), Transactor(s)
    refusal = Error.TRANSACTION_ABORTABLE if s.version >= 11 else BAD_STATE
    producer.produce(topic, 0, refusal)
    producer.write(topic, 0)
    producer.produce(topic, 1, refusal)
    producer.end(COMMIT)
    producer.produce(topic, 0, refusal)
    read(s, topic, at(0, 0), at(0, 1))


@scenario("Produce")
def a_transactions_batches_are_checked_like_any_others(s):
    topic, producer = create(s, 2), Transactor(s)
    producer.write(topic)
    producer.produce(topic, base_sequence=0)
    producer.produce(topic, expect=Error.OUT_OF_ORDER_SEQUENCE_NUMBER, base_sequence=5)
    producer.produce(topic, expect=BAD_STATE, attributes=0)
    producer.produce(topic, 1, BAD_MAPPING, producer_id=producer.id + 1)
    producer.produce(topic, 7, UNKNOWN_PARTITION)
    producer.produce(topic)
    producer.end(COMMIT)
    read(s, topic, at(0, 0), at(0, 1))


@scenario("Fetch")
def committed_reads_stop_at_an_open_transaction_and_list_the_aborted(s):
    topic, early, late = create(s), Transactor(s), Transactor(s, "-late", classic=True)
    produce(s, topic, build(records(2)))
    early.write(topic)
    late.write(topic)
    produce(s, topic, build(records(2)))
    for offset in (0, 2, 5, 8):
        read(s, topic, at(offset))
    fetch(s, topic)
    early.end(ABORT)
    read(s, topic)
    late.end(COMMIT)
    late.write(topic)
    late.end(ABORT)
    for offset in (0, 4, 8, 9, 12, 13):
        read(s, topic, at(offset))
    fetch(s, topic)


@scenario("Fetch", versions=(4, 18))
def a_small_read_lists_an_aborted_transaction_that_began_before_it(s):
    topic, producer = create(s), Transactor(s)
    for _ in range(3):
        producer.write(topic)
    producer.end(ABORT)
    for offset in (0, 2, 4, 6):
        read(s, topic, at(offset, PartitionMaxBytes=1))


@scenario("Fetch", versions=(4, 18))
def a_waiting_committed_read_is_woken_by_the_marker(s):
    topic, producer = create(s), Transactor(s)
    producer.write(topic)
    request = fetch_request(topic, MaxWaitMs=600_000, IsolationLevel=READ_COMMITTED)
    parked = s.connect().send("Fetch", **request)
    producer.end(COMMIT)
    parked()


@scenario("ListOffsets", since=2)
def committed_positions_stop_at_an_open_transaction(s):
    topic, producer = create(s), Transactor(s)

    def list_all():
        for isolation in (0, READ_COMMITTED):
            for timestamp in (EARLIEST, LATEST, SOME_TIME_MS, SOME_TIME_MS + 20):
                list_offset(s, topic, timestamp, isolation=isolation)

    produce(s, topic, build(records(1)))
    producer.write(topic)
    producer.write(topic)
    list_all()
    producer.end(ABORT)
    list_all()


@scenario("TxnOffsetCommit", "OffsetFetch")
def offsets_appear_only_when_their_transaction_commits(s):
    topic, producer = create(s, 2), Transactor(s)
    unstable = UNSTABLE if s.version_of("OffsetFetch") >= 7 else ()
    commit(s, topic, 1, partitions=(1,))
    for offset, outcome in [(3, ABORT), (5, COMMIT), (7, ABORT)]:
        producer.send_offset(topic, offset)
        committed(s, topic, (0, 1))
        committed(s, topic, (0, 1), unstable, RequireStable=True)
        producer.end(outcome)
        committed(s, topic, (0, 1), RequireStable=True)


@scenario("OffsetFetch", since=7)
def all_of_a_groups_offsets_show_which_are_pending(s):
    topic, producer = create(s, 3), Transactor(s)
    commit(s, topic, 1, partitions=(0, 1))
    producer.send_offset(topic, 5, partitions=(1, 2))
    committed(s)
    committed(s, expect=UNSTABLE, RequireStable=True)
    producer.end(COMMIT)
    committed(s, RequireStable=True)


@scenario("TxnOffsetCommit", since=4)
def the_later_of_a_plain_and_a_transactional_offset_wins(s):
    topic, producer = create(s, 2), Transactor(s)
    commit(s, topic, 1, partitions=(0,))
    producer.send_offset(topic, 2, partitions=(0, 1))
    commit(s, topic, 3, partitions=(1,))
    producer.end(COMMIT)
    committed(s, topic, (0, 1), RequireStable=True)


@scenario("TxnOffsetCommit", until=4)
def offsets_outside_their_transaction_are_refused(s):
    topic, producer = create(s), Transactor(s)
    refusal = Error.TRANSACTION_ABORTABLE if s.version >= 4 else BAD_STATE
    producer.commit_offset(topic, 1, refusal)
    producer.send_offset(topic, 2)
    producer.end(COMMIT)
    producer.commit_offset(topic, 3, refusal)
    committed(s, topic, RequireStable=True)


@scenario("TxnOffsetCommit")
def a_transactions_offsets_are_checked_one_by_one(s):
    topic, producer = create(s, 2), Transactor(s)
    producer.send_offset(topic, 1, expect=UNKNOWN_PARTITION, partitions=(0, 7))
    producer.commit_offset(missing(s), 1, UNKNOWN_PARTITION)
    producer.commit_offset(topic, 2, Error.OFFSET_METADATA_TOO_LARGE, (1,), "x" * 5000)
    producer.end(COMMIT)
    committed(s, topic, (0, 1), RequireStable=True)


@scenario("TxnOffsetCommit", since=3)
def a_transactions_offsets_are_fenced_by_the_group(s):
    topic, producer, member = create(s), Transactor(s), alone(s, instance="one")
    good = member.identity() | {"GenerationId": member.generation}
    producer.send_offset(topic, 1)
    producer.commit_offset(topic, 2, **good)
    producer.commit_offset(topic, 3, Error.ILLEGAL_GENERATION, **good | {"GenerationId": 9})
    stranger = good | {"MemberId": "stranger"}
    producer.commit_offset(topic, 4, Error.FENCED_INSTANCE_ID, **stranger)
    stranger["GroupInstanceId"] = None
    producer.commit_offset(topic, 5, Error.UNKNOWN_MEMBER_ID, **stranger)
    producer.end(COMMIT)
    committed(s, topic, RequireStable=True)


@scenario("DescribeProducers")
def a_partition_lists_its_producers(s):
    topic, producer = create(s, 2), Transactor(s)
    describe_producers(s, topic)
    plain = s.ask("InitProducerId", TransactionalId=None)["ProducerId"]
    produce(s, topic, build(records(3), producer_id=plain, producer_epoch=0, base_sequence=0))
    for outcome in (COMMIT, ABORT):
        producer.write(topic)
        describe_producers(s, topic, (0, 1))
        producer.end(outcome)
        describe_producers(s, topic)
    describe_producers(s, topic, (1, 7), UNKNOWN_PARTITION)
    describe_producers(s, missing(s), expect=UNKNOWN_PARTITION)


@scenario("DescribeTransactions")
def a_transaction_is_described_in_each_state(s):
    topic, producer = create(s, 2), Transactor(s)
    producer.describe()
    for outcome in (COMMIT, ABORT):
        producer.write(topic, 0)
        producer.write(topic, 1)
        producer.describe()
        producer.end(outcome)
        producer.describe()
    producer.init()
    names = [s.name, f"{s.name}-unknown"]
    s.ask("DescribeTransactions", expect=Error.TRANSACTIONAL_ID_NOT_FOUND, TransactionalIds=names)
    s.ask("DescribeTransactions", expect=Error.INVALID_REQUEST, TransactionalIds=[""])


@scenario("ListTransactions")
def transactions_are_listed_by_state_producer_and_age(s):
    topic = create(s)
    idle, busy, done = (Transactor(s, suffix) for suffix in ("-idle", "-busy", "-done"))
    busy.write(topic)
    done.write(topic)
    done.end(COMMIT)
    ours = {"ProducerIdFilters": [idle.id, busy.id, done.id]}
    s.ask("ListTransactions", **ours)
    s.ask("ListTransactions", ProducerIdFilters=[busy.id])
    for states in (["Ongoing"], ["Empty", "CompleteCommit", "ongoing"], ["Unheard"], ["Dead"]):
        s.ask("ListTransactions", StateFilters=states, **ours)
    s.ask("ListTransactions", DurationFilter=3_600_000, ProducerIdFilters=[busy.id])


@scenario("ListTransactions", since=2)
def transactions_are_listed_by_a_pattern_of_their_ids(s):
    ids = [Transactor(s, suffix).id for suffix in ("-pay-1", "-pay-22", "-Ship.é", "-" + "a" * 60)]
    patterns = [
        "",
        "pay",
        ".*pay.*",
        r"^case\d{4}-pay-[0-9]$",
        r"(?i).*(ship\..|PAY-2+)",
        r".*\Q.é\E",
        r"[[:alnum:]]+-(a*)*b",
        r".*\bpay\b-\w{2,}?",
    ]
    for pattern in patterns:
        s.ask("ListTransactions", ProducerIdFilters=ids, TransactionalIdPattern=pattern)
    for pattern in ("(", "*", "[b-a]", r"(a)\1", "(?=a)", "a{1001}", "a**"):
        malformed = Error.INVALID_REGULAR_EXPRESSION
        s.ask("ListTransactions", expect=malformed, TransactionalIdPattern=pattern)


@scenario("WriteTxnMarkers")
def an_operator_aborts_a_transaction_in_one_partition(s):
    topic, producer = create(s, 2), Transactor(s, classic=True)
    producer.init()
    producer.write(topic)
    producer.end(COMMIT)
    producer.write(topic, 0)
    producer.write(topic, 1)
    epoch = first("CoordinatorEpoch", describe_producers(s, topic))
    abort_by_hand(s, producer, topic, BAD_EPOCH, ProducerEpoch=0)
    fenced = Error.TRANSACTION_COORDINATOR_FENCED
    abort_by_hand(s, producer, topic, fenced, CoordinatorEpoch=epoch - 1)
    abort_by_hand(s, producer, missing(s), UNKNOWN_PARTITION)
    abort_by_hand(s, producer, topic, UNKNOWN_PARTITION, (0, 7), CoordinatorEpoch=epoch)
    read(s, topic, at(0, 0), at(0, 1))
    describe_producers(s, topic, (0, 1))


@scenario("WriteTxnMarkers")
def only_the_coordinator_commits(s):
    topic, producer = create(s), Transactor(s, classic=True)
    producer.write(topic)
    refusal = Differs(Intended.MARKERS, kafka=(), leat=Error.INVALID_REQUEST)
    abort_by_hand(s, producer, topic, refusal, TransactionResult=COMMIT)
