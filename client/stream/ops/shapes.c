/* The operators that need no callback: project, sample and union. */
#include "client/stream/flow/operator.h"
#include "client/stream/plan/phrase.h"
#include "common/base/rng.h"

#include <stdlib.h>

/* Passes rows on under the output's names, without copying them. */
struct relay {
    struct op op;
    struct column *columns;
};

static void open_relay(struct op *op)
{
    ((struct relay *)op)->columns =
        mem_zalloc(op->builders[0].rows.column_count + 1, sizeof(struct column));
}

static void close_relay(struct op *op)
{
    free(((struct relay *)op)->columns);
}

static void push_to_relay(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct column_list *chosen = op->config;
    struct rows relayed = *rows;
    relayed.columns = ((struct relay *)op)->columns;
    relayed.column_count = chosen->count;
    for (size_t i = 0; i < chosen->count; i++) {
        relayed.columns[i] = rows->columns[chosen->items[i]];
        relayed.columns[i].spec = op->builders[0].rows.columns[i].spec;
    }
    operator_emit(op, 0, &relayed);
}

/* Where `columns` have gone among `chosen`. False if one has been left out. */
static bool follow(leat_pipeline *pipeline, struct column_list columns, struct column_list chosen,
                   struct column_list *moved)
{
    uint32_t *items = PLAN_NEW(pipeline, uint32_t, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        while (items[i] < chosen.count && chosen.items[items[i]] != columns.items[i])
            items[i]++;
        if (items[i] == chosen.count)
            return false;
    }
    *moved = (struct column_list){items, columns.count};
    return true;
}

leat_stream *leat_project(leat_stream *input, const char *columns)
{
    static const struct operator_type type = {"project", sizeof(struct relay), .open = open_relay,
                                              .close = close_relay, .push = push_to_relay};
    if (!plan_accepts(input))
        return input;
    leat_pipeline *pipeline = input->pipeline;
    struct vertex *vertex = vertex_add(pipeline, &type, sizeof(struct column_list));
    if (!vertex_take(vertex, input))
        return &pipeline->broken;
    struct phrase phrase = phrase_of(vertex, columns);
    uint32_t *items = PLAN_NEW(pipeline, uint32_t, phrase_most_items(&phrase));
    struct column_spec *specs = PLAN_NEW(pipeline, struct column_spec, phrase_most_items(&phrase));
    size_t count = 0;
    do {
        items[count] = phrase_column(&phrase, input->schema);
        if (phrase_failed(&phrase))
            return &pipeline->broken;
        specs[count] = input->schema.columns[items[count]];
        if (phrase_accept(&phrase, "as"))
            specs[count].name = phrase_name(&phrase, "a column's name");
        count++;
    } while (phrase_more(&phrase));
    if (!schema_check_names(vertex, (struct schema){specs, count}))
        return &pipeline->broken;
    struct column_list chosen = *(struct column_list *)vertex->config =
        (struct column_list){items, count};
    leat_stream *output = vertex_give(vertex, NULL, (struct schema){specs, count});
    output->keyed = output->placed =
        input->keyed && follow(pipeline, input->key, chosen, &output->key);
    output->identified =
        input->identified && follow(pipeline, input->identity, chosen, &output->identity);
    return output;
}

leat_stream *leat_union(leat_stream *first, leat_stream *second)
{
    static const struct operator_type type = {"union", sizeof(struct relay), .open = open_relay,
                                              .close = close_relay, .push = push_to_relay};
    if (!plan_accepts(first))
        return first;
    struct vertex *vertex = vertex_add(first->pipeline, &type, sizeof(struct column_list));
    if (!vertex_take(vertex, first) || !vertex_take(vertex, second) ||
        !schema_check_alike(vertex, "its inputs", first->schema, NULL, second->schema, NULL))
        return &first->pipeline->broken;
    *(struct column_list *)vertex->config = columns_up_to(first->pipeline, first->schema.count);
    leat_stream *output = vertex_give(vertex, NULL, first->schema);
    if (first->keyed && second->keyed && first->key.count == second->key.count &&
        memcmp(first->key.items, second->key.items, first->key.count * sizeof(uint32_t)) == 0) {
        output->keyed = output->placed = true;
        output->key = first->key;
    }
    return output;
}

struct sample_config {
    uint64_t seed;
    double fraction;
    bool by_origin;
};

static uint64_t mix(uint64_t hash, uint64_t more)
{
    return rng_next(&(struct rng){hash ^ more});
}

static uint64_t hash_cell(uint64_t hash, const struct column *column, size_t row)
{
    size_t slot_bytes = type_slot_bytes(column->spec.type);
    leat_bytes bytes =
        type_has_bytes(column->spec.type)
            ? column->texts[row]
            : bytes_of((const uint8_t *)column->slots + row * slot_bytes, slot_bytes);
    for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + at, MIN(bytes.size - at, sizeof word));
        hash = mix(hash, word);
    }
    return mix(hash, bytes.size);
}

/* The values count, since one record may make many rows. Where rows are taken back they alone do,
 * so that only what was kept is. */
static void push_to_sample(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct sample_config *config = op->config;
    uint32_t picks[ROWS_MAX];
    size_t count = 0;
    for (uint32_t row = 0; row < rows->count; row++) {
        uint64_t hash = mix(config->seed, 0);
        const struct origin *origin = &rows->origins[row];
        if (config->by_origin)
            hash = mix(mix(hash, (uint64_t)origin->offset),
                       (uint64_t)origin->partition << 32 | origin->input);
        for (size_t i = 0; i < rows->column_count; i++)
            hash = hash_cell(hash, &rows->columns[i], row);
        if ((double)(hash >> 11) * 0x1p-53 < config->fraction)
            picks[count++] = row;
    }
    op->counts.filtered += rows->count - count;
    operator_emit_picks(op, 0, rows, picks, count);
}

leat_stream *leat_sample(leat_stream *input, double fraction, uint64_t seed)
{
    static const struct operator_type type = {"sample", sizeof(struct op), .push = push_to_sample};
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = vertex_add(input->pipeline, &type, sizeof(struct sample_config));
    *(struct sample_config *)vertex->config =
        (struct sample_config){seed, fraction, !input->updating};
    if (!(fraction >= 0 && fraction <= 1))
        return vertex_refuse(vertex, "its fraction is %g; it can be from 0 to 1", fraction);
    return vertex_take(vertex, input) ? vertex_give_like(vertex, NULL, input)
                                      : &input->pipeline->broken;
}
