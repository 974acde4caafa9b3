/* Questions that are answered by walking a log: look-up by time, append times, and the scrub. */
#include "common/base/error.h"
#include "common/wire/record.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

/* Walks segment after segment. LEAT_OK at the end of the log; a visitor stops it with LEAT_STOPPED.
 */
static leat_status walk_log(struct log *log, struct segment_walk *walk, leat_error *err)
{
    for (struct segment *segment; (segment = log_get_segment(log, walk->key)) != NULL;) {
        int64_t from = walk->key.offset;
        leat_status status = log_walk_segment(log, segment, walk, err);
        bool replaced = status == LEAT_CORRUPT && segment->removed;
        segment_release(segment);
        if (replaced) {
            walk->key.offset = from;
            continue;
        }
        if (status == LEAT_CORRUPT) {
            store_report_damage(log->store, err);
            log_tell_damage(log, &walk->damage);
        }
        LEAT_TRY(status);
    }
    return LEAT_OK;
}

struct time_search {
    int64_t time_ms;
    int64_t start;
    int64_t limit;
    bool keep_greatest; /* Go on to the limit, rather than stop at the first match. */
    struct compressor compressor;
    struct buffer scratch;
    struct log_match *match;
};

static leat_status match_time(void *context, const uint8_t *batch,
                              const struct batch_header *header, int64_t append_ms, leat_error *err)
{
    (void)append_ms;
    struct time_search *search = context;
    if (batch_next_offset(header) > search->limit)
        return LEAT_STOPPED;
    if (header->max_time_ms < search->time_ms)
        return LEAT_OK;
    leat_bytes records;
    LEAT_TRY(batch_records(batch, header, &search->compressor, SEGMENT_MAX_BYTES, &search->scratch,
                           &records, err));
    for (struct record record; record_read(&records, &record);) {
        struct log_match match = {header->base_offset + record.offset_delta,
                                  record_time_ms(header, &record), header->leader_epoch};
        if (match.offset < search->start || match.time_ms < search->time_ms)
            continue;
        *search->match = match;
        if (!search->keep_greatest || match.time_ms == INT64_MAX)
            return LEAT_STOPPED;
        search->time_ms = match.time_ms + 1;
    }
    return LEAT_OK;
}

static leat_status run_search(struct log *log, struct time_search *search, leat_error *err)
{
    struct segment_walk walk = {
        .key = {search->start, search->time_ms}, .visit = match_time, .context = search};
    leat_status status = walk_log(log, &walk, err);
    compressor_free(&search->compressor);
    buffer_free(&search->scratch);
    return status == LEAT_STOPPED ? LEAT_OK : status;
}

leat_status log_find_time(struct log *log, int64_t time_ms, int64_t limit, struct log_match *match,
                          leat_error *err)
{
    *match = (struct log_match){-1, -1, -1};
    bool greatest = time_ms == LOG_GREATEST_TIME;
    log_lock(log);
    int64_t start = log->durable_start;
    for (size_t i = 0; greatest && i < log->segments.count; i++)
        time_ms = MAX(time_ms, log->segments.items[i]->max_time_ms);
    log_unlock(log);

    struct time_search search = {
        .time_ms = time_ms, .start = start, .limit = limit, .match = match};
    LEAT_TRY(run_search(log, &search, err));
    if (!greatest || match->offset >= 0)
        return LEAT_OK;
    /* The record that the segments know of lies before the start, or beyond the limit. */
    search = (struct time_search){
        .time_ms = -1, .start = start, .limit = limit, .keep_greatest = true, .match = match};
    return run_search(log, &search, err);
}

static leat_status take_append_time(void *context, const uint8_t *batch,
                                    const struct batch_header *header, int64_t append_ms,
                                    leat_error *err)
{
    (void)batch, (void)header, (void)err;
    *(int64_t *)context = append_ms;
    return LEAT_STOPPED;
}

int64_t log_append_time_ms(struct log *log, int64_t offset)
{
    int64_t append_ms = -1;
    struct segment_walk walk = {
        .key = {offset, INT64_MIN}, .visit = take_append_time, .context = &append_ms};
    leat_error err;
    return walk_log(log, &walk, &err) == LEAT_STOPPED ? append_ms : -1;
}

static leat_status spend_budget(void *context, const uint8_t *batch,
                                const struct batch_header *header, int64_t append_ms,
                                leat_error *err)
{
    (void)batch, (void)append_ms, (void)err;
    int64_t *budget_bytes = context;
    *budget_bytes -= (int64_t)header->size;
    return *budget_bytes > 0 ? LEAT_OK : LEAT_STOPPED;
}

leat_status log_scrub(struct log *log, int64_t *offset, int64_t *budget_bytes, leat_error *err)
{
    struct segment_walk walk = {
        .key = {*offset, INT64_MIN}, .visit = spend_budget, .context = budget_bytes};
    leat_status status = walk_log(log, &walk, err);
    *offset = walk.key.offset;
    if (status == LEAT_OK)
        return LEAT_END;
    return status == LEAT_STOPPED ? LEAT_OK : status;
}
