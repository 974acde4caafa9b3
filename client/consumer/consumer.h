/* The consumer. The loop keeps the group's membership (member.c, leader.c), finds offsets
 * (placer.c), fetches (fetcher.c, source.c, roll.c) and commits (commit.c). The application's
 * thread takes and gives up partitions (assignment.c) and decodes records where they lie
 * (receive.c). N1  The loop only proposes an assignment. It takes effect inside a receive, when the
 *       application has finished with every record that it was given.
 *   N2  The member joins a rebalance only after that, and after the commits made up to then. So a
 *       partition's next owner starts where this one stopped. */
#pragma once

#include "client/consumer/feed.h"
#include "client/consumer/insider.h"
#include "client/consumer/roll.h"
#include "client/core/offsets.h"
#include "common/base/histogram.h"
#include "common/wire/record.h"

/* Where the application is reading. It is that thread's own, but `feed` changes under the lock. */
struct cursor {
    struct feed *feed;
    struct chunk *chunk; /* Kept until the next receive, even if the feed is not. */
    struct batch_header header;
    leat_bytes records; /* What is left of the chunk's first batch. */
    struct buffer unpacked;
    struct compressor compressor;
    struct arena headers;
    size_t next_feed;
};

/* The group's coordinator. A join may be parked for minutes, so it has a link to itself. */
struct coordinator {
    struct link quick;
    struct link parked;
    bool known;
    bool asking;
    int64_t found_at_ms; /* When a search last ended. */
    const struct link *last_asked;
    uint64_t link_failures;
    struct backoff backoff;
    leat_error error; /* Why it is not known. */
};

enum member_state {
    MEMBER_SETTLED, /* In a generation or out of the group, with no join under way. */
    MEMBER_JOINING,
    MEMBER_ASSIGNING, /* As leader, waiting for metadata. */
    MEMBER_SYNCING,
};

struct member {
    enum member_state state;
    leat_bytes id;
    int32_t generation; /* -1 while out of the group. */
    leat_assignor assignor;
    uint64_t round;  /* Goes up whenever replies to earlier requests stop meaning anything. */
    uint64_t tenure; /* Goes up when partitions are lost. */
    bool wants_join;
    bool wants_leave;
    bool absent;   /* The application stopped receiving; it joins again when it comes back. */
    bool resigned; /* For good. */
    bool fenced;
    bool beating; /* A heartbeat or a leave is in flight. */
    int64_t beat_at_ms;
    struct backoff backoff;
    uint64_t commit_barrier; /* N2: commits with a lower serial go first. */
    uint64_t seen_receives;
    int64_t seen_at_ms;
    uint64_t confirmations; /* Answers that showed it to be a member. */
    size_t vouched;         /* Transactions under way with offsets in this generation's name. */
    int64_t vouched_until_ms;
    struct leadership *leadership;
    struct dealer dealer;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by subject, and few. */
struct leat_consumer {
    struct part part;
    leat_client *client;
    leat_subscription options; /* With defaults filled in. Never changes. */
    bool is_member;
    bool closing;

    char *topic_list; /* NULL if leat_assign() chooses the partitions. */
    bool has_patterns;
    VECTOR(struct topic *) named;
    VECTOR(struct topic *) topics; /* Those and the ones that match, sorted. */
    uint64_t topics_ticket;        /* The next metadata to look at. */
    bool knows_topics;

    VECTOR(struct feed *) feeds; /* Sorted. */
    leat_offsets target;         /* N1. Its names are the metadata's. */
    uint64_t target_serial;
    bool target_pending;
    bool target_announced; /* It ends a rebalance. */
    bool lost;
    bool dropped_unsent; /* A feed was removed while it had `has_unsent`. */

    struct cursor cursor;
    atomic_bool attention; /* The next receive must take the lock. */
    bool idle;             /* The application has asked, and there is nothing for it. */
    bool in_callback;
    counter receives;
    counter received;
    leat_error error; /* For the next receive, unless its status is LEAT_OK. */

    struct links fetch_links;
    struct rolls rolls;
    struct links lookup_links;
    VECTOR(struct feed *) picked;
    size_t prefetched_bytes;
    struct list spent_frames;
    bool asking_committed;

    struct coordinator coordinator;
    struct member member;
    struct list commits;
    size_t commit_count;
    bool committing;
    struct backoff commit_backoff;
    int64_t auto_commit_at_ms;
};

/* The body must not add or remove feeds. */
#define FEED_EACH(name, consumer)                                                        \
    for (size_t name##_index = 0, name##_once = 1; name##_once; name##_once = 0)         \
        for (struct feed * name; name##_index < (consumer)->feeds.count && /* NOLINT */  \
                                 ((name) = (consumer)->feeds.items[name##_index], true); \
             name##_index++)

/* On the loop: there is something for the application. */
void consumer_wake(leat_consumer *consumer);
/* On the loop: passes an error to the next receive. */
void consumer_report(leat_consumer *consumer, const leat_error *error);

/* assignment.c */
void topics_watch(leat_consumer *consumer, const char *list);
void topics_unwatch(leat_consumer *consumer);
void topics_step(leat_consumer *consumer);
/* Copies the sorted list. */
void assignment_propose(leat_consumer *consumer, leat_offsets target, bool announced);
/* On the application's thread, with the lock, which it releases for callbacks. */
void assignment_apply(leat_consumer *consumer);

/* placer.c and fetcher.c */
void placer_step(leat_consumer *consumer);
void fetcher_step(leat_consumer *consumer);

/* source.c */
/* The leader has named a follower to fetch from. */
void feed_follow(leat_consumer *consumer, struct feed *feed, int32_t follower);
/* Goes back to the leader, and for a while takes no such advice. */
void feed_shun_followers(leat_consumer *consumer, struct feed *feed);
/* In every turn, after any sending: enforces the timeouts, and gives up on a silent broker once
 * what it was asked for can be had elsewhere. */
void sources_watch(leat_consumer *consumer, struct links *links);
/* Fills `picked` with the feeds that want a request to one broker, and returns the link to it; or
 * NULL. A link that has a request in flight is passed over. */
struct link *feeds_pick(leat_consumer *consumer, struct links *links,
                        bool (*wants)(leat_consumer *consumer, struct feed *feed));
/* Frees the feeds that are still in a request that has ended, and backs them off if it failed. */
void feeds_release(leat_consumer *consumer, const struct reply *reply);
/* The feed that a reply speaks of, freed from its request; or NULL if it is no longer in it. */
struct feed *feed_answered(leat_consumer *consumer, const struct topic *topic, int32_t partition,
                           uint64_t tag);

/* coordinator.c */
void coordinator_init(leat_consumer *consumer);
void coordinator_destroy(leat_consumer *consumer);
/* In a turn: whether one of its links is ready. Finds the coordinator if need be. */
bool coordinator_ready(leat_consumer *consumer, struct link *link);
/* In every turn, after any sending: enforces the timeouts, and while the coordinator keeps us
 * waiting asks other brokers whether it still is the coordinator. */
void coordinator_watch(leat_consumer *consumer);
/* Returns the outcome of a reply whose error code is `code`, and forgets a coordinator that has
 * moved or gone. */
leat_status coordinator_judge(leat_consumer *consumer, const struct reply *reply, int code,
                              const char *action, leat_error *err);
/* Why it cannot be reached, or NULL. */
const leat_error *coordinator_trouble(const leat_consumer *consumer);

/* member.c */
void member_step(leat_consumer *consumer);
/* Whether there is nothing more to say to the group on the way out. */
bool member_has_left(leat_consumer *consumer);
/* Acts on an error that is about membership, and returns whether it was one. */
bool member_note_error(leat_consumer *consumer, const leat_error *error);

/* leader.c */
void leadership_begin(leat_consumer *consumer, const struct join_group_response *response);
void leadership_end(leat_consumer *consumer);
bool leadership_is_ready(const leat_consumer *consumer);
/* The result lasts as long as the leadership. */
struct sync_assignment_array leadership_assign(leat_consumer *consumer);
/* Whether the topics have changed since they were shared out. */
bool leadership_is_outdated(const leat_consumer *consumer);

/* commit.c */
void commits_step(leat_consumer *consumer);
/* Queues a commit of what the application has finished with, if commits are automatic. */
void commit_finished(leat_consumer *consumer);
bool commits_pending_before(const leat_consumer *consumer, uint64_t serial);
void commits_abandon(leat_consumer *consumer);
