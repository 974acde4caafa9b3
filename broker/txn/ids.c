/* Keeps the transactional ids within their memory, and forgets those that have long been unused.
 * A pass takes many short turns, so that nothing waits for it however many expire at once. */
#include "broker/txn/coordinator.h"

#include <inttypes.h>

#define TURN_MAX_STEPS 5000
#define STEPS_OF_A_WRITE 50

bool txn_ids_have_room(struct txn_coordinator *coordinator, leat_bytes id)
{
    const struct tenure *tenure = &coordinator->tenure;
    int64_t max_bytes = tenure->broker->settings->txn_ids_max_bytes;
    size_t bytes = txn_entry_bytes(id);
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        if (tenure->buckets[i].state == BUCKET_READY)
            bytes += tenure->buckets[i].entry_bytes;
    bool full = bytes > (uint64_t)max_bytes;
    if (full && !coordinator->said_full)
        LOG_WARNING(tenure->broker->logger,
                    "new transactional ids are refused, as those here take the %" PRId64
                    " bytes of transactional.ids.max.bytes. Raise that, reuse ids, or lower "
                    "transactional.id.expiration.ms",
                    max_bytes);
    coordinator->said_full = full;
    return !full;
}

/* NULL at the end of the pass. */
static struct txn_entry *next_in_pass(struct txn_coordinator *coordinator)
{
    const struct tenure *tenure = &coordinator->tenure;
    for (; coordinator->expiry.bucket < tenure->bucket_count; coordinator->expiry.bucket++) {
        const struct bucket *bucket = &tenure->buckets[coordinator->expiry.bucket];
        struct txn_entry *transaction = NULL;
        if (bucket->state == BUCKET_READY)
            transaction = table_next(&bucket->entries, &coordinator->expiry.position);
        if (transaction != NULL)
            return transaction;
        coordinator->expiry.position = 0;
    }
    coordinator->expiry.bucket = 0;
    return NULL;
}

static void take_turn(void *context)
{
    struct txn_coordinator *coordinator = context;
    struct broker *broker = coordinator->tenure.broker;
    if (broker->halted)
        return;
    int64_t before_ms =
        timekeeper_read(&broker->timekeeper).earliest_ms - broker->settings->txn_id_expiry_ms;
    for (size_t steps = 0; steps < TURN_MAX_STEPS; steps++) {
        struct txn_entry *transaction = next_in_pass(coordinator);
        if (transaction == NULL) {
            timer_start(coordinator->expiry.timer, broker->settings->txn_expiry_check_ms);
            return;
        }
        if (!list_is_linked(&transaction->in_active) && !transaction->writing &&
            transaction->state.update_ms < before_ms) {
            txn_entry_expire(transaction);
            steps += STEPS_OF_A_WRITE;
        }
    }
    timer_start(coordinator->expiry.timer, 1);
}

void txn_ids_start(struct txn_coordinator *coordinator)
{
    struct broker *broker = coordinator->tenure.broker;
    coordinator->expiry.timer = timer_new(broker->control, take_turn, coordinator);
    timer_start(coordinator->expiry.timer, broker->settings->txn_expiry_check_ms);
}
