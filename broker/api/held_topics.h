/* The topics that a request names, held for as long as it works on their partitions. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"

struct held_topics {
    struct topic **items; /* In the request's order; NULL for one that does not exist. */
    size_t count;
};

static inline struct held_topics held_topics_new(struct request *request, size_t capacity)
{
    return (struct held_topics){ARENA_NEW(&request->arena, struct topic *, capacity), 0};
}

/* By id if the request's version has no names. */
static inline const struct topic *held_topics_add(struct held_topics *held, struct request *request,
                                                  leat_bytes name, struct uuid id)
{
    struct catalog *catalog = request->broker->catalog;
    return held->items[held->count++] =
               name.data == NULL ? catalog_find_id(catalog, id) : catalog_find(catalog, name);
}

static inline void held_topics_release(struct held_topics *held)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->items[i] != NULL)
            topic_release(held->items[i]);
    held->count = 0;
}

/* The error for a partition that topic_partition() does not find. A node that may be behind does
 * not deny that it exists. */
static inline int16_t missing_partition_error(const struct request *request,
                                              const struct topic *topic, leat_bytes name)
{
    if (request->freshness == FRESHNESS_DOUBTED || !broker_holds_lease(request->broker))
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    return topic == NULL && name.data == NULL ? KAFKA_UNKNOWN_TOPIC_ID
                                              : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}
