/* Finding the point for a place in the input. Generations are searched from the last back, and each
 * from its end. The functions give LEAT_AGAIN where the search should go on. */
#include "client/stream/manage/point.h"

#include "common/base/error.h"

struct search {
    struct desk *desk;
    struct landmarks landmarks;
    struct point *point;
};

/* An input that cannot be asked where a time lies is judged by when the snapshot was taken. */
static leat_status judge_input(struct search *search, const struct input_status *input,
                               int64_t time_ms)
{
    leat_where where = search->landmarks.where;
    int64_t offset = where.value;
    if (input_is_local(input))
        LEAT_TRY(landmarks_find(&search->landmarks, search->desk, input, &offset));
    else if (where.kind == LEAT_AT_TIME)
        return time_ms <= where.value ? LEAT_OK : LEAT_AGAIN;
    else if (where.kind != LEAT_AT_OFFSET || input->partition < 0)
        return error_set(&search->desk->error, LEAT_INVALID,
                         "%s reads %s, which is no topic of this cluster; give a time instead",
                         input->source, input->input);
    return offset == LEAT_NO_OFFSET || input->next_offset <= offset ? LEAT_OK : LEAT_AGAIN;
}

static leat_status judge_task(struct search *search, const struct task_status *status,
                              int64_t time_ms)
{
    for (size_t i = 0; search->landmarks.where.kind != LEAT_LATEST && i < status->input_count; i++)
        LEAT_TRY(judge_input(search, &status->inputs[i], time_ms));
    return LEAT_OK;
}

/* LEAT_OUT_OF_RANGE if it is not kept. */
static leat_status try_point(struct search *search, struct point point)
{
    LEAT_TRY(point_load(search->desk, &point));
    for (size_t task = 0; task < point.base.count; task++)
        LEAT_TRY(judge_task(search, &point.statuses[task], point.time_ms));
    *search->point = point;
    return LEAT_OK;
}

static leat_status search_cuts(struct search *search, const struct generation *generation)
{
    leat_status status = LEAT_AGAIN;
    for (size_t i = generation->cuts.count; status == LEAT_AGAIN && i-- > 0;)
        status = try_point(search,
                           point_of(search->desk, generation, generation->cuts.items[i].offsets));
    return status;
}

/* Offsets only rise. So a snapshot is early enough if a status of its epoch, or a later one, is. */
struct sifting {
    struct search *search;
    uint64_t early_epoch;
    bool found;
    int64_t offset;
};

static leat_status sift(struct desk *desk, void *context, const struct epoch_entry *entry,
                        int64_t offset)
{
    struct sifting *sifting = context;
    struct arena arena = {0};
    struct task_status task;
    struct manifest manifest = {0};
    leat_status status = LEAT_AGAIN;
    if (entry->status.size > 0)
        status = task_status_decode(entry->status, &arena, &task, &desk->error);
    if (status == LEAT_OK)
        status = judge_task(sifting->search, &task, entry->time_ms);
    arena_free(&arena);
    if (status == LEAT_OK)
        sifting->early_epoch = MAX(sifting->early_epoch, entry->epoch);
    LEAT_TRY(status == LEAT_AGAIN ? LEAT_OK : status);
    if (entry->manifest.size == 0)
        return LEAT_OK;
    status = manifest_decode(entry->manifest, &manifest, &desk->error);
    if (status == LEAT_OK && manifest.epoch <= sifting->early_epoch) {
        sifting->found = true;
        sifting->offset = offset;
    }
    manifest_free(&manifest);
    return status;
}

/* Any snapshot of a lone task is a point. */
static leat_status search_log(struct search *search, const struct generation *generation)
{
    struct desk *desk = search->desk;
    struct epoch_logs logs;
    struct sifting sifting = {.search = search};
    LEAT_TRY(epoch_logs_open(&logs, desk,
                             generation_stem(desk->name, generation->definition.lineage).text));
    LEAT_TRY(epoch_logs_read_back(&logs, 0, sift, &sifting, &sifting.found));
    return sifting.found ? try_point(search, point_of(desk, generation, &sifting.offset))
                         : LEAT_AGAIN;
}

/* A named snapshot is no point of the job's: the name may since have been given to another. */
static leat_status search_generation(struct search *search, const struct generation *generation)
{
    const struct definition *definition = &generation->definition;
    if (generation->forgotten || definition_is_vacant(definition))
        return LEAT_AGAIN;
    leat_status status = definition->parallelism == 1 ? search_log(search, generation)
                                                      : search_cuts(search, generation);
    if ((status == LEAT_AGAIN || status == LEAT_OUT_OF_RANGE) && definition->base.count > 0 &&
        strncmp(definition->base.stem, JOB_PREFIX, strlen(JOB_PREFIX)) == 0)
        status = try_point(search, point_of(search->desk, generation, NULL));
    return status == LEAT_OUT_OF_RANGE ? LEAT_AGAIN : status;
}

leat_status point_find(struct desk *desk, leat_where where, struct point *point)
{
    LEAT_TRY(desk_await_commits(desk));
    struct search search = {desk, {.where = where}, point};
    leat_status status = LEAT_AGAIN;
    for (size_t i = desk->ledger.generations.count; status == LEAT_AGAIN && i-- > 0;)
        status = search_generation(&search, desk->ledger.generations.items[i]);
    landmarks_free(&search.landmarks);
    if (status != LEAT_AGAIN)
        return status;
    return error_set(&desk->error, LEAT_OUT_OF_RANGE, "it has kept no snapshot of all its tasks%s",
                     where.kind == LEAT_LATEST ? "" : " from there or before");
}
