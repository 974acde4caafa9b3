/* Partitions arrive in another order than they did the first time, so what comes early is queued.
 */
#include "client/stream/job/replayer.h"

#include "client/consumer/insider.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define EARLY_BYTES_MAX ((size_t)4 << 20) /* A partition with more queued is paused. */

struct early {
    const struct split *split;
    struct record_queue queue;
    int64_t next_offset; /* After the last that was queued. */
    bool paused;
};

struct replayer {
    const struct posting *posting;
    struct journal *journal;
    struct inlet *const *inlets;
    size_t inlet_count;
    struct parcel_reader *parcels;
    struct table earlies; /* By the split's address. */
    bool assigned;

    bool in_entry;
    struct epoch_entry entry;
    struct reader events;
    struct event event;
    bool in_event;
    leat_record records[ROWS_MAX];
};

struct replayer *replayer_new(const struct posting *posting, struct journal *journal,
                              struct inlet *const *inlets, size_t inlet_count,
                              struct parcel_reader *parcels)
{
    struct replayer *replayer = NEW(struct replayer);
    replayer->posting = posting;
    replayer->journal = journal;
    replayer->inlets = inlets;
    replayer->inlet_count = inlet_count;
    replayer->parcels = parcels;
    return replayer;
}

void replayer_free(struct replayer *replayer)
{
    if (replayer == NULL)
        return;
    TABLE_EACH (struct early, early, &replayer->earlies) {
        record_queue_free(&early->queue);
        free(early);
    }
    table_free(&replayer->earlies);
    free(replayer);
}

static struct early *early_of(struct replayer *replayer, const struct split *split)
{
    struct early *early = table_get(&replayer->earlies, bytes_of(&split, sizeof(void *)));
    if (early == NULL) {
        early = NEW(struct early);
        early->split = split;
        table_put(&replayer->earlies, bytes_of(&early->split, sizeof(void *)), early);
    }
    return early;
}

static leat_status set_paused(struct inlet *inlet, struct early *early, bool paused,
                              leat_error *err)
{
    if (early->paused == paused)
        return LEAT_OK;
    early->paused = paused;
    return (paused ? leat_pause : leat_resume)(inlet->consumer, early->split->input,
                                               early->split->partition, err);
}

static leat_status put_by(struct replayer *replayer, struct inlet *inlet,
                          const struct early *wanted, size_t count, leat_error *err)
{
    const leat_record *records = inlet->records;
    struct early *early =
        early_of(replayer, source_find(inlet->source, records->topic, records->partition));
    for (size_t i = 0; i < count; i++)
        record_queue_push(&early->queue, &records[i]);
    early->next_offset = records[count - 1].offset + 1;
    return set_paused(inlet, early, early != wanted && early->queue.bytes > EARLY_BYTES_MAX, err);
}

static leat_status refuse_lost_topic(const struct inlet *inlet, const struct split *split,
                                     leat_error *err)
{
    for (size_t i = 0; i < inlet->lookout.topics.count; i++) {
        const struct sighting *topic = &inlet->lookout.topics.items[i];
        if (topic->partition_count == 0 && strcmp(topic->name, split->input) == 0)
            return error_set(err, LEAT_NOT_FOUND, "topic %s has been deleted", split->input);
    }
    return LEAT_AGAIN;
}

static leat_status replay_records(struct replayer *replayer, leat_error *err)
{
    const struct event *event = &replayer->event;
    struct split *split = event->split;
    int64_t end_offset = (int64_t)((uint64_t)split->next_offset + (uint64_t)event->value);
    struct inlet *const *place = replayer->inlets;
    while ((*place)->source != event->source)
        place++;
    struct inlet *inlet = *place;
    struct early *early = early_of(replayer, split);
    while (early->next_offset < end_offset) {
        size_t count;
        LEAT_TRY(set_paused(inlet, early, false, err));
        leat_status status = inlet_receive(inlet, ROWS_MAX, &count, err);
        if (status == LEAT_AGAIN &&
            consumer_gauge(inlet->consumer, split->input, split->partition).position >= end_offset)
            break;
        LEAT_TRY(status == LEAT_AGAIN ? refuse_lost_topic(inlet, split, err) : status);
        const leat_record *last = &inlet->records[count - 1];
        if (early->queue.count == 0 && last->offset + 1 == end_offset &&
            source_find(inlet->source, last->topic, last->partition) == split) {
            journal_records(replayer->journal, event->source, split, inlet->records, count);
            return LEAT_OK;
        }
        LEAT_TRY(put_by(replayer, inlet, early, count, err));
    }
    size_t count = 0;
    for (const leat_record *record;
         count < ROWS_MAX && (record = record_queue_peek(&early->queue)) != NULL &&
         record->offset < end_offset;
         record_queue_pop(&early->queue))
        replayer->records[count++] = *record;
    if (count > 0)
        journal_records(replayer->journal, event->source, split, replayer->records, count);
    record_queue_tidy(&early->queue);
    if (split->next_offset != end_offset) /* Records have gone, as the checksum will show. */
        journal_play(replayer->journal,
                     &(struct event){EVENT_SKIP, end_offset, event->source, split});
    return LEAT_OK;
}

static leat_status replay_event(struct replayer *replayer, leat_error *err)
{
    leat_bytes parcel;
    if (replayer->event.kind == EVENT_RECORDS)
        return replay_records(replayer, err);
    if (replayer->event.kind != EVENT_PARCEL) {
        journal_play(replayer->journal, &replayer->event);
        return LEAT_OK;
    }
    if (replayer->parcels->scanner.consumer == NULL)
        return error_set(err, LEAT_CORRUPT, "it takes a parcel, but the job has no shuffle");
    LEAT_TRY(parcel_reader_next(replayer->parcels, INT64_MAX, &parcel, err));
    journal_parcel(replayer->journal, parcel);
    return LEAT_OK;
}

static leat_status compare(struct replayer *replayer, bool *differs, leat_error *err)
{
    const struct journal *journal = replayer->journal;
    const struct epoch_entry *entry = &replayer->entry;
    const char *cause = NULL;
    if (journal->input_sum != entry->input_sum)
        cause = "the input is not what was read the first time";
    else if (journal->output_sum != entry->output_sum)
        cause = "the output is not what was committed: the program has changed, or a callback that "
                "is declared pure is not";
    if (cause == NULL)
        return LEAT_OK;
    if (!replayer->posting->job->accept_mismatch)
        return error_set(err, LEAT_CORRUPT,
                         "%s; set accept_mismatch to go on from the state that the replay gives",
                         cause);
    if (!*differs)
        LOG_WARNING(replayer->posting->logger, "accepting a mismatch in epoch %" PRIu64 ": %s",
                    entry->epoch, cause);
    *differs = true;
    return LEAT_OK;
}

static leat_status replay_entry(struct replayer *replayer, bool *differs, leat_error *err)
{
    struct journal *journal = replayer->journal;
    while (replayer->in_event || replayer->events.left > 0) {
        if (!replayer->in_event && !journal_read(journal, replayer->posting->pipeline,
                                                 &replayer->events, &replayer->event))
            return error_set(err, LEAT_CORRUPT, "its events do not fit the snapshot");
        replayer->in_event = true;
        LEAT_TRY(replay_event(replayer, err));
        replayer->in_event = false;
        LEAT_TRY(flow_status(journal->flow, err));
    }
    flow_end_epoch(journal->flow);
    LEAT_TRY(flow_status(journal->flow, err));
    LEAT_TRY(compare(replayer, differs, err));
    flow_commit(journal->flow);
    journal_begin_epoch(journal);
    replayer->in_entry = false;
    return flow_status(journal->flow, err);
}

leat_status replayer_step(struct replayer *replayer, leat_bytes message, bool *differs,
                          leat_error *err)
{
    for (size_t i = 0; !replayer->assigned && i < replayer->inlet_count; i++)
        LEAT_TRY(inlet_assign(replayer->inlets[i], err));
    replayer->assigned = true;
    if (!replayer->in_entry) {
        LEAT_TRY(epoch_entry_decode(message, &replayer->entry, err));
        replayer->events = reader_of(replayer->entry.events);
        replayer->event = (struct event){0};
        replayer->in_entry = true;
    }
    leat_status status = replay_entry(replayer, differs, err);
    if (status == LEAT_OK || status == LEAT_AGAIN)
        return status;
    return error_wrap(err, "replay epoch %" PRIu64, replayer->entry.epoch);
}
