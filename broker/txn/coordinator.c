/* Carries out the rules' verdicts, one write at a time for each transactional id.
 * That a transaction is complete, and that the next has begun on a standing enrolment, is stored
 * only if nothing else is for a while. A successor that finds neither sends the markers again, and
 * learns both from their receipts. So a run of like transactions takes one write each. */
#include "broker/txn/coordinator.h"

#include "broker/txn/courier.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define TICK_MS 100
#define UNSAVED_MS 500
/* Enough for a partition to find a new leader. */
#define PATIENCE_MS 2000

static struct broker *broker_of(const struct txn_entry *transaction)
{
    return transaction->bucket->tenure->broker;
}

static struct txn_call *call_at(struct list *link)
{
    return CONTAINER_OF(link, struct txn_call, parked.link);
}

void txn_call_fail(struct txn_call *call, int16_t error)
{
    call->error = error;
    call->producer_id = -1;
    call->epoch = -1;
    call->done(call);
}

static void answer(const struct txn_entry *transaction, struct txn_call *call, int16_t error)
{
    if (call == NULL)
        return;
    if (error != KAFKA_NONE) {
        txn_call_fail(call, error);
        return;
    }
    struct txn_state done = txn_completed(&transaction->state);
    call->error = KAFKA_NONE;
    call->producer_id = done.producer_id;
    call->epoch = done.epoch;
    call->coordinator_epoch = transaction->bucket->leader_epoch;
    call->done(call);
}

static void fail_calls(struct txn_entry *transaction, int16_t error)
{
    answer(transaction, transaction->caller, error);
    transaction->caller = NULL;
    for (struct list *link; (link = list_pop(&transaction->waiting)) != NULL;)
        txn_call_fail(call_at(link), error);
}

static void activate(struct txn_entry *transaction)
{
    struct txn_coordinator *coordinator = broker_of(transaction)->transactions;
    if (list_is_empty(&coordinator->active))
        timer_start(coordinator->tick, TICK_MS);
    if (!list_is_linked(&transaction->in_active))
        list_push(&coordinator->active, &transaction->in_active);
}

static void advance(struct txn_entry *transaction);
static delivery_done on_delivered;

/* Does what a state that has just been taken or read calls for. */
static void enter_state(struct txn_entry *transaction)
{
    struct broker *broker = broker_of(transaction);
    const struct txn_state *state = &transaction->state;
    if (state->stage == TXN_ONGOING && transaction->deadline_ms == 0) {
        int64_t age_ms = timekeeper_read(&broker->timekeeper).earliest_ms - state->start_ms;
        transaction->deadline_ms = clock_now_ms(broker->clock) + state->timeout_ms -
                                   MAX(0, MIN(age_ms, state->timeout_ms - 1));
    }
    if (state->stage != TXN_ONGOING)
        transaction->deadline_ms = 0;
    if (txn_is_ending(state))
        transaction->delivery = courier_deliver(
            broker->courier, state, transaction->bucket->leader_epoch, on_delivered, transaction);
    if (state->stage == TXN_ONGOING || txn_is_ending(state))
        activate(transaction);
}

static void adopt_take(struct txn_entry *transaction, struct txn_state next)
{
    free(transaction->state.partitions.items);
    transaction->state = next;
    enter_state(transaction);
}

static void on_delivered(void *context, bool next_has_begun)
{
    struct txn_entry *transaction = context;
    const struct txn_state *state = &transaction->state;
    const struct clock *clock = broker_of(transaction)->clock;
    transaction->delivery = NULL;
    transaction->unsaved = true;
    transaction->save_at_ms = clock_now_ms(clock) + UNSAVED_MS;
    if (txn_leaves_standing(state))
        transaction->standing = txn_partitions_copy(state->partitions);
    adopt_take(transaction, txn_completed(state));
    if (next_has_begun) {
        struct txn_ask ask = {.verb = TXN_ADD,
                              .producer_id = state->producer_id,
                              .epoch = state->epoch,
                              .partitions = transaction->standing};
        adopt_take(transaction, txn_decide(state, &ask, -1, clock_wall_ms(clock)).next);
        transaction->save_at_ms = 0; /* Or each failover would start its timeout afresh. */
    }
    advance(transaction);
}

/* For a write that has just been committed. */
static void count_outcome(const struct txn_entry *transaction)
{
    struct broker *broker = broker_of(transaction);
    if (transaction->state.stage != TXN_ONGOING || !txn_is_ending(&transaction->next))
        return;
    if (transaction->next.stage == TXN_PREPARE_COMMIT)
        broker->transactions->outcomes.committed++;
    else if (clock_now_ms(broker->clock) < transaction->deadline_ms)
        broker->transactions->outcomes.aborted++;
    else
        broker->transactions->outcomes.timed_out++;
}

static void on_written(void *context, enum ledger_outcome outcome, int16_t cause)
{
    struct txn_entry *transaction = context;
    bucket_note_write(transaction->bucket, outcome, cause);
    if (outcome != LEDGER_COMMITTED)
        fail_calls(transaction, KAFKA_COORDINATOR_NOT_AVAILABLE);
    if (outcome == LEDGER_OVERDUE)
        return;
    if (outcome == LEDGER_COMMITTED) {
        count_outcome(transaction);
        transaction->unsaved = false;
        free(transaction->standing.items);
        transaction->standing = (struct txn_partition_array){0};
        adopt_take(transaction, transaction->next);
    } else {
        free(transaction->next.partitions.items);
    }
    transaction->next = (struct txn_state){0};
    transaction->writing = false;
    answer(transaction, transaction->caller, KAFKA_NONE);
    transaction->caller = NULL;
    advance(transaction);
}

static void write_take(struct txn_entry *transaction, struct txn_state next)
{
    transaction->next = next;
    transaction->writing = true;
    txn_entry_store(transaction, on_written);
}

static struct txn_verdict decide(const struct txn_entry *transaction, const struct txn_ask *ask)
{
    struct broker *broker = broker_of(transaction);
    int64_t now_ms = clock_wall_ms(broker->clock);
    int64_t id = -1;
    struct txn_verdict verdict = txn_decide(&transaction->state, ask, id, now_ms);
    if (verdict.action == TXN_NEEDS_ID && member_take_producer_id(broker->member, &id))
        verdict = txn_decide(&transaction->state, ask, id, now_ms);
    return verdict;
}

static void route(struct parked *parked);

static void on_producer_ids(struct producer_id_wait *wait)
{
    struct txn_call *call = CONTAINER_OF(wait, struct txn_call, id_wait);
    if (clock_now_ms(call->coordinator->tenure.broker->clock) >= call->deadline_ms)
        txn_call_fail(call, KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
    else
        route(&call->parked);
}

static void on_latest(struct quorum_wait *wait, bool reached)
{
    struct txn_call *call = CONTAINER_OF(wait, struct txn_call, latest);
    if (call->coordinator->tenure.broker->halted)
        return;
    call->confirmed = reached;
    if (reached)
        route(&call->parked);
    else
        txn_call_fail(call, KAFKA_NOT_COORDINATOR);
}

/* A coordinator may have been replaced without knowing, and only a write would show it that. So an
 * answer from memory waits until the node has caught up. The yes to a partition's leader need not:
 * the partition refuses that permit once a successor's marker is there. */
static void answer_from_memory(const struct txn_entry *transaction, struct txn_call *call,
                               int16_t error)
{
    struct broker *broker = broker_of(transaction);
    if (call->confirmed || broker_is_alone(broker) ||
        (call->ask.by_leader && error == KAFKA_NONE)) {
        answer(transaction, call, error);
        return;
    }
    call->latest.done = on_latest;
    quorum_await_latest(broker->quorum, &call->latest, broker->settings->session_ms / 4);
}

/* A producer that enrols for itself may write at any time after, so that has to be stored. */
static bool stands_enrolled(const struct txn_entry *transaction, const struct txn_ask *ask)
{
    return transaction->unsaved && ask->by_leader &&
           txn_partitions_cover(transaction->standing, ask->partitions);
}

/* Serves the calls that wait, as far as it can. May free the transaction. */
static void advance(struct txn_entry *transaction)
{
    while (!transaction->writing && !list_is_empty(&transaction->waiting)) {
        struct txn_call *call = call_at(transaction->waiting.next);
        struct txn_verdict verdict = decide(transaction, &call->ask);
        if (verdict.action == TXN_WAIT)
            return;
        if (verdict.action != TXN_STORE_AND_WAIT)
            list_remove(&call->parked.link);
        if (verdict.action == TXN_ANSWER) {
            answer_from_memory(transaction, call, verdict.error);
        } else if (verdict.action == TXN_NEEDS_ID) {
            call->id_wait.done = on_producer_ids;
            member_await_producer_ids(broker_of(transaction)->member, &call->id_wait);
        } else if (stands_enrolled(transaction, &call->ask)) {
            adopt_take(transaction, verdict.next);
            answer(transaction, call, KAFKA_NONE);
        } else {
            transaction->caller = verdict.action == TXN_STORE ? call : NULL;
            write_take(transaction, verdict.next);
        }
    }
    if (!transaction->writing && transaction->state.stage == TXN_DEAD)
        txn_entry_free(transaction);
}

static void route(struct parked *parked)
{
    struct txn_call *call = CONTAINER_OF(parked, struct txn_call, parked);
    struct bucket *bucket = tenure_bucket(&call->coordinator->tenure, call->id);
    if (bucket != NULL && !bucket_await(bucket, parked))
        return;
    if (bucket == NULL || bucket_error(bucket) != KAFKA_NONE) {
        txn_call_fail(call, bucket_error(bucket));
        return;
    }
    struct txn_entry *transaction = table_get(&bucket->entries, call->id);
    if (transaction == NULL && call->ask.verb == TXN_INIT &&
        !txn_ids_have_room(call->coordinator, call->id)) {
        txn_call_fail(call, KAFKA_POLICY_VIOLATION);
        return;
    }
    if (transaction == NULL)
        transaction = txn_entry_new(bucket, call->id);
    list_push(&transaction->waiting, &parked->link);
    activate(transaction);
    advance(transaction);
}

void txn_coordinator_call(struct txn_coordinator *coordinator, struct txn_call *call)
{
    call->coordinator = coordinator;
    call->parked.resume = route;
    call->confirmed = false;
    call->deadline_ms = clock_now_ms(coordinator->tenure.broker->clock) + PATIENCE_MS;
    route(&call->parked);
}

static void time_out(struct txn_entry *transaction)
{
    struct txn_verdict verdict = decide(transaction, &(struct txn_ask){.verb = TXN_TIME_OUT});
    if (verdict.action != TXN_STORE)
        return;
    if (!transaction->bucket->writes_failing)
        LOG_INFO(broker_of(transaction)->logger,
                 "aborting the transaction of %.*s, which has run for its %d ms",
                 BYTES_ARG(transaction->id), transaction->state.timeout_ms);
    write_take(transaction, verdict.next);
}

static void save(struct txn_entry *transaction)
{
    struct txn_state same = transaction->state;
    same.partitions = txn_partitions_copy(same.partitions);
    write_take(transaction, same);
}

static void look_at(struct txn_entry *transaction, int64_t now_ms)
{
    LIST_EACH (link, &transaction->waiting) {
        if (now_ms >= call_at(link)->deadline_ms) {
            list_remove(link);
            txn_call_fail(call_at(link), KAFKA_CONCURRENT_TRANSACTIONS);
        }
    }
    if (transaction->writing || txn_is_ending(&transaction->state))
        return;
    bool ongoing = transaction->state.stage == TXN_ONGOING;
    if (ongoing && now_ms >= transaction->deadline_ms)
        time_out(transaction);
    else if (transaction->unsaved && now_ms >= transaction->save_at_ms)
        save(transaction);
    else if (!ongoing && !transaction->unsaved)
        list_remove(&transaction->in_active);
}

static void on_tick(void *context)
{
    struct txn_coordinator *coordinator = context;
    struct broker *broker = coordinator->tenure.broker;
    if (broker->halted)
        return;
    int64_t now_ms = clock_now_ms(broker->clock);
    LIST_EACH (link, &coordinator->active)
        look_at(CONTAINER_OF(link, struct txn_entry, in_active), now_ms);
    if (!list_is_empty(&coordinator->active))
        timer_start(coordinator->tick, TICK_MS);
}

void txn_entry_expire(struct txn_entry *transaction)
{
    write_take(transaction, (struct txn_state){.stage = TXN_DEAD});
}

static void resume(struct bucket *bucket)
{
    TABLE_EACH (struct txn_entry, transaction, &bucket->entries)
        enter_state(transaction);
}

static void drop(struct bucket *bucket)
{
    TABLE_EACH (struct txn_entry, transaction, &bucket->entries) {
        if (!bucket->tenure->broker->halted)
            fail_calls(transaction, KAFKA_NOT_COORDINATOR);
        delivery_cancel(transaction->delivery);
        txn_entry_free(transaction);
    }
    table_free(&bucket->entries);
}

static const struct tenure_rules rules = {.topic = TRANSACTIONS_TOPIC,
                                          .subject = "transaction",
                                          .visit = txn_entry_load,
                                          .resume = resume,
                                          .drop = drop};

struct txn_coordinator *txn_coordinator_new(struct broker *broker)
{
    struct txn_coordinator *coordinator = NEW(struct txn_coordinator);
    tenure_init(&coordinator->tenure, broker, &rules);
    list_init(&coordinator->active);
    coordinator->tick = timer_new(broker->control, on_tick, coordinator);
    txn_ids_start(coordinator);
    return coordinator;
}

void txn_coordinator_free(struct txn_coordinator *coordinator)
{
    if (coordinator == NULL)
        return;
    for (int32_t i = 0; i < coordinator->tenure.bucket_count; i++)
        drop(&coordinator->tenure.buckets[i]);
    tenure_destroy(&coordinator->tenure);
    timer_free(coordinator->tick);
    timer_free(coordinator->expiry.timer);
    free(coordinator);
}
