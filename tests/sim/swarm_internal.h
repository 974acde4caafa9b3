/* What the parts of a swarm's run share. */
#pragma once

#include "tests/sim/swarm.h"

#define PICK(rng, ...) \
    ((const int64_t[]){__VA_ARGS__}[rng_below(rng, COUNT_OF(((const int64_t[]){__VA_ARGS__})))])

/* The end of a fault on one node. */
struct relief {
    struct action action;
    struct sim_node *node;
};

struct swarm {
    struct world *world;
    size_t producer_count;
    size_t consumer_count;
    size_t trader_count;
    int64_t session_us; /* Most times in the run are drawn in proportion to this. */
    int64_t until_us;   /* The faults end by themselves then. */
    bool changes_durability;
    bool reshapes; /* The operator moves replicas, and adds and removes nodes. */
    bool wipes;
    bool is_reshaping; /* A request to do so may be on its way. */

    uint64_t kinds; /* A bit for each fault that this run has. */
    int64_t max_calm_us;
    bool has_roused; /* The traders, for the next fault. */
    struct action next_fault;
    struct action mend;
    struct relief resume[MAX_NODES];
    struct relief unstall[MAX_NODES];
    struct relief free_space[MAX_NODES];
};

/* ---- swarm_draw.c ---- */

/* The settings of every node, the network and the disks. */
void swarm_draw_cluster(struct swarm *swarm);
/* Those that a node may change from one start to the next. */
void swarm_draw_node(struct sim_node *node);
struct topic_rules swarm_draw_topic(struct swarm *swarm);
void swarm_start_clients(struct swarm *swarm, int64_t duration_us);

/* ---- swarm_faults.c ---- */

void swarm_start_faults(struct swarm *swarm);
/* Ends those of the network and of the nodes in the set. */
void swarm_end_faults(struct swarm *swarm, uint32_t nodes);
/* Any that belongs to the cluster. */
struct sim_node *swarm_any_node(struct world *world);
/* Flips a bit in some of the files, and frees the list. */
void swarm_flip_bits(struct sim_node *node, disk_files files);

/* ---- swarm_operator.c ---- */

/* Does one thing that an operator or an auditor might. */
void swarm_operate(struct swarm *swarm);
/* A deleted topic, with fewer replicas if too few nodes are left for them. */
void swarm_create_again(struct world *world, struct topic_history *topic);
