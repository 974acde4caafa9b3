#include "client/stream/job/stint_private.h"

#include "client/consumer/insider.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define POLL_EVERY_MS 20
#define PHASES_IN_A_STEP 32
#define STAYS_SLOW_MS 3600000

static leat_status send_output(void *context, const char *topic, const leat_record *record,
                               leat_error *err)
{
    struct stint *stint = context;
    journal_sum_record(&stint->journal, topic, record);
    if (stint->muted)
        return LEAT_OK;
    stint->written_ms = MIN(stint->written_ms, stint->moment->now_ms);
    leat_record plain = *record;
    plain.token = NULL;
    if (stint->settings.guarantee == LEAT_EXACTLY_ONCE)
        return stint_judge(stint, courier_send(&stint->main, topic, &plain, err), err);
    if (stint->settings.guarantee == LEAT_AT_LEAST_ONCE)
        return stint_judge(stint, courier_send(&stint->spare, topic, &plain, err), err);
    plain.topic = topic;
    record_queue_push(&stint->withheld, &plain);
    return LEAT_OK;
}

static leat_status send_parcel(void *context, uint32_t task, leat_bytes parcel, leat_error *err)
{
    struct stint *stint = context;
    journal_sum_parcel(&stint->journal, task, parcel);
    if (stint->muted)
        return LEAT_OK;
    stint->written_ms = MIN(stint->written_ms, stint->moment->now_ms);
    return stint_judge(stint, parcel_writer_send(&stint->shuffled, task, parcel, err), err);
}

static void witness(void *context, leat_bytes output)
{
    struct stint *stint = context;
    journal_sum_bytes(&stint->journal, output);
}

struct stint *stint_new(const struct posting *posting, uint32_t task, const struct stint *lost,
                        struct bell bell)
{
    const struct definition *definition = posting->definition;
    struct stint *stint = NEW(struct stint);
    stint->posting = posting;
    stint->bell = bell;
    stint->settings = (struct flow_settings){.pipeline = posting->pipeline,
                                             .parallelism = definition->parallelism,
                                             .task = task,
                                             .host = {send_output, send_parcel, stint},
                                             .witness = witness,
                                             .job = posting->job->name,
                                             .lineage = definition->lineage,
                                             .guarantee = posting->job->guarantee};
    stint->share = layout_share(posting->pipeline, definition->parallelism, task);
    /* The first answer may be to a heartbeat from before the loss. */
    stint->confirmations = lost != NULL ? consumer_confirmations(posting->member) + 2 : 0;
    stint->warmed = lost != NULL;
    stint->slow_until_ms = lost != NULL ? lost->slow_until_ms : INT64_MIN;
    stint->cut = NO_CUT;
    stint->written_ms = stint->snapshot_at_ms = stint->status_at_ms = NEVER;
    stint->epoch_at_ms = stint->status_ms = INT64_MIN;
    return stint;
}

void stint_drop_state(struct stint *stint)
{
    restorer_free(stint->restorer);
    if (stint->state != NULL)
        state_free(stint->state);
    stint->restorer = NULL;
    stint->state = NULL;
}

void stint_free(struct stint *stint)
{
    if (stint == NULL)
        return;
    if (stint->ending.is_vouched)
        consumer_end_vouching(stint->posting->member);
    if (stint->attendant != NULL)
        control_detach(stint->attendant, stint->keeps_counts);
    replayer_free(stint->replayer);
    for (size_t i = 0; i < stint->inlets.count; i++)
        inlet_close(stint->inlets.items[i]);
    free((void *)stint->inlets.items);
    if (stint->flow != NULL)
        flow_close(stint->flow);
    stint_drop_state(stint);
    trimmer_close(&stint->trimmer);
    archivist_close(&stint->archivist);
    parcel_writer_close(&stint->shuffled);
    parcel_reader_close(&stint->parcels);
    logbook_free(&stint->book);
    inquiry_end(&stint->inquiry);
    courier_close(&stint->main);
    courier_close(&stint->spare);
    record_queue_free(&stint->withheld);
    buffer_free(&stint->journal.events);
    buffer_free(&stint->entry);
    free(stint->offsets.items);
    free(stint);
}

bool stint_is_live(const struct stint *stint)
{
    return stint->phase >= PHASE_RUN && stint->has_manifest;
}

void stint_keep_counts(struct stint *stint)
{
    stint->keeps_counts = true;
}

size_t stint_fds(const struct stint *stint, struct moment *moment, int *fds, size_t capacity)
{
    if (stint->phase != PHASE_RUN || !stint->polls)
        return 0;
    bool timed = false;
    size_t count = flow_poll_fds(stint->flow, stint->polls_sources, fds, capacity, &timed);
    if (timed || count == capacity)
        moment_wake(moment, POLL_EVERY_MS);
    return count;
}

/* Whether an error of a producer's is one that recovering puts right. */
static bool is_passing(const leat_error *error)
{
    switch (error->kafka_code) {
    /* A broker may not have heard of a new topic. If it is truly missing, recovery says so. */
    case KAFKA_UNKNOWN_TOPIC_OR_PARTITION:
    case KAFKA_ILLEGAL_GENERATION:
    case KAFKA_UNKNOWN_MEMBER_ID:
    case KAFKA_REBALANCE_IN_PROGRESS:
    case KAFKA_PRODUCER_FENCED:
    case KAFKA_INVALID_PRODUCER_EPOCH:
    case KAFKA_INVALID_PRODUCER_ID_MAPPING:
    case KAFKA_INVALID_TXN_STATE:
    case KAFKA_TRANSACTION_ABORTABLE:
    case KAFKA_UNKNOWN_PRODUCER_ID:
    case KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER:
        return true;
    default:
        return error->status == LEAT_NETWORK || error->status == LEAT_TIMEOUT ||
               error->status == LEAT_FENCED ||
               (error->status != LEAT_NOT_FOUND && error->status != LEAT_CORRUPT &&
                kafka_error_is_retriable(error->kafka_code));
    }
}

leat_status stint_judge(struct stint *stint, leat_status status, const leat_error *err)
{
    if (status != LEAT_OK && status != LEAT_AGAIN && is_passing(err))
        stint->lost = true;
    return status;
}

void stint_judge_pace(struct stint *stint)
{
    int64_t now_ms = clock_now_ms(stint->posting->site->clock);
    int64_t timeout_ms = stint->main.client->options.transaction_timeout_ms;
    if (stint->written_ms < now_ms - (stint->posting->job->epoch_ms + timeout_ms) / 2)
        stint->slow_until_ms = now_ms + STAYS_SLOW_MS;
    stint->written_ms = NEVER;
    stint->main.holds_back = now_ms < stint->slow_until_ms;
}

leat_status stint_step(struct stint *stint, const struct orders *orders, struct moment *moment,
                       leat_error *err)
{
    struct site *site = stint->posting->site;
    stint->orders = orders;
    stint->moment = moment;
    leat_status status = LEAT_OK;
    for (size_t taken = 0; status == LEAT_OK && stint->phase != PHASE_RELEASED; taken++) {
        if (site->frozen || taken == PHASES_IN_A_STEP)
            status = moment_yield(moment);
        else if (stint->phase < PHASE_RUN && orders->releasing)
            stint->phase = PHASE_RELEASED;
        else if (stint->phase < PHASE_RUN)
            status = stint_recover(stint, err);
        else
            status = stint->phase == PHASE_RUN ? stint_run(stint, err) : stint_commit(stint, err);
    }
    if (status == LEAT_AGAIN && stint->attendant != NULL)
        control_serve(stint->attendant);
    if (status == LEAT_OK || status == LEAT_AGAIN)
        return status;
    if (stint->lost) {
        stint_judge_pace(stint);
        site_note(site, stint->settings.task, STEP_DROPPED);
        return LEAT_FENCED;
    }
    /* An operator's own error must not pass for an outcome. */
    return err->status = status == LEAT_FENCED ? LEAT_REFUSED : status;
}
