#include "client/stream/job/inlet.h"

#include "client/consumer/insider.h"
#include "client/stream/run/pacing.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Nothing commits or stops in the middle of a batch, and a callback may be slow. */
#define LONGEST_BATCH_US 500000
#define FIRST_BATCH_ROWS 16
#define REVIEW_MS 10
#define CALM_REVIEW_MS 250

leat_status inlet_assign(struct inlet *inlet, leat_error *err)
{
    offset_list places = {0};
    for (size_t i = 0; i < inlet->strands.count; i++) {
        struct strand *strand = inlet->strands.items[i];
        const struct split *split = strand->split;
        strand->paused = false;
        if (!split->ended)
            *VECTOR_PUSH(&places) = offset_of(split->input, split->partition, split->next_offset);
    }
    leat_status status = leat_assign(inlet->consumer, places.items, places.count, err);
    if (status == LEAT_OK && places.count > 0)
        status = leat_resume(inlet->consumer, NULL, LEAT_ALL_PARTITIONS, err);
    free(places.items);
    return status;
}

leat_status inlet_receive(struct inlet *inlet, size_t capacity, size_t *count, leat_error *err)
{
    const leat_record *first = inlet->records;
    leat_status status =
        leat_receive_many(inlet->consumer, 0, inlet->records, capacity, count, err);
    /* Whether a topic is missing is for the lookout to say. */
    if (status == LEAT_TIMEOUT || status == LEAT_NOT_FOUND)
        return LEAT_AGAIN;
    if (status == LEAT_OUT_OF_RANGE)
        error_set(err, status,
                  "offset %" PRId64 " of %s-%" PRId32 " is gone, and the job needs it: retention "
                  "has deleted it, or the topic was created again; `leat job reset %s --to "
                  "earliest` starts afresh",
                  first->offset, first->topic, first->partition, inlet->posting->job->name);
    return status == LEAT_OK ? LEAT_OK : error_wrap(err, "%s", inlet->source->op.vertex->name);
}

static void play(struct inlet *inlet, struct strand *strand, enum event_kind kind, int64_t value)
{
    journal_play(inlet->journal, &(struct event){kind, value, inlet->source, strand->split});
}

static leat_status set_paused(struct inlet *inlet, struct strand *strand, bool paused,
                              leat_error *err)
{
    if (strand->paused == paused)
        return LEAT_OK;
    strand->paused = paused;
    strand->rows_ahead = paused ? strand->rows_ahead : 0;
    return (paused ? leat_pause : leat_resume)(inlet->consumer, strand->split->input,
                                               strand->split->partition, err);
}

/* There is nothing more before `offset`. */
static leat_status pass_to(struct inlet *inlet, struct strand *strand, int64_t offset,
                           leat_error *err)
{
    offset = MIN(offset, strand->end_offset);
    if (offset > strand->split->next_offset)
        play(inlet, strand, EVENT_SKIP, offset);
    if (offset < strand->end_offset)
        return LEAT_OK;
    play(inlet, strand, EVENT_END, 0);
    return set_paused(inlet, strand, true, err);
}

static bool is_ahead(const struct inlet *inlet, const struct split *split)
{
    return pacing_is_ahead(inlet->source, split, inlet->behind_ms);
}

/* A partition that is at its end holds back no other, or an empty one would stop the job. */
static leat_status align(struct inlet *inlet, leat_error *err)
{
    inlet->behind_ms = END_OF_TIME;
    for (size_t i = 0; i < inlet->strands.count; i++) {
        const struct strand *strand = inlet->strands.items[i];
        if (!strand->at_end && !strand->split->ended)
            inlet->behind_ms = MIN(inlet->behind_ms, split_watermark(inlet->source, strand->split));
    }
    for (size_t i = 0; i < inlet->strands.count; i++) {
        struct strand *strand = inlet->strands.items[i];
        bool waits = pacing_must_wait(strand->rows_ahead, is_ahead(inlet, strand->split));
        if (!strand->split->ended)
            LEAT_TRY(set_paused(inlet, strand, waits, err));
    }
    return LEAT_OK;
}

static void push(struct inlet *inlet, struct split *split, size_t count)
{
    const struct clock *clock = inlet->posting->site->clock;
    int64_t start_us = clock_now_us(clock);
    journal_records(inlet->journal, inlet->source, split, inlet->records, count);
    int64_t spent_us = clock_now_us(clock) - start_us;
    if (spent_us > LONGEST_BATCH_US)
        inlet->batch_rows = (size_t)MAX((int64_t)count * LONGEST_BATCH_US / spent_us, 1);
    else if (spent_us < LONGEST_BATCH_US / 2)
        inlet->batch_rows = MIN(MAX(inlet->batch_rows, 2 * count), ROWS_MAX);
}

leat_status inlet_feed(struct inlet *inlet, leat_error *err)
{
    if (!inlet->assigned) {
        LEAT_TRY(inlet_assign(inlet, err));
        LEAT_TRY(align(inlet, err));
        inlet->assigned = true;
        inlet->batch_rows = FIRST_BATCH_ROWS;
    }
    size_t count;
    const leat_record *records = inlet->records;
    LEAT_TRY(inlet_receive(inlet, inlet->batch_rows, &count, err));
    struct strand *strand = source_find(inlet->source, records->topic, records->partition)->feeder;
    int64_t next_offset = records[count - 1].offset + 1;
    while (count > 0 && records[count - 1].offset >= strand->end_offset)
        count--;
    strand->at_end = strand->warned = false;
    strand->was_read = true;
    strand->bare_since_ms = NEVER;
    if (count > 0)
        push(inlet, strand->split, count);
    pacing_count(&strand->rows_ahead, is_ahead(inlet, strand->split), count);
    LEAT_TRY(pass_to(inlet, strand, next_offset, err));
    return strand->rows_ahead >= AHEAD_ROWS_MAX ? align(inlet, err) : LEAT_OK;
}

static void note_quiet(struct inlet *inlet, struct strand *strand, const struct feed_gauge *gauge,
                       struct moment *moment)
{
    const struct split *split = strand->split;
    int64_t idle_ms = inlet->options->idle_ms;
    if (!gauge->is_bare) {
        strand->bare_since_ms = NEVER;
        return;
    }
    int64_t quiet_ms = pacing_quiet_ms(&strand->bare_since_ms, split, gauge->confirmed_ms);
    if (idle_ms > 0 && quiet_ms >= idle_ms && quiet_ms > split->quiet_ms)
        play(inlet, strand, EVENT_QUIET, quiet_ms);
    if (idle_ms > 0)
        moment_wake(moment, MIN(idle_ms / 4 + REVIEW_MS, CALM_REVIEW_MS));
}

static void note_caught_up(struct inlet *inlet, struct strand *strand)
{
    if (strand->first_latest == LEAT_NO_OFFSET)
        strand->first_latest = strand->latest;
    bool has_passed = strand->first_latest != LEAT_NO_OFFSET &&
                      strand->split->next_offset >= strand->first_latest;
    if (split_is_loading(inlet->source, strand->split) && (strand->at_end || has_passed))
        play(inlet, strand, EVENT_CAUGHT_UP, 0);
}

static void warn_of_stall(struct inlet *inlet, struct moment *moment)
{
    const struct source *source = inlet->source;
    const struct split *split = source->config->has_watermark ? source_laggard(source) : NULL;
    struct strand *strand = split == NULL ? NULL : split->feeder;
    int64_t patience_ms = inlet->posting->job->stall_warning_ms;
    if (strand == NULL || strand->warned || strand->bare_since_ms == NEVER ||
        !moment_due(moment, strand->bare_since_ms + patience_ms))
        return;
    strand->warned = true;
    LOG_WARNING(inlet->posting->logger,
                "%s: %s-%" PRId32 " holds event time back, and has had no record for %" PRId64
                " ms%s",
                source->op.vertex->name, split->input, split->partition, patience_ms,
                inlet->options->idle_ms == 0 ? "; with idle_ms time would go on without it" : "");
}

leat_status inlet_review(struct inlet *inlet, struct moment *moment, leat_error *err)
{
    if (!inlet->assigned || !moment_due(moment, inlet->review_at_ms))
        return LEAT_OK;
    inlet->review_at_ms = moment->now_ms + REVIEW_MS;
    for (size_t i = 0; i < inlet->strands.count; i++) {
        struct strand *strand = inlet->strands.items[i];
        const struct split *split = strand->split;
        if (split->ended)
            continue;
        struct feed_gauge gauge = consumer_gauge(inlet->consumer, split->input, split->partition);
        strand->latest = gauge.latest;
        strand->at_end = gauge.at_end;
        LEAT_TRY(pass_to(inlet, strand, gauge.position, err));
        note_caught_up(inlet, strand);
        if (!split->ended && !strand->paused)
            note_quiet(inlet, strand, &gauge, moment);
    }
    warn_of_stall(inlet, moment);
    return align(inlet, err);
}

void inlet_add_offsets(struct inlet *inlet, offset_list *offsets)
{
    for (size_t i = 0; inlet->abroad.client == NULL && i < inlet->strands.count; i++) {
        struct strand *strand = inlet->strands.items[i];
        const struct split *split = strand->split;
        /* The topic of a split that ended in an earlier tenure may be gone. */
        if (split->next_offset == strand->committed || (split->ended && !strand->was_read))
            continue;
        *VECTOR_PUSH(offsets) = offset_of(split->input, split->partition, split->next_offset);
        strand->committed = split->next_offset;
    }
}
