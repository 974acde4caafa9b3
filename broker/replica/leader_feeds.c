/* A leader's exchange with each follower: agreeing on where to start, and sending from there. */
#include "broker/replica/agreement.h"
#include "broker/replica/leader.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"

/* ---- Feeding ---- */

void leader_queue(struct partition *partition, struct feed *feed)
{
    if (!feed->agreed || feed->queued || feed->stalled ||
        (feed->live && feed->next >= feed->live_from))
        return;
    const struct leader *leader = partition->leader;
    const struct isr_replica *replica = &leader->isr.replicas[feed - leader->feeds];
    feed->queued = true;
    catch_up_add(&feed->link->catch_up, partition,
                 replica->in_sync || replica->proposed || feed->live);
}

void leader_appended(struct partition *partition, const uint8_t *batch,
                     const struct batch_header *header, int64_t append_ms)
{
    struct leader *leader = partition->leader;
    struct replication *replication = partition->replication;
    uint64_t pushed_bytes = 0;
    struct freight *freight = NULL;
    for (size_t i = 0; i < leader->isr.count; i++) {
        struct feed *feed = &leader->feeds[i];
        if (!feed->live)
            continue;
        struct message message = leader_message(partition, feed, MESSAGE_PUSH);
        message.push.from = header->base_offset;
        message.push.high_watermark = leader->isr.high_watermark;
        message.push.append_ms = MAX(append_ms, 0);
        message.batches = bytes_of(batch, header->size);
        if (freight == NULL && header->size >= FREIGHT_MIN_BYTES)
            freight = freight_new(message.batches);
        if (data_lane_offer(&feed->link->live, &message, freight, replication->queue_bytes)) {
            feed->told.high_watermark = message.push.high_watermark;
            pushed_bytes += header->size;
            continue;
        }
        if (feed->next >= feed->live_from)
            feed->next = header->base_offset;
        feed->live = false;
        feed->appended_bytes = log_bounds(partition_log(partition)).appended_bytes;
        leader_queue(partition, feed);
        leader_review(partition, feed->link);
    }
    freight_release(freight);
    atomic_fetch_add_explicit(&replication->figures.pushed_bytes, pushed_bytes,
                              memory_order_relaxed);
}

/* ---- Agreeing ---- */

static void stop_feed(struct partition *partition, struct feed *feed)
{
    feed->agreed = feed->live = feed->stalled = false;
    leader_review(partition, feed->link);
}

void leader_restart(struct partition *partition, struct feed *feed)
{
    struct log_outline log = outline_of(partition_log(partition));
    struct message message = leader_message(partition, feed, MESSAGE_RESTART);
    message.restart.start = log.start;
    message.restart.purged_end = log.purged_end;
    data_lane_put(&feed->link->live, &message);
    stop_feed(partition, feed);
}

/* On both lanes, so as to come before the news and the first batch, whichever lane that takes. */
static void send_producers(struct partition *partition, struct feed *feed)
{
    struct buffer batches = {0};
    producers_list_before(&partition->producers, feed->next, &batches);
    struct message message = leader_message(partition, feed, MESSAGE_PRODUCERS);
    message.batches = buffer_bytes(&batches);
    if (batches.size > 0) {
        data_lane_put(&feed->link->live, &message);
        data_lane_put(&feed->link->bulk, &message);
    }
    buffer_free(&batches);
}

static void start_feed(struct partition *partition, struct feed *feed, struct claim claim)
{
    struct log_bounds bounds = log_bounds(partition_log(partition));
    feed->agreed = true;
    feed->live = claim.end == bounds.end;
    feed->next = feed->live_from = claim.end;
    feed->purged_end = claim.purged_end;
    feed->appended_bytes = bounds.appended_bytes;
    if (claim.last_epoch < 0 && claim.end > 0)
        send_producers(partition, feed);
    leader_send_news(partition, feed);
    leader_queue(partition, feed);
}

/* A log without an epoch cannot show that its start belongs to this history, and after an unclean
 * election it may not. One that could be elected must keep its end, and has been in sync since. */
static bool has_doubtful_start(const struct partition *partition, const struct feed *feed,
                               struct claim claim, int64_t start)
{
    const struct assignment *assignment = &partition->assignment;
    size_t place = (size_t)(feed - partition->leader->feeds);
    replica_set electable = assignment->in_sync | assignment->eligible | assignment->crashed;
    return claim.last_epoch < 0 && claim.end > start && (electable & replica_bit(place)) == 0 &&
           !partition->leader->isr.replicas[place].proposed;
}

static void on_follow(struct partition *partition, struct feed *feed, const struct message *follow)
{
    /* An invitation that crosses it has the follower send it twice. */
    if (feed->answered && feed->attempt == follow->attempt)
        return;
    feed->attempt = follow->attempt;
    feed->answered = true;
    feed->left = false;
    stop_feed(partition, feed);
    /* What it acknowledged before, it may since have lost. */
    leader_note_ack(partition, feed, (struct ack){0});

    struct log_outline log = outline_of(partition_log(partition));
    struct claim claim = {follow->follow.end, follow->follow.purged_end,
                          (int32_t)follow->follow.last_epoch};
    bool doubtful = has_doubtful_start(partition, feed, claim, log.start);
    switch (doubtful ? VERDICT_RESTART : agreement_judge(&log, claim)) {
    case VERDICT_AGREED:
        start_feed(partition, feed, claim);
        break;
    case VERDICT_CUT: {
        struct epoch_end shared = outline_epoch_end(&log, claim.last_epoch);
        struct message message = leader_message(partition, feed, MESSAGE_CUT);
        message.cut.end = shared.offset;
        message.cut.epoch = shared.epoch;
        data_lane_put(&feed->link->live, &message);
        break;
    }
    case VERDICT_RESTART:
        leader_restart(partition, feed);
        break;
    }
}

bool leader_receive(struct partition *partition, struct link *link, const struct message *message)
{
    struct feed *feed = leader_feed(partition, link);
    if (feed == NULL)
        return false;
    bool current = feed->answered && feed->attempt == message->attempt;
    if (message->kind == MESSAGE_FOLLOW) {
        on_follow(partition, feed, message);
    } else if (message->kind == MESSAGE_LEAVE && current) {
        feed->left = true;
        stop_feed(partition, feed);
    } else if (message->kind == MESSAGE_ACK && current && feed->agreed &&
               message->ack.end <= log_bounds(partition_log(partition)).end) {
        leader_note_ack(partition, feed, message->ack);
    } else {
        return false;
    }
    return true;
}

void leader_session_opened(struct partition *partition, struct link *link)
{
    const struct feed *feed = leader_feed(partition, link);
    if (feed == NULL)
        return;
    struct message message = leader_message(partition, feed, MESSAGE_INVITE);
    data_lane_put(&link->live, &message);
}

void leader_session_closed(struct partition *partition, struct link *link)
{
    struct feed *feed = leader_feed(partition, link);
    if (feed == NULL)
        return;
    feed->answered = false;
    stop_feed(partition, feed);
}
