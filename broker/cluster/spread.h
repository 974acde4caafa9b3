/* The arithmetic of spreading replicas over nodes and racks. It knows no topics and no metadata.
 *
 *   S1  A partition's replicas are on different nodes, and in as many racks as can be.
 *   S2  Subject to that, each topic is spread evenly, and then all topics together.
 *   S3  A replica is put on a node that is down only if no live one will do. */
#pragma once

#include "broker/cluster/assignment.h"

struct share {
    int64_t of_topic; /* The one that spread_enter() was last given. */
    int64_t of_all;
};

/* A node, as a place for replicas. */
struct site {
    leat_bytes rack; /* A node without one shares a rack with no other. */
    int32_t node;
    bool live;
    bool open; /* It takes replicas. */
    struct share replicas;
    struct share leaders;
};

struct spread {
    struct site *sites;
    size_t count;
};

struct seat {
    uint16_t site;
    bool in_sync;
};

/* Where one partition is to be. The first seat is the preferred leader's. */
struct seating {
    size_t count;
    struct seat seats[MAX_REPLICAS];
};

/* One topic's partitions. */
struct seatings {
    struct seating *items;
    size_t count;
};

size_t spread_open_count(const struct spread *spread, bool live_only);

/* Fills `nodes` with `each` replicas for each of `count` new partitions. At least `each` sites are
 * open, and their order changes. Leaders go round the nodes from `turn`, so callers who count on
 * from one topic to the next spread small topics too, without counting what the nodes hold. */
void spread_deal(struct spread *spread, uint64_t turn, size_t count, size_t each, int32_t *nodes);

/* Adds a topic to the sites' shares of all. Do so for every topic before the calls below. */
void spread_count(struct spread *spread, struct seatings topic);
/* Makes this the topic whose seatings the calls below are given. */
void spread_enter(struct spread *spread, struct seatings topic);

/* Adds or drops replicas until there are `count`. False if too few sites are open. */
bool spread_resize(struct spread *spread, struct seating *seating, size_t count);
/* Finds another site for the replica on this one. False if there is none. */
bool spread_vacate(struct spread *spread, struct seating *seating, size_t site);
/* Drops the replica on this site, which is not the only one. */
void spread_drop(struct spread *spread, struct seating *seating, size_t site);
/* Each makes one pass of improvements among live, open sites, and says whether it found any. */
bool spread_even_replicas(struct spread *spread, struct seatings topic);
bool spread_even_leaders(struct spread *spread, struct seatings topic);
