/* What the stories about clusters share: a partition whose replicas have known roles, and batches
 * that a story sends by itself, to the node of its choice. */
#pragma once

#include "tests/sim/runs.h"

/* `a` leads, and `b` is next in line. The nodes after the replicas have none. The controller is the
 * last, so it has a replica only if every node does. */
struct cast {
    struct world *world;
    struct partition_history *partition;
    struct sim_node *a, *b, *c, *d, *e;
    struct sim_node *controller;
};

/* Makes a topic of one partition in a healthy cluster. Leadership stays wherever it goes. */
struct cast given_a_partition(struct world *world, struct topic_rules rules);
/* The same, but the controller is `a`. */
struct cast given_a_partition_led_by_the_controller(struct world *world, struct topic_rules rules);

bool is_in_sync(const struct cast *cast, const struct sim_node *node);
/* By the assignment that the node itself has. */
bool leads(const struct cast *cast, const struct sim_node *node);
const struct replica_facts *replica_on(const struct cast *cast, const struct sim_node *node);
int64_t committed_end(const struct cast *cast);
/* Waits until the node leads and has its lease. */
void await_leader(const struct cast *cast, struct sim_node *node);
/* Waits until a node other than this one does. */
struct sim_node *await_leader_after(const struct cast *cast, const struct sim_node *old);
/* Has the first producer send a record every 10 ms or so, in the background. */
void start_load(struct world *world, size_t records);
/* Brings everything back, and checks that all is there and that the replicas are alike. */
void expect_full_recovery(struct world *world);

#define ACKS_ALL (-1)
#define NO_PRODUCER (-1)
#define NO_REPLY (-1000)

/* A batch of one record, which the history knows. */
struct bare_batch {
    struct sent *sent;
    leat_bytes bytes;
    bool may_be_stored;
    int16_t acks;
    int64_t offset; /* From the last reply. */
};

/* `draft` may set the key, the time and `tombstone`. */
struct bare_batch bare_batch(const struct cast *cast, int64_t producer, int32_t sequence,
                             struct sent draft);
void bare_send(struct bare_batch *batch, struct sim_node *node, int16_t acks);
/* Kafka's error, or NO_REPLY. It tells the history what the reply promises, and checks R13. */
int bare_reply(struct bare_batch *batch, struct sim_node *node, int64_t timeout_us);
int bare_produce(struct bare_batch *batch, struct sim_node *node, int16_t acks);
/* Writes records that the node must acknowledge under acks=1. */
void write_to_leader_alone(const struct cast *cast, struct sim_node *node, size_t count);
int64_t new_producer_id(struct sim_node *node);
