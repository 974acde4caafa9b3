#include "client/stream/job/crew_private.h"

#include "client/core/wait.h"
#include "client/stream/job/tuning.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"

#include <stdlib.h>

#define LEDGER_FETCH_BYTES ((int64_t)1 << 20)
#define RECEIPT_NOTE 0

leat_status crew_new(struct site *site, leat_pipeline *pipeline, const leat_job *job,
                     const struct bell *bells, struct crew **result, leat_error *err)
{
    struct crew *crew = NEW(struct crew);
    size_t bell_bytes = ((size_t)job->threads + 1) * sizeof *bells;
    crew->site = site;
    crew->pipeline = pipeline;
    crew->bells = memcpy(mem_alloc(bell_bytes), bells, bell_bytes);
    crew->started_ms = clock_now_ms(site->clock);
    crew->first_end_offset = LEAT_NO_OFFSET;
    pthread_mutex_init(&crew->lock, NULL);
    plan_outline(pipeline, &crew->outline);
    leat_status status = job_settle(job, &crew->job, &crew->options, err);
    if (status == LEAT_OK) {
        crew->control = stem_topic(job_stem(job->name).text, TOPIC_CONTROL);
        status = courier_open(&crew->courier, site, job->brokers, &crew->options, NULL, 1, bells[0],
                              err);
    }
    if (status == LEAT_OK)
        *result = crew;
    else
        crew_free(crew);
    return status;
}

/* The client closes the consumers. The members among them leave the group, unless it is killed. */
static void hang_up(struct crew *crew)
{
    sealer_free(crew->sealer);
    crew->sealer = NULL;
    inquiry_end(&crew->inquiry);
    inquiry_end(&crew->sweeping);
    lookout_close(&crew->lookout);
    crew->posting.member = NULL;
    courier_close(&crew->courier);
}

void crew_free(struct crew *crew)
{
    if (crew == NULL)
        return;
    for (size_t i = 0; i < crew->slot_count; i++)
        stint_free(crew->slots[i].stint);
    hang_up(crew);
    crew_unpost(crew);
    ledger_clear(&crew->ledger);
    restarts_free(&crew->restarts);
    buffer_free(&crew->outline);
    pthread_mutex_destroy(&crew->lock);
    free(crew->bells);
    free(crew);
}

size_t crew_workers_wanted(const struct crew *crew)
{
    return MIN((size_t)crew->job.threads, crew->slot_count);
}

static leat_status check_contact(struct crew *crew, leat_error *err)
{
    leat_client *client = crew->courier.client;
    leat_status status = LEAT_OK;
    client_lock(client);
    if (client->metadata.answered == 0 && !crew->options.connect_later &&
        moment_due(crew->moment, crew->started_ms + crew->options.connect_timeout_ms))
        status = scouts_explain_silence(&client->metadata.scouts, err);
    client_unlock(client);
    return status;
}

static leat_status open_ledger(struct crew *crew, leat_error *err)
{
    leat_client *client = crew->courier.client;
    struct question question = {INQUIRE_CREATE, crew->control.text, .partition_count = 1,
                                .replicas = (int16_t)crew->job.replicas};
    if (!crew->has_control) {
        LEAT_TRY(check_contact(crew, err));
        LEAT_TRY(inquire(&crew->inquiry, client, &question, crew->moment, err));
        crew->has_control = true;
    }
    question = question_of_end(crew->control.text, 0);
    LEAT_TRY(inquire(&crew->inquiry, client, &question, crew->moment, err));
    crew->first_end_offset = crew->inquiry.offset;
    lookout_open(&crew->lookout, client, crew->control.text);
    return scanner_seek(&crew->scanner, client, crew->control.text, 0, 0, LEDGER_FETCH_BYTES, err);
}

static leat_status read_ledger(struct crew *crew, leat_error *err)
{
    if (crew->first_end_offset == LEAT_NO_OFFSET)
        LEAT_TRY(open_ledger(crew, err));
    if (lookout_poll(&crew->lookout) && crew->lookout.topics.items->partition_count == 0)
        return error_set(err, LEAT_NOT_FOUND, "it has been deleted");
    int64_t offset = crew->ledger.next_offset;
    leat_status status;
    const leat_record *record;
    while ((status = scanner_next(&crew->scanner, INT64_MAX, &record, err)) == LEAT_OK) {
        pthread_mutex_lock(&crew->lock);
        status = ledger_apply(&crew->ledger, record, err);
        pthread_mutex_unlock(&crew->lock);
        LEAT_TRY(status);
    }
    if (crew->ledger.next_offset != offset)
        crew_ring_workers(crew);
    return status == LEAT_AGAIN && crew->ledger.next_offset >= crew->first_end_offset ? LEAT_OK
                                                                                      : status;
}

leat_status crew_note(struct crew *crew, struct note note, leat_error *err)
{
    const struct generation *current = ledger_current(&crew->ledger);
    note.time_ms = crew->moment->wall_ms;
    if (note.kind != NOTE_FORGET && current != NULL)
        note.lineage = current->definition.lineage;
    LEAT_TRY(courier_put_note(&crew->courier, crew->control.text, &note, RECEIPT_NOTE, err));
    crew->noting = true;
    return moment_yield(crew->moment);
}

/* Every note follows from the ledger, so one that was not stored is simply made again. */
static leat_status await_note(struct crew *crew, leat_error *err)
{
    if (!crew->noting)
        return LEAT_OK;
    leat_status status = courier_flush(&crew->courier, err);
    LEAT_TRY(status == LEAT_NETWORK ? LEAT_OK : status);
    crew->noting = crew->ledger.next_offset <= courier_receipt(&crew->courier, RECEIPT_NOTE);
    return crew->noting ? LEAT_AGAIN : LEAT_OK;
}

static int64_t last_complete_cut(const struct crew *crew)
{
    const struct generation *current = ledger_current(&crew->ledger);
    return current == NULL || current->cuts.count == 0
               ? NO_CUT
               : current->cuts.items[current->cuts.count - 1].id;
}

static void enter_stop(struct crew *crew, enum stop_phase phase)
{
    pthread_mutex_lock(&crew->lock);
    crew->stop = phase;
    pthread_mutex_unlock(&crew->lock);
    crew->stop_by_ms = crew->moment->now_ms + crew->job.stop_timeout_ms;
    crew->last_cut = last_complete_cut(crew);
    crew_ring_workers(crew);
}

/* A process that stops takes the job to a cut, and keeps its own tasks there. So once all have
 * stopped, nothing is in flight and the pipeline can be edited. */
static leat_status follow_stop(struct crew *crew, leat_error *err)
{
    if (crew->stop == STOP_NONE && control_is_stopped(crew->pipeline)) {
        bool drains = false;
        for (uint32_t task = 0; task < crew->slot_count && posting_shuffles(&crew->posting); task++)
            drains |= crew_has_live(crew, task);
        enter_stop(crew, drains ? STOP_DRAINING : STOP_RELEASING);
    }
    if (crew->stop == STOP_DRAINING &&
        (crew->ledger.halted || last_complete_cut(crew) != crew->last_cut ||
         moment_due(crew->moment, crew->stop_by_ms)))
        enter_stop(crew, STOP_RELEASING);
    if (crew->stop != STOP_RELEASING)
        return LEAT_OK;
    if (crew_dismiss(crew, SLOT_RELEASE))
        return client_stopped_error(err);
    if (moment_due(crew->moment, crew->stop_by_ms))
        return error_set(err, LEAT_TIMEOUT,
                         "stopped without a last commit, which took longer than stop_timeout_ms; "
                         "the next run goes on from the one before");
    return LEAT_OK;
}

static leat_status follow_halt(struct crew *crew, leat_error *err)
{
    const struct cut *cut = &crew->ledger.cut;
    if (cut->kind == CUT_END)
        return LEAT_END;
    if (cut->kind != CUT_RESCALE)
        return error_set(err, LEAT_STOPPED, "stopped on request");
    if (layout_check(crew->pipeline, cut->parallelism, err) == LEAT_OK)
        return crew_carry_on(crew, cut->parallelism, err);
    LOG_WARNING(&crew->pipeline->logger, "job %s is not rescaled: %s", crew->job.name,
                err->message);
    return crew_note(crew, (struct note){.kind = NOTE_RESUME, .cut = cut->id}, err);
}

static leat_status steer(struct crew *crew, leat_error *err)
{
    const struct ledger *ledger = &crew->ledger;
    if (ledger->halted)
        return follow_halt(crew, err);
    if (ledger->cutting)
        return LEAT_OK;
    if (ledger->finished_count == crew->slot_count)
        return crew_note(crew, (struct note){.kind = NOTE_CUT, .cut_kind = CUT_END}, err);
    if (crew->stop == STOP_DRAINING)
        return crew_note(crew, (struct note){.kind = NOTE_CUT, .cut_kind = CUT_MARK}, err);
    return crew->stop == STOP_NONE && crew_has_live(crew, 0) ? crew_keep_up(crew, err) : LEAT_OK;
}

static leat_status follow_generation(struct crew *crew, leat_error *err)
{
    const struct definition *current = &ledger_current(&crew->ledger)->definition;
    if (crew->posting.definition != NULL && crew->posting.definition != current) {
        if (!crew_dismiss(crew, SLOT_DROP))
            return LEAT_AGAIN;
        crew_unpost(crew);
    }
    if (definition_is_vacant(current))
        return error_set(err, LEAT_FENCED, "it has been reset or deleted");
    if (!bytes_equal(current->outline, buffer_bytes(&crew->outline)))
        return error_set(err, LEAT_FENCED, "a process with another pipeline has taken it over");
    if (crew->posting.member != NULL)
        return LEAT_OK;
    LEAT_TRY(crew_post(crew, err));
    LEAT_TRY(crew_join(crew, err));
    site_note(crew->site, NO_TASK, STEP_CREATED);
    return moment_yield(crew->moment);
}

/* LEAT_END once the job has finished. */
static leat_status advance(struct crew *crew, leat_error *err)
{
    leat_status status = read_ledger(crew, err);
    LEAT_TRY(status == LEAT_AGAIN ? LEAT_OK : status);
    if (crew->posting.member != NULL)
        LEAT_TRY(crew_keep_seat(crew, err));
    LEAT_TRY(follow_stop(crew, err));
    LEAT_TRY(status);
    LEAT_TRY(await_note(crew, err));
    if (!crew->adopted)
        LEAT_TRY(crew_adopt(crew, err));
    LEAT_TRY(follow_generation(crew, err));
    return steer(crew, err);
}

leat_status crew_step(struct crew *crew, struct moment *moment, leat_error *err)
{
    crew->moment = moment;
    if (!crew->ending) {
        leat_error error = {0};
        leat_status status = advance(crew, &error);
        if (status == LEAT_OK || status == LEAT_AGAIN)
            return LEAT_AGAIN;
        if (status != LEAT_END) {
            error_wrap(&error, "job %s", crew->job.name);
            crew->outcome = error;
        }
        pthread_mutex_lock(&crew->lock);
        crew->ending = true;
        pthread_mutex_unlock(&crew->lock);
    }
    if (!crew_dismiss(crew, SLOT_DROP))
        return LEAT_AGAIN;
    hang_up(crew);
    return crew->outcome.status == LEAT_OK ? LEAT_OK : error_copy(err, &crew->outcome);
}
