#include "broker/replica/follower.h"

#include "broker/replica/agreement.h"
#include "broker/replica/backlog.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAUSE_MS 1000
/* In offsets. It bounds the fillers that one batch can ask for. */
#define MAX_GAP ((int64_t)1 << 42)
/* It asks even then, because the leader's start may be what frees the disk. */
#define FULL_DISK_PAUSE_MS 3000

enum state {
    SETTLING, /* It asks as soon as its cuts are on disk. */
    ASKING,
    CUTTING, /* The store has yet to take `cut_end`. */
    COPYING,
    PAUSED,
};

struct follower {
    struct log_id id;
    uint32_t attempt;
    struct link *link;
    struct log_policy policy;
    struct backlog backlog;
    struct news heard;
    struct ack acked;
    int64_t cut_end;
    /* The first watermark heard since it agreed, or since the topic ceased to be synced; or -1.
     * Others may long have had what lies below it on disk, so it is synced whatever the policy. */
    int64_t old_end;
    int32_t paused_ms;
    enum state state;
    bool compacted;
    bool has_cut;   /* Since it last agreed. */
    bool blocked;   /* It is on the link's agenda. */
    bool appending; /* An unsynced log reports each batch, and one answer will do for all. */
};

static struct follower *follower_on(const struct partition *partition, const struct link *link)
{
    struct follower *follower = partition->follower;
    return follower != NULL && follower->link == link ? follower : NULL;
}

static void send(const struct partition *partition, struct message *message)
{
    const struct follower *follower = partition->follower;
    message->id = follower->id;
    message->epoch = partition->assignment.leader_epoch;
    message->attempt = follower->attempt;
    data_lane_put(&follower->link->live, message);
}

/* ---- Agreeing ---- */

static void send_follow(struct partition *partition)
{
    struct log_outline log = outline_of(partition_log(partition));
    struct claim claim = agreement_claim(&log);
    send(partition, &(struct message){.kind = MESSAGE_FOLLOW,
                                      .follow = {claim.end, claim.purged_end, claim.last_epoch}});
}

static void ask(struct partition *partition)
{
    struct follower *follower = partition->follower;
    backlog_clear(&follower->backlog);
    follower->state = SETTLING;
    if (log_bounds(partition_log(partition)).cutting)
        return;
    follower->state = ASKING;
    follower->attempt = ++follower->link->last_attempt;
    follower->heard = (struct news){0};
    follower->acked.end = follower->old_end = -1;
    send_follow(partition);
}

/* The store has logged a full disk already. */
static void pause_after(struct partition *partition, const leat_error *cause)
{
    struct follower *follower = partition->follower;
    struct replication *replication = partition->replication;
    if (cause->status != LEAT_NO_SPACE)
        LOG_ERROR(replication->broker->logger, "cannot copy %s from node %d: %s",
                  replication_name(replication, partition).text, follower->link->node,
                  cause->message);
    backlog_clear(&follower->backlog);
    follower->state = PAUSED;
    follower->paused_ms = 0;
    send(partition, &(struct message){.kind = MESSAGE_LEAVE});
    replication_tick_soon(partition);
}

void follower_tick(struct partition *partition, int32_t elapsed_ms)
{
    struct follower *follower = partition->follower;
    if (follower->state != PAUSED)
        return;
    follower->paused_ms += elapsed_ms;
    bool full = store_statistics(partition->replication->broker->store).disk_full;
    if (follower->paused_ms >= (full ? FULL_DISK_PAUSE_MS : PAUSE_MS))
        ask(partition);
    else
        replication_tick_soon(partition);
}

static void retry_later(struct partition *partition)
{
    struct follower *follower = partition->follower;
    if (!follower->blocked)
        link_retry_later(follower->link, partition);
    follower->blocked = true;
}

static void cut(struct partition *partition)
{
    struct follower *follower = partition->follower;
    struct replication *replication = partition->replication;
    struct log *log = partition_log(partition);
    struct log_bounds bounds = log_bounds(log);
    follower->state = CUTTING;
    leat_error err;
    leat_status status = follower->cut_end <= bounds.start
                             ? log_reset(log, follower->cut_end, &err)
                             : log_truncate(log, follower->cut_end, &err);
    shard_commit_soon(follower->link->shard);
    if (status == LEAT_AGAIN) {
        retry_later(partition);
    } else if (status != LEAT_OK) {
        pause_after(partition, &err);
    } else {
        LOG_INFO(replication->broker->logger,
                 "cut %s back from offset %" PRId64 " to %" PRId64 ", where node %d's log differs",
                 replication_name(replication, partition).text, bounds.end, follower->cut_end,
                 follower->link->node);
        replication->figures.truncations++;
        replication->figures.repeated_truncations += follower->has_cut;
        follower->has_cut = true;
        ask(partition);
    }
}

static void on_cut(struct partition *partition, const struct message *message)
{
    struct log_outline log = outline_of(partition_log(partition));
    struct epoch_end answer = {message->cut.end, (int32_t)message->cut.epoch};
    int64_t end = agreement_cut(&log, answer);
    /* Committed records are lost, and compaction may have removed earlier ones for their sake.
     * Or a marker is, whose transaction has been forgotten (X2). */
    if ((partition->follower->compacted || partition->transactions != NULL) &&
        end < MIN(partition->high_watermark, log.end))
        end = 0;
    partition->follower->cut_end = end;
    if (end < log.end || end <= log.start) {
        cut(partition);
        return;
    }
    leat_error err;
    error_set(&err, LEAT_CORRUPT, "it asks for a cut at offset %" PRId64 ", which removes nothing",
              end);
    pause_after(partition, &err);
}

static void on_restart(struct partition *partition, const struct message *message)
{
    struct follower *follower = partition->follower;
    struct log *log = partition_log(partition);
    follower->state = CUTTING;
    leat_error err;
    if (log_reset(log, message->restart.start, &err) != LEAT_OK) {
        pause_after(partition, &err);
        return;
    }
    log_note_purged(log, message->restart.purged_end);
    shard_commit_soon(follower->link->shard);
    partition->replication->figures.fresh_copies++;
    ask(partition);
}

/* ---- Copying ---- */

void follower_synced(struct partition *partition)
{
    struct follower *follower = partition->follower;
    struct broker *broker = partition->replication->broker;
    if (follower->state == SETTLING)
        ask(partition);
    struct log *log = partition_log(partition);
    struct log_bounds bounds = log_bounds(log);
    if (follower->state != COPYING || follower->appending || bounds.cutting || bounds.saving ||
        broker->halted)
        return;
    if (follower->heard.start > bounds.start && follower->heard.start <= bounds.durable_end) {
        log_trim(log, follower->heard.start);
        store_commit(broker->store);
    }
    struct ack ack = ack_of(log);
    if (memcmp(&ack, &follower->acked, sizeof ack) != 0) {
        follower->acked = ack;
        send(partition, &(struct message){.kind = MESSAGE_ACK, .ack = ack});
    }
    partition_commit(partition, MIN(follower->heard.high_watermark, bounds.durable_end));
}

/* After a crash, an unsynced log is believed only as far as each batch follows on from the last. */
static leat_status fill_gap(struct partition *partition, const struct batch_header *next,
                            int64_t append_ms, leat_error *err)
{
    struct log *log = partition_log(partition);
    if (next->base_offset - log_bounds(log).end > MAX_GAP)
        return error_set(err, LEAT_CORRUPT, "it skips to offset %" PRId64, next->base_offset);
    int32_t epoch = log_last_epoch(log) >= 0 ? log_last_epoch(log) : next->leader_epoch;
    for (int64_t end; (end = log_bounds(log).end) < next->base_offset;) {
        struct filler filler =
            filler_over(end, (int32_t)MIN(next->base_offset - end, INT32_MAX), epoch);
        LEAT_TRY(log_append_copy(log, &partition->follower->policy, filler.bytes, &filler.header,
                                 append_ms, err));
    }
    return LEAT_OK;
}

static leat_status append_batch(struct partition *partition, const uint8_t *batch,
                                const struct batch_header *header, int64_t append_ms,
                                leat_error *err)
{
    struct log *log = partition_log(partition);
    struct log_bounds bounds = log_bounds(log);
    int64_t next_offset = batch_next_offset(header);
    if (next_offset <= bounds.end)
        return LEAT_OK;
    struct filler filler;
    /* The log ends in another leader's filler for this batch, which compaction has outdated. */
    if (header->base_offset < bounds.end && bounds.start < bounds.end) {
        filler = filler_at(next_offset - 1, header->leader_epoch);
        batch = filler.bytes;
        header = &filler.header;
    }
    struct log_policy policy = partition->follower->policy;
    policy.durable |= header->base_offset < partition->follower->old_end ||
                      partition_must_sync(partition, header);
    if (!policy.durable)
        LEAT_TRY(fill_gap(partition, header, append_ms, err));
    LEAT_TRY(log_append_copy(log, &policy, batch, header, append_ms, err));
    if (policy.durable)
        shard_commit_soon(partition->follower->link->shard);
    partition_note_batch(partition, batch, header, append_ms);
    return LEAT_OK;
}

/* Takes from the push the batches that it has appended. False unless that is all. */
static bool append(struct partition *partition, struct push *push)
{
    struct follower *follower = partition->follower;
    leat_error err;
    leat_status status = LEAT_OK;
    follower->appending = true;
    for (leat_bytes rest = push->batches; status == LEAT_OK && rest.size > 0;) {
        struct batch_header header;
        const uint8_t *batch = batches_take(&rest, &header);
        status = append_batch(partition, batch, &header, push->append_ms, &err);
        if (status == LEAT_OK)
            push->batches = rest;
    }
    follower->appending = false;
    if (status == LEAT_AGAIN)
        retry_later(partition);
    else if (status != LEAT_OK)
        pause_after(partition, &err);
    return status == LEAT_OK;
}

static bool can_append(struct partition *partition, const struct push *push)
{
    return !partition->follower->blocked && push->from <= log_bounds(partition_log(partition)).end;
}

static void append_backlog(struct partition *partition)
{
    struct follower *follower = partition->follower;
    for (struct push *push; (push = backlog_first(&follower->backlog)) != NULL &&
                            can_append(partition, push) && append(partition, push);)
        backlog_drop_first(&follower->backlog);
}

static void on_push(struct partition *partition, const struct message *message)
{
    struct follower *follower = partition->follower;
    struct link *link = follower->link;
    follower->heard.high_watermark =
        MAX(follower->heard.high_watermark, message->push.high_watermark);
    if (follower->old_end < 0)
        follower->old_end = follower->heard.high_watermark;
    struct push push = {message->push.from, message->push.append_ms, message->batches};
    if (can_append(partition, &push)) {
        if (append(partition, &push))
            append_backlog(partition);
        else if (follower->state == COPYING)
            backlog_add(&follower->backlog, push);
    } else if (follower->blocked || link->backlog_bytes < 2 * link->replication->queue_bytes) {
        backlog_add(&follower->backlog, push);
    } else {
        ask(partition); /* Holding the lane could keep out the very batches that are missing. */
    }
}

/* The journal has no place for these, so the copy goes on only after a checkpoint. A crash
 * before that leaves a log without an epoch, which is sent them again. */
static void on_producers(struct partition *partition, leat_bytes batches)
{
    struct broker *broker = partition->replication->broker;
    struct log *log = partition_log(partition);
    if (log_last_epoch(log) >= 0 || partition->producers.by_id.count > 0)
        return;
    int64_t now_ms = clock_wall_ms(broker->clock);
    while (batches.size > 0) {
        struct batch_header header;
        batches_take(&batches, &header);
        if (batch_next_offset(&header) <= log_bounds(log).end)
            producers_note_deleted(&partition->producers, &header, now_ms);
    }
    log_save_now(log);
}

bool follower_receive(struct partition *partition, struct link *link, const struct message *message)
{
    struct follower *follower = follower_on(partition, link);
    if (follower == NULL)
        return false;
    bool asking = follower->state == ASKING;
    bool current = (asking || follower->state == COPYING) && message->attempt == follower->attempt;
    if (message->kind == MESSAGE_INVITE) {
        if (asking)
            send_follow(partition);
        else if (follower->state == COPYING)
            ask(partition);
    } else if (message->kind == MESSAGE_CUT && current && asking) {
        on_cut(partition, message);
    } else if (message->kind == MESSAGE_RESTART && current) {
        on_restart(partition, message);
    } else if (message->kind == MESSAGE_PRODUCERS && current) {
        on_producers(partition, message->batches);
    } else if ((message->kind == MESSAGE_PUSH || message->kind == MESSAGE_NEWS) && current) {
        /* A push on one lane can overtake the agreement on the other. */
        follower->state = COPYING;
        follower->has_cut = false;
        if (message->kind == MESSAGE_PUSH)
            on_push(partition, message);
        else
            follower->heard = message->news;
        follower_synced(partition);
    } else {
        return false;
    }
    return true;
}

void follower_go_on(struct partition *partition, struct link *link)
{
    struct follower *follower = follower_on(partition, link);
    if (follower == NULL)
        return;
    follower->blocked = false;
    if (follower->state == CUTTING) {
        cut(partition);
    } else if (follower->state == COPYING) {
        append_backlog(partition);
        follower_synced(partition);
    }
}

void follower_session_changed(struct partition *partition, struct link *link)
{
    const struct follower *follower = follower_on(partition, link);
    if (follower != NULL && (follower->state == ASKING || follower->state == COPYING))
        ask(partition);
}

/* ---- Assignments ---- */

bool follower_is_settled(const struct partition *partition)
{
    const struct assignment *assignment = &partition->assignment;
    return partition->follower->state == COPYING &&
           (assignment->in_sync & assignment_bit_of(assignment, partition->replication->node)) != 0;
}

int64_t follower_passed_by_all(const struct partition *partition)
{
    return partition->follower->heard.passed_by_all;
}

void follower_assign(struct partition *partition, struct log_policy policy, bool compacted)
{
    struct follower *follower = partition->follower;
    if (follower == NULL) {
        follower = partition->follower = NEW(struct follower);
        follower->id = log_id(partition_log(partition));
        follower->link = replication_link(partition->replication, partition->assignment.leader);
        backlog_init(&follower->backlog, &follower->link->backlog_bytes);
        link_add(follower->link, &follower->id, partition);
        ask(partition);
    }
    /* The replica that it replaces has long had these records on disk, and is about to go. */
    const struct assignment *assignment = &partition->assignment;
    if (assignment->adding & assignment_bit_of(assignment, partition->replication->node))
        policy.durable = true;
    if (follower->policy.durable && !policy.durable)
        follower->old_end = -1;
    follower->policy = policy;
    follower->compacted = compacted;
}

void follower_resign(struct partition *partition)
{
    struct follower *follower = partition->follower;
    if (follower == NULL)
        return;
    backlog_clear(&follower->backlog);
    link_remove(follower->link, &follower->id);
    free(follower);
    partition->follower = NULL;
}
