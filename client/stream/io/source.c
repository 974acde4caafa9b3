/* A source's splits and its watermark. In its table "splits", in the task's own group, big-endian:
 *
 *   i32 partition | input  ->  i64 greatest | i64 quiet | i64 next offset | u8 flags | position
 *   nothing                ->  u8 listed | u8 complete | i64 clock
 *
 * The flags are 1 for ended and 2 for caught up. */
#include "client/stream/io/source.h"

#include "client/core/topic_name.h"
#include "client/stream/flow/flow.h"
#include "client/stream/io/decoder.h"
#include "common/base/crc32c.h"
#include "common/base/reader.h"

#include <stdlib.h>

#define INGESTION_STEP_MS 100

bool source_owns(const struct source *source, const char *input, int32_t partition)
{
    const struct share *share = source->op.share;
    uint64_t turn = (uint64_t)crc32c(0, input, strlen(input)) + (uint64_t)MAX(partition, 0);
    return turn % share->width == share->index;
}

bool source_takes_topic(const struct source_config *config, const char *topic)
{
    for (leat_bytes list = leat_str(config->input), item; name_list_next(&list, &item);)
        if (bytes_is(item, topic) || topic_matches(item, leat_str(topic)))
            return true;
    return false;
}

static struct buffer key_of(const char *input, int32_t partition)
{
    struct buffer key = {0};
    buffer_i32(&key, partition);
    buffer_text(&key, input);
    return key;
}

struct split *source_find(const struct source *source, const char *input, int32_t partition)
{
    struct buffer key = key_of(input, partition);
    struct split *split = table_get(&source->splits, buffer_bytes(&key));
    buffer_free(&key);
    return split;
}

static struct split *add_split(struct source *source, const char *input, int32_t partition)
{
    struct split *split = NEW(struct split);
    *split = (struct split){mem_strdup(input),
                            partition,
                            operator_name_input(&source->op, input),
                            NO_TIME,
                            .next_offset = LEAT_NO_OFFSET,
                            .key = key_of(input, partition)};
    table_put(&source->splits, buffer_bytes(&split->key), split);
    return split;
}

static void free_split(struct split *split)
{
    buffer_free(&split->key);
    buffer_free(&split->position);
    free(split->input);
    free(split);
}

void split_changed(struct source *source, struct split *split)
{
    if (!split->changed)
        *VECTOR_PUSH(&source->changed) = split;
    split->changed = true;
    operator_note_change(&source->op);
}

int64_t split_watermark(const struct source *source, const struct split *split)
{
    if (split->ended)
        return END_OF_TIME;
    const struct source_config *config = source->config;
    return config->has_watermark ? time_shift(split->greatest_ms, -config->options.max_delay_ms)
                                 : NO_TIME;
}

static bool holds_back(const struct split *split)
{
    return !split->ended && split->quiet_ms == 0;
}

/* Of equals it takes the first by key if `order` is 1, and the last if it is -1. */
static const struct split *find_laggard(const struct source *source, int order)
{
    const struct split *laggard = NULL;
    TABLE_EACH (struct split, split, &source->splits)
        if (holds_back(split) &&
            (laggard == NULL || split->greatest_ms < laggard->greatest_ms ||
             (split->greatest_ms == laggard->greatest_ms &&
              order * bytes_compare(buffer_bytes(&split->key), buffer_bytes(&laggard->key)) < 0)))
            laggard = split;
    return laggard;
}

const struct split *source_laggard(const struct source *source)
{
    return find_laggard(source, 1);
}

/* None is behind a split that has no time yet. Files are begun in the order of their names, so
 * keeping the last of those spares a search for each of the others. */
static void update_laggard(struct source *source)
{
    const struct split *known = source->laggard;
    if (known == NULL || !holds_back(known) || known->greatest_ms != NO_TIME)
        source->laggard = find_laggard(source, -1);
}

/* With no split to hold it back, time goes on from the furthest for as long as all were quiet. */
static struct frontier idle_frontier(const struct source *source)
{
    int64_t furthest_ms = NO_TIME;
    int64_t quiet_ms = END_OF_TIME;
    TABLE_EACH (struct split, split, &source->splits) {
        if (source->config->has_watermark)
            furthest_ms = MAX(furthest_ms, split->greatest_ms);
        if (!split->ended)
            quiet_ms = MIN(quiet_ms, split->quiet_ms);
    }
    if (quiet_ms == END_OF_TIME && source->complete)
        return (struct frontier){.watermark_ms = END_OF_TIME};
    int64_t drift_ms = quiet_ms == END_OF_TIME ? 0 : quiet_ms;
    return (struct frontier){
        time_shift(furthest_ms, drift_ms - source->config->options.max_delay_ms), .idle = true};
}

/* One that ends has caught up only then. */
static bool is_awaited(const struct source *source)
{
    const struct vertex *vertex = source->op.vertex;
    return vertex->pipeline->loads_tables && !vertex->ports.items[0].stream->bounded;
}

bool split_is_loading(const struct source *source, const struct split *split)
{
    return is_awaited(source) && !split->caught_up && !split->ended;
}

static bool has_caught_up(const struct source *source)
{
    if (!is_awaited(source) || !source->listed)
        return false;
    TABLE_EACH (struct split, split, &source->splits)
        if (split_is_loading(source, split))
            return false;
    return true;
}

static void review(struct source *source)
{
    struct frontier frontier = {.watermark_ms = NO_TIME};
    update_laggard(source);
    if (source->listed && source->laggard == NULL)
        frontier = idle_frontier(source);
    else if (source->listed)
        frontier.watermark_ms = split_watermark(source, source->laggard);
    if (source->config->options.ingestion_time && frontier.watermark_ms != END_OF_TIME) {
        frontier = (struct frontier){.watermark_ms = source->ingested_ms};
        source->op.wake_ms = source->ingested_ms + INGESTION_STEP_MS;
    }
    frontier.caught_up = source->caught_up = has_caught_up(source);
    operator_set_frontier(&source->op, frontier);
}

static struct state_key saved_key(const struct source *source, leat_bytes bytes)
{
    return state_key_in(source->op.state, TASK_GROUP, bytes);
}

static void restore(struct source *source, const struct state_item *item)
{
    struct reader key = reader_of(item->key.bytes);
    struct reader in = reader_of(item->value);
    if (key.left == 0) {
        bool continues = operator_settings(&source->op)->continues;
        source->listed = reader_u8(&in, "listed") != 0 && continues;
        source->complete = reader_u8(&in, "complete") != 0 && continues;
        source->ingested_ms = continues ? reader_i64(&in, "the clock") : 0;
        return;
    }
    int32_t partition = reader_i32(&key, "a partition");
    char *input = mem_format("%.*s", (int)key.left, key.next);
    if (source_owns(source, input, partition)) {
        struct split *split = add_split(source, input, partition);
        split->greatest_ms = reader_i64(&in, "a time");
        split->quiet_ms = reader_i64(&in, "a time");
        split->next_offset = reader_i64(&in, "an offset");
        uint8_t flags = reader_u8(&in, "the flags");
        split->ended = (flags & 1) != 0;
        split->caught_up = (flags & 2) != 0;
        buffer_put(&split->position, in.next, in.left);
    } else {
        state_remove(source->saved, &item->key);
    }
    free(input);
}

void source_open(struct op *op)
{
    struct source *source = (struct source *)op;
    source->config = op->config;
    source->decoder = decoder_new(source);
    source->saved = operator_table(op, "splits", 0);
    item_list items = {0};
    state_list(source->saved, &items);
    for (size_t i = 0; i < items.count; i++)
        restore(source, &items.items[i]);
    free(items.items);
    review(source);
}

void source_close(struct op *op)
{
    struct source *source = (struct source *)op;
    TABLE_EACH (struct split, split, &source->splits)
        free_split(split);
    table_free(&source->splits);
    decoder_free(source->decoder);
    free(source->changed.items);
}

void source_tick(struct op *op)
{
    struct source *source = (struct source *)op;
    source->ingested_ms = operator_now(op);
    review(source);
}

void source_flush(struct op *op)
{
    struct source *source = (struct source *)op;
    struct buffer value = {0};
    buffer_u8(&value, source->listed);
    buffer_u8(&value, source->complete);
    buffer_i64(&value, source->ingested_ms);
    struct state_key key = saved_key(source, leat_str(""));
    state_put(source->saved, &key, buffer_bytes(&value));
    for (size_t i = 0; i < source->changed.count; i++) {
        struct split *split = source->changed.items[i];
        split->changed = false;
        value.size = 0;
        buffer_i64(&value, split->greatest_ms);
        buffer_i64(&value, split->quiet_ms);
        buffer_i64(&value, split->next_offset);
        buffer_u8(&value, (uint8_t)(split->ended | split->caught_up << 1));
        buffer_put(&value, split->position.data, split->position.size);
        key = saved_key(source, buffer_bytes(&split->key));
        state_put(source->saved, &key, buffer_bytes(&value));
    }
    source->changed.count = 0;
    buffer_free(&value);
}

static void announce(struct source *source)
{
    flow_enter(source->op.flow);
    decoder_emit(source->decoder);
    review(source);
    flow_leave(source->op.flow, &source->op);
}

struct split *source_split(struct source *source, const char *input, int32_t partition)
{
    struct split *split = source_find(source, input, partition);
    if (split == NULL) {
        split = add_split(source, input, partition);
        split->caught_up = source->caught_up; /* It was not there at the start. */
        split_changed(source, split);
        if (source->listed)
            announce(source);
    }
    return split;
}

void source_listed(struct source *source, bool complete)
{
    if (source->listed && source->complete == complete)
        return;
    source->listed = true;
    source->complete = complete;
    operator_note_change(&source->op);
    announce(source);
}

void source_note_quiet(struct source *source, struct split *split, int64_t quiet_ms)
{
    int64_t idle_ms = source->config->options.idle_ms;
    quiet_ms = idle_ms > 0 && quiet_ms >= idle_ms ? MIN(quiet_ms, TIME_LIMIT_MS) : 0;
    if (quiet_ms == split->quiet_ms || split->ended)
        return;
    split->quiet_ms = quiet_ms;
    split_changed(source, split);
    announce(source);
}

void source_note_caught_up(struct source *source, struct split *split)
{
    if (!split_is_loading(source, split))
        return;
    split->caught_up = true;
    split_changed(source, split);
    announce(source);
}

void source_end_split(struct source *source, struct split *split)
{
    if (split->ended)
        return;
    split->ended = true;
    split_changed(source, split);
    announce(source);
}

void source_forget_split(struct source *source, struct split *split)
{
    for (size_t i = 0; split->changed && i < source->changed.count; i++)
        if (source->changed.items[i] == split)
            source->changed.items[i] = source->changed.items[--source->changed.count];
    struct state_key key = saved_key(source, buffer_bytes(&split->key));
    state_remove(source->saved, &key);
    table_remove(&source->splits, buffer_bytes(&split->key));
    if (source->laggard == split)
        source->laggard = NULL;
    free_split(split);
    operator_note_change(&source->op);
    announce(source);
}

/* Rows are about to be added from the split. Only the laggard's, or a sleeper's, move the
 * watermark. */
static void touch(struct source *source, struct split *split)
{
    source->may_have_moved |= split == source->laggard || split->quiet_ms != 0;
    split->quiet_ms = 0;
    if (!split->changed)
        split_changed(source, split);
}

void source_emit(struct source *source)
{
    flow_enter(source->op.flow);
    decoder_emit(source->decoder);
    if (source->may_have_moved && source->config->has_watermark)
        review(source);
    source->may_have_moved = false;
    flow_leave(source->op.flow, &source->op);
}

void source_push(struct source *source, struct split *split, const leat_record *records,
                 size_t count)
{
    for (size_t first = 0; first < count && !operator_failed(&source->op); first += ROWS_MAX) {
        size_t size = MIN(count - first, ROWS_MAX);
        flow_enter(source->op.flow);
        touch(source, split);
        decoder_add_records(source->decoder, split, records + first, size);
        split->next_offset = records[first + size - 1].offset + 1;
        source_emit(source);
        flow_leave(source->op.flow, NULL);
    }
}

void source_push_lines(struct source *source, struct split *split, const leat_bytes *lines,
                       size_t count, int64_t first_line)
{
    flow_enter(source->op.flow);
    touch(source, split);
    decoder_add_lines(source->decoder, split, lines, count, first_line);
    split->next_offset = first_line + (int64_t)count;
    source_emit(source);
    flow_leave(source->op.flow, NULL);
}

void source_add_fields(struct source *source, struct split *split, const leat_record *record,
                       const struct value *fields)
{
    touch(source, split);
    decoder_add_fields(source->decoder, split, record, fields);
}

void source_add_values(struct source *source, struct split *split, const leat_record *record,
                       const leat_value *values, size_t count)
{
    touch(source, split);
    decoder_add_values(source->decoder, split, record, values, count);
}

void source_add_bad(struct source *source, struct split *split, const leat_record *record,
                    const char *cause)
{
    touch(source, split);
    source->op.counts.in++;
    decoder_reject(source->decoder, split, record, cause);
}
