/* A note, in the terms of fields.h:
 *
 *   version, number kind, signed time, u64 lineage, and then
 *   define    number generation, u64 lineage, u64 seed, numbers key groups, parallelism, tasks and
 *             rounds, bytes outline, signed after_cut,
 *             text stem, bytes outline, number count, a signed offset for each
 *   others    numbers cut kind and parallelism, signed cut, numbers task and rounds, signed offset
 */
#include "client/stream/job/ledger.h"

#include "client/stream/state/state.h"

#define WHAT "a note in the control topic"

static void encode_definition(const struct definition *definition, struct buffer *out)
{
    const struct base *base = &definition->base;
    buffer_uvarint(out, definition->generation);
    buffer_u64(out, definition->lineage);
    buffer_u64(out, definition->seed);
    buffer_uvarint(out, definition->key_groups);
    buffer_uvarint(out, definition->parallelism);
    buffer_uvarint(out, definition->task_count);
    buffer_uvarint(out, definition->rounds);
    put_bytes(out, definition->outline);
    put_signed(out, definition->after_cut);
    put_bytes(out, leat_str(base->stem));
    put_bytes(out, base->outline);
    buffer_uvarint(out, base->count);
    for (size_t i = 0; i < base->count; i++)
        put_signed(out, base->offsets[i]);
}

void note_encode(const struct note *note, struct buffer *out)
{
    buffer_u8(out, JOB_FORMAT_VERSION);
    buffer_uvarint(out, note->kind);
    put_signed(out, note->time_ms);
    buffer_u64(out, note->lineage);
    if (note->kind == NOTE_DEFINE) {
        encode_definition(&note->definition, out);
        return;
    }
    buffer_uvarint(out, note->cut_kind);
    buffer_uvarint(out, note->parallelism);
    put_signed(out, note->cut);
    buffer_uvarint(out, note->task);
    buffer_uvarint(out, note->rounds);
    put_signed(out, note->offset);
}

static uint32_t take_from_one(struct reader *in, uint32_t most, const char *field)
{
    uint32_t value = take_up_to(in, most, field);
    if (value == 0)
        reader_fail(in, field);
    return value;
}

static void decode_definition(struct reader *in, struct arena *arena, struct definition *definition)
{
    struct base *base = &definition->base;
    definition->generation = take_from_one(in, UINT32_MAX, "generation");
    definition->lineage = reader_u64(in, "lineage");
    definition->seed = reader_u64(in, "seed");
    definition->key_groups = take_from_one(in, KEY_GROUPS_MAX, "key groups");
    definition->parallelism = take_from_one(in, definition->key_groups, "parallelism");
    definition->task_count = take_from_one(in, TASKS_MAX, "tasks");
    definition->rounds = take_from_one(in, UINT32_MAX, "rounds");
    definition->outline = arena_copy(arena, take_bytes(in, "outline"));
    definition->after_cut = take_signed(in, "cut");
    base->stem = take_text(in, arena, "base");
    base->outline = arena_copy(arena, take_bytes(in, "base's outline"));
    base->count = take_count(in, "base's tasks");
    int64_t *offsets = ARENA_NEW(arena, int64_t, base->count);
    for (size_t i = 0; i < base->count; i++)
        offsets[i] = take_signed(in, "base's offsets");
    base->offsets = offsets;
}

leat_status note_decode(leat_bytes value, struct arena *arena, struct note *note, leat_error *err)
{
    struct reader in = reader_of(value);
    *note = (struct note){0};
    LEAT_TRY(take_version(&in, WHAT, err));
    note->kind = (enum note_kind)take_up_to(&in, NOTE_FORGET, "kind");
    note->time_ms = take_signed(&in, "time");
    note->lineage = reader_u64(&in, "lineage");
    if (note->kind == NOTE_DEFINE) {
        decode_definition(&in, arena, &note->definition);
        return take_end(&in, WHAT, err);
    }
    note->cut_kind = (enum cut_kind)take_up_to(&in, CUT_END, "kind of cut");
    note->parallelism = take_up_to(&in, KEY_GROUPS_MAX, "parallelism");
    note->cut = take_signed(&in, "cut");
    note->task = take_up_to(&in, TASKS_MAX, "task");
    note->rounds = take_up_to(&in, UINT32_MAX, "rounds");
    note->offset = take_signed(&in, "offset");
    return take_end(&in, WHAT, err);
}
