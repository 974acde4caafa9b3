#include "client/stream/job/ledger.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

static void drop_cuts(struct generation *generation)
{
    for (size_t i = 0; i < generation->cuts.count; i++)
        free(generation->cuts.items[i].offsets);
    generation->cuts.count = 0;
}

static void free_progress(struct ledger *ledger)
{
    free(ledger->cut.offsets);
    free(ledger->rounds);
    free(ledger->finished);
}

void ledger_clear(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->generations.count; i++) {
        struct generation *generation = ledger->generations.items[i];
        drop_cuts(generation);
        free(generation->cuts.items);
        arena_free(&generation->arena);
        free(generation);
    }
    free((void *)ledger->generations.items);
    free_progress(ledger);
    *ledger = (struct ledger){0};
}

struct generation *ledger_current(const struct ledger *ledger)
{
    size_t count = ledger->generations.count;
    return count == 0 ? NULL : ledger->generations.items[count - 1];
}

/* Takes the arena if the note fits. */
static void define(struct ledger *ledger, const struct note *note, struct arena *arena)
{
    const struct definition *definition = &note->definition;
    if (definition->generation != ledger->generations.count + 1 ||
        (definition->after_cut != NO_CUT &&
         (!(ledger->halted || ledger->cutting) || ledger->cut.id != definition->after_cut)))
        return;
    struct generation *generation = NEW(struct generation);
    *generation = (struct generation){*definition, note->time_ms, .arena = *arena};
    *arena = (struct arena){0};
    *VECTOR_PUSH(&ledger->generations) = generation;
    free_progress(ledger);
    ledger->cutting = ledger->halted = false;
    ledger->cut = (struct cut){.offsets = mem_zalloc(definition->task_count, sizeof(int64_t))};
    ledger->rounds = mem_zalloc(definition->task_count, sizeof *ledger->rounds);
    ledger->finished = mem_zalloc(definition->task_count, sizeof *ledger->finished);
    ledger->least_rounds = ledger->finished_count = 0;
}

static void open_cut(struct ledger *ledger, const struct note *note, int64_t offset)
{
    if (ledger->halted || (ledger->cutting && note->cut_kind < ledger->cut.kind))
        return;
    if (!ledger->cutting) {
        size_t task_count = ledger_current(ledger)->definition.task_count;
        memset(ledger->rounds, 0, task_count * sizeof *ledger->rounds);
        ledger->least_rounds = 0;
        ledger->cut.id = offset;
        ledger->cutting = true;
    }
    ledger->cut.kind = note->cut_kind;
    ledger->cut.parallelism = note->parallelism;
    ledger->cut.time_ms = note->time_ms;
}

static void complete_cut(struct ledger *ledger, struct generation *generation)
{
    size_t size = generation->definition.task_count * sizeof(int64_t);
    if (generation->cuts.count == LEDGER_CUTS_MAX) {
        free(generation->cuts.items->offsets);
        memmove(generation->cuts.items, generation->cuts.items + 1,
                --generation->cuts.count * sizeof(struct cut));
    }
    struct cut *cut = VECTOR_PUSH(&generation->cuts);
    *cut = ledger->cut;
    cut->offsets = memcpy(mem_alloc(size), ledger->cut.offsets, size);
    ledger->cutting = false;
    ledger->halted = cut->kind != CUT_MARK;
}

static void note_reached(struct ledger *ledger, const struct note *note)
{
    struct generation *generation = ledger_current(ledger);
    const struct definition *definition = &generation->definition;
    if (!ledger->cutting || note->cut != ledger->cut.id || note->rounds > definition->rounds ||
        note->rounds <= ledger->rounds[note->task])
        return;
    ledger->rounds[note->task] = note->rounds;
    ledger->cut.offsets[note->task] = note->offset;
    ledger->cut.time_ms = MAX(ledger->cut.time_ms, note->time_ms);
    ledger->least_rounds = definition->rounds;
    for (size_t i = 0; i < definition->task_count; i++)
        ledger->least_rounds = MIN(ledger->least_rounds, ledger->rounds[i]);
    if (ledger->least_rounds == definition->rounds)
        complete_cut(ledger, generation);
}

static void forget(struct ledger *ledger, const struct note *note)
{
    if (note->rounds != ledger->generations.count) /* A reset since then may need it. */
        return;
    for (size_t i = 0; i + 1 < ledger->generations.count; i++) {
        struct generation *generation = ledger->generations.items[i];
        if (generation->definition.lineage == note->lineage) {
            generation->forgotten = true;
            drop_cuts(generation);
        }
    }
}

static void apply(struct ledger *ledger, const struct note *note, int64_t offset,
                  struct arena *arena)
{
    const struct generation *current = ledger_current(ledger);
    if (note->kind != NOTE_DEFINE && note->kind != NOTE_FORGET &&
        (current == NULL || note->lineage != current->definition.lineage ||
         note->task >= current->definition.task_count))
        return;
    switch (note->kind) {
    case NOTE_DEFINE:
        define(ledger, note, arena);
        break;
    case NOTE_CUT:
        open_cut(ledger, note, offset);
        break;
    case NOTE_REACHED:
        note_reached(ledger, note);
        break;
    case NOTE_RESUME:
        if (note->cut == ledger->cut.id)
            ledger->cutting = ledger->halted = false;
        break;
    case NOTE_FINISHED:
        ledger->finished_count += !ledger->finished[note->task];
        ledger->finished[note->task] = true;
        break;
    case NOTE_FORGET:
        forget(ledger, note);
        break;
    }
}

leat_status ledger_apply(struct ledger *ledger, const leat_record *record, leat_error *err)
{
    struct arena arena = {0};
    struct note note;
    leat_error error;
    leat_status status = note_decode(record->value, &arena, &note, &error);
    if (status == LEAT_OK) {
        apply(ledger, &note, record->offset, &arena);
        ledger->next_offset = record->offset + 1;
    }
    arena_free(&arena);
    if (status == LEAT_OK)
        return LEAT_OK;
    error_wrap(&error, "offset %" PRId64, record->offset);
    return error_copy(err, &error);
}
