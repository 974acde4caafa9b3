/* Recovery: fence, read the epoch log, load the snapshot, replay. A stint that has yet to be
 * granted its task reads and loads meanwhile, and keeps that state if the manifest is still the
 * last. */
#include "client/stream/job/stint_private.h"

#include "client/consumer/insider.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"

#include <inttypes.h>

#define LOOK_AGAIN_MS 20
#define TRANSACTION_SLACK_MS 30000

static leat_status connect_couriers(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    const leat_job *job = posting->job;
    struct job_name id = task_transactional_id(job->name, stint->settings.task);
    leat_options options = *job->client;
    int64_t slack_ms = MIN(options.transaction_timeout_ms, TRANSACTION_SLACK_MS);
    options.transaction_timeout_ms = MAX(options.transaction_timeout_ms, job->epoch_ms + slack_ms);
    LEAT_TRY(courier_open(&stint->main, posting->site, job->brokers, &options, id.text,
                          RECEIPT_SHUFFLE + posting->definition->task_count, stint->bell, err));
    stint->main.holds_back = stint->moment->now_ms < stint->slow_until_ms;
    return courier_open(&stint->spare, posting->site, job->brokers, &options, NULL, CHAIN_COUNT,
                        stint->bell, err);
}

static leat_status await_grant(struct stint *stint, leat_error *err)
{
    if (stint->main.client == NULL)
        LEAT_TRY(connect_couriers(stint, err));
    if (!stint->orders->granted && !stint->warmed) {
        stint->warmed = true;
        stint->phase = PHASE_SURVEY;
        return LEAT_OK;
    }
    if (!stint->orders->granted)
        return LEAT_AGAIN;
    if (consumer_confirmations(stint->posting->member) < stint->confirmations) {
        moment_wake(stint->moment, LOOK_AGAIN_MS);
        return LEAT_AGAIN;
    }
    logbook_free(&stint->book);
    stint->ledger_offset = LEAT_NO_OFFSET;
    return stint_enter(stint, PHASE_FENCE, STEP_FENCING);
}

static leat_status fence(struct stint *stint, leat_error *err)
{
    leat_status status = leat_begin_transaction(stint->main.client, 0, err);
    LEAT_TRY(stint_judge(stint, status == LEAT_TIMEOUT ? LEAT_AGAIN : status, err));
    stint->fenced = true;
    return stint_enter(stint, PHASE_CATCH_UP, STEP_FENCED);
}

/* G3 */
static leat_status catch_up(struct stint *stint, leat_error *err)
{
    if (stint->ledger_offset == LEAT_NO_OFFSET) {
        struct question question = question_of_end(stint->posting->control.text, 0);
        LEAT_TRY(inquire(&stint->inquiry, stint->spare.client, &question, stint->moment, err));
        stint->ledger_offset = stint->inquiry.offset;
    }
    if (stint->orders->ledger_offset < stint->ledger_offset || stint->orders->superseded)
        return LEAT_AGAIN;
    stint->phase = PHASE_SURVEY;
    return LEAT_OK;
}

static leat_status survey(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    const struct definition *definition = posting->definition;
    struct logbook *book = &stint->book;
    LEAT_TRY(logbook_read_last(book, stint->main.client, posting->epochs.text, stint->settings.task,
                               stint->fenced, stint->moment, err));
    if (stint->state != NULL && stint->loaded_offset == book->manifest_offset)
        return stint_enter(stint, PHASE_OPEN, STEP_SURVEYED);
    stint_drop_state(stint);
    stint->loaded_offset = book->manifest_offset;
    stint->settings.continues = book->manifest_offset != LEAT_NO_OFFSET;
    if (!stint->settings.continues && definition->base.count > 0)
        LEAT_TRY(plan_check_outline(posting->pipeline, definition->base.outline,
                                    posting->job->drop_state, err));
    stint->state = state_new(definition->key_groups, definition->seed);
    stint->restorer =
        restorer_new(posting, stint->main.client, &stint->settings,
                     stint->settings.continues ? &book->manifest : NULL, stint->state);
    return stint_enter(stint, PHASE_LOAD, STEP_SURVEYED);
}

static leat_status load(struct stint *stint, leat_error *err)
{
    leat_status status = restorer_step(stint->restorer, stint->moment, err);
    uint64_t limit = (uint64_t)stint->posting->pipeline->options.max_state_bytes;
    if ((status == LEAT_OK || status == LEAT_AGAIN) && state_bytes(stint->state) > limit)
        return error_set(
            err, LEAT_FULL,
            "the job's stored state needs more than max_state_bytes, which is %" PRIu64, limit);
    LEAT_TRY(status);
    restorer_free(stint->restorer);
    stint->restorer = NULL;
    return stint_enter(stint, stint->fenced ? PHASE_OPEN : PHASE_WAIT, STEP_LOADED);
}

static leat_status open_inputs(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    for (size_t i = 0; i < posting->pipeline->vertices.count; i++) {
        const struct vertex *vertex = posting->pipeline->vertices.items[i];
        struct op *op = flow_operator(stint->flow, vertex);
        if (op != NULL && vertex->type == &topic_source_type)
            LEAT_TRY(inlet_open(posting, &stint->journal, CONTAINER_OF(op, struct source, op),
                                stint->main.client, stint->bell, VECTOR_PUSH(&stint->inlets), err));
    }
    if (!posting_shuffles(posting))
        return LEAT_OK;
    parcel_writer_open(&stint->shuffled, posting, &stint->main, RECEIPT_SHUFFLE, &stint->share);
    return parcel_reader_open(&stint->parcels, stint->main.client, posting->shuffle.text,
                              stint->settings.task, stint->book.manifest.shuffle, err);
}

static leat_status open_flow(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    LEAT_TRY(flow_open(&stint->settings, stint->state, &stint->flow, err));
    if (stint->settings.continues || posting->definition->base.count > 0)
        flow_commit(stint->flow);
    LEAT_TRY(flow_status(stint->flow, err));
    stint->journal = (struct journal){.flow = stint->flow, .sums = true};
    LEAT_TRY(open_inputs(stint, err));

    stint->has_manifest = stint->settings.continues;
    stint->needs_snapshot = !stint->has_manifest;
    stint->log_offset = stint->book.scanner.offset;
    trimmer_open(&stint->trimmer, posting, stint->spare.client, stint->settings.task,
                 stint->moment);
    if (stint->has_manifest)
        trimmer_note_manifest(&stint->trimmer, &stint->book.manifest);
    archivist_open(&stint->archivist, posting, &stint->spare, &stint->share, &stint->book.manifest);
    stint->replayer = replayer_new(posting, &stint->journal, stint->inlets.items,
                                   stint->inlets.count, &stint->parcels);
    stint->phase = PHASE_REPLAY;
    return LEAT_OK;
}

static leat_status replay(struct stint *stint, leat_error *err)
{
    const struct clock *clock = stint->posting->site->clock;
    for (size_t i = 0; i < stint->inlets.count; i++)
        LEAT_TRY(inlet_verify(stint->inlets.items[i], stint->moment, err));
    stint->muted = stint->replayed < stint->book.entries.count;
    flow_set_replaying(stint->flow, stint->muted);
    if (!stint->muted) {
        stint->phase = PHASE_ENLIST;
        return LEAT_OK;
    }
    int64_t start_us = clock_now_us(clock);
    leat_status status = replayer_step(stint->replayer, stint->book.entries.items[stint->replayed],
                                       &stint->needs_snapshot, err);
    stint->replay_us += clock_now_us(clock) - start_us;
    LEAT_TRY(status);
    stint->replayed++;
    return stint_enter(stint, PHASE_REPLAY, STEP_REPLAYED);
}

/* A generation's first epoch lists the splits even in a cut, since that comes before its rounds. */
static leat_status enlist(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    struct journal *journal = &stint->journal;
    journal->sums = journal->writes =
        !posting->job->no_replay && plan_is_repeatable(posting->pipeline, &stint->share);
    if (!stint->has_manifest) {
        journal->due_ms = stint->moment->wall_ms;
        journal_tick(journal, false);
    }
    bool lists = !stint->has_manifest || !stint_is_held(stint);
    for (size_t i = 0; lists && i < stint->inlets.count; i++)
        LEAT_TRY(inlet_enlist(stint->inlets.items[i], stint->moment, err));
    if (stint->replayed > 0)
        stint->snapshot_at_ms = stint->moment->now_ms + posting->job->snapshot_interval_ms;
    if (stint->has_manifest)
        LOG_INFO(posting->logger,
                 "job %s: task %" PRIu32 " goes on from epoch %" PRIu64 ", after replaying %zu",
                 posting->job->name, stint->settings.task, stint->book.last_epoch, stint->replayed);
    replayer_free(stint->replayer);
    stint->replayer = NULL;
    logbook_free(&stint->book);
    stint->attendant =
        control_attach(posting->pipeline, stint->flow, stint->bell.ring, stint->bell.context);
    control_publish(stint->attendant);
    return stint_enter(stint, PHASE_RUN, STEP_RECOVERED);
}

leat_status stint_recover(struct stint *stint, leat_error *err)
{
    static leat_status (*const phases[PHASE_RUN])(struct stint *, leat_error *) = {
        [PHASE_WAIT] = await_grant, [PHASE_FENCE] = fence,   [PHASE_CATCH_UP] = catch_up,
        [PHASE_SURVEY] = survey,    [PHASE_LOAD] = load,     [PHASE_OPEN] = open_flow,
        [PHASE_REPLAY] = replay,    [PHASE_ENLIST] = enlist,
    };
    bool is_warming = !stint->fenced && stint->phase >= PHASE_SURVEY;
    leat_status status = phases[stint->phase](stint, err);
    if (!is_warming || status == LEAT_OK || status == LEAT_AGAIN)
        return status;
    /* The task's owner may have trimmed what was being read. Any true fault will show again. */
    stint_drop_state(stint);
    stint->phase = PHASE_WAIT;
    return LEAT_OK;
}
