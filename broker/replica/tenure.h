/* Which partitions of an internal topic this node coordinates. It takes one up when it comes to
 * lead it, reads it into memory, and lets go when the epoch or the lease ends. Lives on the control
 * loop.
 *
 *   N1  A partition is served only once it has been read whole, after all that earlier leaders
 *       wrote was committed.
 *   N2  Nothing in memory outlasts the leader epoch or the lease under which it was read.
 */
#pragma once

#include "broker/cluster/catalog.h"
#include "broker/replica/ledger.h"
#include "common/base/table.h"

/* For a partition that is damaged for good. The errors that name the cause, KAFKA_STORAGE_ERROR and
 * KAFKA_CORRUPT_MESSAGE, are retriable: librdkafka's consumer would hang and say nothing. */
#define BUCKET_UNREADABLE KAFKA_UNKNOWN_SERVER_ERROR

/* What one partition holds. */
struct bucket {
    struct tenure *tenure;
    int32_t index;
    enum {
        BUCKET_FOREIGN,  /* This node does not lead it. */
        BUCKET_SETTLING, /* It does, and waits for the watermark to reach the log's end. */
        BUCKET_UNREAD,
        BUCKET_LOADING,
        BUCKET_READY,
        BUCKET_FAILED,
    } state;
    int32_t leader_epoch;  /* Unless it is foreign. */
    struct ledger *ledger; /* Started unless it is foreign. NULL if it always was. */
    struct list parked;
    struct timer *settle; /* Only while it is worth waiting for it to settle. */

    /* The coordinator's own. */
    struct table entries;
    size_t entry_bytes; /* Goes with that table. */
    struct table pending;
    struct list writes;
    bool writes_failing;

    /* Its reading. While it is `lent`, a worker has the two tables and what follows here. */
    struct list in_unread;
    struct timer *retry; /* Only while the failure is of a kind that may pass. */
    bool lent;
    atomic_bool abandoned; /* It has been let go since. */
    struct job load;
    struct task loaded;
    leat_error *failure;
    bool failure_lasts;
};

struct tenure_rules {
    const char *topic;
    const char *subject; /* For the log, in the singular. */
    /* On a worker, for each record in order. */
    leat_status (*visit)(struct bucket *bucket, const struct ledger_entry *entry,
                         struct arena *scratch, leat_error *err);
    void (*resume)(struct bucket *bucket);
    /* Its ledger has stopped. May be NULL. */
    void (*stopped)(struct bucket *bucket);
    /* Empties the tables, which may never have been resumed. */
    void (*drop)(struct bucket *bucket);
};

struct tenure {
    struct broker *broker;
    const struct tenure_rules *rules;
    struct topic *topic; /* NULL, with no buckets, until the catalog has it. */
    struct bucket *buckets;
    int32_t bucket_count;
    int32_t loading_count;
    struct list unread;
};

/* Something that waits for a bucket to be read. */
struct parked {
    struct list link;
    void (*resume)(struct parked *parked);
};

void tenure_init(struct tenure *tenure, struct broker *broker, const struct tenure_rules *rules);
/* The workers are idle and the loop has no tasks. The caller has emptied the tables. */
void tenure_destroy(struct tenure *tenure);
/* A partition of the topic has a new assignment, or the node has gained or lost its lease. */
void tenure_review(struct tenure *tenure);

/* The partition that Kafka picks for a group or a transactional id. NULL without the topic. */
struct bucket *tenure_bucket(const struct tenure *tenure, leat_bytes key);
struct partition *bucket_partition(const struct bucket *bucket);
/* After an await: KAFKA_NONE if it may be used. NULL is a foreign one. */
int16_t bucket_error(const struct bucket *bucket);
/* The topic's settings as they are now. */
struct topic_config bucket_config(const struct bucket *bucket);
/* Tells the log, once, when writes begin to fail. */
void bucket_note_write(struct bucket *bucket, enum ledger_outcome outcome, int16_t cause);

/* Each is true if the bucket has been read, or waiting for that is in vain. Otherwise it calls
 * `resume` or `handler` when that is so. */
MUST_USE bool bucket_await(struct bucket *bucket, struct parked *parked);
MUST_USE bool tenure_await(struct tenure *tenure, struct request *request, leat_bytes key,
                           void (*handler)(struct request *request));
MUST_USE bool tenure_await_all(struct tenure *tenure, struct request *request,
                               void (*handler)(struct request *request));
/* After that: a Kafka error if some of what this node coordinates is not to be seen. */
int16_t tenure_list_error(const struct tenure *tenure);

/* ---- Between tenure.c and tenure_load.c. ---- */

void bucket_unpark(struct bucket *bucket);
/* Has a settled bucket read, in its turn; or at once, if it is unread. */
void bucket_queue_load(struct bucket *bucket);
void bucket_start_load(struct bucket *bucket);
/* For a bucket that is let go, in whatever state. Afterwards it is `lent`, or empty. */
void bucket_cancel_load(struct bucket *bucket);
