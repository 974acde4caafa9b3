/* From the end of an epoch to the start of the next. */
#include "client/stream/job/stint_private.h"

#include "client/consumer/insider.h"
#include "client/producer/transaction.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"

#include <stdlib.h>

#define STATUS_EVERY_MS 1000
#define LOOK_AGAIN_MS 10
/* What a replay costs beyond the flow's own time. */
#define FETCHED_BYTES_IN_A_US 1024
#define ENTRY_US 50

static bool can_be_replayed(const struct stint *stint)
{
    for (size_t i = 0; i < stint->inlets.count; i++)
        if (!inlet_is_repeatable(stint->inlets.items[i]))
            return false;
    return stint->journal.writes && !stint->needs_snapshot;
}

/* A snapshot that only spares a replay is stored while later epochs go on. But if the next falls
 * due meanwhile, the task waits, and so slows to the pace at which its state can be stored. */
static leat_status take_snapshot(struct stint *stint, leat_error *err)
{
    const leat_job *job = stint->posting->job;
    struct archivist *archivist = &stint->archivist;
    struct ending *ending = &stint->ending;
    int64_t now_ms = stint->moment->now_ms;
    stint->replay_us += ENTRY_US + (int64_t)(stint->journal.input_bytes / FETCHED_BYTES_IN_A_US);
    /* The first results after a recovery do not wait for one. */
    bool is_due = (stint->has_entered && stint->replay_us / 1000 >= job->replay_budget_ms) ||
                  now_ms >= stint->snapshot_at_ms;
    ending->settles |= !can_be_replayed(stint) || (is_due && archivist->pending);
    if (!ending->settles && !is_due) {
        if (stint->snapshot_at_ms == NEVER && (!ending->is_empty || stint->journal.events.size > 0))
            stint->snapshot_at_ms = now_ms + job->snapshot_interval_ms;
        stint->phase = PHASE_STORE;
        return LEAT_OK;
    }
    LEAT_TRY(stint_judge(stint, archivist_take(archivist, stint->state, err), err));
    archivist->manifest.epoch = flow_epoch(stint->flow);
    archivist->manifest.time_ms = stint->moment->wall_ms;
    archivist->manifest.log_offset = stint->log_offset;
    archivist->manifest.shuffle = parcel_reader_place(&stint->parcels);
    stint->needs_snapshot = false;
    stint->replay_us = 0;
    stint->snapshot_at_ms = NEVER;
    return stint_enter(stint, PHASE_STORE, STEP_SNAPSHOT_TAKEN);
}

/* S3. Output that is at least once is acknowledged before the commit too. */
static leat_status await_store(struct stint *stint, leat_error *err)
{
    struct ending *ending = &stint->ending;
    bool must = ending->settles || stint->settings.guarantee == LEAT_AT_LEAST_ONCE;
    leat_status drained = stint_judge(stint, courier_drain(&stint->main, err), err);
    LEAT_TRY(drained == LEAT_AGAIN ? LEAT_OK : drained);
    leat_status status = stint_judge(stint, courier_flush(&stint->spare, err), err);
    LEAT_TRY(status == LEAT_AGAIN && !must ? LEAT_OK : status);
    ending->has_manifest = status == LEAT_OK && stint->archivist.pending;
    if (ending->has_manifest)
        return stint_enter(stint, PHASE_ENTER, STEP_SNAPSHOT_STORED);
    stint->phase = PHASE_ENTER;
    return LEAT_OK;
}

static leat_status send_entry(struct stint *stint, const struct epoch_entry *entry, leat_error *err)
{
    struct buffer value = {0};
    leat_status status = LEAT_OK;
    stint->entry.size = 0;
    epoch_entry_encode(entry, &stint->entry);
    for (size_t at = 0; status == LEAT_OK && at < stint->entry.size;) {
        size_t receipt = at == 0 ? RECEIPT_ENTRY_START : RECEIPT_ENTRY_REST;
        at = fragment_write(buffer_bytes(&stint->entry), at, stint->settings.task, &value);
        status =
            courier_put(&stint->main, stint->posting->epochs.text, (int32_t)stint->settings.task,
                        buffer_bytes(&value), entry->time_ms, receipt, err);
    }
    buffer_free(&value);
    return stint_judge(stint, status, err);
}

static leat_status enter(struct stint *stint, leat_error *err)
{
    const struct journal *journal = &stint->journal;
    struct buffer manifest = {0};
    struct buffer description = {0};
    int64_t now_ms = stint->moment->now_ms;
    stint->main.holds_back = false;
    if (stint->ending.has_manifest)
        archivist_give(&stint->archivist, &manifest);
    if (stint->ending.has_manifest || stint->archivist.manifest.epoch == flow_epoch(stint->flow) ||
        now_ms - STATUS_EVERY_MS >= stint->status_ms) {
        stint_describe(stint, &description);
        stint->status_ms = now_ms;
    }
    stint->status_at_ms = description.size > 0 ? NEVER : stint->status_ms + STATUS_EVERY_MS;
    struct epoch_entry entry = {.epoch = flow_epoch(stint->flow),
                                .time_ms = stint->moment->wall_ms,
                                .input_sum = journal->input_sum,
                                .output_sum = journal->output_sum,
                                .manifest = buffer_bytes(&manifest),
                                .status = buffer_bytes(&description)};
    if (!stint->ending.settles)
        entry.events = buffer_bytes(&journal->events);
    leat_status status = send_entry(stint, &entry, err);
    buffer_free(&manifest);
    buffer_free(&description);
    LEAT_TRY(status);
    return stint_enter(stint, PHASE_OFFER, STEP_ENTRY_SENT);
}

/* S2 rests on the log's end as its leader gave it, and a leader that has been deposed may not know.
 * Where the stint's first entry lands shows whether any was missed. */
static leat_status check_continuity(struct stint *stint, leat_error *err)
{
    LEAT_TRY(stint_judge(stint, courier_flush(&stint->main, err), err));
    if (courier_receipt(&stint->main, RECEIPT_ENTRY_START) <= stint->log_offset)
        return LEAT_OK;
    stint->lost = true;
    return error_set(err, LEAT_FENCED, "its epoch log has grown since it was read");
}

static void gather_offsets(struct stint *stint)
{
    const struct posting *posting = stint->posting;
    offset_list *offsets = &stint->offsets;
    int32_t task = (int32_t)stint->settings.task;
    *VECTOR_PUSH(offsets) = offset_of(posting->epochs.text, task, stint->log_offset);
    if (posting_shuffles(posting))
        *VECTOR_PUSH(offsets) =
            offset_of(posting->shuffle.text, task, parcel_reader_place(&stint->parcels).offset);
    for (size_t i = 0; i < stint->inlets.count; i++)
        inlet_add_offsets(stint->inlets.items[i], offsets);
    offsets_sort(offsets->items, offsets->count);
    size_t kept = 1;
    for (size_t i = 1; i < offsets->count; i++) /* Two sources may read one partition. */
        if (offsets_compare(&offsets->items[kept - 1], &offsets->items[i]) != 0)
            offsets->items[kept++] = offsets->items[i];
    offsets->count = kept;
}

/* The offset on the epoch log makes the group refuse the transaction of a member that it has lost.
 */
static leat_status offer(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    LEAT_TRY(stint->has_entered ? stint_judge(stint, courier_drain(&stint->main, err), err)
                                : check_continuity(stint, err));
    if (stint->offsets.count == 0)
        gather_offsets(stint);
    leat_offset held = offset_of(posting->epochs.text, (int32_t)stint->settings.task, 0);
    struct progress *progress =
        consumer_vouch(posting->member, stint->orders->head_start ? NULL : &held,
                       (leat_offsets){stint->offsets.count, stint->offsets.items});
    if (progress == NULL) {
        moment_wake(stint->moment, LOOK_AGAIN_MS);
        return LEAT_AGAIN;
    }
    stint->offsets.count = 0;
    stint->ending.is_vouched = progress->generation >= 0;
    LEAT_TRY(stint_judge(
        stint, transaction_add_offsets_take(stint->main.client, progress, NULL, err), err));
    leat_status status = leat_commit_transaction(stint->main.client, 0, err);
    LEAT_TRY(stint_judge(stint, status == LEAT_TIMEOUT ? LEAT_OK : status, err));
    stint->ending.is_committed = status == LEAT_OK;
    return stint_enter(stint, PHASE_COMMIT, STEP_COMMIT_ASKED);
}

static leat_status await_commit(struct stint *stint, leat_error *err)
{
    leat_status status =
        stint->ending.is_committed ? LEAT_OK : leat_commit_transaction(stint->main.client, 0, err);
    LEAT_TRY(stint_judge(stint, status == LEAT_TIMEOUT ? LEAT_AGAIN : status, err));
    if (stint->ending.is_vouched)
        consumer_end_vouching(stint->posting->member);
    stint->ending.is_vouched = false;
    return stint_enter(stint, PHASE_APPLY, STEP_COMMITTED);
}

static leat_status send_withheld(struct stint *stint, leat_error *err)
{
    for (const leat_record *record; (record = record_queue_peek(&stint->withheld)) != NULL;
         record_queue_pop(&stint->withheld))
        LEAT_TRY(stint_judge(stint, courier_send(&stint->spare, record->topic, record, err), err));
    record_queue_tidy(&stint->withheld);
    return LEAT_OK;
}

static leat_status apply(struct stint *stint, leat_error *err)
{
    leat_status status = leat_begin_transaction(stint->main.client, 0, err);
    LEAT_TRY(stint_judge(stint, status == LEAT_TIMEOUT ? LEAT_AGAIN : status, err));
    stint->has_entered = true;
    stint_judge_pace(stint);
    stint->log_offset = 1 + MAX(courier_receipt(&stint->main, RECEIPT_ENTRY_START),
                                courier_receipt(&stint->main, RECEIPT_ENTRY_REST));
    if (stint->ending.has_manifest) {
        stint->has_manifest = true;
        archivist_note_commit(&stint->archivist);
        trimmer_note_manifest(&stint->trimmer, &stint->archivist.manifest);
    }
    if (posting_shuffles(stint->posting))
        parcel_writer_note_commit(&stint->shuffled);
    journal_begin_epoch(&stint->journal);
    LEAT_TRY(send_withheld(stint, err));
    flow_commit(stint->flow);
    LEAT_TRY(flow_status(stint->flow, err));
    control_publish(stint->attendant);
    bool tells = stint->ending.ends_round || stint->ending.finishes;
    return stint_enter(stint, tells ? PHASE_TELL : PHASE_RUN, STEP_APPLIED);
}

/* The processes may end on hearing this, so all output is stored first. */
static leat_status tell(struct stint *stint, leat_error *err)
{
    const struct posting *posting = stint->posting;
    LEAT_TRY(stint_judge(stint, courier_flush(&stint->spare, err), err));
    struct note note = {.kind = stint->ending.finishes ? NOTE_FINISHED : NOTE_REACHED,
                        .time_ms = stint->moment->wall_ms,
                        .lineage = posting->definition->lineage,
                        .cut = stint->cut,
                        .task = stint->settings.task,
                        .rounds = stint->rounds + 1,
                        .offset = courier_receipt(&stint->main, RECEIPT_ENTRY_START)};
    if (!stint->ending.is_told) { /* It comes round again, to see the note acknowledged. */
        LEAT_TRY(stint_judge(
            stint, courier_put_note(&stint->spare, posting->control.text, &note, NO_RECEIPT, err),
            err));
        stint->ending.is_told = true;
        return stint_enter(stint, PHASE_TELL, STEP_ROUND_TOLD);
    }
    stint->told_finished |= stint->ending.finishes;
    stint->rounds += stint->ending.ends_round;
    stint->round_end_offset = LEAT_NO_OFFSET;
    stint->phase = PHASE_RUN;
    return LEAT_OK;
}

leat_status stint_commit(struct stint *stint, leat_error *err)
{
    static leat_status (*const phases[PHASE_RELEASED])(struct stint *, leat_error *) = {
        [PHASE_SNAPSHOT] = take_snapshot,
        [PHASE_STORE] = await_store,
        [PHASE_ENTER] = enter,
        [PHASE_OFFER] = offer,
        [PHASE_COMMIT] = await_commit,
        [PHASE_APPLY] = apply,
        [PHASE_TELL] = tell,
    };
    return phases[stint->phase](stint, err);
}
