#include "tests/sim/history.h"

#include "common/wire/kafka_error.h"
#include "common/wire/marker.h"

#include <inttypes.h>

struct trade *trade_begin(struct history *history, size_t account)
{
    struct trade *trade = ARENA_NEW(&history->arena, struct trade, 1);
    *trade = (struct trade){.number = history->trades.all.count,
                            .account = account,
                            .begun_us = history->schedule->now_us};
    return *VECTOR_PUSH(&history->trades.all) = trade;
}

void trade_settle(struct history *history, struct trade *trade, enum outcome outcome,
                  const char *witness)
{
    if (trade->unpromised || trade->outcome == outcome)
        return;
    if (outcome == COMMITTED && !trade->commit_asked)
        history_fail(history, "H9: nobody asked to commit trade %zu, and %s shows it",
                     trade->number, witness);
    if (outcome == COMMITTED && trade->is_fenced)
        history_fail(history, "H13: trade %zu was fenced, and %s shows it", trade->number, witness);
    if (trade->outcome != UNDECIDED)
        history_fail(history, "H8: trade %zu was %s, and by %s it is not", trade->number,
                     trade->outcome == COMMITTED ? "committed" : "aborted", witness);
    trade->outcome = outcome;
    if (outcome == COMMITTED)
        trade->committed_step = history->schedule->steps;
    history->trades.unknown_commits += trade->left_unknown && outcome == COMMITTED;
    history->trades.unknown_aborts += trade->left_unknown && outcome == ABORTED;
}

/* The batch that is refused fails first. Those behind it, in any partition, get the same error. */
void trade_see_refusal(struct history *history, const struct sent *sent, const leat_error *error)
{
    bool is_first = !sent->trade->has_failed;
    sent->trade->has_failed = true;
    if (is_first && error->kafka_code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER &&
        history_trusts(sent) && sent->partition->era == 0)
        history_fail(history, "H12: trade %zu failed: %s", sent->trade->number, error->message);
}

/* The trades of an account commit in the order in which they began: one that began after a later
 * epoch had been granted was fenced from the start. */
void trades_see_offset(struct history *history, size_t account, uint64_t asked_step, int64_t number,
                       bool all_ended)
{
    struct trade **all = history->trades.all.items;
    size_t count = history->trades.all.count;
    if (number >= (int64_t)count ||
        (number >= 0 && (all[number]->account != account || !all[number]->has_offset))) {
        history_fail(history, "H6: account %zu has an offset that nobody sent", account);
        return;
    }
    if (number >= 0)
        trade_settle(history, all[number], COMMITTED, "its offset");
    for (size_t i = (size_t)(number + 1); i < count && !history->trades.coordinators_lost; i++) {
        if (all[i]->account != account || !all[i]->has_offset)
            continue;
        if (all[i]->outcome == COMMITTED && (all_ended || all[i]->committed_step < asked_step))
            history_fail(history, "H10: trade %zu is committed, and the offset is from %" PRId64, i,
                         number);
        else if (all_ended)
            trade_settle(history, all[i], ABORTED, "its missing offset");
    }
}

void trades_lose_coordinators(struct trades *trades)
{
    trades->coordinators_lost = true;
    for (size_t i = trades->finished; i < trades->all.count; i++) {
        trades->all.items[i]->unpromised = true;
        trades->all.items[i]->outcome = UNDECIDED;
    }
}

bool batch_is_listed(const uint8_t *batch, const struct batch_header *header,
                     struct aborted_transaction_array aborted)
{
    struct marker marker;
    bool ends = marker_read(batch, header, &marker) && !marker.commit;
    bool is_listed = false;
    for (size_t i = 0; i < aborted.count && (header->attributes & BATCH_TRANSACTIONAL); i++) {
        struct aborted_transaction *entry = &aborted.items[i];
        if (entry->producer_id != header->producer_id ||
            entry->first_offset >= batch_next_offset(header))
            continue;
        is_listed = true;
        if (ends)
            entry->producer_id = -1;
    }
    return is_listed;
}

leat_bytes batches_after(leat_bytes batches, const struct batch_header *first)
{
    return bytes_of(batches.data + first->size, batches.size - first->size);
}

enum outcome outcome_by_marker(leat_bytes batches, int64_t producer_id)
{
    struct marker marker;
    for (struct batch_header header; batch_read_header(batches, &header, NULL) == LEAT_OK;
         batches = batches_after(batches, &header))
        if (header.producer_id == producer_id && marker_read(batches.data, &header, &marker))
            return marker.commit ? COMMITTED : ABORTED;
    return UNDECIDED;
}
