/* A leader's in-sync set, what it commits and tells of that, and its changing replicas. */
#include "broker/replica/leader.h"

#include "broker/replica/agreement.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"

#include <stdlib.h>

#define STALL_MS 500

static size_t place_of(const struct leader *leader, const struct feed *feed)
{
    return (size_t)(feed - leader->feeds);
}

struct feed *leader_feed(struct partition *partition, const struct link *link)
{
    struct leader *leader = partition->leader;
    for (size_t i = 0; leader != NULL && i < leader->isr.count; i++)
        if (leader->feeds[i].link == link)
            return &leader->feeds[i];
    return NULL;
}

struct message leader_message(const struct partition *partition, const struct feed *feed,
                              enum message_kind kind)
{
    return (struct message){.kind = kind,
                            .id = partition->leader->id,
                            .epoch = partition->assignment.leader_epoch,
                            .attempt = feed->attempt};
}

/* ---- The watermark, and what followers hear of it ---- */

static struct news news_of(const struct leader *leader)
{
    const struct isr *isr = &leader->isr;
    return (struct news){isr->high_watermark, isr->replicas[isr->leader].start,
                         leader->compacted ? isr_passed_by_all(isr) : 0};
}

static bool is_news(struct news news, const struct feed *feed)
{
    return feed->agreed &&
           (news.high_watermark != feed->told.high_watermark || news.start != feed->told.start ||
            news.passed_by_all != feed->told.passed_by_all);
}

void leader_send_news(struct partition *partition, struct feed *feed)
{
    struct message message = leader_message(partition, feed, MESSAGE_NEWS);
    message.news = feed->told = news_of(partition->leader);
    data_lane_put(&feed->link->live, &message);
}

void leader_tell_news(struct partition *partition, struct link *link)
{
    struct feed *feed = leader_feed(partition, link);
    if (feed == NULL)
        return;
    feed->has_news = false;
    if (is_news(news_of(partition->leader), feed))
        leader_send_news(partition, feed);
}

/* Someone waits for a new start to be acknowledged. A new watermark can wait for a push. */
static void spread_news(struct partition *partition)
{
    struct leader *leader = partition->leader;
    struct news news = news_of(leader);
    for (size_t i = 0; i < leader->isr.count; i++) {
        struct feed *feed = &leader->feeds[i];
        if (!is_news(news, feed))
            continue;
        if (news.start != feed->told.start) {
            leader_send_news(partition, feed);
        } else if (!feed->has_news) {
            feed->has_news = true;
            link_tell_soon(feed->link, partition);
        }
    }
}

static void step(struct partition *partition, const struct isr_event *event)
{
    struct isr *isr = &partition->leader->isr;
    int64_t high_watermark = isr->high_watermark;
    int64_t committed_start = isr->committed_start;
    struct isr_effects effects = isr_step(isr, event);
    if (effects.ask) {
        partition->replication->figures.evictions_asked += effects.evictions;
        partition->replication->figures.admissions_asked += effects.admissions;
        replication_ask_soon(partition);
    }
    if (effects.needs_ticks)
        replication_tick_soon(partition);
    spread_news(partition);
    if (isr->high_watermark != high_watermark || isr->committed_start != committed_start)
        partition_commit(partition, isr->high_watermark);
}

static void note_synced(struct partition *partition, size_t place, struct ack ack)
{
    step(partition, &(struct isr_event){.kind = ISR_SYNCED,
                                        .replica = place,
                                        .end = ack.end,
                                        .start = ack.start,
                                        .cleaned_end = ack.cleaned_end});
}

bool leader_is_undisputed(const struct leader *leader)
{
    for (size_t i = 0; i < leader->isr.count; i++)
        if (i != leader->isr.leader && leader->isr.replicas[i].in_sync && !leader->feeds[i].agreed)
            return false;
    return leader->isr.has_minimum;
}

void leader_synced(struct partition *partition)
{
    note_synced(partition, partition->leader->isr.leader, ack_of(partition_log(partition)));
}

static enum contact contact_of(const struct feed *feed, const struct isr_replica *replica)
{
    const struct link *link = feed->link;
    if (!feed->agreed)
        return feed->left || link->down ? CONTACT_GONE : CONTACT_NONE;
    bool keeps_up = feed->live && replica->end >= feed->live_from;
    return keeps_up && link->live_incarnation == link->incarnation ? CONTACT_LIVE : CONTACT_NONE;
}

static void review(struct partition *partition, const struct feed *feed)
{
    size_t place = place_of(partition->leader, feed);
    const struct isr_replica *replica = &partition->leader->isr.replicas[place];
    enum contact contact = contact_of(feed, replica);
    if (contact != replica->contact)
        step(partition,
             &(struct isr_event){.kind = ISR_CONTACT, .replica = place, .contact = contact});
}

void leader_note_ack(struct partition *partition, const struct feed *feed, struct ack ack)
{
    note_synced(partition, place_of(partition->leader, feed), ack);
    review(partition, feed);
}

void leader_review(struct partition *partition, struct link *link)
{
    const struct feed *feed = leader_feed(partition, link);
    if (feed != NULL)
        review(partition, feed);
}

void leader_tick(struct partition *partition, int32_t elapsed_ms)
{
    struct leader *leader = partition->leader;
    leader->stalled_ms = MAX(leader->stalled_ms - elapsed_ms, 0);
    bool retry = leader->stalled_ms == 0;
    for (size_t i = 0; i < leader->isr.count; i++) {
        struct feed *feed = &leader->feeds[i];
        if (feed->stalled && retry) {
            feed->stalled = false;
            leader->stalled_ms = STALL_MS;
            leader_queue(partition, feed);
        } else if (feed->stalled) {
            replication_tick_soon(partition);
        }
    }
    step(partition, &(struct isr_event){.kind = ISR_TICK, .elapsed_ms = elapsed_ms});
}

/* ---- Assignments ---- */

static struct leader *leader_new(struct partition *partition)
{
    struct log *log = partition_log(partition);
    struct log_outline outline = outline_of(log);
    int32_t epoch_before = partition->assignment.leader_epoch - 1;
    struct leader *leader = NEW(struct leader);
    leader->id = log_id(log);
    leader->isr.max_lag_ms = partition->replication->broker->settings->replica_lag_ms;
    leader->isr.epoch_start = outline_epoch_end(&outline, epoch_before).offset;
    leader->isr.high_watermark = MIN(partition->high_watermark, log_bounds(log).durable_end);
    return leader;
}

static void free_feeds(struct leader *leader)
{
    for (size_t i = 0; i < leader->isr.count; i++)
        if (leader->feeds[i].link != NULL)
            link_remove(leader->feeds[i].link, &leader->id);
    free(leader->feeds);
    free(leader->isr.replicas);
}

/* Brings the feeds into the assignment's order. Gives the places of those that are new. */
static replica_set seat_replicas(struct partition *partition)
{
    const struct assignment *assignment = &partition->assignment;
    struct leader *leader = partition->leader;
    struct feed *feeds = mem_zalloc(assignment->replica_count, sizeof *feeds);
    struct isr_replica *replicas = mem_zalloc(assignment->replica_count, sizeof *replicas);
    replica_set added = 0;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        if (assignment->replicas[i] == assignment->leader) {
            struct ack own = ack_of(partition_log(partition));
            replicas[i] = (struct isr_replica){.end = own.end,
                                               .start = own.start,
                                               .cleaned_end = own.cleaned_end,
                                               .in_sync = true};
            leader->isr.leader = i;
            continue;
        }
        struct link *link = replication_link(partition->replication, assignment->replicas[i]);
        struct feed *kept = leader_feed(partition, link);
        if (kept != NULL) {
            feeds[i] = *kept;
            replicas[i] = leader->isr.replicas[place_of(leader, kept)];
            kept->link = NULL;
        } else {
            feeds[i].link = link;
            link_add(link, &leader->id, partition);
            added |= replica_bit(i);
        }
    }
    free_feeds(leader);
    leader->feeds = feeds;
    leader->isr.replicas = replicas;
    leader->isr.count = assignment->replica_count;
    return added;
}

void leader_assign(struct partition *partition, bool compacted, bool new_version)
{
    if (partition->leader == NULL)
        partition->leader = leader_new(partition);
    struct leader *leader = partition->leader;
    leader->compacted = compacted;
    if (!new_version)
        return;
    replica_set added = seat_replicas(partition);
    step(partition,
         &(struct isr_event){.kind = ISR_ASSIGNED, .assignment = &partition->assignment});
    for (size_t i = 0; i < leader->isr.count; i++) {
        if ((added & replica_bit(i)) != 0) {
            leader_session_opened(partition, leader->feeds[i].link);
            review(partition, &leader->feeds[i]);
        }
    }
}

void leader_resign(struct partition *partition)
{
    struct leader *leader = partition->leader;
    if (leader == NULL)
        return;
    free_feeds(leader);
    free(leader);
    partition->leader = NULL;
}
