/* A cluster, its clients and their history, under one seed.
 *
 * A test directs it in plain sequence: each call here that waits runs the world meanwhile.
 * Producers, consumers and faults go on by themselves, as actions. A node that dies is started
 * again, unless it is kept down. After a violation the waiting calls return at once. */
#pragma once

#include "common/wire/kafka_error.h"
#include "tests/sim/history.h"
#include "tests/sim/insides.h"
#include "tests/sim/node.h"
#include "tests/sim/probe.h"
#include "tests/sim/tally.h"

#define MAX_CONSUMERS 3
#define MS ((int64_t)1000)
#define SECONDS (1000 * MS)
/* Whatever is awaited must come within this, in simulated time. */
#define PATIENCE_US (120 * SECONDS)

/* Sets of hosts. A node's own is its `host.bit`. */
#define ALL_NODES ((1U << MAX_NODES) - 1)
#define ALL_CLIENTS (~ALL_NODES)

/* A machine that runs one libleat client after another. */
struct seat {
    struct world *world;
    struct host host;
    struct loop *loop;
    leat_client *client;
    struct action tick;
};

struct producer_habits {
    leat_options options;
    size_t max_burst;
    size_t max_value_bytes;
    int64_t max_pause_us;
};

struct sim_producer {
    struct seat seat;
    struct producer_habits habits;
    struct sender sender;
    struct trade *trade; /* The one that it is in, if it is a trader's. */
    size_t records_left;
    size_t bytes_left;
};

/* A transactional producer. Its burst is a trade, and its pause the rest between two. */
struct trader {
    struct sim_producer producer;
    size_t account;       /* Two that share one fence each other. */
    uint64_t abort_odds;  /* One in so many trades, or none. */
    uint64_t dawdle_odds; /* One in so many moves is followed by a long rest, or none. */
    size_t trades_left;
    size_t moves_left;
    uint64_t commits;
    int64_t wake_us;
    uint64_t opened_step;
    uint64_t granted_step; /* When its client was first known to have the id, or 0. */
    bool is_superseded;
    bool copies;
    leat_assignor assignor;
    leat_consumer *consumer; /* Unless it copies, this reads nothing and only names the group. */
    struct probe probe;      /* Asks for that group's stable offset. */
    uint64_t asked_step;     /* 0 unless it awaits the answer. */
};

struct sim_consumer {
    struct seat seat;
    leat_subscription subscription;
    leat_consumer *consumer;
    /* 0 where it has read nothing since it was assigned. */
    int64_t next[MAX_TOPICS][MAX_PARTITIONS];
    bool uncommitted[MAX_TOPICS][MAX_PARTITIONS];
    int64_t next_commit_us; /* INT64_MAX while one is on its way. */
};

/* See taps.c and taps_txn.c. */
enum planted_bug {
    NO_BUG,
    EARLY_ACKNOWLEDGEMENT,
    TRUNCATION_TO_WATERMARK,
    READS_PAST_LAST_STABLE,
    ABORTS_NOT_LISTED,
    ABORTS_NOT_LISTED_BY_FOLLOWERS,
    FOLLOWERS_IGNORE_OPEN_TRANSACTIONS,
    ONE_PARTITION_ABORTS,
    OFFSETS_ABORT,
    LOST_MARKERS,
    COMPACTION_KEEPS_ABORTED,
    SEQUENCES_SKIP,
    SUCCESSOR_SHARES_EPOCH,
};

struct world {
    struct schedule schedule;
    struct rng *rng;
    struct network network;
    struct sim_node nodes[MAX_NODES];
    size_t node_count; /* Those that have been put to use. */
    struct history history;
    struct insides insides;
    struct tally tally;
    int verbosity;
    enum planted_bug planted;

    bool reserve_is_scant; /* A full disk may then keep a node from starting or stopping. */
    bool disk_is_damaged;  /* Reads may be refused. */

    struct seat admin;
    struct probe probes[MAX_NODES]; /* From the admin's seat to each node. */
    struct sim_producer producers[MAX_PRODUCERS];
    struct sim_consumer consumers[MAX_CONSUMERS];
    struct trader traders[MAX_TRADERS];
    uint64_t sessions;
    size_t closing_clients;
};

/* Each node that belongs to the cluster. */
#define EACH_NODE(node, world)                                                                     \
    for (struct sim_node * (node) = (world)->nodes; (node) < (world)->nodes + (world)->node_count; \
         (node)++)                                                                                 \
        if ((node)->belongs)

/* ---- world.c ---- */

/* The founders have small files and short intervals, and start when the world first runs. */
struct world *world_new(uint64_t seed, size_t founders);
/* Closes everything. The tally is complete after this, and only world_free() may follow. */
void world_finish(struct world *world);
void world_free(struct world *world);
/* On every node, present or to come, from its next start. */
void world_set(struct world *world, const char *name, const char *value);
void world_set_number(struct world *world, const char *name, int64_t value);
/* Starts one more node, with --join. */
struct sim_node *world_add_node(struct world *world, const struct sim_node *through);
PRINTF_LIKE(2, 3) void world_note(const struct world *world, const char *format, ...);

static inline bool world_is_sound(const struct world *world)
{
    return world->history.violation.status == LEAT_OK;
}

void world_step(struct world *world);
void world_run_for(struct world *world, int64_t duration_us);
/* For WORLD_AWAIT. */
bool world_keep_waiting(struct world *world, int64_t since_us, const char *condition);
/* Tests the condition, and then runs the world for so long. */
#define WORLD_AWAIT_EVERY(world, interval_us, condition)                   \
    for (int64_t began_us = (world)->schedule.now_us;                      \
         !(condition) && world_keep_waiting(world, began_us, #condition);) \
    (interval_us) == 0 ? world_step(world) : world_run_for(world, interval_us)
/* Tests it after every step, and so sees the very moment at which it comes true. */
#define WORLD_AWAIT(world, condition) WORLD_AWAIT_EVERY(world, 0, condition)
#define WORLD_POLL(world, condition) WORLD_AWAIT_EVERY(world, 10 * MS, condition)

/* Ends every node in the same instant. Not from an action; those use node_strike(). */
void world_end_all(struct world *world, enum node_ending how);
/* What one set of hosts sends no longer reaches the other. */
void world_cut_one_way(struct world *world, uint32_t from, uint32_t to);
void world_cut(struct world *world, uint32_t some, uint32_t others);
/* Cuts it off from the other nodes, and not from clients. */
void world_isolate(struct sim_node *node);
/* Restores the links between the two sets, both ways. */
void world_mend_between(struct world *world, uint32_t some, uint32_t others);
void world_mend(struct world *world);

/* ---- survey.c: how things stand, by looking into the nodes. ---- */

bool node_has_lease(const struct sim_node *node);
/* By the newest assignment that any node has applied. The leader is NULL if there is none. */
struct assignment assignment_of(struct world *world, const struct partition_history *partition);
struct sim_node *leader_of(struct world *world, const struct partition_history *partition);
/* The node that decides in the highest term, or NULL. */
struct sim_node *world_controller(struct world *world);
struct sim_node *world_await_controller(struct world *world);
/* Any of the nodes in the set, or of all if it is empty. */
struct sim_node *world_one_of(struct world *world, uint32_t hosts);
/* A node that believes, rightly or not, that it coordinates the group or the transactional id.
 * Failing that, any node. */
struct sim_node *world_coordinator(struct world *world, leat_bytes key, bool of_group);
/* Every node is up with a lease, and all agree that each of the first five votes. */
bool world_quorum_is_whole(struct world *world);
/* And every replica is in sync, with no move under way. */
bool world_is_healthy(struct world *world);
/* Lets every node start, and waits for that. */
void world_await_health(struct world *world);

/* ---- clients.c ---- */

/* These clients' calls may wait. */
void seat_open_waiting(struct seat *seat, leat_options options);
void seat_open_admin(struct seat *seat);
/* `tick` runs at once, and soon after each change in the client. */
void seat_open_watched(struct seat *seat, leat_options options, void (*tick)(struct action *tick));
/* With a timeout of 0, as if its process were killed. */
void seat_close(struct seat *seat, int64_t timeout_ms);
/* Each replaces the client that was in the seat. */
void producer_start(struct sim_producer *producer);
void consumer_start(struct sim_consumer *consumer);
/* Has the producer send this many more, to any topics, in the background. */
void producer_order(struct sim_producer *producer, size_t records, size_t max_bytes);
/* Sends one record now. NULL if the client cannot take it yet. */
struct sent *producer_send(struct sim_producer *producer, struct partition_history *partition,
                           size_t size);
/* Sends records from the first producer, each once the one before has been acknowledged. */
void world_produce(struct world *world, struct partition_history *partition, size_t count,
                   size_t size);
/* Waits until every record that was ordered has been reported. */
void world_await_producers(struct world *world);

/* ---- traders.c ---- */

/* Replaces the client that was in the seat, which the new one then fences. */
void trader_start(struct trader *trader);
/* As seat_close(). */
void trader_stop(struct trader *trader, int64_t timeout_ms);
/* Has it begin this many trades from now on, in the background. */
void trader_order(struct trader *trader, size_t trades);
/* Has it trade in earnest until it has committed once. */
void trader_await_commit(struct trader *trader);
/* Checks its group's offset when no transaction is under way. False if it got no answer. */
bool trader_audit_offset(struct trader *trader);

/* ---- copiers.c ---- */

MUST_USE leat_status copier_subscribe(struct trader *trader, leat_error *err);
/* Adds what has arrived to the open trade. True if any of it is from outside a transaction. */
bool copier_take_originals(struct trader *trader);
/* Waits until the records so far have been copied. */
void world_await_copies(struct world *world);
/* Once every trade has ended. */
void world_audit_copies(struct world *world);

/* ---- admin.c: each tries until it has a definite answer. ---- */

/* Waits first for every node to have its lease, if this is the first topic. */
struct topic_history *world_add_topic(struct world *world, struct topic_rules rules);
void world_create_topic(struct world *world, struct topic_history *topic);
void world_delete_topic(struct world *world, struct topic_history *topic);
void world_set_unsynced(struct world *world, struct topic_history *topic, bool unsynced);
void world_delete_records(struct world *world, struct partition_history *partition, int64_t before);
/* Commits for a group that has no members. */
void world_commit(struct world *world, struct partition_history *partition, int64_t offset);
/* The files in the topic's folder whose paths contain `part`, in order of partition and offset. */
disk_files node_topic_files(struct sim_node *node, struct uuid topic, const char *part);

/* ---- operate.c: an operator's requests, to any node. Each gives Kafka's error. ---- */

/* Starts a move. With NULL, cancels one. */
int16_t world_move(struct world *world, const struct partition_history *partition,
                   const int32_t *replicas, size_t count);
int16_t world_elect(struct world *world, const struct partition_history *partition, bool unclean);
int16_t world_manage(struct world *world, struct manage_cluster_request request);
/* Drains the node if it is up, removes it, and ends it. False if the cluster refuses. */
bool world_remove_node(struct sim_node *node);

/* Cuts the power of every node, and makes a cluster of one from this node's folder. The others stay
 * down. */
void world_recover_from(struct sim_node *survivor);

/* ---- audit.c ---- */

/* Reads a whole partition with bare requests. Gives how many offsets were refused as damaged. */
int64_t world_audit_partition(struct world *world, struct partition_history *partition);
/* The same for every partition, and checks look-ups by time and the group's commits. */
int64_t world_audit(struct world *world);
/* Asks every node for the partition's end at once. Whichever answers must not be behind. */
void world_audit_end(struct world *world, struct partition_history *partition);

/* ---- audit_trades.c ---- */

/* Waits for health and for every transaction to end, and checks each replica and each account. No
 * trader may be at work. */
void world_audit_trades(struct world *world);

/* ---- compare.c ---- */

/* Adds the batches in [start, end) to `out`. False if the replica is damaged. */
bool replica_read(const struct replica_facts *replica, int64_t start, int64_t end,
                  struct buffer *out);
/* Waits until the replicas of each partition have the same end, and compares what they hold. */
void world_compare_replicas(struct world *world);
