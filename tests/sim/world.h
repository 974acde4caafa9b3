/* One broker, its clients and their history, under one seed.
 *
 * A test directs it in plain sequence: each call here that waits runs the world meanwhile.
 * Producers, consumers and faults go on by themselves, as actions. A broker that dies is started
 * again, unless `keep_down` is set. After a violation the waiting calls return at once. */
#pragma once

#include "common/net/connection.h"
#include "tests/sim/history.h"
#include "tests/sim/node.h"

#define BROKER_HOST "10.0.0.1"
#define MAX_CONSUMERS 3
#define MS ((int64_t)1000)
#define SECONDS (1000 * MS)
/* Whatever is awaited must come within this, in simulated time. */
#define PATIENCE_US (180 * SECONDS)

/* The branches that a set of runs should be seen to reach. */
struct tally {
#define TALLY(name) uint64_t name;
#include "tests/sim/tallies.def"
#undef TALLY
};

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
    size_t records_left;
    size_t bytes_left;
};

struct sim_consumer {
    struct seat seat;
    leat_subscription subscription;
    leat_consumer *consumer;
    int64_t next[MAX_TOPICS]
                [MAX_PARTITIONS]; /* 0 where it has read nothing since it was assigned. */
    bool uncommitted[MAX_TOPICS][MAX_PARTITIONS];
    int64_t next_commit_us; /* INT64_MAX while one is on its way. */
};

struct world {
    struct schedule schedule;
    struct rng *rng;
    struct network network;
    struct sim_node node;
    struct history history;
    struct tally tally;
    bool verbose;

    bool keep_down;
    int64_t start_at_us;
    enum ending crash_ending; /* What a crash inside a disk operation is. */
    /* The next start that follows a crash itself crashes, in its operation of this number. */
    uint64_t recovery_crash_at;
    int64_t must_end_by_us; /* After a failed sync; otherwise 0. */
    int64_t exit_at_us;     /* The broker has asked to end, and runs on until then; otherwise 0. */
    bool disk_has_failed;   /* During this run of the broker, which may therefore give up. */
    bool reserve_is_scant;  /* A full disk may then keep the broker from starting or stopping. */
    bool disk_is_damaged;   /* Reads may be refused. */
    uint64_t failed_syncs_seen;

    struct seat admin;
    struct connection *probe;
    struct buffer probe_reply;
    int32_t probe_requests;
    struct sim_producer producers[MAX_PRODUCERS];
    struct sim_consumer consumers[MAX_CONSUMERS];
    uint64_t sessions;
    size_t closing_clients;
};

/* ---- world.c ---- */

/* The broker has small files and short intervals, and starts when the world first runs. */
struct world *world_new(uint64_t seed);
/* Closes everything. The tally is complete after this, and only world_free() may follow. */
void world_finish(struct world *world);
void world_free(struct world *world);
void tally_add(struct tally *sum, const struct tally *more);
PRINTF_LIKE(2, 3) void world_note(const struct world *world, const char *format, ...);

static inline bool world_is_sound(const struct world *world)
{
    return world->history.violation.status == LEAT_OK;
}

void world_step(struct world *world);
void world_run_for(struct world *world, int64_t duration_us);
/* For WORLD_AWAIT. */
bool world_keep_waiting(struct world *world, int64_t since_us, const char *condition);
#define WORLD_AWAIT(world, condition)                                      \
    for (int64_t since_us = (world)->schedule.now_us;                      \
         !(condition) && world_keep_waiting(world, since_us, #condition);) \
    world_step(world)

/* Ends the broker now. Not from an action; those use node_strike(). */
void world_end_broker(struct world *world, enum ending how);
/* Clears `keep_down`, and waits until the broker is ready. */
void world_await_broker(struct world *world);

/* ---- clients.c ---- */

/* The admin's client is the one whose calls may wait. */
void seat_open_admin(struct seat *seat);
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

/* ---- admin.c: each tries until it has a definite answer. ---- */

struct topic_history *world_add_topic(struct world *world, struct topic_rules rules);
void world_create_topic(struct world *world, struct topic_history *topic);
void world_delete_topic(struct world *world, struct topic_history *topic);
void world_set_unsynced(struct world *world, struct topic_history *topic, bool unsynced);
void world_delete_records(struct world *world, struct partition_history *partition, int64_t before);
/* Commits for a group that has no members. */
void world_commit(struct world *world, struct partition_history *partition, int64_t offset);
/* The files in the topic's folder whose paths contain `part`, in order of partition and offset. */
disk_files world_topic_files(struct world *world, const struct topic_history *topic,
                             const char *part);

/* ---- audit.c ---- */

/* Reads a whole partition with bare requests, and returns how many offsets were refused as damaged.
 */
int64_t world_audit_partition(struct world *world, struct partition_history *partition);
/* The same for every partition, and checks the group's commits. */
int64_t world_audit(struct world *world);
