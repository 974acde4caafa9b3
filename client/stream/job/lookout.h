/* Keeps an eye on the topics that a list of names and patterns stands for. */
#pragma once

#include "client/stream/job/site.h"

struct sighting {
    const char *name; /* It lasts as long as the client. */
    struct uuid id;
    int32_t partition_count; /* 0 if it does not exist. */
    int16_t error;
};

struct lookout {
    VECTOR(struct sighting) topics; /* Sorted: those that are watched by name, or match. */

    leat_client *client;
    const char *list;
    bool has_patterns;
    VECTOR(struct topic *) named;
    uint64_t ticket;
};

/* The list is borrowed. */
void lookout_open(struct lookout *lookout, leat_client *client, const char *list);
/* Harmless on zero. */
void lookout_close(struct lookout *lookout);
/* Watches that topic by name too, so that it is reported if it goes. */
void lookout_follow(struct lookout *lookout, const char *name);
/* Whether `topics` has just been refreshed. A topic is said to be missing only once brokers have
 * denied it for a while; until then there is no news. */
bool lookout_poll(struct lookout *lookout);
/* Whether the list itself takes in that topic; with `by_name`, other than by a pattern. */
bool lookout_covers(const struct lookout *lookout, const char *name, bool by_name);
