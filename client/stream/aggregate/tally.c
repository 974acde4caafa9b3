#include "client/stream/aggregate/functions.h"

#include "client/stream/aggregate/multiset.h"
#include "client/stream/data/row_codec.h"

#include <stdlib.h>

/* Below this many rows, looking at each is quicker than searching their whole column for a null. */
#define FEW_ROWS 16

void tallier_open(struct tallier *tallier, struct op *op, const struct aggregation *plan)
{
    struct schema input = plan->input->schema;
    tallier->op = op;
    tallier->plan = plan;
    scope_init(&tallier->scope, op);
    tallier->scope.main = NULL;
    tallier->drafts = mem_zalloc(plan->count, sizeof *tallier->drafts);
    size_t widest = 1;
    for (size_t i = 0; i < plan->count; i++)
        widest = MAX(widest, plan->items[i].arguments.count);
    tallier->columns = mem_zalloc(widest, sizeof *tallier->columns);
    builder_init(&tallier->pair, input);
    builder_init(&tallier->reduced, input);

    struct state *state = tallier->spare_state = state_new(1, 0);
    tallier->spare_key = state_key_of(state, leat_str("spare"));
    tallier->spare = (struct tally){mem_zalloc(1, plan->tally_bytes), state,
                                    state_table(state, "spare", "items", 0), &tallier->spare_key};
}

void tallier_close(struct tallier *tallier)
{
    if (tallier->plan == NULL)
        return;
    for (size_t i = 0; i < COUNT_OF(tallier->maps); i++) {
        sorted_free(&tallier->maps[i]);
        buffer_free(&tallier->map_keys[i]);
    }
    for (size_t i = 0; i < tallier->plan->count; i++)
        buffer_free(&tallier->drafts[i]);
    free(tallier->drafts);
    free(tallier->columns);
    buffer_free(&tallier->scratch);
    buffer_free(&tallier->other);
    builder_free(&tallier->pair);
    builder_free(&tallier->reduced);
    free(tallier->spare.cells);
    state_free(tallier->spare_state);
}

struct state_table *tallier_items(const struct tallier *tallier, const char *name, int64_t space)
{
    return tallier->plan->has_maps ? operator_table(tallier->op, name, space) : NULL;
}

struct state_table *tallier_find_items(const struct tallier *tallier, const char *name,
                                       int64_t space)
{
    return state_find_table(tallier->op->state, tallier->op->vertex->name, name, space);
}

struct sorted *slot_map(const struct slot *slot)
{
    struct tallier *tallier = slot->tallier;
    uint8_t number[2];
    store_u16(number, slot->aggregate->map);
    struct state_key key = state_subkey(slot->state, slot->key, bytes_of(number, sizeof number),
                                        &tallier->map_keys[slot->is_source]);
    sorted_aim(&tallier->maps[slot->is_source], slot->items, &key);
    return &tallier->maps[slot->is_source];
}

struct buffer *slot_scratch(const struct slot *slot)
{
    struct buffer *scratch = &slot->tallier->scratch;
    scratch->size = 0;
    (void)buffer_reserve(scratch, 1); /* Empty text is not null. */
    return scratch;
}

leat_value slot_overflow(const struct slot *slot)
{
    const struct column_spec *result = &slot->aggregate->result;
    if (!slot->tallier->peeking)
        operator_fail(slot->tallier->op, LEAT_FULL, "overflow: %s is too large for %s",
                      result->name, result->type == LEAT_DECIMAL ? "38 digits" : "64 bits");
    return leat_null();
}

static inline struct slot slot_of(struct tallier *tallier, const struct aggregate *aggregate,
                                  const struct tally *tally)
{
    return (struct slot){tallier,      aggregate,    (uint8_t *)tally->cells + aggregate->offset,
                         tally->state, tally->items, tally->key,
                         false};
}

/* ---- Adding ---------------------------------------------------------------------------------- */

static bool takes_row(const struct aggregate *aggregate, const struct rows *rows, size_t row)
{
    if (aggregate->filtered && !rows->columns[aggregate->filter].booleans[row])
        return false;
    for (size_t i = 0; i < aggregate->arguments.count && !aggregate->type->sees_nulls; i++)
        if (rows->columns[aggregate->arguments.items[i]].nulls[row])
            return false;
    return true;
}

static bool takes_all(const struct aggregate *aggregate, const struct feed *feed)
{
    if (feed->count == 1)
        return takes_row(aggregate, feed->rows, feed->picks[0]);
    if (aggregate->filtered || feed->count < FEW_ROWS)
        return false;
    for (size_t i = 0; i < aggregate->arguments.count; i++)
        if (memchr(feed->rows->columns[aggregate->arguments.items[i]].nulls, true,
                   feed->rows->count) != NULL)
            return false;
    return true;
}

/* The part of the feed that the aggregate takes. */
static struct feed narrow(struct tallier *tallier, const struct aggregate *aggregate,
                          const struct feed *feed)
{
    struct feed part = *feed;
    part.picks = tallier->picks;
    part.tallies = tallier->tallies;
    part.count = 0;
    for (size_t i = 0; i < feed->count; i++) {
        part.picks[part.count] = feed->picks[i];
        part.tallies[part.count] = feed->tallies[i];
        part.count += takes_row(aggregate, feed->rows, feed->picks[i]);
    }
    return part;
}

/* Gives one row to all of the user's aggregates, or to none. */
static bool add_to_drafts(struct slot *slot, const struct feed *feed, size_t index)
{
    struct tallier *tallier = slot->tallier;
    const struct aggregation *plan = tallier->plan;
    size_t row = feed->picks[index];
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < plan->count; i++) {
            slot->aggregate = &plan->items[i];
            const struct aggregate_type *type = slot->aggregate->type;
            if (type->draft == NULL || !takes_row(slot->aggregate, feed->rows, row))
                continue;
            slot_aim(slot, feed, index);
            if (pass == 1)
                (void)sorted_put(slot_map(slot), DRAFT_NAME, buffer_bytes(&tallier->drafts[i]));
            else if (!type->draft(slot, feed->rows, row, &tallier->drafts[i]))
                return false;
        }
    }
    return true;
}

static void add_to_own(struct slot *slot, struct feed *feed)
{
    size_t kept = 0;
    for (size_t i = 0; i < feed->count && !operator_failed(slot->tallier->op); i++) {
        if (add_to_drafts(slot, feed, i)) {
            feed->picks[kept] = feed->picks[i];
            feed->tallies[kept++] = feed->tallies[i];
        }
    }
    feed->count = kept;
}

static void add_to_built_in(struct slot *slot, const struct feed *feed)
{
    const struct aggregate_type *type = slot->aggregate->type;
    if (type->add != NULL) {
        type->add(slot, feed);
        return;
    }
    for (size_t i = 0; i < feed->count; i++) {
        slot_aim(slot, feed, i);
        type->add_row(slot, feed->rows, feed->picks[i]);
    }
}

void tally_feed(struct tallier *tallier, struct feed *feed)
{
    const struct aggregation *plan = tallier->plan;
    struct slot slot = {.tallier = tallier, .state = tallier->op->state, .items = feed->items};
    if (plan->has_callbacks)
        add_to_own(&slot, feed);
    const int64_t *weights = feed->rows->weights;
    for (size_t i = 0, count = feed->count; i < count; i++)
        *(uint64_t *)feed->tallies[i] += (uint64_t)weights[feed->picks[i]];
    for (size_t i = 0; i < plan->count; i++) {
        const struct aggregate *aggregate = slot.aggregate = &plan->items[i];
        if (aggregate->type->add == NULL && aggregate->type->add_row == NULL)
            continue;
        if (takes_all(aggregate, feed)) {
            add_to_built_in(&slot, feed);
        } else {
            struct feed part = narrow(tallier, aggregate, feed);
            add_to_built_in(&slot, &part);
        }
    }
}

bool tally_add_row(struct tallier *tallier, const struct tally *tally, const struct rows *rows,
                   size_t row)
{
    uint32_t pick = (uint32_t)row;
    void *cells = tally->cells;
    struct feed feed = {rows, &pick, &cells, 1, tally->items, tally->key, true};
    tally_feed(tallier, &feed);
    return feed.count == 1;
}

/* ---- Whole tallies --------------------------------------------------------------------------- */

void tally_merge(struct tallier *tallier, const struct tally *into, const struct tally *from)
{
    const struct aggregation *plan = tallier->plan;
    *(uint64_t *)into->cells += (uint64_t)tally_rows(from);
    struct slot target = slot_of(tallier, plan->items, into);
    struct slot source = slot_of(tallier, plan->items, from);
    source.is_source = true;
    for (size_t i = 0; i < plan->count; i++) {
        const struct aggregate *aggregate = target.aggregate = source.aggregate = &plan->items[i];
        target.cell = (uint8_t *)into->cells + aggregate->offset;
        source.cell = (uint8_t *)from->cells + aggregate->offset;
        if (aggregate->type->merge != NULL)
            aggregate->type->merge(&target, &source);
    }
}

void tally_clear(struct tallier *tallier, const struct tally *tally)
{
    const struct aggregation *plan = tallier->plan;
    for (size_t i = 0; i < plan->count && plan->has_maps; i++) {
        struct slot slot = slot_of(tallier, &plan->items[i], tally);
        if (slot.aggregate->type->clear != NULL)
            slot.aggregate->type->clear(&slot);
        else if (slot.aggregate->type->has_map)
            sorted_clear(slot_map(&slot));
    }
    memset(tally->cells, 0, plan->tally_bytes);
}

void tally_copy(struct tallier *tallier, const struct tally *into, const struct tally *from)
{
    if (tallier->plan->has_maps) {
        tally_clear(tallier, into);
        tally_merge(tallier, into, from);
    } else {
        memcpy(into->cells, from->cells, tallier->plan->tally_bytes);
    }
}

const struct tally *tally_spare(struct tallier *tallier, const struct tally *from)
{
    if (from == NULL)
        tally_clear(tallier, &tallier->spare);
    else
        tally_copy(tallier, &tallier->spare, from);
    return &tallier->spare;
}

bool tally_results(struct tallier *tallier, const struct tally *tally, struct builder *out,
                   size_t row, size_t first_column)
{
    const struct aggregation *plan = tallier->plan;
    tallier->scope.failed = false;
    for (size_t i = 0; i < plan->count; i++) {
        struct slot slot = slot_of(tallier, &plan->items[i], tally);
        const struct aggregate_type *type = slot.aggregate->type;
        if (type->give != NULL) {
            type->give(&slot, out, row, first_column + i);
            continue;
        }
        leat_value value = type->result(&slot);
        if (tallier->scope.failed && !tallier->peeking)
            return false;
        builder_set(out, row, first_column + i, &value);
    }
    return true;
}

/* ---- The rows themselves: a multiset of the stamp's order, and then the row ------------------ */

static void keep_row(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *name = slot_scratch(slot);
    /* A row that takes another back need not have its stamp. */
    struct stamp stamp =
        slot->aggregate->updating ? (struct stamp){.time_ms = NO_TIME} : rows_stamp(rows, row);
    stamp_write_order(name, &stamp);
    encode_row(name, rows, row);
    buffer_i64(name, stamp.time_ms);
    (void)multiset_add(slot_map(slot), buffer_bytes(name), rows->weights[row]);
}

static void merge_rows(const struct slot *into, const struct slot *from)
{
    multiset_merge(slot_map(into), slot_map(from));
}

void aggregation_keep_rows(struct aggregation *aggregation, struct vertex *vertex,
                           const leat_stream *input)
{
    static const struct aggregate_type type = {
        .has_map = true, .add_row = keep_row, .merge = merge_rows};
    aggregation_init(aggregation, vertex, input, 1);
    aggregation_place(aggregation, (struct aggregate){.type = &type, .updating = input->updating});
    aggregation->results = input->schema;
    aggregation->keeps_rows = true;
    vertex_sign_types(vertex, "rows", input->schema, NULL);
}

void tally_list_rows(struct tallier *tallier, const struct tally *tally, struct builder *out,
                     size_t first_column)
{
    struct slot slot = slot_of(tallier, tallier->plan->items, tally);
    struct sorted *map = slot_map(&slot);
    struct sorted_item item;
    for (bool more = sorted_first(map, &item); more; more = sorted_next(map, &item)) {
        int64_t time_ms = load_i64(item.name.data + item.name.size - sizeof time_ms);
        for (int64_t copies = multiset_copies(&item); copies > 0; copies--) {
            struct reader in = reader_of(item.name);
            (void)reader_take(&in, STAMP_ORDER_BYTES, "order");
            size_t row = builder_add(out, &(struct stamp){time_ms, NO_TIME, 1, {0}});
            decode_cells(&in, out, row, first_column, tallier->plan->results.count);
        }
    }
}
