#include "client/stream/manage/point.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

struct loading {
    int64_t offset; /* Of the entry with the manifest. */
    leat_bytes manifest;
    uint64_t epoch; /* Of the entry that `status` is from. */
    uint64_t wanted_epoch;
    leat_bytes status;
};

static leat_status take_manifest(struct desk *desk, void *context, const struct epoch_entry *entry,
                                 int64_t offset)
{
    struct loading *loading = context;
    if (offset == loading->offset) {
        loading->manifest = arena_copy(&desk->arena, entry->manifest);
        loading->status = arena_copy(&desk->arena, entry->status);
        loading->epoch = entry->epoch;
    }
    return LEAT_END;
}

static leat_status take_status(struct desk *desk, void *context, const struct epoch_entry *entry,
                               int64_t offset)
{
    (void)offset;
    struct loading *loading = context;
    if (entry->epoch == loading->wanted_epoch && entry->status.size > 0)
        loading->status = arena_copy(&desk->arena, entry->status);
    return entry->epoch < loading->wanted_epoch ? LEAT_OK : LEAT_END;
}

static leat_status refuse_gone(struct desk *desk, const char *topic, uint32_t task)
{
    return error_set(&desk->error, LEAT_OUT_OF_RANGE,
                     "the snapshot of task %" PRIu32 " is no longer in %s", task, topic);
}

static leat_status check_chunks(struct desk *desk, const struct manifest *manifest, uint32_t task,
                                const char *topic, leat_offsets starts)
{
    for (enum chain_kind kind = 0; kind < CHAIN_COUNT; kind++) {
        const struct chain *chain = &manifest->chains[kind];
        struct chain_place start = chain_start(chain);
        size_t partition = (size_t)chain_partition(task, kind);
        if (start.position < chain->end.position &&
            (partition >= starts.count || start.offset < starts.items[partition].offset))
            return refuse_gone(desk, topic, task);
    }
    return LEAT_OK;
}

static leat_status load_task(const struct epoch_logs *logs, const char *state, leat_offsets starts,
                             uint32_t task, struct point *point)
{
    struct desk *desk = logs->desk;
    struct loading loading = {.offset = point->base.offsets[task]};
    if (task < logs->starts.count && loading.offset >= logs->starts.items[task].offset)
        LEAT_TRY(epoch_logs_read(logs, task, loading.offset, take_manifest, &loading));
    if (loading.manifest.size == 0)
        return refuse_gone(desk, logs->topic.text, task);

    struct manifest manifest = {0};
    leat_status status = manifest_decode(loading.manifest, &manifest, &desk->error);
    if (status == LEAT_OK)
        status = check_chunks(desk, &manifest, task, state, starts);
    loading.wanted_epoch = manifest.epoch;
    if (status == LEAT_OK && manifest.epoch < loading.epoch)
        status = epoch_logs_read(logs, task, manifest.log_offset, take_status, &loading);
    point->time_ms = MAX(point->time_ms, manifest.time_ms);
    point->manifests[task] = loading.manifest;
    manifest_free(&manifest);
    LEAT_TRY(status);
    return task_status_decode(loading.status, &desk->arena, &point->statuses[task], &desk->error);
}

leat_status point_load(struct desk *desk, struct point *point)
{
    struct epoch_logs logs;
    struct job_name state = stem_topic(point->base.stem, TOPIC_STATE);
    leat_offsets starts = {0};
    LEAT_TRY(epoch_logs_open(&logs, desk, point->base.stem));
    leat_status status = desk_find(desk, state.text, leat_at(LEAT_EARLIEST, 0), false, &starts);
    LEAT_TRY(status == LEAT_NOT_FOUND ? LEAT_OK : status);
    point->manifests = ARENA_NEW(&desk->arena, leat_bytes, point->base.count);
    point->statuses = ARENA_NEW(&desk->arena, struct task_status, point->base.count);
    for (uint32_t task = 0; task < point->base.count; task++)
        LEAT_TRY(load_task(&logs, state.text, starts, task, point));
    return LEAT_OK;
}

struct point point_of(struct desk *desk, const struct generation *generation,
                      const int64_t *offsets)
{
    const struct definition *definition = &generation->definition;
    if (offsets == NULL)
        return (struct point){.base = definition->base};
    struct job_name stem = generation_stem(desk->name, definition->lineage);
    size_t size = definition->task_count * sizeof *offsets;
    return (struct point){.base = {(const char *)arena_copy(&desk->arena, leat_str(stem.text)).data,
                                   definition->outline, definition->task_count,
                                   memcpy(arena_alloc(&desk->arena, size), offsets, size)}};
}

leat_status desk_read_standing(struct desk *desk, struct standing *standing)
{
    const struct generation *current = ledger_current(&desk->ledger);
    *standing = (struct standing){0};
    if (current == NULL)
        return LEAT_OK;
    LEAT_TRY(desk_read_news(desk, &standing->news));
    standing->status_count = current->definition.task_count;
    standing->statuses = ARENA_NEW(&desk->arena, struct task_status, standing->status_count);
    for (size_t task = 0; task < standing->status_count; task++) {
        standing->statuses[task] = standing->news[task].status;
        standing->has_begun |= standing->news[task].found;
    }
    if (standing->has_begun || current->definition.base.count == 0)
        return LEAT_OK;
    struct point base = point_of(desk, current, NULL);
    leat_status status = point_load(desk, &base);
    if (status == LEAT_OK) {
        standing->statuses = base.statuses;
        standing->status_count = base.base.count;
    }
    return status == LEAT_OUT_OF_RANGE ? LEAT_OK : status;
}

leat_status landmarks_find(struct landmarks *landmarks, struct desk *desk,
                           const struct input_status *input, int64_t *offset)
{
    size_t at = 0;
    while (at < landmarks->topics.count &&
           strcmp(landmarks->topics.items[at].topic, input->input) != 0)
        at++;
    if (at == landmarks->topics.count) {
        struct landmark found = {
            .topic = (const char *)arena_copy(&desk->arena, leat_str(input->input)).data};
        leat_status status = desk_find(desk, found.topic, landmarks->where, true, &found.offsets);
        LEAT_TRY(status == LEAT_NOT_FOUND ? LEAT_OK : status);
        *VECTOR_PUSH(&landmarks->topics) = found;
    }
    leat_offsets offsets = landmarks->topics.items[at].offsets;
    *offset = (size_t)input->partition < offsets.count ? offsets.items[input->partition].offset
                                                       : LEAT_NO_OFFSET;
    return LEAT_OK;
}

void landmarks_free(struct landmarks *landmarks)
{
    free(landmarks->topics.items);
}
