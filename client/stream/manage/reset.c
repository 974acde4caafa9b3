/* Rewinding a job. The one note that does it is written last, so a refusal changes nothing. */
#include "client/core/offsets.h"
#include "client/core/options.h"
#include "client/core/result.h"
#include "client/stream/manage/point.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

static leat_status check_input(struct desk *desk, struct landmarks *starts,
                               const struct input_status *input)
{
    if (!input_is_local(input) || (input->flags & INPUT_ENDED) || input->next_offset < 0)
        return LEAT_OK;
    int64_t start;
    LEAT_TRY(landmarks_find(starts, desk, input, &start));
    if (start <= input->next_offset)
        return LEAT_OK;
    return error_set(&desk->error, LEAT_OUT_OF_RANGE,
                     "the snapshot needs %s-%" PRId32 " from offset %" PRId64
                     ", but that now starts at %" PRId64,
                     input->input, input->partition, input->next_offset, start);
}

static leat_status choose_point(struct desk *desk, leat_where where, struct point *point)
{
    *point = (struct point){0};
    if (where.kind == LEAT_EARLIEST)
        return LEAT_OK;
    struct landmarks starts = {.where = {LEAT_EARLIEST, 0}};
    leat_status status = point_find(desk, where, point);
    for (size_t task = 0; status == LEAT_OK && task < point->base.count; task++)
        for (size_t i = 0; status == LEAT_OK && i < point->statuses[task].input_count; i++)
            status = check_input(desk, &starts, &point->statuses[task].inputs[i]);
    landmarks_free(&starts);
    if (status != LEAT_OUT_OF_RANGE)
        return status;
    leat_error cause = desk->error;
    return error_set(&desk->error, status, "%s; a reset to earliest starts from an empty state",
                     cause.message);
}

static size_t count_inputs(const struct task_status *statuses, size_t count)
{
    size_t total = 0;
    for (size_t task = 0; task < count; task++)
        total += statuses[task].input_count;
    return total;
}

static void add_inputs(leat_rewound *result, const struct task_status *statuses, size_t count,
                       bool are_new)
{
    for (size_t task = 0; task < count; task++) {
        for (size_t i = 0; i < statuses[task].input_count; i++) {
            const struct input_status *said = &statuses[task].inputs[i];
            *result->inputs[result->input_count++] =
                (leat_rewound_input){result_text(result, leat_str(said->source)),
                                     result_text(result, leat_str(said->input)), said->partition,
                                     are_new ? LEAT_NO_OFFSET : said->next_offset,
                                     are_new ? said->next_offset : LEAT_NO_OFFSET};
        }
    }
}

static int compare_rewound(const void *a, const void *b)
{
    const leat_rewound_input *first = *(leat_rewound_input *const *)a;
    const leat_rewound_input *second = *(leat_rewound_input *const *)b;
    leat_offset places[] = {offset_of(first->name, first->partition, 0),
                            offset_of(second->name, second->partition, 0)};
    int order = strcmp(first->source, second->source);
    return order != 0 ? order : offsets_compare(&places[0], &places[1]);
}

static void fill_result(const struct standing *old, const struct point *point, leat_rewound *result)
{
    size_t count = count_inputs(old->statuses, old->status_count) +
                   count_inputs(point->statuses, point->base.count);
    result->snapshot_ms = point->base.count == 0 ? -1 : point->time_ms;
    result->inputs = RESULT_LIST(result, leat_rewound_input, count);
    add_inputs(result, old->statuses, old->status_count, false);
    add_inputs(result, point->statuses, point->base.count, true);
    leat_rewound_input **inputs = result->inputs;
    qsort((void *)inputs, count, sizeof(leat_rewound_input *), compare_rewound);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 ||
            compare_rewound((const void *)&inputs[kept - 1], (const void *)&inputs[i]) != 0)
            inputs[kept++] = inputs[i];
        leat_rewound_input *merged = inputs[kept - 1];
        merged->old_offset = MAX(merged->old_offset, inputs[i]->old_offset);
        merged->new_offset = MAX(merged->new_offset, inputs[i]->new_offset);
    }
    result->input_count = kept;
}

/* The job does not read these back, but tools that measure lag do. */
static leat_status rewind_group(struct desk *desk, const struct point *point)
{
    leat_offset *offsets =
        ARENA_NEW(&desk->arena, leat_offset, count_inputs(point->statuses, point->base.count));
    size_t count = 0;
    for (size_t task = 0; task < point->base.count; task++) {
        for (size_t i = 0; i < point->statuses[task].input_count; i++) {
            const struct input_status *input = &point->statuses[task].inputs[i];
            if (input_is_local(input) && input->next_offset >= 0)
                offsets[count++] = offset_of(input->input, input->partition, input->next_offset);
        }
    }
    offsets_sort(offsets, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) /* Two sources may read one partition. */
        if (kept == 0 || offsets_compare(&offsets[kept - 1], &offsets[i]) != 0)
            offsets[kept++] = offsets[i];

    leat_status status = leat_delete_group(desk->client, desk->name, &desk->error);
    if ((status == LEAT_OK || status == LEAT_NOT_FOUND) && kept > 0)
        status = leat_set_group_offsets(desk->client, desk->name, offsets, kept, &desk->error);
    /* A process that has started since will commit its own. */
    if (status == LEAT_OK || status == LEAT_NOT_FOUND || status == LEAT_BUSY)
        return LEAT_OK;
    return error_wrap(&desk->error, "it has been reset, but its group still shows other offsets");
}

static leat_status reset(struct desk *desk, const leat_reset *given, leat_rewound *result)
{
    leat_reset options;
    LEAT_TRY(options_copy("leat_reset", given, &options, sizeof options, &desk->error));
    LEAT_TRY(where_check(options.to, &desk->error));
    if (!options.dry_run)
        LEAT_TRY(desk_await_rest(desk, options.wait_ms));
    struct standing old;
    struct point point;
    LEAT_TRY(choose_point(desk, options.to, &point));
    /* A reset is the way out of a damaged log, whose offsets are then not known. */
    leat_status status = desk_read_standing(desk, &old);
    if (status == LEAT_CORRUPT)
        old = (struct standing){0};
    LEAT_TRY(status == LEAT_CORRUPT ? LEAT_OK : status);
    fill_result(&old, &point, result);
    if (options.dry_run || desk_definition(desk) == NULL)
        return LEAT_OK;
    LEAT_TRY(desk_vacate(desk, point.base));
    return rewind_group(desk, &point);
}

leat_status leat_reset_job(leat_client *client, const char *job, const leat_reset *options,
                           leat_rewound **result, leat_error *err)
{
    struct desk desk;
    leat_rewound *rewound = result_new(sizeof *rewound);
    leat_status status = desk_open_job(&desk, client, job);
    if (status == LEAT_OK)
        status = reset(&desk, options, rewound);
    *result = status == LEAT_OK ? rewound : NULL;
    if (status != LEAT_OK)
        leat_free(rewound);
    return desk_close(&desk, status, "reset job", err);
}
