/* Stopping, rescaling and deleting a job. */
#include "client/stream/manage/steer.h"

#include "common/base/error.h"

#include <inttypes.h>

struct request {
    enum cut_kind kind;
    uint32_t parallelism;
    size_t generation; /* That the cuts from `first_cut` on are looked for in. */
    int64_t first_cut;
    int64_t opened_cut; /* By this request, or NO_CUT. */
};

/* The processes go on from most cuts at once, so it is looked for among those that are complete. */
static bool is_met(struct desk *desk, const struct request *request, struct point *point)
{
    const struct ledger *ledger = &desk->ledger;
    for (size_t i = request->generation; i < ledger->generations.count; i++) {
        const struct generation *generation = ledger->generations.items[i];
        for (size_t j = 0; j < generation->cuts.count; j++) {
            const struct cut *cut = &generation->cuts.items[j];
            if (cut->id >= request->first_cut && cut->kind >= request->kind &&
                (request->kind != CUT_RESCALE || cut->kind != CUT_RESCALE ||
                 cut->parallelism == request->parallelism)) {
                *point = point_of(desk, generation, cut->offsets);
                return true;
            }
        }
    }
    return false;
}

static bool is_under_way(const struct ledger *ledger, const struct request *request)
{
    const struct cut *cut = &ledger->cut;
    if (cut->kind == CUT_RESCALE && request->kind == CUT_RESCALE && ledger->cutting)
        return cut->parallelism == request->parallelism;
    return ledger->halted || (ledger->cutting && cut->kind >= request->kind);
}

static leat_status pursue(struct desk *desk, struct request *request, int64_t deadline_ms,
                          struct point *point)
{
    const struct ledger *ledger = &desk->ledger;
    while (!is_met(desk, request, point)) {
        if (desk_process_count(desk) == 0)
            return LEAT_END;
        if (!is_under_way(ledger, request)) {
            LEAT_TRY(desk_note(desk, (struct note){.kind = NOTE_CUT,
                                                   .cut_kind = request->kind,
                                                   .parallelism = request->parallelism}));
            request->opened_cut = ledger->cutting ? ledger->cut.id : ledger->next_offset;
            LEAT_TRY(desk_catch_up(desk));
            request->opened_cut = ledger->cut.id;
        }
        LEAT_TRY(desk_wait(desk, deadline_ms));
    }
    return LEAT_OK;
}

leat_status desk_ask_for_cut(struct desk *desk, enum cut_kind kind, uint32_t parallelism,
                             int64_t deadline_ms, struct point *point)
{
    const struct ledger *ledger = &desk->ledger;
    if (ledger_current(ledger) == NULL)
        return LEAT_END;
    struct request request = {
        kind, parallelism, ledger->generations.count - 1,
        ledger->cutting || ledger->halted ? ledger->cut.id : ledger->next_offset, NO_CUT};
    leat_status status = pursue(desk, &request, deadline_ms, point);
    if (status == LEAT_TIMEOUT)
        error_set(&desk->error, status,
                  "it has not drained in the time allowed, and goes on as it was; `leat job "
                  "describe %s` shows when each task last committed",
                  desk->name);
    if (status == LEAT_OK || request.opened_cut == NO_CUT)
        return status;
    /* Its sources wait for as long as the cut is open. */
    leat_error cause = desk->error;
    LEAT_TRY(desk_note(desk, (struct note){.kind = NOTE_RESUME, .cut = request.opened_cut}));
    desk->error = cause;
    return status;
}

static leat_status stop(struct desk *desk, int64_t deadline_ms)
{
    struct point point;
    leat_status status = desk_ask_for_cut(desk, CUT_STOP, 0, deadline_ms, &point);
    /* A process that starts later resumes it, and is not waited for. */
    while (status == LEAT_OK && desk->ledger.halted && desk_process_count(desk) > 0) {
        status = desk_wait(desk, deadline_ms);
        if (status == LEAT_TIMEOUT)
            error_set(&desk->error, status,
                      "it has drained, but not all of its processes have ended");
    }
    return status == LEAT_END ? LEAT_OK : status;
}

leat_status leat_stop_job(leat_client *client, const char *job, int64_t timeout_ms, leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_job(&desk, client, job);
    if (status == LEAT_OK)
        status = stop(&desk, desk_deadline_ms(&desk, timeout_ms));
    return desk_close(&desk, status, "stop job", err);
}

static leat_status refuse_idle(struct desk *desk)
{
    return error_set(&desk->error, LEAT_INVALID,
                     "it is not running; start it with the parallelism that it is to have");
}

static leat_status rescale(struct desk *desk, int32_t parallelism, int64_t deadline_ms)
{
    const struct ledger *ledger = &desk->ledger;
    const struct definition *current = desk_definition(desk);
    if (current == NULL || desk_process_count(desk) == 0)
        return refuse_idle(desk);
    if (parallelism < 1 || (uint32_t)parallelism > current->key_groups)
        return error_set(&desk->error, LEAT_INVALID,
                         "its parallelism can be from 1 to its %" PRIu32
                         " key groups, not %" PRId32,
                         current->key_groups, parallelism);
    if (current->parallelism == (uint32_t)parallelism && !ledger->cutting && !ledger->halted)
        return LEAT_OK;
    struct point point;
    leat_status status =
        desk_ask_for_cut(desk, CUT_RESCALE, (uint32_t)parallelism, deadline_ms, &point);
    LEAT_TRY(status == LEAT_END ? refuse_idle(desk) : status);
    while (ledger->halted) {
        if (ledger->cut.kind != CUT_RESCALE || desk_process_count(desk) == 0)
            return refuse_idle(desk);
        LEAT_TRY(desk_wait(desk, deadline_ms));
    }
    if (desk_definition(desk)->parallelism == (uint32_t)parallelism)
        return LEAT_OK;
    return error_set(&desk->error, LEAT_INVALID,
                     "its processes have gone on at a parallelism of %" PRIu32
                     "; their log says why",
                     desk_definition(desk)->parallelism);
}

leat_status leat_rescale_job(leat_client *client, const char *job, int32_t parallelism,
                             int64_t timeout_ms, leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_job(&desk, client, job);
    if (status == LEAT_OK)
        status = rescale(&desk, parallelism, desk_deadline_ms(&desk, timeout_ms));
    return desk_close(&desk, status, "rescale job", err);
}

static leat_status delete_generations(struct desk *desk)
{
    for (size_t i = 0; i < desk->ledger.generations.count; i++) {
        const struct definition *definition = &desk->ledger.generations.items[i]->definition;
        struct job_name stem = generation_stem(desk->name, definition->lineage);
        for (enum job_topic topic = TOPIC_EPOCHS; topic <= TOPIC_SHUFFLE; topic++)
            LEAT_TRY(desk_delete_topic(desk, stem.text, topic));
    }
    return LEAT_OK;
}

/* With no ledger to go by, the topics are known by their names. None has fewer partitions than its
 * generation has tasks. */
static leat_status delete_by_name(struct desk *desk)
{
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(desk->client, NULL, &topics, &desk->error));
    size_t task_count = 0;
    for (size_t i = 0; i < topics->count; i++)
        if (is_generation_topic(desk->name, topics->items[i]->name))
            task_count = MAX(task_count, topics->items[i]->partition_count);
    leat_status status = desk_fence_tasks(desk, (uint32_t)task_count);
    for (size_t i = 0; i < topics->count && status == LEAT_OK; i++) {
        if (is_generation_topic(desk->name, topics->items[i]->name))
            status = leat_delete_topic(desk->client, topics->items[i]->name, &desk->error);
        status = status == LEAT_NOT_FOUND ? LEAT_OK : status;
    }
    leat_free(topics);
    return status;
}

/* It is emptied first, so that a job whose deletion is cut short has no part of a state. */
static leat_status delete_job(struct desk *desk, int64_t wait_ms)
{
    LEAT_TRY(desk_await_rest(desk, wait_ms));
    /* The brokers refuse this if a process has joined meanwhile. */
    leat_status status = leat_delete_group(desk->client, desk->name, &desk->error);
    LEAT_TRY(status == LEAT_NOT_FOUND ? LEAT_OK : status);
    if (!desk->unreadable && desk_definition(desk) != NULL)
        LEAT_TRY(desk_vacate(desk, (struct base){0}));
    LEAT_TRY(desk->unreadable ? delete_by_name(desk) : delete_generations(desk));
    return desk_delete_topic(desk, job_stem(desk->name).text, TOPIC_CONTROL);
}

leat_status leat_delete_job(leat_client *client, const char *job, int64_t wait_ms, leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_any_job(&desk, client, job);
    if (status == LEAT_OK)
        status = delete_job(&desk, wait_ms);
    return desk_close(&desk, status, "delete job", err);
}
