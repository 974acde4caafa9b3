/* The client's view of the cluster, and how it is kept fresh.
 *   M1  A topic object lasts as long as the client, so pointers to it and to its name stay good.
 *   M2  Within one incarnation of a topic, partitions are never lost and epochs never go back,
 *       whatever a lagging broker says. The exception is a hint that nothing bears out: it names no
 *       topic id, so it may have been about an earlier topic of that name.
 *   M3  No one broker is relied on: a refresh that trouble asks for goes to another than the last,
 *       and it takes two to say that a topic was deleted, or created again. */
#pragma once

#include "client/core/scouts.h"
#include "common/base/table.h"

struct node {
    int32_t id;
    struct address address;
    bool listed;              /* In the latest answer. */
    bool down;                /* We have said so in the log. */
    int64_t suspect_until_ms; /* It fell silent and has not answered since: others come first. */
};

struct leader {
    int32_t node; /* Or -1. */
    int32_t epoch;
    bool has_refused;            /* In this epoch, and without naming a successor. */
    int64_t hint_lasts_until_ms; /* 0 once metadata has given this epoch too. */
};

#define NO_LEADER ((struct leader){.node = -1, .epoch = -1})

struct topic {
    char *name;
    struct uuid id;
    uint32_t incarnation; /* Goes up when the name comes to mean another topic. */
    int32_t partition_count;
    struct leader *leaders;
    int16_t error;     /* In the latest answer. */
    uint64_t answered; /* The ticket of that answer, or 0. */
    int64_t missing_since_ms;
    struct uuid rumoured_id; /* In the latest answer; zero if that denied the topic. */
    int32_t witness;         /* The first broker to say so, or -1. */
    unsigned watchers;       /* It is kept fresh while there are any. */
    bool create;             /* Ask for it to be created, once. */
};

struct metadata {
    leat_client *client;
    struct scouts scouts;
    VECTOR(struct node) nodes;
    int64_t listed_at_ms;
    int32_t controller;
    struct table topics;
    struct table topics_by_id;
    unsigned pattern_watchers; /* While there are any, every topic is kept fresh. */

    uint64_t wanted; /* Tickets: refreshes are numbered from 1. */
    uint64_t sent;
    uint64_t answered;
    bool in_flight;
    bool urgent;
    bool in_doubt; /* M3 */
    const struct link *last_asked;
    bool create_wanted;
    int64_t refreshed_at_ms;
    struct backoff backoff;
};

MUST_USE leat_status metadata_init(struct metadata *metadata, leat_client *client,
                                   const char *brokers, leat_error *err);
void metadata_clear(struct metadata *metadata);
void metadata_step(struct metadata *metadata);

/* From any thread: asks for a refresh that starts after now, and returns its ticket. Refreshes that
 * follow each other closely are spaced out by a growing backoff. */
uint64_t metadata_ask(struct metadata *metadata);
/* In a turn: the same, for a caller that would ask in every turn until it likes the answer. */
void metadata_ask_again(struct metadata *metadata);
/* The same, with no backoff: for news, such as a topic that is wanted for the first time. */
uint64_t metadata_ask_now(struct metadata *metadata);
/* For the first sign of a failover: both in doubt, and with no backoff. */
void metadata_raise_alarm(struct metadata *metadata);
/* Asks the broker to create a topic that it says is missing. */
void metadata_ask_to_create(struct metadata *metadata, struct topic *topic);

static inline bool metadata_answered(const struct metadata *metadata, uint64_t ticket)
{
    return metadata->answered >= ticket;
}

struct topic *metadata_get_topic(struct metadata *metadata, leat_bytes name);
/* By id, unless that is zero. NULL if there is none. */
struct topic *metadata_find_topic(const struct metadata *metadata, leat_bytes name, struct uuid id);
const struct node *metadata_get_node(const struct metadata *metadata, int32_t id);
bool metadata_lists_another(const struct metadata *metadata, int32_t id);
/* For the brokers that other answers name. False if the address is impossible. */
bool metadata_learn_node(struct metadata *metadata, int32_t id, leat_bytes host, int32_t port);
/* A partition's broker refused it with `error`, and may have named the new leader. */
void metadata_note_refusal(struct metadata *metadata, struct topic *topic, int32_t partition,
                           int error, struct leader_hint hint);
/* Whether a partition's error is one that a change of leader brings, and that soon passes. */
bool error_suggests_failover(int error);
/* For links to call. An outage is logged once, however many links see it. */
void metadata_note_failure(struct metadata *metadata, const struct link *link);
void metadata_note_success(struct metadata *metadata, const struct link *link);
void metadata_note_answer(struct metadata *metadata, const struct link *link);
/* In each turn while the link is silent: has the other brokers asked for news now and then.
 * Returns whether they have stopped listing its broker. */
bool metadata_note_silence(struct metadata *metadata, const struct link *link);

static inline struct leader topic_leader(const struct topic *topic, int32_t partition)
{
    return partition < topic->partition_count ? topic->leaders[partition] : NO_LEADER;
}
