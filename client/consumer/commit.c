/* Committing offsets.
 *   O1  One request is in flight at a time, and it carries all the commits queued, the later one
 *       winning. So a retry can never undo a later commit, and frequent commits cost little.
 *   O2  A member commits only partitions that it has held without a break since it read them.
 *       Such a commit stays good through a rebalance, and is retried under the new generation. */
#include "client/consumer/consumer.h"

#include "client/core/call.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_QUEUED_COMMITS 10000

struct commit {
    struct report report; /* Its node is in the consumer's queue until the commit is finished. */
    struct arena arena;
    leat_offsets offsets;
    int32_t *epochs; /* The leader epoch that goes with each. */
    uint64_t serial;
    uint64_t tenure;
    int64_t deadline_ms;
    bool in_flight;
    bool finished;
    bool has_waiter; /* Who will free it. */
    leat_committed *done;
    void *context;
    leat_error error;
};

static struct commit *commit_at(const struct list *node)
{
    return CONTAINER_OF(node, struct commit, report.node);
}

static void free_commit(struct commit *commit)
{
    arena_free(&commit->arena);
    free(commit);
}

static void run_done(leat_client *client, struct report *report)
{
    (void)client;
    struct commit *commit = CONTAINER_OF(report, struct commit, report);
    commit->done(commit->context, commit->error.status == LEAT_OK ? NULL : &commit->error);
    free_commit(commit);
}

static void finish(leat_consumer *consumer, struct commit *commit)
{
    leat_client *client = consumer->client;
    bool failed = commit->error.status != LEAT_OK;
    for (size_t i = 0; i < commit->offsets.count; i++) {
        const leat_offset *place = &commit->offsets.items[i];
        struct feed *feed = feed_find(consumer, leat_str(place->topic), place->partition);
        if (feed != NULL && failed)
            feed->submitted = LEAT_NO_OFFSET;
        else if (feed != NULL)
            feed->committed = place->offset;
    }
    client->stats.commits += !failed && commit->offsets.count > 0;
    list_remove(&commit->report.node);
    consumer->commit_count--;
    commit->finished = client->changed = true;
    commit->report.run = run_done;
    client_kick(client);
    if (commit->done != NULL) {
        client_queue_report(client, &commit->report);
    } else if (!commit->has_waiter) {
        if (failed)
            LOG_WARNING(&client->logger, "%s", commit->error.message);
        free_commit(commit);
    }
}

static leat_status refuse_outsider(const leat_consumer *consumer, leat_error *err)
{
    if (consumer->member.fenced)
        return error_copy(err, &consumer->error);
    return error_set(err, LEAT_BUSY,
                     "cannot commit: group %s has moved on without this member, and the records "
                     "since its last commit will be read again",
                     consumer->options.group);
}

/* Whether an error that concerns the whole request may pass. */
static bool may_pass(leat_consumer *consumer, const struct reply *reply, leat_error *error)
{
    struct member *member = &consumer->member;
    int code = error->kafka_code;
    bool is_about_membership =
        code == KAFKA_UNKNOWN_MEMBER_ID || code == KAFKA_ILLEGAL_GENERATION ||
        code == KAFKA_REBALANCE_IN_PROGRESS || code == KAFKA_FENCED_INSTANCE_ID;
    if (!is_about_membership)
        return error->retriable && code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (!consumer->is_member) {
        error_set(error, LEAT_BUSY, "cannot commit: group %s has members, and only they may",
                  consumer->options.group);
        return false;
    }
    if (reply->tag == member->round && member->state == MEMBER_SETTLED)
        member_note_error(consumer, error);
    return true; /* If the partitions are lost, the tenure says so. */
}

static int error_for(const struct commit *commit, const struct offset_commit_response *response)
{
    struct roll_call roll = {.asked = commit->offsets};
    for (size_t i = 0; response != NULL && i < response->topics.count; i++)
        roll_call_add(&roll, response->topics.items[i].name, response->topics.items[i].partitions);
    return roll_call_finish(&roll);
}

static void on_reply(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    bool retries = false;
    bool is_brief = true;
    consumer->committing = false;
    LIST_EACH (node, &consumer->commits) {
        struct commit *commit = commit_at(node);
        if (!commit->in_flight)
            break;
        commit->in_flight = false;
        commit->error.status = LEAT_OK;
        if (coordinator_judge(consumer, reply, error_for(commit, reply->response),
                              "commit the offsets", &commit->error) != LEAT_OK) {
            retries |= may_pass(consumer, reply, &commit->error);
            is_brief &= coordinator_is_changing(&commit->error);
        }
        if (!retries) /* O1: those after one that goes again go again too. */
            finish(consumer, commit);
    }
    if (retries && is_brief)
        client_back_off_briefly(consumer->client, &consumer->commit_backoff);
    else if (retries)
        client_back_off(consumer->client, &consumer->commit_backoff);
    else
        consumer->commit_backoff = (struct backoff){0};
}

/* Sorts by place, and then the latest commit first. `time_ms` is borrowed for that order. */
static int compare_merged(const void *a, const void *b)
{
    int order = offsets_compare(a, b);
    return order != 0                                                              ? order
           : ((const leat_offset *)a)->time_ms < ((const leat_offset *)b)->time_ms ? 1
                                                                                   : -1;
}

static struct offset_commit_request_topic_array merge_queue(leat_consumer *consumer,
                                                            struct arena *arena)
{
    size_t total = 0;
    LIST_EACH (node, &consumer->commits)
        total += commit_at(node)->offsets.count;
    leat_offset *all = ARENA_NEW(arena, leat_offset, total);
    int32_t *all_epochs = ARENA_NEW(arena, int32_t, total);
    size_t count = 0;
    LIST_EACH (node, &consumer->commits) {
        struct commit *commit = commit_at(node);
        commit->in_flight = true;
        for (size_t i = 0; i < commit->offsets.count; i++, count++) {
            all[count] = commit->offsets.items[i];
            all[count].time_ms = (int64_t)count;
            all_epochs[count] = commit->epochs[i];
        }
    }
    qsort(all, total, sizeof *all, compare_merged);
    count = 0;
    for (size_t i = 0; i < total; i++)
        if (count == 0 || offsets_compare(&all[count - 1], &all[i]) != 0)
            all[count++] = all[i];
    int32_t *epochs = ARENA_NEW(arena, int32_t, count);
    for (size_t i = 0; i < count; i++)
        epochs[i] = all_epochs[all[i].time_ms];
    return offsets_to_commit(arena, (leat_offsets){count, all}, epochs);
}

static void send_queue(leat_consumer *consumer)
{
    const struct member *member = &consumer->member;
    struct arena arena = {0};
    struct offset_commit_request body = {
        .group = leat_str(consumer->options.group),
        .generation = member->generation,
        .member_id = member->id,
        .instance_id = leat_str(consumer->is_member ? consumer->options.instance_id : NULL),
        .retention_ms = -1,
        .topics = merge_queue(consumer, &arena)};
    consumer->committing = true;
    link_send(&consumer->coordinator.quick, &(struct request){.key = API_OFFSET_COMMIT,
                                                              .max_version = OFFSET_COMMIT_VERSION,
                                                              .body = &body,
                                                              .done = on_reply,
                                                              .context = consumer,
                                                              .tag = member->round});
    arena_free(&arena);
}

static void give_up(leat_consumer *consumer, struct commit *commit, const char *when)
{
    const leat_error *trouble = coordinator_trouble(consumer);
    if (trouble != NULL)
        commit->error = *trouble;
    else if (commit->error.status == LEAT_OK)
        error_set(&commit->error, LEAT_TIMEOUT, "the coordinator has not answered");
    error_wrap(&commit->error, "the commit of group %s was not confirmed %s",
               consumer->options.group, when);
    commit->error.status = LEAT_TIMEOUT;
    commit->error.retriable = true;
    finish(consumer, commit);
}

/* Finishes the commits at the front of the queue that need no request, or can have none. */
static void weed_queue(leat_consumer *consumer)
{
    LIST_EACH (node, &consumer->commits) {
        struct commit *commit = commit_at(node);
        if (commit->offsets.count == 0 && !commit->in_flight) {
            finish(consumer, commit);
        } else if (commit->tenure != consumer->member.tenure && !commit->in_flight) {
            refuse_outsider(consumer, &commit->error);
            finish(consumer, commit);
        } else if (client_due(consumer->client, commit->deadline_ms)) {
            give_up(consumer, commit, "in time");
        } else {
            return;
        }
    }
}

void commits_step(leat_consumer *consumer)
{
    leat_client *client = consumer->client;
    if (!consumer->options.manual_commit && client_due(client, consumer->auto_commit_at_ms)) {
        consumer->auto_commit_at_ms = client->now_ms + consumer->options.commit_interval_ms;
        client_due(client, consumer->auto_commit_at_ms);
        if (consumer->commit_count == 0)
            commit_finished(consumer);
    }
    weed_queue(consumer);
    /* Between the join's answer and the assignment, the coordinator takes no commits. */
    enum member_state state = consumer->member.state;
    if (consumer->commit_count > 0 && !consumer->committing && state != MEMBER_ASSIGNING &&
        state != MEMBER_SYNCING && client_due(client, consumer->commit_backoff.until_ms) &&
        coordinator_ready(consumer, &consumer->coordinator.quick))
        send_queue(consumer);
}

bool commits_pending_before(const leat_consumer *consumer, uint64_t serial)
{
    return consumer->commit_count > 0 && commit_at(consumer->commits.next)->serial < serial;
}

void commits_abandon(leat_consumer *consumer)
{
    LIST_EACH (node, &consumer->commits)
        give_up(consumer, commit_at(node), "before the consumer closed");
}

static void enqueue(leat_consumer *consumer, struct commit *commit)
{
    leat_client *client = consumer->client;
    commit->epochs = ARENA_NEW(&commit->arena, int32_t, commit->offsets.count);
    for (size_t i = 0; i < commit->offsets.count; i++) {
        const leat_offset *place = &commit->offsets.items[i];
        commit->epochs[i] = feed_epoch_at(
            feed_find(consumer, leat_str(place->topic), place->partition), place->offset);
    }
    commit->serial = client_new_id(client);
    commit->tenure = consumer->member.tenure;
    commit->deadline_ms = client_read_clock_ms(client) + client->options.call_timeout_ms;
    list_push(&consumer->commits, &commit->report.node);
    consumer->commit_count++;
    client_kick(client);
}

void commit_finished(leat_consumer *consumer)
{
    if (consumer->options.group == NULL || consumer->options.manual_commit || consumer->lost)
        return;
    struct commit *commit = NEW(struct commit);
    commit->offsets.items = ARENA_NEW(&commit->arena, leat_offset, consumer->feeds.count);
    FEED_EACH (feed, consumer) {
        int64_t finished = feed_finished(feed);
        if (finished < 0 || finished == feed->submitted ||
            feed->incarnation != feed->topic->incarnation)
            continue;
        feed->submitted = finished;
        commit->offsets.items[commit->offsets.count++] = feed_place(feed, finished);
    }
    if (commit->offsets.count > 0)
        enqueue(consumer, commit);
    else
        free_commit(commit);
}

static leat_status fill_in(leat_consumer *consumer, struct commit *commit, const leat_offset *given,
                           size_t count, leat_error *err)
{
    if (given != NULL)
        LEAT_TRY(offsets_take_in(&commit->arena, given, count, 0, &commit->offsets, err));
    else
        commit->offsets = feeds_received(consumer, &commit->arena);
    for (size_t i = 0; i < commit->offsets.count; i++) {
        const leat_offset *place = &commit->offsets.items[i];
        struct feed *feed = feed_find(consumer, leat_str(place->topic), place->partition);
        if (feed != NULL) {
            /* So that the next automatic commit does not take this one back. */
            feed->submitted = feed_finished(feed);
            feed->has_unsent = false;
        } else if (consumer->is_member) {
            return error_set(err, LEAT_BUSY,
                             "cannot commit %s-%" PRId32 ": it is not assigned to this member",
                             place->topic, place->partition);
        }
    }
    return LEAT_OK;
}

/* With the lock. Frees the commit if it fails. */
static leat_status submit(leat_consumer *consumer, struct commit *commit, const leat_offset *given,
                          size_t count, leat_error *err)
{
    leat_status status;
    if (consumer->options.group == NULL)
        status = error_set(err, LEAT_INVALID, "cannot commit without a group; subscribe with one");
    else if (consumer->lost || consumer->member.fenced)
        status = refuse_outsider(consumer, err);
    else if (consumer->commit_count >= MAX_QUEUED_COMMITS && !commit->has_waiter)
        status = error_set(err, LEAT_FULL, "%d commits are waiting for the coordinator already",
                           MAX_QUEUED_COMMITS);
    else
        status = fill_in(consumer, commit, given, count, err);
    if (status == LEAT_OK)
        enqueue(consumer, commit);
    else
        free_commit(commit);
    return status;
}

leat_status leat_commit_async(leat_consumer *consumer, const leat_offset *offsets, size_t count,
                              leat_committed *done, void *context, leat_error *err)
{
    struct commit *commit = NEW(struct commit);
    commit->done = done;
    commit->context = context;
    client_lock(consumer->client);
    leat_status status = submit(consumer, commit, offsets, count, err);
    client_unlock(consumer->client);
    return status;
}

static leat_status await(leat_consumer *consumer, struct commit *commit, struct wait *wait,
                         leat_error *err)
{
    while (!commit->finished) {
        leat_status status = client_wait(consumer->client, wait, err);
        if (status != LEAT_OK) {
            commit->has_waiter = false;
            return status;
        }
    }
    leat_status status =
        commit->error.status == LEAT_OK ? LEAT_OK : error_copy(err, &commit->error);
    free_commit(commit);
    return status;
}

static leat_status commit_and_wait(leat_consumer *consumer, const leat_offset *offsets,
                                   size_t count, leat_error *err)
{
    struct wait wait = wait_begin(consumer->client, LEAT_FOREVER);
    struct commit *commit = NEW(struct commit);
    commit->has_waiter = true;
    client_lock(consumer->client);
    if (consumer->closing)
        wait.deadline_ms = consumer->part.close_by_ms;
    leat_status status = submit(consumer, commit, offsets, count, err);
    if (status == LEAT_OK)
        status = await(consumer, commit, &wait, err);
    client_unlock(consumer->client);
    return status;
}

leat_status leat_commit(leat_consumer *consumer, leat_error *err)
{
    return commit_and_wait(consumer, NULL, 0, err);
}

leat_status leat_commit_offsets(leat_consumer *consumer, const leat_offset *offsets, size_t count,
                                leat_error *err)
{
    if (offsets == NULL && count > 0)
        return error_set(err, LEAT_INVALID, "the list of offsets is NULL but not empty");
    return count == 0 ? LEAT_OK : commit_and_wait(consumer, offsets, count, err);
}
