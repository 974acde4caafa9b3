/* Its tables, by the row's key:
 *
 *   tallies, items    see tally.h
 *   shown             see outlet.h. Only where the tally cannot give the last result again. */
#include "client/stream/aggregate/running.h"

#define NO_ROW UINT32_MAX
#define SEEN_SLOTS ((size_t)2 * ROWS_MAX)

struct running {
    struct op op;
    struct outlet outlet;
    struct state_table *tallies;
    struct state_table *items;
    struct state_table *shown;

    /* For one push. */
    const struct rows *rows;
    void *cells[ROWS_MAX];
    struct builder results;
    uint32_t changes[2 * ROWS_MAX]; /* The rows of `results` that are to be emitted. */
    size_t change_count;

    /* For one step: rows that take effect together. */
    uint32_t lasts[ROWS_MAX]; /* The last row of each key. */
    uint32_t befores[ROWS_MAX];
    uint32_t picks[ROWS_MAX];
    void *picked[ROWS_MAX];
};

static void running_open(struct op *op)
{
    struct running *running = (struct running *)op;
    const struct summary *summary = op->config;
    outlet_open(&running->outlet, op);
    builder_init(&running->results, summary->output->schema);
    running->tallies = operator_table(op, "tallies", 0);
    running->items = tallier_items(&running->outlet.tallier, "items", 0);
    if (summary->aggregation.has_callbacks || summary->key.count == 0)
        running->shown = operator_table(op, "shown", 0);
}

static void running_close(struct op *op)
{
    struct running *running = (struct running *)op;
    outlet_close(&running->outlet);
    builder_free(&running->results);
}

static struct tally tally_of(struct running *running, size_t row)
{
    return (struct tally){running->cells[row], running->op.state, running->items,
                          &running->op.keys[row]};
}

static struct firing firing_of(struct running *running, size_t row)
{
    return (struct firing){.key = running->op.keys[row].bytes,
                           .time_ms = outlet_time(&running->outlet, running->rows->times_ms[row]),
                           .origin = running->rows->origins[row]};
}

/* The present result for the key of that row, as a row of `results`. */
static uint32_t build(struct running *running, size_t row)
{
    struct tally tally = tally_of(running, row);
    struct firing firing = firing_of(running, row);
    size_t count = running->results.rows.count;
    (void)outlet_build(&running->outlet, &firing, &tally, &running->results);
    return running->results.rows.count > count ? (uint32_t)count : NO_ROW;
}

static bool same_results(const struct rows *rows, size_t first_column, size_t a, size_t b)
{
    for (size_t i = first_column; i < rows->column_count; i++) {
        const struct column *column = &rows->columns[i];
        const uint8_t *slots = column->slots;
        size_t size = type_slot_bytes(column->spec.type);
        bool same = type_has_bytes(column->spec.type)
                        ? bytes_equal(column->texts[a], column->texts[b])
                        : memcmp(slots + a * size, slots + b * size, size) == 0;
        if (!same || column->nulls[a] != column->nulls[b])
            return false;
    }
    return true;
}

static void note_change(struct running *running, uint32_t before, uint32_t after)
{
    struct rows *results = &running->results.rows;
    if (before != NO_ROW && after != NO_ROW &&
        same_results(results, running->outlet.summary->key.count, before, after))
        return;
    if (before != NO_ROW) {
        results->weights[before] = -1;
        running->changes[running->change_count++] = before;
    }
    if (after != NO_ROW)
        running->changes[running->change_count++] = after;
}

/* Adds the rows [first, end), whose keys are those of the first `keys` of `lasts`. */
static void step(struct running *running, size_t first, size_t end, size_t keys)
{
    struct tallier *tallier = &running->outlet.tallier;
    for (size_t i = 0; i < keys && running->shown == NULL; i++)
        running->befores[i] = build(running, running->lasts[i]);
    struct feed feed = {running->rows, running->picks, running->picked,
                        end - first,   running->items, running->op.keys,
                        false};
    for (size_t row = first; row < end; row++) {
        running->picks[row - first] = (uint32_t)row;
        running->picked[row - first] = running->cells[row];
    }
    tally_feed(tallier, &feed);
    for (size_t i = 0; i < keys; i++) {
        size_t row = running->lasts[i];
        struct tally tally = tally_of(running, row);
        if (tally_rows(&tally) == 0)
            tally_clear(tallier, &tally);
        if (running->shown == NULL) {
            note_change(running, running->befores[i], build(running, row));
        } else {
            struct firing firing = firing_of(running, row);
            outlet_revise(&running->outlet, &firing, &tally, running->shown);
        }
    }
}

/* Fills in `lasts` for the whole push, in the order in which the keys first appear. */
static size_t find_keys(struct running *running)
{
    uint16_t seen[SEEN_SLOTS] = {0}; /* An index of `lasts`, plus 1. */
    size_t keys = 0;
    for (uint32_t row = 0; row < running->rows->count; row++) {
        size_t at = running->op.keys[row].hash % SEEN_SLOTS;
        while (seen[at] != 0 && running->cells[running->lasts[seen[at] - 1]] != running->cells[row])
            at = (at + 1) % SEEN_SLOTS;
        if (seen[at] == 0)
            seen[at] = (uint16_t)++keys;
        running->lasts[seen[at] - 1] = row;
    }
    return keys;
}

/* Whether the next row replaces this one, within one key. */
static bool starts_update(const struct running *running, size_t row)
{
    const struct rows *rows = running->rows;
    return rows->weights[row] < 0 && row + 1 < rows->count && rows->weights[row + 1] > 0 &&
           running->cells[row] == running->cells[row + 1] &&
           memcmp(&rows->origins[row], &rows->origins[row + 1], sizeof *rows->origins) == 0;
}

static void remove_emptied(struct running *running)
{
    size_t count = 0;
    for (uint32_t row = 0; row < running->rows->count; row++)
        if (*(const int64_t *)running->cells[row] == 0)
            running->picks[count++] = row;
    for (size_t i = 0; i < count; i++)
        (void)state_remove(running->tallies, &running->op.keys[running->picks[i]]);
}

static void running_push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct running *running = (struct running *)op;
    const struct summary *summary = op->config;
    running->rows = rows;
    running->change_count = 0;
    builder_clear(&running->results);
    state_change_many(running->tallies, op->keys, NULL, rows->count,
                      summary->aggregation.tally_bytes, running->cells);
    if (summary->per_batch)
        step(running, 0, rows->count, find_keys(running));
    for (size_t row = 0, end; row < rows->count && !summary->per_batch; row = end) {
        end = row + 1 + starts_update(running, row);
        running->lasts[0] = (uint32_t)(end - 1);
        step(running, row, end, 1);
    }
    remove_emptied(running);
    if (running->change_count > 0)
        builder_gather(op->builders, &running->results.rows, running->changes,
                       running->change_count);
    operator_drain(op);
}

/* With no key, an input that ends without a row still has its result. */
static void running_advance(struct op *op)
{
    struct running *running = (struct running *)op;
    if (op->watermark_ms != END_OF_TIME || !running->outlet.summary->keeps_empty ||
        state_count(running->tallies) > 0 || state_count(running->shown) > 0)
        return;
    struct state_key key = state_key_of(op->state, leat_str(""));
    struct tally tally = {tally_spare(&running->outlet.tallier, NULL)->cells, op->state,
                          running->items, &key};
    struct firing firing = {.key = key.bytes, .time_ms = outlet_time(&running->outlet, 0)};
    outlet_revise(&running->outlet, &firing, &tally, running->shown);
}

static void running_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct running *running = (struct running *)op;
    builder_init(answer, running->outlet.summary->held);
    struct tally tally = {(void *)state_get(running->tallies, key).data, op->state, running->items,
                          key};
    outlet_peek(&running->outlet, &(struct firing){.key = key->bytes, .time_ms = NO_TIME},
                tally.cells != NULL ? &tally : tally_spare(&running->outlet.tallier, NULL), answer);
}

const struct operator_type running_type = {
    .kind = "aggregate",
    .size = sizeof(struct running),
    .open = running_open,
    .close = running_close,
    .push = running_push,
    .advance = running_advance,
    .look_up = running_look_up,
};

leat_stream *running_give(struct summary *summary)
{
    leat_stream *output = summary_give(summary);
    if (output == NULL)
        return &summary->aggregation.vertex->pipeline->broken;
    /* A reducer has nothing to say of no rows. */
    summary->keeps_empty =
        summary->key.count == 0 && summary->aggregation.items[0].type->give == NULL;
    output->updating = output->identified = true;
    return output;
}
