/* Raft cores over a model of a network and of disks, in steps of a millisecond. After every turn of
 * a member it checks that
 *
 *   - a term has one leader, who holds all that was committed before it;
 *   - logs that share an entry share all before it;
 *   - what is committed, applied or installed at an index is the same everywhere;
 *   - a read covers all that was committed when it was asked for;
 *   - no message leaves before the term and the vote are on disk, nor reports more than is. */
#pragma once

#include "broker/quorum/raft.h"
#include "common/base/rng.h"

#define MAX_NODES 7
#define MAX_INDEX 2048
#define MAX_TERM 2048

/* A log is its terms: the cluster knows which entry each index and term stand for. */
struct model_log {
    int64_t last;
    int16_t terms[MAX_INDEX];
};

struct model_disk {
    struct raft_vote vote;
    struct buffer image;
    struct model_log written;
    struct model_log synced;
    /* When the write under way ends; 0 without one. */
    int64_t vote_done_ms;
    int64_t sync_done_ms;
    int64_t image_done_ms;
    struct raft_vote writing_vote;
    bool stalled; /* No write ends. */
    bool full;    /* No entry can be written. */
};

struct node {
    struct cluster *cluster;
    int32_t id;
    int64_t token;
    struct raft *raft; /* NULL while it is down. */
    const struct raft_state *state;
    struct model_disk disk;
    bool frozen;
    bool expelled;
    bool cut_to[MAX_NODES];
    int64_t wake_ms;
    int64_t applied_index;
    uint64_t digest; /* Of all that it has applied. */
    int64_t read_ticket;
    int64_t read_floor;
};

struct known_entry {
    struct raft_entry entry;
    uint64_t digest; /* Of the log up to here. */
    struct known_entry *next;
};

struct packet {
    int64_t due_ms;
    int64_t from;
    int32_t to;
    enum raft_message_kind kind;
    struct buffer body;
    bool lost;
};

/* Odds are one in so many, and 0 is never. */
struct cluster_options {
    struct raft_options raft;
    size_t voters;
    size_t keep_bytes;
    int64_t max_delay_ms;
    int64_t max_disk_ms;
    uint64_t loss_odds;
    uint64_t copy_odds; /* A second copy comes much later. */
    uint64_t snapshot_odds;
    bool planning; /* Leaders keep the membership as plan.c would have it. */
};

struct cluster_counts {
    struct raft_counts raft; /* Of the runs that have ended. */
    uint64_t installs;
    uint64_t reads;
    uint64_t dropped_commands;
    uint64_t lost_tails;
    uint64_t sent[RAFT_MESSAGE_KINDS];
};

struct cluster {
    struct cluster_options options;
    uint64_t seed;
    struct rng rng;
    int64_t now_ms;
    struct node nodes[MAX_NODES];
    size_t node_count;
    VECTOR(struct packet) packets;
    /* May be NULL. Returns false to lose the message. */
    bool (*admit)(const struct cluster *cluster, const struct raft_message *message);

    struct known_entry *known[MAX_INDEX];
    const struct known_entry *committed[MAX_INDEX];
    int32_t committed_by[MAX_INDEX]; /* The term by which that was so. */
    int64_t commit_index;
    int64_t leaders[MAX_TERM];
    uint64_t commands;
    struct cluster_counts counts;
};

/* The broker's default times, with a quick network and disk. */
struct cluster_options usual_options(size_t voters);
/* The first node founds it with the voters. Any further nodes run, and are not yet members. */
struct cluster *cluster_new(struct cluster_options options, size_t node_count, uint64_t seed);
void cluster_free(struct cluster *cluster);
void cluster_run(struct cluster *cluster, int64_t duration_ms);
/* The running leader of the latest term, or NULL. */
struct node *cluster_leader(struct cluster *cluster);
/* Runs until there is one that has applied its whole log, and fails if that takes long. */
struct node *cluster_await_leader(struct cluster *cluster);
/* Runs until every running member has applied the leader's whole log. */
void cluster_await_agreement(struct cluster *cluster);
void cluster_heal(struct cluster *cluster);

void node_start(struct node *node);
/* It loses any part of what was not synced. */
void node_crash(struct node *node);
/* And the others hear at once that it is gone, and then nothing more from it. */
void node_kill(struct node *node);
void node_wipe(struct node *node);
void node_isolate(struct node *node);
/* Its Raft, ready for an event. */
struct raft *node_event(struct node *node);
int64_t node_propose(struct node *node);
/* `read_ticket` is 0 again once it has been answered. */
void node_read(struct node *node);

/* ---- Between cluster.c and node.c ---- */

/* Cheaper than Check's own, which reports every success to the parent process. */
#define REQUIRE(cluster, condition) \
    ((condition) ? (void)0 : cluster_fail(cluster, __FILE__, __LINE__, #condition))
_Noreturn void cluster_fail(const struct cluster *cluster, const char *file, int line,
                            const char *condition);
void cluster_send(void *sender, struct raft_message *message);
const struct known_entry *cluster_entry(const struct cluster *cluster, int64_t index, int32_t term);
void cluster_note_entry(struct cluster *cluster, const struct raft_log *log, int64_t index);
void cluster_check(struct cluster *cluster, struct node *node);
void node_step(struct node *node);
