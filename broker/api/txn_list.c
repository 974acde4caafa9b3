/* ListTransactions. The ids are copied on the control loop, and matched against any pattern on a
 * worker, with a bound on the work. */
#include "broker/api/freshness.h"
#include "broker/api/handlers.h"
#include "broker/txn/coordinator.h"
#include "common/base/pattern.h"

#include <stdlib.h>

/* About a second's worth, and enough for a million ordinary ids. */
#define PATTERN_FUEL ((int64_t)1 << 28)

static bool find_stage(leat_bytes name, int8_t *stage)
{
    for (*stage = 0; *stage <= TXN_DEAD; ++*stage)
        if (bytes_is(name, txn_stage_name((enum txn_stage) * stage)))
            return true;
    return false;
}

/* The filter's producer ids are sorted. */
static bool passes(const struct list_transactions_request *filter, unsigned stages,
                   const struct txn_state *state, int64_t now_ms)
{
    struct wire_int64s ids = filter->producer_ids;
    bool named = ids.count == 0 || bsearch(&state->producer_id, ids.items, ids.count,
                                           sizeof *ids.items, compare_i64) != NULL;
    return named && state->stage != TXN_DEAD && (stages >> state->stage & 1) != 0 &&
           (filter->longer_than_ms < 0 || now_ms - state->start_ms > filter->longer_than_ms);
}

static void filter_by_pattern(struct request *request)
{
    const struct list_transactions_request *body = request->body;
    struct list_transactions_response *response = request->response;
    struct listed_transaction_array *rows = &response->transactions;
    struct pattern *pattern;
    int64_t fuel = PATTERN_FUEL;
    size_t kept = 0;
    if (pattern_compile(body->id_pattern, &pattern, NULL) == LEAT_OK)
        for (size_t i = 0; i < rows->count; i++)
            if (pattern_matches(pattern, rows->items[i].transactional_id, &fuel))
                rows->items[kept++] = rows->items[i];
    if (pattern == NULL || fuel < 0)
        response->error = KAFKA_INVALID_REGULAR_EXPRESSION;
    rows->count = response->error == KAFKA_NONE ? kept : 0;
    pattern_free(pattern);
    request_reply(request);
}

void serve_list_transactions(struct request *request)
{
    const struct list_transactions_request *body = request->body;
    struct list_transactions_response *response = request->response;
    struct tenure *tenure = &request->broker->transactions->tenure;
    /* A node that had yet to hear of its election would leave out those ids, and a tool would take
     * their transactions to hang. */
    if (!await_latest(request, PATIENCE_SHORT, serve_list_transactions) ||
        !tenure_await_all(tenure, request, serve_list_transactions))
        return;
    struct arena *arena = &request->arena;
    response->error = tenure_list_error(tenure);
    if (response->error == KAFKA_NONE && request->freshness != FRESHNESS_CONFIRMED)
        response->error = KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    response->unknown_states.items = ARENA_NEW(arena, leat_bytes, body->states.count);
    unsigned stages = body->states.count == 0 ? ~0U : 0;
    for (size_t i = 0; i < body->states.count; i++) {
        int8_t stage;
        if (find_stage(body->states.items[i], &stage))
            stages |= 1U << stage;
        else
            response->unknown_states.items[response->unknown_states.count++] =
                body->states.items[i];
    }
    if (body->producer_ids.count > 0)
        qsort(body->producer_ids.items, body->producer_ids.count, sizeof(int64_t), compare_i64);
    size_t most = 0;
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        most += tenure->buckets[i].state == BUCKET_READY ? tenure->buckets[i].entries.count : 0;
    struct listed_transaction_array *rows = &response->transactions;
    rows->items = ARENA_NEW(arena, struct listed_transaction, most);
    int64_t now_ms = clock_wall_ms(request->broker->clock);
    for (int32_t i = 0; i < tenure->bucket_count && response->error == KAFKA_NONE; i++) {
        if (tenure->buckets[i].state != BUCKET_READY)
            continue;
        TABLE_EACH (const struct txn_entry, each, &tenure->buckets[i].entries)
            if (passes(body, stages, &each->state, now_ms))
                rows->items[rows->count++] = (struct listed_transaction){
                    arena_copy(arena, each->id), each->state.producer_id,
                    leat_str(txn_stage_name((enum txn_stage)each->state.stage))};
    }
    if (body->id_pattern.size > 0 && response->error == KAFKA_NONE)
        request_move_to_worker(request, filter_by_pattern);
    else
        request_reply(request);
}
