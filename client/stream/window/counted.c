/* Windows by count. A key's rows are numbered from 0 as they arrive, and a window ends at each
 * multiple of the slide.
 *
 *   counters          by the row's key: a struct counter, while it has windows to come
 *   tallies, items    by the row's key and the window's end (8 bytes, big-endian) */
#include "client/stream/window/operators.h"

#include <stdlib.h>

struct counter {
    int64_t rows;
    int64_t last_ms; /* The time of the last. */
};

struct counted {
    struct op op;
    const leat_window_options *options;
    struct outlet outlet;
    struct state_table *counters;
    struct state_table *tallies;
    struct state_table *items;
    struct buffer key_bytes;
    struct state_key key; /* Of the tally in hand. */
};

static void open_tables(struct counted *counted)
{
    counted->counters = operator_table(&counted->op, "counters", 0);
    counted->tallies = operator_table(&counted->op, "tallies", 0);
    counted->items = tallier_items(&counted->outlet.tallier, "items", 0);
}

static void counted_open(struct op *op)
{
    struct counted *counted = (struct counted *)op;
    counted->options = &((const struct summary *)op->config)->window->options;
    outlet_open(&counted->outlet, op);
    open_tables(counted);
}

static void counted_close(struct op *op)
{
    struct counted *counted = (struct counted *)op;
    outlet_close(&counted->outlet);
    buffer_free(&counted->key_bytes);
}

/* The first window that ends after so many rows. */
static int64_t next_end(const struct counted *counted, int64_t rows)
{
    return (rows / counted->options->slide_rows + 1) * counted->options->slide_rows;
}

/* To read. Its cells are NULL if the window has no rows. */
static struct tally find_tally(struct counted *counted, const struct state_key *key, int64_t end)
{
    uint8_t suffix[sizeof end];
    store_i64(suffix, end);
    struct state *state = counted->op.state;
    counted->key = state_subkey(state, key, bytes_of(suffix, sizeof suffix), &counted->key_bytes);
    return (struct tally){(void *)state_get(counted->tallies, &counted->key).data, state,
                          counted->items, &counted->key};
}

static void add_row(struct counted *counted, const struct rows *rows, size_t row)
{
    struct tallier *tallier = &counted->outlet.tallier;
    const struct state_key *key = &counted->op.keys[row];
    int64_t size = counted->options->rows;
    int64_t slide = counted->options->slide_rows;
    struct counter *counter = state_resize(counted->counters, key, sizeof *counter);
    int64_t number = counter->rows;
    int64_t first_end = next_end(counted, number);
    counted->op.counts.filtered += first_end > number + size;
    bool counts = first_end > number + size;
    for (int64_t end = first_end; end <= number + size; end += slide) {
        struct tally tally = find_tally(counted, key, end);
        tally.cells = state_resize(counted->tallies, tally.key, tallier->plan->tally_bytes);
        bool added = tally_add_row(tallier, &tally, rows, row);
        if (added && end == number + 1) {
            struct firing firing = {.key = key->bytes,
                                    .ended = true,
                                    .time_ms = outlet_time(&counted->outlet, rows->times_ms[row]),
                                    .origin = rows->origins[row]};
            outlet_emit(&counted->outlet, &firing, &tally);
            tally_clear(tallier, &tally);
        }
        if (tally_rows(&tally) == 0)
            (void)state_remove(counted->tallies, tally.key);
        if (!added || (end > first_end && !windows_have_room(&counted->op)))
            break;
        counts = true;
    }
    if (counts)
        *counter = (struct counter){number + 1, rows->times_ms[row]};
    if (counter->rows == 0 || (counter->rows == slide && size <= slide))
        (void)state_remove(counted->counters, key);
}

static void counted_push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    for (size_t row = 0; row < rows->count && !operator_failed(op); row++)
        add_row((struct counted *)op, rows, row);
}

/* When the input ends, rows that are in no result yet fire their next window as it is. */
static void counted_advance(struct op *op)
{
    struct counted *counted = (struct counted *)op;
    if (op->watermark_ms != END_OF_TIME || state_count(counted->counters) == 0)
        return;
    item_list listed = {0};
    state_list(counted->counters, &listed);
    for (size_t i = 0; i < listed.count && !operator_failed(op); i++) {
        const struct state_key *key = &listed.items[i].key;
        const struct counter *counter = (const void *)listed.items[i].value.data;
        struct tally tally = find_tally(counted, key, next_end(counted, counter->rows));
        struct firing firing = {.key = key->bytes,
                                .ended = true,
                                .time_ms = outlet_time(&counted->outlet, counter->last_ms)};
        if (tally.cells != NULL && counter->rows % counted->options->slide_rows != 0)
            outlet_emit(&counted->outlet, &firing, &tally);
    }
    free(listed.items);
    state_drop_table(counted->counters);
    state_drop_table(counted->tallies);
    if (counted->items != NULL)
        state_drop_table(counted->items);
    open_tables(counted);
}

static void counted_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct counted *counted = (struct counted *)op;
    builder_init(answer, counted->outlet.summary->held);
    const struct counter *counter = (const void *)state_get(counted->counters, key).data;
    if (counter == NULL)
        return;
    struct firing firing = {.key = key->bytes, .time_ms = counter->last_ms};
    for (int64_t end = next_end(counted, counter->rows);; end += counted->options->slide_rows) {
        struct tally tally = find_tally(counted, key, end);
        if (tally.cells == NULL)
            return;
        outlet_peek(&counted->outlet, &firing, &tally, answer);
    }
}

const struct operator_type counted_windows_type = {
    .kind = "window",
    .size = sizeof(struct counted),
    .takes_windows = true,
    .open = counted_open,
    .close = counted_close,
    .push = counted_push,
    .advance = counted_advance,
    .look_up = counted_look_up,
};
