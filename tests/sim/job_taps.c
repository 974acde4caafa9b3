/* Where the simulator listens in on a job, for J6, and where bugs are planted in it. The linker
 * sends calls of these functions from other files here (see local.mk). */
#include "client/consumer/insider.h"
#include "client/stream/flow/internal.h"
#include "client/stream/job/stint_private.h"
#include "client/stream/state/internal.h"
#include "client/stream/state/snapshot.h"
#include "tests/sim/job.h"

#include <inttypes.h>
#include <stdio.h>

/* As in taps.h, whose broker headers do not go with the client's. */
#define TAP(name)                                         \
    __typeof__(name) tap_##name __asm__("__wrap_" #name); \
    __typeof__(name) real_##name __asm__("__real_" #name)

TAP(stint_step);
TAP(trimmer_note_manifest);
TAP(inquire);
TAP(leat_send);
TAP(leat_subscribe);
TAP(task_transactional_id);
TAP(consumer_vouch);
TAP(journal_sum_record);
TAP(journal_play);
TAP(courier_flush);
TAP(chain_admits);
TAP(flow_end_epoch);
TAP(crossing_flush);
TAP(state_snapshot);

/* Most of these functions are given nothing that leads here. */
static struct trial *trial;
static struct stint *stint; /* That is taking a step. */

void taps_follow(struct trial *followed)
{
    trial = followed;
}

static bool has(enum job_bug bug)
{
    return stint != NULL && trial->plan.bug == bug;
}

leat_status tap_stint_step(struct stint *stepping, const struct orders *orders,
                           struct moment *moment, leat_error *err)
{
    stint = stepping;
    leat_status status = real_stint_step(stint, orders, moment, err);
    stint = NULL;
    return status;
}

static int64_t first_offset_of(const struct chain *chain)
{
    int64_t offset = chain->end.offset;
    for (size_t i = 0; i < chain->groups.count; i++)
        if (chain->groups.items[i].bytes > 0)
            offset = MIN(offset, chain->groups.items[i].base.offset);
    return offset;
}

void tap_trimmer_note_manifest(struct trimmer *trimmer, const struct manifest *manifest)
{
    *VECTOR_PUSH(&trial->manifests) =
        (struct manifest_needs){trimmer->posting->definition->lineage,
                                trimmer->task,
                                manifest->epoch,
                                manifest->time_ms,
                                {[TRIM_SHUFFLE] = manifest->shuffle.resume_offset,
                                 [TRIM_LOG] = manifest->log_offset,
                                 [TRIM_OWN] = first_offset_of(&manifest->chains[CHAIN_OWN]),
                                 [TRIM_KEYED] = first_offset_of(&manifest->chains[CHAIN_KEYED])},
                                .expired = false};
    real_trimmer_note_manifest(trimmer, manifest);
}

static bool is_of_task(const struct manifest_needs *needs, uint32_t task)
{
    return needs->lineage == stint->posting->definition->lineage && needs->task == task;
}

static void check_trim(const struct question *question, int64_t wall_ms)
{
    const struct posting *posting = stint->posting;
    uint32_t task = (uint32_t)question->partition;
    enum trim_target target =
        strcmp(question->topic, posting->epochs.text) == 0 ? TRIM_LOG : TRIM_SHUFFLE;
    if (strcmp(question->topic, posting->state.text) == 0) {
        target = task % CHAIN_COUNT == CHAIN_OWN ? TRIM_OWN : TRIM_KEYED;
        task /= CHAIN_COUNT;
    }
    uint64_t last_epoch = 0;
    for (size_t i = 0; i < trial->manifests.count; i++)
        if (is_of_task(&trial->manifests.items[i], task))
            last_epoch = MAX(last_epoch, trial->manifests.items[i].epoch);
    for (size_t i = 0; i < trial->manifests.count; i++) {
        struct manifest_needs *needs = &trial->manifests.items[i];
        bool is_young = !needs->expired && needs->time_ms >= wall_ms - posting->job->keep_ms;
        bool is_kept = is_of_task(needs, task) &&
                       (needs->epoch == last_epoch || (is_young && target != TRIM_SHUFFLE));
        if (is_kept && question->where.value > needs->offsets[target])
            history_fail(&trial->world->history,
                         "J6: %s-%" PRId32 " is trimmed to %" PRId64 ", and epoch %" PRIu64
                         " needs it from %" PRId64,
                         question->topic, question->partition, question->where.value, needs->epoch,
                         needs->offsets[target]);
        needs->expired |= is_of_task(needs, task) && target != TRIM_SHUFFLE &&
                          question->where.value > needs->offsets[target];
    }
    trial->tally.checked_trims++;
}

leat_status tap_inquire(struct inquiry *inquiry, leat_client *client,
                        const struct question *question, struct moment *moment, leat_error *err)
{
    struct question asked = *question;
    if (asked.kind == INQUIRE_TRIM && has(TRIM_BY_LAST_MANIFEST))
        asked.where.value = stint->trimmer.latest[stint->trimmer.target];
    if (asked.kind == INQUIRE_TRIM && inquiry->client == NULL)
        check_trim(&asked, moment->wall_ms);
    return real_inquire(inquiry, client, &asked, moment, err);
}

leat_status tap_leat_send(leat_client *client, const char *topic, const leat_record *record,
                          leat_error *err)
{
    if ((has(OUTPUT_OUTSIDE_TRANSACTION) && strcmp(topic, "deeds") == 0) ||
        (has(ENTRY_OUTSIDE_TRANSACTION) && strcmp(topic, stint->posting->epochs.text) == 0 &&
         stint->has_entered))
        client = stint->spare.client;
    return real_leat_send(client, topic, record, err);
}

/* As the flow opens, a consumer is made for each source and then one for the shuffle. */
leat_status tap_leat_subscribe(leat_client *client, const char *topics,
                               const leat_subscription *subscription, leat_consumer **consumer,
                               leat_error *err)
{
    leat_subscription given = *subscription;
    if (stint != NULL && stint->phase == PHASE_OPEN)
        given.read_uncommitted =
            has(consumer == &stint->parcels.scanner.consumer ? SHUFFLE_READ_UNCOMMITTED
                                                             : SOURCE_READ_UNCOMMITTED);
    return real_leat_subscribe(client, topics, &given, consumer, err);
}

/* There are two fences, the transactional id and the group's generation. */
struct job_name tap_task_transactional_id(const char *job, uint32_t task)
{
    return real_task_transactional_id(job, has(NO_FENCING) ? (uint32_t)rng_next(trial->world->rng)
                                                           : task);
}

struct progress *tap_consumer_vouch(leat_consumer *consumer, const leat_offset *held,
                                    leat_offsets offsets)
{
    if (!has(NO_FENCING))
        return real_consumer_vouch(consumer, held, offsets);
    struct progress *progress = real_consumer_vouch(consumer, NULL, offsets);
    progress->group = "a group with no members";
    return progress;
}

void tap_journal_sum_record(struct journal *journal, const char *topic, const leat_record *record)
{
    if (has(REPLAY_NOT_MUTED))
        stint->muted = false;
    real_journal_sum_record(journal, topic, record);
}

void tap_journal_play(struct journal *journal, const struct event *event)
{
    struct event played = *event;
    if (has(REPLAY_BY_ANOTHER_CLOCK) && event->kind == EVENT_TICK)
        played.value = stint->moment->wall_ms;
    real_journal_play(journal, &played);
}

leat_status tap_courier_flush(struct courier *courier, leat_error *err)
{
    if (has(MANIFEST_BEFORE_CHUNKS) && courier == &stint->spare)
        return LEAT_OK;
    return real_courier_flush(courier, err);
}

bool tap_chain_admits(const struct chain *chain, const struct chunk_view *chunk)
{
    return has(STRAY_CHUNKS_ADMITTED) || real_chain_admits(chain, chunk);
}

void tap_flow_end_epoch(struct flow *flow)
{
    real_flow_end_epoch(flow);
    struct op *store = flow_operator(flow, plan_find(flow->settings.pipeline, "store"));
    if (has(SINK_BEFORE_COMMIT) && store != NULL)
        store->vertex->type->committed(store);
}

/* The rows that wait for the first receiver go in a parcel after the watermark's. */
void tap_crossing_flush(struct flow *flow, struct crossing *crossing)
{
    if (has(WATERMARK_BEFORE_ROWS)) {
        struct parcel_draft rows = *crossing->drafts;
        *crossing->drafts = (struct parcel_draft){0};
        real_crossing_flush(flow, crossing);
        buffer_free(&crossing->drafts->bytes);
        *crossing->drafts = rows;
    }
    real_crossing_flush(flow, crossing);
}

void tap_state_snapshot(struct state *state, const bool *whole, block_sink *sink, void *context,
                        struct buffer *catalogue)
{
    if (has(REMOVALS_LOST)) {
        TABLE_EACH (struct state_table, table, &state->tables)
            table->removed.size = 0;
    }
    real_state_snapshot(state, whole, sink, context, catalogue);
}
