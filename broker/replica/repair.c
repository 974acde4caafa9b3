#include "broker/replica/repair.h"

#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is not noted is found again by the next read or scrub. */
#define MAX_DAMAGES 1024
#define ANSWER_MS 3000
/* Between rounds of asking everyone. It grows with each, up to the second figure. */
#define PAUSE_MS 250
#define MAX_PAUSE_MS 5000
/* For so long it holds out for a replica that has purged the same tombstones. */
#define CHOOSY_ROUNDS 2

struct damage {
    struct list link;
    struct partition *partition;
    int64_t from;
    int64_t to;
    int64_t due_ms;
    int64_t epoch_end; /* `epoch` is that of the offset before this one. */
    int32_t epoch;
    uint32_t asked; /* In this round, of the assignment's replicas. */
    uint32_t rounds;
};

/* A report or an answer on its way between threads. */
struct errand {
    struct task task;
    struct job job;
    struct repairer *repairer;
    struct partition *partition;
    struct link *link;
    struct message message;
    struct buffer batches;
    leat_status status;
};

struct repairer {
    struct replication *replication;
    struct broker *broker;
    struct timer *timer;
    struct list damages;
    size_t count;
    struct damage *current;
    uint32_t attempt;
    bool mending;
};

static struct errand *errand_new(struct repairer *repairer, struct link *link,
                                 const struct message *message)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){.repairer = repairer, .link = link, .message = *message};
    buffer_put(&errand->batches, message->batches.data, message->batches.size);
    errand->message.batches = buffer_bytes(&errand->batches);
    return errand;
}

static void errand_free(struct errand *errand)
{
    partition_release(errand->partition);
    buffer_free(&errand->batches);
    free(errand);
}

static void errand_post(struct errand *errand, void (*run)(struct task *task))
{
    errand->task.run = run;
    loop_post(errand->repairer->broker->control, &errand->task);
}

static void forget(struct repairer *repairer, struct damage *damage)
{
    list_remove(&damage->link);
    repairer->count--;
    partition_release(damage->partition);
    free(damage);
}

/* False if everyone has been asked in this round. */
static bool ask_next(struct repairer *repairer, struct damage *damage,
                     const struct assignment *assignment, int64_t start)
{
    struct message request = {.kind = MESSAGE_ASK_REPAIR,
                              .id = log_id(partition_log(damage->partition)),
                              .epoch = damage->epoch,
                              .attempt = ++repairer->attempt,
                              .ask_repair = {damage->from, damage->to, start}};
    while (damage->asked < assignment->replica_count) {
        int32_t node = assignment->replicas[damage->asked++];
        if (node != repairer->replication->node &&
            data_lane_put(&replication_link(repairer->replication, node)->bulk, &request))
            return true;
    }
    return false;
}

/* An epoch may have begun among offsets that were lost with the journal, and the log not know. So
 * the offset after the damage is the better witness, though only to a replica that has it too. */
static void choose_epoch(struct damage *damage, struct log_outline *log)
{
    damage->epoch_end = damage->to;
    damage->epoch = repair_epoch_before(damage->partition, damage->to, log);
    if (damage->epoch >= 0 && log->end > damage->to && damage->rounds % 2 == 0)
        damage->epoch = repair_epoch_before(damage->partition, ++damage->epoch_end, log);
}

static void go_on(struct repairer *repairer)
{
    if (repairer->current != NULL)
        return;
    int64_t now_ms = clock_now_ms(repairer->broker->clock);
    int64_t next_ms = INT64_MAX;
    LIST_EACH (link, &repairer->damages) {
        struct damage *damage = CONTAINER_OF(link, struct damage, link);
        if (damage->due_ms <= now_ms) {
            struct assignment assignment = partition_assignment(damage->partition);
            struct log_outline log;
            choose_epoch(damage, &log);
            if (damage->epoch < 0 || assignment.replica_count < 2) {
                forget(repairer, damage);
                continue;
            }
            if (ask_next(repairer, damage, &assignment, log.start)) {
                repairer->current = damage;
                timer_start(repairer->timer, ANSWER_MS);
                return;
            }
            damage->asked = 0;
            damage->rounds++;
            damage->due_ms = now_ms + MIN((int64_t)damage->rounds * PAUSE_MS, MAX_PAUSE_MS);
        }
        next_ms = MIN(next_ms, damage->due_ms);
    }
    if (next_ms < INT64_MAX)
        timer_start(repairer->timer, next_ms - now_ms);
}

/* The damage goes last, so that the others get their turn. */
static void end_attempt(struct repairer *repairer)
{
    struct damage *damage = repairer->current;
    repairer->current = NULL;
    if (damage != NULL && damage->from >= damage->to) {
        forget(repairer, damage);
    } else if (damage != NULL) {
        list_remove(&damage->link);
        list_push(&repairer->damages, &damage->link);
    }
    go_on(repairer);
}

static void on_timer(void *context)
{
    struct repairer *repairer = context;
    if (!repairer->broker->halted && !repairer->mending)
        end_attempt(repairer);
}

static void on_mended(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    struct repairer *repairer = errand->repairer;
    repairer->mending = false;
    if (errand->status == LEAT_OK) {
        repairer->current->from = errand->message.repair.to;
        repairer->current->asked = 0;
    }
    errand_free(errand);
    if (!repairer->broker->halted)
        end_attempt(repairer);
}

static bool mend(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    struct replication *replication = errand->repairer->replication;
    const struct logger *logger = replication->broker->logger;
    const struct message *reply = &errand->message;
    struct partition_name name = replication_name(replication, errand->partition);
    leat_error err;
    partition_expect_repair(errand->partition, reply->repair.from, reply->repair.to,
                            reply->repair.purged_end, reply->batches);
    store_commit(replication->broker->store);
    errand->status = log_repair(partition_log(errand->partition), reply->repair.from,
                                reply->repair.to, reply->batches, &err);
    if (errand->status == LEAT_OK) {
        replication->figures.repairs++;
        LOG_INFO(logger, "repaired offsets %" PRId64 " to %" PRId64 " of %s from node %d",
                 reply->repair.from, reply->repair.to - 1, name.text, errand->link->node);
    } else {
        LOG_WARNING(logger, "cannot repair %s yet: %s", name.text, err.message);
    }
    errand_post(errand, on_mended);
    return false;
}

static bool is_of_use(const struct damage *damage, const struct message *reply)
{
    struct log_outline log;
    if (reply->repair.from != damage->from || reply->repair.to <= damage->from ||
        reply->repair.to > damage->to ||
        repair_epoch_before(damage->partition, damage->epoch_end, &log) != damage->epoch)
        return false;
    /* A mix of two logs can have a record without the tombstone that deleted it. That is still
     * better than losing the others. */
    return reply->repair.purged_end == log.purged_end ||
           damage->from >= MAX(reply->repair.purged_end, log.purged_end) ||
           damage->rounds >= CHOOSY_ROUNDS;
}

/* A batch that starts before the damage is one that this log has only a filler for, unless the log
 * itself starts inside it. */
static void drop_outdated_batch(const struct damage *damage, leat_bytes *batches)
{
    struct batch_header outdated;
    if (batches->size > 0 && load_i64(batches->data) < damage->from &&
        damage->from > partition_view(damage->partition).bounds.start)
        batches_take(batches, &outdated);
}

static void on_answer(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    struct repairer *repairer = errand->repairer;
    struct message *reply = &errand->message;
    if (repairer->broker->halted || repairer->current == NULL || repairer->mending ||
        reply->attempt != repairer->attempt) {
        errand_free(errand);
    } else if (!is_of_use(repairer->current, reply)) {
        errand_free(errand);
        end_attempt(repairer);
    } else {
        drop_outdated_batch(repairer->current, &reply->batches);
        repairer->mending = true;
        errand->partition = partition_retain(repairer->current->partition);
        errand->job.step = mend;
        workers_submit(repairer->broker->options.read_workers, &errand->job);
    }
}

static void on_report(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    struct repairer *repairer = errand->repairer;
    int64_t from = errand->message.repair.from;
    int64_t to = errand->message.repair.to;
    bool wanted = !repairer->broker->halted && repairer->count < MAX_DAMAGES;
    LIST_EACH (link, &repairer->damages) {
        const struct damage *known = CONTAINER_OF(link, struct damage, link);
        wanted &= known->partition != errand->partition || from < known->from || to > known->to;
    }
    if (wanted) {
        struct damage *damage = NEW(struct damage);
        *damage = (struct damage){.partition = partition_retain(errand->partition),
                                  .from = from,
                                  .to = to,
                                  .due_ms = INT64_MIN};
        list_push(&repairer->damages, &damage->link);
        repairer->count++;
        go_on(repairer);
    }
    errand_free(errand);
}

void repairer_report(struct repairer *repairer, struct partition *partition, int64_t from,
                     int64_t to)
{
    struct errand *errand = errand_new(repairer, NULL, &(struct message){.repair = {from, to, 0}});
    errand->partition = partition_retain(partition);
    errand_post(errand, on_report);
}

void repairer_receive(struct repairer *repairer, struct link *link, const struct message *reply)
{
    errand_post(errand_new(repairer, link, reply), on_answer);
}

struct repairer *repairer_new(struct replication *replication)
{
    struct repairer *repairer = NEW(struct repairer);
    repairer->replication = replication;
    repairer->broker = replication->broker;
    repairer->attempt = (uint32_t)clock_random(repairer->broker->clock);
    repairer->timer = timer_new(repairer->broker->control, on_timer, repairer);
    list_init(&repairer->damages);
    return repairer;
}

void repairer_free(struct repairer *repairer)
{
    LIST_EACH (link, &repairer->damages)
        forget(repairer, CONTAINER_OF(link, struct damage, link));
    timer_free(repairer->timer);
    free(repairer);
}
