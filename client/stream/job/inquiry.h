/* One administrative question, asked without waiting, and again for as long as brokers are away. */
#pragma once

#include "client/core/call.h"
#include "client/core/lookup.h"
#include "client/stream/job/site.h"

enum inquiry_kind {
    INQUIRE_OFFSET,    /* Of `where` in a partition. Gives `offset`. */
    INQUIRE_TRIM,      /* Deletes a partition's records before `where`, which is an offset. */
    INQUIRE_CREATE,    /* A topic of the job's, unless it exists. */
    INQUIRE_DELETE,    /* A topic, if it exists. */
    INQUIRE_POLICY,    /* Gives `compacted`. */
    INQUIRE_COMMITTED, /* Gives `offsets`: the group's, in each of a topic's partitions. */
    INQUIRE_MEMBERS,   /* Gives `member_count` and `gathers`, of the group. */
};

/* Its text must outlive the inquiry. */
struct question {
    enum inquiry_kind kind;
    const char *topic;
    int32_t partition;
    leat_where where;
    bool stable; /* A partition ends where its oldest open transaction begins. */
    int32_t partition_count;
    int16_t replicas; /* 0 is the brokers' default. */
    const char *group;
};

/* Zero is idle. It must not move while it is not. */
struct inquiry {
    int64_t offset;
    bool compacted;
    size_t member_count;
    bool gathers;           /* It is waiting for members to join. */
    const int64_t *offsets; /* Until the next question. */

    leat_client *client; /* NULL while it is idle. */
    struct question question;
    struct topic *watched;
    struct lookup lookup;
    bool calling;
    struct call call;
    struct arena arena;
    int64_t retry_at_ms;
    int64_t pause_ms;
};

struct inquiry_form {
    const char *action; /* For errors, before the topic's name. */
    bool at_leader;     /* Of the question's partition. */
    struct call (*ask)(struct inquiry *inquiry, struct leader leader);
    int (*hear)(struct inquiry *inquiry, leat_bytes *message); /* Returns the broker's error. */
};

/* By kind. */
extern const struct inquiry_form inquiry_forms[];

/* Starts the question if the inquiry is idle, and otherwise goes on with the one that it has. After
 * anything but LEAT_AGAIN it is idle. */
MUST_USE leat_status inquire(struct inquiry *inquiry, leat_client *client,
                             const struct question *question, struct moment *moment,
                             leat_error *err);
/* Makes it idle, and frees the answer. Before the client is closed. */
void inquiry_end(struct inquiry *inquiry);

/* Asks where a partition ends, open transactions included. */
static inline struct question question_of_end(const char *topic, int32_t partition)
{
    return (struct question){INQUIRE_OFFSET, topic, partition, .where = {LEAT_LATEST, 0}};
}

/* How long brokers must deny a topic before they are believed. One that is new may not be known to
 * all of them. */
#define MISSING_AFTER_MS 2000
