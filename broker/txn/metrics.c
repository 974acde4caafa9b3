#include "broker/txn/metrics.h"

#include "broker/exposition.h"
#include "broker/probe.h"
#include "broker/txn/coordinator.h"

struct figures {
    struct broker *broker;
    uint64_t ids;
    uint64_t failed_buckets;
    uint64_t open;
    int64_t oldest_ms;
    struct txn_outcomes outcomes;
};

static void gather(void *context)
{
    struct figures *figures = context;
    struct txn_coordinator *coordinator = figures->broker->transactions;
    for (int32_t i = 0; i < coordinator->tenure.bucket_count; i++) {
        const struct bucket *bucket = &coordinator->tenure.buckets[i];
        figures->ids += bucket->state == BUCKET_READY ? bucket->entries.count : 0;
        figures->failed_buckets += bucket->state == BUCKET_FAILED;
    }
    int64_t now_ms = clock_wall_ms(figures->broker->clock);
    LIST_EACH (link, &coordinator->active) {
        const struct txn_state *state = &CONTAINER_OF(link, struct txn_entry, in_active)->state;
        if (state->stage != TXN_ONGOING && !txn_is_ending(state))
            continue;
        figures->open++;
        if (state->start_ms >= 0)
            figures->oldest_ms = MAX(figures->oldest_ms, now_ms - state->start_ms);
    }
    figures->outcomes = coordinator->outcomes;
}

leat_status txn_write_metrics(struct broker *broker, struct buffer *out, leat_error *err)
{
    struct figures figures = {.broker = broker};
    LEAT_TRY(probe_control(broker, gather, &figures, err));
    expose_gauge(out, "leat_transactional_ids", figures.ids, "Ids that this node coordinates.");
    expose_gauge(out, "leat_transactions_partitions_unreadable", figures.failed_buckets,
                 "Partitions of " TRANSACTIONS_TOPIC " whose ids are refused.");
    expose_gauge(out, "leat_transactions_open", figures.open,
                 "Transactions that have begun and are not complete.");
    family_add_seconds(family_start(out, "leat_transactions_oldest_seconds", "gauge",
                                    "The age of the oldest open transaction."),
                       NULL, (uint64_t)figures.oldest_ms * 1000);
    struct family family = family_start(out, "leat_transactions_total", "counter",
                                        "Transactions that this node ended, as coordinator.");
    family_add(family, LABELS({"outcome", leat_str("committed")}), figures.outcomes.committed);
    family_add(family, LABELS({"outcome", leat_str("aborted")}), figures.outcomes.aborted);
    family_add(family, LABELS({"outcome", leat_str("timed_out")}), figures.outcomes.timed_out);
    return LEAT_OK;
}
