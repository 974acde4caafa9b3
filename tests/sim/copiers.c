/* Traders that consume, transform and produce. They share a group that reads the first topic, and
 * each trade carries the offsets of the originals that it took. The trade's own records stand for
 * their copies, so a record has been copied as often as it was taken by trades that committed. */
#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_ORIGINALS 8 /* In one step. */

struct copy_count {
    size_t certain;
    size_t possible;
};

leat_status copier_subscribe(struct trader *trader, leat_error *err)
{
    struct seat *seat = &trader->producer.seat;
    return leat_subscribe(
        seat->client, seat->world->history.topics->name,
        LEAT_SUBSCRIPTION(.group = "copiers", .manual_commit = true, .assignor = trader->assignor,
                          .session_timeout_ms = 1500, .max_poll_interval_ms = 3000),
        &trader->consumer, err);
}

bool copier_take_originals(struct trader *trader)
{
    struct world *world = trader->producer.seat.world;
    struct trade *trade = trader->producer.trade;
    bool has_news = false;
    leat_record record;
    for (size_t left = MOST_ORIGINALS;
         left > 0 && leat_receive(trader->consumer, 0, &record, NULL) == LEAT_OK; left--) {
        const struct sent *original = history_find(&world->history, &record);
        ASSERT(original != NULL);
        world_note(world, "trade %zu takes record %" PRIu64, trade->number, original->id);
        history_see_outcome(&world->history, original, COMMITTED, "a copier");
        *VECTOR_PUSH(&world->history.trades.copies) = (struct copy){original, trade};
        trade->has_originals = true;
        has_news |= original->trade == NULL;
    }
    return has_news;
}

/* By the id of the original. The caller frees them. */
static struct copy_count *count_copies(const struct history *history)
{
    struct copy_count *counts = mem_zalloc(history->records.count + 1, sizeof *counts);
    for (size_t i = 0; i < history->trades.copies.count; i++) {
        struct copy copy = history->trades.copies.items[i];
        bool is_certain = copy.trade->outcome == COMMITTED;
        counts[copy.original->id].certain += is_certain;
        counts[copy.original->id].possible +=
            is_certain || (copy.trade->left_unknown && copy.trade->outcome == UNDECIDED);
    }
    return counts;
}

static bool is_promised(const struct history *history, const struct sent *sent)
{
    return sent->partition->topic == history->topics && sent->partition->era == 0 &&
           history_trusts(sent) && !history->trades.coordinators_lost;
}

static bool must_be_copied(const struct history *history, const struct sent *sent)
{
    const struct topic_rules *rules = &history->topics->rules;
    return is_promised(history, sent) && sent->state == SENT_ACKNOWLEDGED &&
           (sent->trade == NULL || sent->trade->outcome == COMMITTED) && !rules->compacted &&
           rules->retention_ms == 0 && rules->retention_bytes == 0 &&
           sent->offset >= sent->partition->deletable_below && !sent->partition->markers_lost;
}

/* The first of so many records that lacks its copy, or NULL. */
static const struct sent *find_uncopied(const struct history *history, size_t count)
{
    struct copy_count *counts = count_copies(history);
    size_t id = 0;
    while (id < count &&
           (counts[id].possible > 0 || !must_be_copied(history, history->records.items[id])))
        id++;
    free(counts);
    return id < count ? history->records.items[id] : NULL;
}

void world_await_copies(struct world *world)
{
    struct history *history = &world->history;
    size_t count = history->records.count;
    int64_t until_us = world->schedule.now_us + PATIENCE_US;
    const struct sent *sent;
    while ((sent = find_uncopied(history, count)) != NULL && world_is_sound(world)) {
        if (world->schedule.now_us > until_us)
            history_fail(history, "H14: record %" PRIu64 " is never copied", sent->id);
        world_run_for(world, 100 * MS);
    }
}

void world_audit_copies(struct world *world)
{
    struct history *history = &world->history;
    struct copy_count *counts = count_copies(history);
    for (size_t id = 0; id < history->records.count; id++) {
        world->tally.copied_records += counts[id].certain;
        const struct sent *sent = history->records.items[id];
        if (counts[id].certain > 1 && sent->sender.idempotent && is_promised(history, sent))
            history_fail(history, "H14: record %zu was copied %zu times", id, counts[id].certain);
    }
    free(counts);
}
