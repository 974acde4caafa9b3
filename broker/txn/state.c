#include "broker/txn/state.h"

#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define STRUCT WIRE_DEFINE
#include "broker/txn/messages.def"
#undef STRUCT

/* The one after it is kept for markers. */
#define LAST_EPOCH (INT16_MAX - 1)

const char *txn_stage_name(enum txn_stage stage)
{
    static const char *const names[] = {"Empty",        "Ongoing",        "PrepareCommit",
                                        "PrepareAbort", "CompleteCommit", "CompleteAbort",
                                        "Dead"};
    return names[stage];
}

bool txn_is_ending(const struct txn_state *state)
{
    return state->stage == TXN_PREPARE_COMMIT || state->stage == TXN_PREPARE_ABORT;
}

bool txn_leaves_standing(const struct txn_state *state)
{
    return txn_is_ending(state) && state->last_producer_id == state->producer_id &&
           state->next_producer_id < 0;
}

struct txn_state txn_completed(const struct txn_state *state)
{
    struct txn_state done = *state;
    done.partitions = (struct txn_partition_array){0};
    if (txn_is_ending(state))
        done.stage = state->stage == TXN_PREPARE_COMMIT ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT;
    if (state->next_producer_id >= 0) {
        done.producer_id = state->next_producer_id;
        done.epoch = 0;
        done.next_producer_id = -1;
    }
    return done;
}

static int compare_partitions(const void *left, const void *right)
{
    const struct txn_partition *a = left;
    const struct txn_partition *b = right;
    int order = memcmp(&a->topic, &b->topic, sizeof a->topic);
    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static struct txn_partition_array unite(struct txn_partition_array a, struct txn_partition_array b)
{
    struct txn_partition *all = mem_zalloc(a.count + b.count + 1, sizeof *all);
    for (size_t i = 0; i < a.count + b.count; i++)
        all[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    qsort(all, a.count + b.count, sizeof *all, compare_partitions);
    size_t count = 0;
    for (size_t i = 0; i < a.count + b.count; i++)
        if (count == 0 || compare_partitions(&all[count - 1], &all[i]) != 0)
            all[count++] = all[i];
    return (struct txn_partition_array){all, count};
}

struct txn_partition_array txn_partitions_copy(struct txn_partition_array partitions)
{
    return unite(partitions, (struct txn_partition_array){0});
}

bool txn_partitions_cover(struct txn_partition_array sorted, struct txn_partition_array wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        if (sorted.count == 0 || bsearch(&wanted.items[i], sorted.items, sorted.count,
                                         sizeof *wanted.items, compare_partitions) == NULL)
            return false;
    return true;
}

static struct txn_verdict answer(int16_t error)
{
    return (struct txn_verdict){.action = TXN_ANSWER, .error = error};
}

static bool is_current(const struct txn_state *state, const struct txn_ask *ask)
{
    return ask->producer_id == state->producer_id && ask->epoch == state->epoch;
}

static bool is_repeat(const struct txn_state *state, const struct txn_ask *ask)
{
    return ask->producer_id >= 0 && ask->producer_id == state->last_producer_id &&
           ask->epoch == state->last_epoch;
}

static struct txn_verdict refuse_stranger(const struct txn_state *state, const struct txn_ask *ask)
{
    bool known = ask->producer_id == state->producer_id || is_repeat(state, ask);
    return answer(known ? KAFKA_PRODUCER_FENCED : KAFKA_INVALID_PRODUCER_ID_MAPPING);
}

static void forget_last(struct txn_state *state)
{
    state->last_producer_id = -1;
    state->last_epoch = -1;
}

static struct txn_verdict prepare(const struct txn_state *state, bool commit, bool raises_epoch,
                                  int64_t fresh_id)
{
    bool runs_out = raises_epoch && state->epoch >= LAST_EPOCH;
    if (runs_out && fresh_id < 0)
        return (struct txn_verdict){.action = TXN_NEEDS_ID};
    struct txn_verdict verdict = {.action = TXN_STORE, .next = *state};
    struct txn_state *next = &verdict.next;
    next->stage = commit ? TXN_PREPARE_COMMIT : TXN_PREPARE_ABORT;
    next->partitions = txn_partitions_copy(state->partitions);
    next->next_producer_id = runs_out ? fresh_id : -1;
    if (raises_epoch) {
        next->last_producer_id = state->producer_id;
        next->last_epoch = next->epoch++;
    }
    return verdict;
}

static struct txn_verdict decide_init(const struct txn_state *state, const struct txn_ask *ask,
                                      int64_t fresh_id)
{
    bool is_known = state->stage != TXN_DEAD;
    if (is_known && is_repeat(state, ask))
        return answer(KAFKA_NONE);
    if (is_known && ask->producer_id >= 0 && !is_current(state, ask))
        return answer(KAFKA_PRODUCER_FENCED);
    if (state->stage == TXN_ONGOING) {
        struct txn_verdict verdict = prepare(state, false, true, fresh_id);
        if (verdict.action == TXN_STORE)
            verdict.action = TXN_STORE_AND_WAIT;
        if (ask->producer_id < 0)
            forget_last(&verdict.next);
        return verdict;
    }
    bool is_fresh = !is_known || state->epoch >= LAST_EPOCH;
    if (is_fresh && fresh_id < 0)
        return (struct txn_verdict){.action = TXN_NEEDS_ID};
    return (struct txn_verdict){.action = TXN_STORE,
                                .next = {.stage = TXN_EMPTY,
                                         .producer_id = is_fresh ? fresh_id : state->producer_id,
                                         .epoch = (int16_t)(is_fresh ? 0 : state->epoch + 1),
                                         .last_producer_id = ask->producer_id,
                                         .last_epoch = ask->epoch,
                                         .next_producer_id = -1,
                                         .timeout_ms = ask->timeout_ms,
                                         .start_ms = -1}};
}

static struct txn_verdict decide_enrolment(const struct txn_state *state, const struct txn_ask *ask,
                                           int64_t now_ms)
{
    if (!is_current(state, ask))
        return refuse_stranger(state, ask);
    if (state->stage == TXN_ONGOING && txn_partitions_cover(state->partitions, ask->partitions))
        return answer(KAFKA_NONE);
    if (ask->verb == TXN_VERIFY)
        return answer(KAFKA_TRANSACTION_ABORTABLE);
    struct txn_verdict verdict = {.action = TXN_STORE, .next = *state};
    verdict.next.stage = TXN_ONGOING;
    verdict.next.start_ms = state->stage == TXN_ONGOING ? state->start_ms : now_ms;
    verdict.next.partitions = unite(state->partitions, ask->partitions);
    forget_last(&verdict.next);
    return verdict;
}

static struct txn_verdict decide_end(const struct txn_state *state, const struct txn_ask *ask,
                                     int64_t fresh_id)
{
    bool agrees = state->stage == (ask->commit ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT);
    if (ask->raises_epoch && is_repeat(state, ask) && state->stage != TXN_EMPTY)
        return answer(agrees ? KAFKA_NONE : KAFKA_INVALID_TXN_STATE);
    if (!is_current(state, ask))
        return refuse_stranger(state, ask);
    /* Under KIP-890 a producer cannot tell whether its first batch began a transaction. */
    if (state->stage == TXN_ONGOING || (ask->raises_epoch && !ask->commit))
        return prepare(state, ask->commit, ask->raises_epoch, fresh_id);
    return answer(agrees && !ask->raises_epoch ? KAFKA_NONE : KAFKA_INVALID_TXN_STATE);
}

/* The outcome is stored, so a repeat of the call that chose it need not wait. */
static struct txn_verdict decide_while_ending(const struct txn_state *state,
                                              const struct txn_ask *ask)
{
    struct txn_state done = txn_completed(state);
    bool repeats = ask->verb == TXN_END &&
                   (ask->raises_epoch ? is_repeat(state, ask) : is_current(&done, ask));
    return repeats ? decide_end(&done, ask, -1) : (struct txn_verdict){.action = TXN_WAIT};
}

static struct txn_verdict decide(const struct txn_state *state, const struct txn_ask *ask,
                                 int64_t fresh_id, int64_t now_ms)
{
    if (txn_is_ending(state))
        return decide_while_ending(state, ask);
    if (ask->verb == TXN_INIT)
        return decide_init(state, ask, fresh_id);
    if (state->stage == TXN_DEAD)
        return answer(KAFKA_INVALID_PRODUCER_ID_MAPPING);
    if (ask->verb == TXN_TIME_OUT)
        return prepare(state, false, true, fresh_id);
    return ask->verb == TXN_END ? decide_end(state, ask, fresh_id)
                                : decide_enrolment(state, ask, now_ms);
}

struct txn_verdict txn_decide(const struct txn_state *state, const struct txn_ask *ask,
                              int64_t fresh_id, int64_t now_ms)
{
    struct txn_verdict verdict = decide(state, ask, fresh_id, now_ms);
    verdict.next.update_ms = now_ms;
    return verdict;
}
