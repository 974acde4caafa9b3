/* Listing and describing jobs. */
#include "client/core/result.h"
#include "client/stream/manage/point.h"

#include <stdlib.h>

static leat_job_state state_of(const struct desk *desk)
{
    const struct ledger *ledger = &desk->ledger;
    const struct definition *current = desk_definition(desk);
    bool has_cut = ledger->cutting || ledger->halted;
    if (desk->unreadable)
        return LEAT_JOB_UNREADABLE;
    if (ledger->halted && ledger->cut.kind == CUT_END)
        return LEAT_JOB_FINISHED;
    if (current != NULL && definition_is_vacant(current))
        return LEAT_JOB_RESET;
    if (desk_process_count(desk) == 0)
        return LEAT_JOB_STOPPED;
    if (has_cut && ledger->cut.kind == CUT_STOP)
        return LEAT_JOB_STOPPING;
    return has_cut && ledger->cut.kind == CUT_RESCALE ? LEAT_JOB_RESCALING : LEAT_JOB_RUNNING;
}

static void fill_process(void *result, const leat_member *member, const char *epochs,
                         leat_job_process *process)
{
    /* Kafka gives "/127.0.0.1", which is how Java prints an address. */
    *process = (leat_job_process){
        .id = result_text(result, leat_str(member->id)),
        .client_id = result_text(result, leat_str(member->client_id)),
        .host = result_text(result, leat_str(member->host + (member->host[0] == '/'))),
        .tasks = ARENA_NEW(result_arena(result), int32_t, member->assignment.count)};
    for (size_t i = 0; i < member->assignment.count; i++)
        if (strcmp(member->assignment.items[i].topic, epochs) == 0)
            process->tasks[process->task_count++] = member->assignment.items[i].partition;
}

static void fill_summary(void *result, const struct desk *desk, leat_job_info *info)
{
    const struct definition *current = desk_definition(desk);
    struct job_name stem = generation_stem(desk->name, current == NULL ? 0 : current->lineage);
    size_t count = desk_process_count(desk);
    *info = (leat_job_info){.name = result_text(result, leat_str(desk->name)),
                            .state = state_of(desk),
                            .parallelism = current == NULL ? 0 : (int32_t)current->parallelism,
                            .process_count = count,
                            .processes = RESULT_LIST(result, leat_job_process, count)};
    for (size_t i = 0; i < count; i++)
        fill_process(result, desk->group->members[i], stem_topic(stem.text, TOPIC_EPOCHS).text,
                     info->processes[i]);
}

static leat_status list_job(leat_client *client, const char *name, leat_jobs *jobs, leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_any_job(&desk, client, name);
    if (status == LEAT_OK)
        fill_summary(jobs, &desk, jobs->items[jobs->count++]);
    /* It may have been deleted since it was listed. */
    return desk_close(&desk, status == LEAT_NOT_FOUND ? LEAT_OK : status, "read job", err);
}

leat_status leat_list_jobs(leat_client *client, leat_jobs **result, leat_error *err)
{
    leat_jobs *jobs = result_new(sizeof *jobs);
    struct name_list names = {0};
    leat_status status = desk_list_names(client, JOB_PREFIX, result_arena(jobs), &names, err);
    jobs->items = RESULT_LIST(jobs, leat_job_info, names.count);
    for (size_t i = 0; i < names.count && status == LEAT_OK; i++)
        status = list_job(client, names.items[i], jobs, err);
    *result = status == LEAT_OK ? jobs : NULL;
    if (status != LEAT_OK)
        leat_free(jobs);
    return status;
}

static void add_operator(leat_job_info *info, const struct operator_status *said)
{
    size_t at = 0;
    while (at < info->operator_count && strcmp(info->operators[at]->name, said->name) != 0)
        at++;
    leat_job_operator *total = info->operators[at];
    if (at == info->operator_count) {
        info->operator_count++;
        total->name = result_text(info, leat_str(said->name));
        total->watermark_ms = said->watermark_ms;
    }
    total->rows_in += said->rows_in;
    total->rows_out += said->rows_out;
    total->filtered += said->filtered;
    total->late += said->late;
    total->bad += said->bad;
    total->state_bytes += said->state_bytes;
    total->watermark_ms = MIN(total->watermark_ms, said->watermark_ms);
}

static leat_status add_input(struct desk *desk, struct landmarks *ends,
                             const struct input_status *said, int32_t task, leat_job_info *info)
{
    leat_job_input *input = info->inputs[info->input_count++];
    *input = (leat_job_input){.source = result_text(info, leat_str(said->source)),
                              .name = result_text(info, leat_str(said->input)),
                              .partition = said->partition,
                              .task = task,
                              .offset = said->next_offset,
                              .end_offset = said->end_offset,
                              .lag_records = LEAT_NO_OFFSET,
                              .watermark_ms = said->watermark_ms,
                              .holds_time_back = said->flags & INPUT_HOLDS_TIME_BACK,
                              .idle = said->flags & INPUT_IDLE,
                              .ended = said->flags & INPUT_ENDED,
                              .elsewhere = said->flags & INPUT_ELSEWHERE};
    if (input_is_local(said))
        LEAT_TRY(landmarks_find(ends, desk, said, &input->end_offset));
    if (input->ended)
        input->lag_records = 0;
    else if (input->offset >= 0 && input->end_offset >= 0)
        input->lag_records = MAX(input->end_offset - input->offset, 0);
    info->lag_records += MAX(input->lag_records, 0);
    return LEAT_OK;
}

static int compare_inputs(const void *a, const void *b)
{
    const leat_job_input *first = *(leat_job_input *const *)a;
    const leat_job_input *second = *(leat_job_input *const *)b;
    int order = strcmp(first->source, second->source);
    order = order != 0 ? order : strcmp(first->name, second->name);
    return order != 0
               ? order
               : (first->partition > second->partition) - (first->partition < second->partition);
}

/* Each task has named its own. Of a source's, the one that is furthest behind remains. */
static void choose_laggards(leat_job_info *info)
{
    leat_job_input *laggard = NULL;
    for (size_t i = 0; i < info->input_count; i++) {
        leat_job_input *input = info->inputs[i];
        if (!input->holds_time_back)
            continue;
        bool are_rivals = laggard != NULL && strcmp(laggard->source, input->source) == 0;
        if (are_rivals && laggard->watermark_ms <= input->watermark_ms) {
            input->holds_time_back = false;
            continue;
        }
        if (are_rivals)
            laggard->holds_time_back = false;
        laggard = input;
    }
}

static void fill_tasks(const struct desk *desk, const struct standing *standing,
                       leat_job_info *info)
{
    const struct definition *current = desk_definition(desk);
    info->task_count = current == NULL ? 0 : current->task_count;
    info->tasks = RESULT_LIST(info, leat_job_task, info->task_count);
    for (size_t task = 0; task < info->task_count; task++) {
        const struct task_news *news = &standing->news[task];
        bool has_stage = news->found && news->status.stage <= INT32_MAX;
        *info->tasks[task] = (leat_job_task){.stage = has_stage ? (int32_t)news->status.stage : -1,
                                             .epoch = (int64_t)news->epoch,
                                             .committed_ms = news->found ? news->time_ms : -1,
                                             .state_bytes = news->status.state_bytes};
    }
}

static leat_status fill_details(struct desk *desk, struct landmarks *ends, leat_job_info *info)
{
    struct standing standing;
    LEAT_TRY(desk_read_standing(desk, &standing));
    fill_tasks(desk, &standing, info);
    size_t operator_count = 0;
    size_t input_count = 0;
    for (size_t task = 0; task < standing.status_count; task++) {
        operator_count += standing.statuses[task].operator_count;
        input_count += standing.statuses[task].input_count;
    }
    info->operators = RESULT_LIST(info, leat_job_operator, operator_count);
    info->inputs = RESULT_LIST(info, leat_job_input, input_count);
    for (size_t task = 0; task < standing.status_count; task++) {
        const struct task_status *status = &standing.statuses[task];
        info->state_bytes += status->state_bytes;
        for (size_t i = 0; i < status->operator_count; i++)
            add_operator(info, &status->operators[i]);
        for (size_t i = 0; i < status->input_count; i++)
            LEAT_TRY(add_input(desk, ends, &status->inputs[i],
                               standing.has_begun ? (int32_t)task : -1, info));
    }
    qsort((void *)info->inputs, info->input_count, sizeof(leat_job_input *), compare_inputs);
    choose_laggards(info);
    return LEAT_OK;
}

leat_status leat_describe_job(leat_client *client, const char *job, leat_job_info **result,
                              leat_error *err)
{
    struct desk desk;
    struct landmarks ends = {.where = {LEAT_LATEST, 0}};
    leat_job_info *info = result_new(sizeof *info);
    leat_status status = desk_open_job(&desk, client, job);
    if (status == LEAT_OK) {
        fill_summary(info, &desk, info);
        status = fill_details(&desk, &ends, info);
    }
    landmarks_free(&ends);
    *result = status == LEAT_OK ? info : NULL;
    if (status != LEAT_OK)
        leat_free(info);
    return desk_close(&desk, status, "describe job", err);
}
