/* The group's partitions are those of the epoch log, and nothing is read through the member. Safety
 * rests on the transactional ids, so a task whose partition is lost is kept, unable to commit,
 * until the group has said who is to have it. */
#include "client/stream/job/crew_private.h"

#include "client/consumer/insider.h"
#include "client/stream/job/dealing.h"
#include "client/stream/job/shelf.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_HEARTBEAT_MS 250
#define REBALANCE_TIMEOUT_MS 60000
#define HEAD_START_MS 10000
#define HANDOVER_TIMEOUT_MS 20000

/* Tried in turn: Leat's least by default, Kafka's, and then what others demand. */
static const int64_t sessions_ms[] = {1000, 6000, 10000, 45000};

static void on_rebalance(void *context, leat_consumer *consumer, leat_rebalance change,
                         const leat_offset *partitions, size_t count)
{
    struct crew *crew = context;
    if (count > 0 && change == LEAT_ASSIGNED)
        ASSERT(leat_pause(consumer, NULL, LEAT_ALL_PARTITIONS, NULL) == LEAT_OK);
    if (consumer != crew->posting.member)
        return;
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)partitions[i].partition < crew->slot_count)
            crew->slots[partitions[i].partition].granted = change == LEAT_ASSIGNED;
    for (size_t i = 0; change == LEAT_ASSIGNED && i < crew->slot_count; i++)
        crew->slots[i].wanted = crew->slots[i].granted;
    crew->head_start &= change != LEAT_ASSIGNED;
    pthread_mutex_unlock(&crew->lock);
    crew->is_dealt |= change == LEAT_ASSIGNED;
    crew_ring_workers(crew);
}

static leat_status subscribe(struct crew *crew, leat_error *err)
{
    const leat_job *job = &crew->job;
    int64_t session_ms =
        job->session_timeout_ms != 0 ? job->session_timeout_ms : sessions_ms[crew->session];
    leat_consumer *member;
    LEAT_TRY(leat_subscribe(
        crew->courier.client, crew->posting.epochs.text,
        LEAT_SUBSCRIPTION(.group = job->name, .assignor = LEAT_ASSIGN_COOPERATIVE_STICKY,
                          .from = {LEAT_LATEST, 0}, .manual_commit = true,
                          .on_rebalance = on_rebalance, .context = crew,
                          .session_timeout_ms = session_ms,
                          .heartbeat_interval_ms = MIN(session_ms / 10, LONGEST_HEARTBEAT_MS),
                          .max_poll_interval_ms = MAX(session_ms, REBALANCE_TIMEOUT_MS)),
        &member, err));
    consumer_set_dealer(member, (struct dealer){deal_tasks, crew->pipeline});
    pthread_mutex_lock(&crew->lock);
    crew->posting.member = member;
    pthread_mutex_unlock(&crew->lock);
    crew->is_dealt = false;
    return LEAT_OK;
}

/* While the group waits for a dead process, the tasks that are likely to come here are loaded. An
 * empty group waits too, some seconds by default, in case more members come; then those tasks have
 * a head start, and run. If another process takes one as well, the first to be fenced waits.
 * One that was killed during that wait is still listed, and looks no different from a live one. So
 * a process that finds a task's files here has a head start in any group that is gathering. */
leat_status crew_join(struct crew *crew, leat_error *err)
{
    struct question question = {INQUIRE_MEMBERS, crew->posting.epochs.text,
                                .group = crew->job.name};
    leat_status status =
        inquire(&crew->inquiry, crew->courier.client, &question, crew->moment, err);
    if (status == LEAT_AGAIN)
        return status;
    bool is_new = crew->first_end_offset == 0 && crew->posting.definition->base.count == 0;
    bool ran_here = false;
    for (uint32_t task = 0; task < crew->slot_count; task++) {
        bool has_files =
            shelf_exists(crew->site->fs, crew->posting.stem.text, chain_partition(task, CHAIN_OWN));
        crew->slots[task].wanted = crew->slots[task].favoured =
            crew->slot_count == 1 || is_new || has_files;
        ran_here |= has_files;
    }
    crew->head_start_ends_ms = crew->moment->now_ms + HEAD_START_MS;
    pthread_mutex_lock(&crew->lock);
    crew->head_start = status == LEAT_OK &&
                       (crew->inquiry.member_count == 0 || (crew->inquiry.gathers && ran_here));
    pthread_mutex_unlock(&crew->lock);
    return subscribe(crew, err);
}

/* This and the next three are called with the lock. */
static void give_order(struct crew *crew, struct slot *slot, enum slot_order order)
{
    if (!slot->occupied || slot->order == order || slot->order == SLOT_DROP)
        return;
    slot->order = order;
    const struct bell *bell = &crew->bells[slot->worker + 1];
    bell->ring(bell->context);
}

static void occupy(struct crew *crew, struct slot *slot)
{
    size_t *loads = mem_zalloc((size_t)crew->job.threads, sizeof *loads);
    for (size_t i = 0; i < crew->slot_count; i++)
        loads[crew->slots[i].worker] += crew->slots[i].occupied;
    size_t best = 0;
    for (size_t i = 1; i < (size_t)crew->job.threads; i++)
        best = loads[i] < loads[best] ? i : best;
    free(loads);
    slot->worker = best;
    slot->occupied = true;
    slot->order = SLOT_RUN;
    crew->bells[best + 1].ring(crew->bells[best + 1].context);
}

static leat_status judge_failure(struct crew *crew, uint32_t task, leat_error *err)
{
    struct slot *slot = &crew->slots[task];
    *err = *slot->failure;
    free(slot->failure);
    slot->failure = NULL;
    int64_t delay_ms = restarts_judge(&crew->restarts, &crew->job, crew->moment->now_ms);
    if (delay_ms == GIVE_UP || crew->stop != STOP_NONE)
        return err->status;
    LOG_WARNING(&crew->pipeline->logger,
                "job %s: task %" PRIu32 " has failed, and starts again in %" PRId64 " ms: %s",
                crew->job.name, task, delay_ms, err->message);
    slot->restart_at_ms = crew->moment->now_ms + delay_ms;
    slot->waits = true;
    return LEAT_OK;
}

static leat_status match_slots(struct crew *crew, leat_error *err)
{
    bool is_current = crew->posting.definition == &ledger_current(&crew->ledger)->definition;
    crew->head_start = crew->head_start && !moment_due(crew->moment, crew->head_start_ends_ms);
    for (uint32_t task = 0; task < crew->slot_count; task++) {
        struct slot *slot = &crew->slots[task];
        if (slot->failure != NULL)
            LEAT_TRY(judge_failure(crew, task, err));
        slot->waits = slot->waits && !moment_due(crew->moment, slot->restart_at_ms);
        if (!slot->wanted && !slot->granted)
            give_order(crew, slot, SLOT_DROP);
        else if (slot->wanted && !slot->occupied && !slot->waits && is_current &&
                 crew->stop != STOP_RELEASING)
            occupy(crew, slot);
    }
    return LEAT_OK;
}

/* A task that is to move first commits with a snapshot, so that its next owner replays nothing. */
static bool is_handing_over(struct crew *crew)
{
    bool waits = false;
    for (uint32_t task = 0; task < crew->slot_count; task++) {
        struct slot *slot = &crew->slots[task];
        if (!consumer_will_revoke(crew->posting.member, crew->posting.epochs.text, (int32_t)task))
            continue;
        pthread_mutex_lock(&crew->lock);
        if (slot->wanted)
            crew->handover_by_ms = crew->moment->now_ms + HANDOVER_TIMEOUT_MS;
        slot->wanted = false;
        give_order(crew, slot, SLOT_RELEASE);
        waits |= slot->occupied;
        pthread_mutex_unlock(&crew->lock);
    }
    return waits && !moment_due(crew->moment, crew->handover_by_ms);
}

static leat_status listen_to(leat_consumer *member, leat_error *err)
{
    leat_record record;
    leat_status status;
    /* An error about one partition is about reading it, which the member does not do. */
    while ((status = leat_receive(member, 0, &record, err)) != LEAT_TIMEOUT)
        if (status != LEAT_OK && record.topic == NULL)
            return status;
    return LEAT_OK;
}

static leat_status try_longer_session(struct crew *crew, leat_error *err)
{
    if (!crew_dismiss(crew, SLOT_DROP))
        return LEAT_AGAIN;
    leat_consumer *refused = crew->posting.member;
    crew->session++;
    crew->is_refused = false;
    LEAT_TRY(subscribe(crew, err));
    leat_consumer_close(refused);
    return LEAT_OK;
}

leat_status crew_keep_seat(struct crew *crew, leat_error *err)
{
    if (crew->former != NULL && (crew->is_dealt || listen_to(crew->former, err) != LEAT_OK)) {
        leat_consumer_close(crew->former);
        crew->former = NULL;
    }
    if (!crew->is_refused && !is_handing_over(crew) &&
        listen_to(crew->posting.member, err) != LEAT_OK) {
        crew->is_refused = err->kafka_code == KAFKA_INVALID_SESSION_TIMEOUT &&
                           crew->job.session_timeout_ms == 0 &&
                           crew->session + 1 < COUNT_OF(sessions_ms);
        if (!crew->is_refused)
            return err->status;
    }
    if (crew->is_refused)
        LEAT_TRY(try_longer_session(crew, err));
    pthread_mutex_lock(&crew->lock);
    leat_status status = match_slots(crew, err);
    pthread_mutex_unlock(&crew->lock);
    return status;
}

bool crew_dismiss(struct crew *crew, enum slot_order order)
{
    bool are_gone = true;
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < crew->slot_count; i++) {
        struct slot *slot = &crew->slots[i];
        give_order(crew, slot, order);
        /* A failure in the last commit has yet to be judged. */
        are_gone &= !slot->occupied && (order == SLOT_DROP || slot->failure == NULL);
    }
    pthread_mutex_unlock(&crew->lock);
    return are_gone;
}

bool crew_has_live(struct crew *crew, uint32_t task)
{
    pthread_mutex_lock(&crew->lock);
    bool is_live = crew->slots[task].live && (crew->slots[task].granted || crew->head_start);
    pthread_mutex_unlock(&crew->lock);
    return is_live;
}
