/* Feeding the flow, and deciding when an epoch ends. */
#include "client/stream/job/stint_private.h"

#include "client/stream/run/control.h"

#define SLICE_US 4000 /* Then the thread's other tasks have their turn. */
#define ROUNDS_IN_A_SLICE 256
#define EVENT_BYTES_MAX ((size_t)256 << 10)
#define LONGEST_SLEEP_MS 60000 /* The wall clock may jump. */

/* Of output that waits for the epoch to end. */
static bool is_full(const struct stint *stint)
{
    size_t bytes = stint->withheld.bytes + (stint->main.holds_back ? stint->main.queue.bytes : 0);
    return bytes >= (size_t)stint->posting->job->client->buffer_bytes;
}

static bool is_clogged(const struct stint *stint)
{
    return is_full(stint) || (stint->main.queue.count > 0 && !stint->main.holds_back) ||
           (stint->settings.guarantee != LEAT_EXACTLY_ONCE && stint->spare.queue.count > 0);
}

static leat_status drain(struct stint *stint, struct courier *courier, leat_error *err)
{
    leat_status status = stint_judge(stint, courier_drain(courier, err), err);
    return status == LEAT_AGAIN ? LEAT_OK : status;
}

/* Whether the round that the task has yet to end may begin. */
static bool follow_cut(struct stint *stint)
{
    const struct orders *orders = stint->orders;
    if (orders->cutting && orders->cut != stint->cut) {
        stint->cut = orders->cut;
        stint->rounds = orders->rounds;
        stint->round_end_offset = LEAT_NO_OFFSET;
        inquiry_end(&stint->inquiry);
    }
    return orders->cutting && stint->rounds < stint->posting->definition->rounds &&
           orders->least_rounds >= stint->rounds;
}

/* G2 */
static leat_status judge_round(struct stint *stint, bool *is_over, leat_error *err)
{
    *is_over = stint->rounds == 0;
    if (*is_over)
        return LEAT_OK;
    if (stint->round_end_offset == LEAT_NO_OFFSET) {
        struct question question =
            question_of_end(stint->posting->shuffle.text, (int32_t)stint->settings.task);
        leat_status status =
            inquire(&stint->inquiry, stint->spare.client, &question, stint->moment, err);
        if (status != LEAT_OK)
            return status == LEAT_AGAIN ? LEAT_OK : status;
        stint->round_end_offset = stint->inquiry.offset;
    }
    *is_over = parcel_reader_place(&stint->parcels).offset >= stint->round_end_offset;
    return LEAT_OK;
}

static leat_status note_fed(leat_status status, bool *fed)
{
    *fed |= status == LEAT_OK;
    return status == LEAT_AGAIN ? LEAT_OK : status;
}

static leat_status take_parcel(struct stint *stint, leat_error *err)
{
    leat_bytes parcel;
    LEAT_TRY(parcel_reader_next(&stint->parcels, INT64_MAX, &parcel, err));
    journal_parcel(&stint->journal, parcel);
    return LEAT_OK;
}

/* One batch from each input. A task stops taking parcels only for the sake of a later stage, so no
 * ring of tasks can wait for each other. */
static leat_status feed_once(struct stint *stint, bool *fed, leat_error *err)
{
    uint64_t limit = (uint64_t)stint->posting->job->max_backlog_bytes;
    bool held = stint_is_held(stint);
    stint->polls = !held && !stint->journal.writes;
    stint->polls_sources = !held && stint->shuffled.unread_bytes < limit;
    if (posting_shuffles(stint->posting) && stint->shuffled.later_bytes < limit)
        LEAT_TRY(note_fed(take_parcel(stint, err), fed));
    for (size_t i = 0; stint->polls_sources && i < stint->inlets.count; i++)
        LEAT_TRY(note_fed(inlet_feed(stint->inlets.items[i], err), fed));
    if (stint->polls) {
        journal_tick(&stint->journal, false);
        *fed |= flow_poll(stint->flow, stint->polls_sources) == POLL_AGAIN;
    }
    return flow_status(stint->flow, err);
}

static leat_status feed(struct stint *stint, bool *fed, leat_error *err)
{
    const struct clock *clock = stint->posting->site->clock;
    int64_t start_us = clock_now_us(clock);
    int64_t spent_us = 0;
    if (!stint_is_held(stint) && flow_wake_ms(stint->flow) <= stint->moment->wall_ms) {
        journal_tick(&stint->journal, true);
        *fed = true;
    }
    bool more = true;
    for (size_t i = 0; more && i < ROUNDS_IN_A_SLICE && spent_us < SLICE_US && !is_clogged(stint);
         i++) {
        more = false;
        LEAT_TRY(feed_once(stint, &more, err));
        *fed |= more;
        spent_us = clock_now_us(clock) - start_us;
    }
    if (more)
        moment_wake(stint->moment, 0);
    stint->replay_us += *fed ? spent_us : 0;
    return LEAT_OK;
}

static leat_status take_input(struct stint *stint, bool *fed, leat_error *err)
{
    struct moment *moment = stint->moment;
    bool held = stint_is_held(stint);
    stint->polls = false;
    stint->journal.due_ms = held ? stint->journal.clock_ms : moment->wall_ms;
    for (size_t i = 0; !held && i < stint->inlets.count; i++)
        LEAT_TRY(inlet_enlist(stint->inlets.items[i], moment, err));
    if (is_clogged(stint))
        return LEAT_OK;
    LEAT_TRY(feed(stint, fed, err));
    for (size_t i = 0; !held && i < stint->inlets.count; i++)
        LEAT_TRY(inlet_review(stint->inlets.items[i], moment, err));
    int64_t wake_ms = flow_wake_ms(stint->flow);
    if (!held && wake_ms != END_OF_TIME)
        moment_wake(moment, wake_ms <= moment->wall_ms
                                ? 0
                                : MIN(wake_ms - moment->wall_ms, LONGEST_SLEEP_MS));
    return flow_status(stint->flow, err);
}

static bool has_changed(struct stint *stint)
{
    for (size_t i = 0; i < stint->inlets.count; i++) {
        stint->needs_snapshot |= stint->inlets.items[i]->reshaped;
        stint->inlets.items[i]->reshaped = false;
    }
    return stint->needs_snapshot || stint->journal.has_input || flow_has_changed(stint->flow);
}

/* An epoch with nothing in it commits nothing, unless a snapshot or a status has been waiting. */
static leat_status is_epoch_due(struct stint *stint, bool *due, leat_error *err)
{
    struct moment *moment = stint->moment;
    *due = has_changed(stint) || stint->journal.events.size >= EVENT_BYTES_MAX ||
           moment_due(moment, stint->snapshot_at_ms) || moment_due(moment, stint->status_at_ms);
    if (!*due && stint->archivist.pending) {
        leat_status status = stint_judge(stint, courier_flush(&stint->spare, err), err);
        *due = status == LEAT_OK;
        LEAT_TRY(status == LEAT_AGAIN ? LEAT_OK : status);
    }
    *due = *due && (is_full(stint) || moment_due(moment, stint->epoch_at_ms));
    return LEAT_OK;
}

static leat_status end_epoch(struct stint *stint, struct ending ending, leat_error *err)
{
    stint->ending = ending;
    stint->epoch_at_ms = stint->moment->now_ms + stint->posting->job->epoch_ms;
    if (!ending.settles && !has_changed(stint))
        stint->ending.is_empty = true;
    flow_end_epoch(stint->flow);
    LEAT_TRY(flow_status(stint->flow, err));
    return stint_enter(stint, PHASE_SNAPSHOT, STEP_EPOCH_ENDED);
}

static leat_status release(struct stint *stint, leat_error *err)
{
    if ((stint->orders->holding || stint->orders->halted) && !stint->wound_down) {
        stint->wound_down = true;
        flow_wind_down(stint->flow);
    }
    if (has_changed(stint) || stint->archivist.pending || stint->snapshot_at_ms != NEVER)
        return end_epoch(stint, (struct ending){.settles = true}, err);
    LEAT_TRY(stint_judge(stint, courier_flush(&stint->spare, err), err));
    stint->phase = PHASE_RELEASED;
    return LEAT_OK;
}

leat_status stint_run(struct stint *stint, leat_error *err)
{
    const struct orders *orders = stint->orders;
    struct site *site = stint->posting->site;
    if (orders->superseded)
        return LEAT_AGAIN;
    /* A generation's first epoch reads nothing, so that whatever fails later has a snapshot. */
    if (!stint->has_manifest)
        return end_epoch(stint, (struct ending){.settles = true}, err);
    if (orders->releasing)
        return release(stint, err);
    LEAT_TRY(drain(stint, &stint->main, err));
    LEAT_TRY(drain(stint, &stint->spare, err));
    if (posting_shuffles(stint->posting))
        LEAT_TRY(parcel_writer_step(&stint->shuffled, stint->moment, err));

    bool fed = false;
    bool due = false;
    bool in_round = follow_cut(stint);
    LEAT_TRY(take_input(stint, &fed, err));
    if (fed)
        site_note(site, stint->settings.task, STEP_FED);
    if (site->frozen)
        return LEAT_OK;
    if (in_round)
        LEAT_TRY(judge_round(stint, &due, err));
    if (due) {
        bool is_last = stint->rounds + 1 == stint->posting->definition->rounds;
        if (is_last && orders->cuts_to_stop)
            flow_wind_down(stint->flow);
        return end_epoch(stint, (struct ending){.settles = is_last, .ends_round = true}, err);
    }
    if (!stint->told_finished && !orders->finished && flow_is_finished(stint->flow))
        return end_epoch(stint, (struct ending){.settles = true, .finishes = true}, err);
    LEAT_TRY(is_epoch_due(stint, &due, err));
    if (due)
        return end_epoch(stint, (struct ending){0}, err);
    if (!stint_is_held(stint))
        trimmer_step(&stint->trimmer, stint->moment);
    return LEAT_AGAIN;
}
