/* A roll: the partitions that one broker remembers for this consumer in a fetch session (KIP-227),
 * so that a fetch names only those that have changed. On any doubt the next fetch names them all.
 */
#pragma once

#include "client/consumer/feed.h"
#include "common/base/table.h"

/* Zero is empty. */
struct roll {
    int32_t node;
    int32_t session_id;
    int32_t epoch; /* Of the next fetch; 0 if that must be a full one. */
    bool by_id;
    struct table entries;
};

struct rolls {
    VECTOR(struct roll) all;
};

/* Lasts until the next call. */
struct roll *rolls_get(struct rolls *rolls, int32_t node);
void rolls_free(struct rolls *rolls);

/* A fetch of these feeds is about to be made: sets the session's fields in `body`. Its list of
 * partitions to forget is put in `arena`. */
void roll_begin(struct roll *roll, struct feed *const *feeds, size_t count, bool by_id,
                struct arena *arena, struct fetch_request *body);
/* For each of those feeds: whether the fetch has to name it. */
bool roll_must_name(struct roll *roll, const struct feed *feed,
                    const struct fetch_request_partition *question);
/* `response` is NULL if the fetch failed. Returns whether the partitions that it leaves out can be
 * asked for again at once. */
bool roll_end(struct roll *roll, const struct fetch_response *response);
