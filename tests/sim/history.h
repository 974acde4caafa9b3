/* What clients have been told, and the rules that hold between one answer and the next:
 *   H1  A record that was acknowledged or read stays, until deletion, retention or compaction may
 *       take it. So does an acknowledged commit, until a later one replaces it.
 *   H2  One offset names one record for ever, and the end of a log never moves back.
 *   H3  An idempotent producer's records are stored once, in the order sent.
 *   H4  A record that was reported as not stored never appears.
 *   H5  Nothing deleted comes back.
 *   H6  Every record that is read is, byte for byte, one that was sent.
 *   H7  A group passes over no record, and nor does a look-up by time.
 * trades.h has those for transactions.
 * It knows nothing of the nodes' insides, and is told when a fault has gone beyond the promise. The
 * first breach is kept in `violation`. */
#pragma once

#include <leat/leat.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/uuid.h"
#include "tests/sim/schedule.h"
#include "tests/sim/trades.h"

#define MAX_TOPICS 4
#define MAX_PARTITIONS 3
#define MAX_PRODUCERS 3
#define MAX_TRADERS 3
#define KEY_COUNT 16
#define GROUP_NAME "readers"

struct topic_rules {
    int32_t partition_count;
    int32_t replicas;    /* 0 for the default. */
    int32_t min_in_sync; /* The same. */
    bool unclean;        /* unclean.leader.election.enable: an election may take anything. */
    bool unsynced;       /* flush.before.ack=false: a power cut may take what was sent meanwhile. */
    bool compacted;
    bool transient;          /* It is deleted and made again, and the group leaves it alone. */
    int64_t retention_ms;    /* 0 for none. */
    int64_t retention_bytes; /* 0 for none. */
    int32_t segment_bytes;
    int32_t index_interval_bytes;
    int32_t placement[5];    /* If it starts with a node's id: the replicas of each partition. */
    const char *compression; /* NULL keeps the producer's. */
};

struct sender {
    size_t seat;      /* The producers' come first, and then the traders'. */
    uint64_t session; /* Differs for each client. */
    bool idempotent;
    bool waits_for_sync; /* acks=all */
};

struct sent {
    uint64_t id;
    struct partition_history *partition;
    struct sender sender;
    struct trade *trade; /* Or NULL. */
    int64_t sent_us;
    int64_t time_ms; /* A draft may leave it 0, for about now. */
    size_t key;
    size_t size;
    bool tombstone;
    bool fragile; /* It may have been stored without a sync. */
    /* It may have been lost, or have landed anywhere: only its bytes are checked. */
    bool forgotten;
    enum {
        SENT_PENDING,
        SENT_ACKNOWLEDGED,
        SENT_REFUSED,
        SENT_UNKNOWN,
        SENT_DELETED
    } state;
    int64_t offset; /* -1 until it is known. */
    struct sent *earlier_with_key;
};

struct slot {
    const struct sent *record;
    uint64_t missing_since_pass; /* 0 unless an audit has found that compaction took it. */
};

struct commit {
    int64_t offset;
    uint64_t started_step;
    uint64_t acknowledged_step; /* 0 until then. */
};

struct partition_history {
    struct topic_history *topic;
    int32_t index;
    uint64_t era;              /* Counts the times that offsets may have been taken back. */
    VECTOR(struct slot) slots; /* By offset. */
    /* Two leaders may be at work, so nothing that is sent meanwhile is promised. */
    bool contested;
    bool markers_lost; /* Perhaps, so that a transaction may stay open for good. */
    int64_t start;     /* The highest that was seen or promised. */
    int64_t promised_start;
    int64_t end;
    int64_t deletable_below;
    int64_t group_next; /* The group has been given all before this. */
    struct sent *last_with_key[KEY_COUNT];
    const struct sent *last_acknowledged[MAX_PRODUCERS + MAX_TRADERS];
    VECTOR(struct commit) commits;
    size_t doubtful_commits; /* So many of the first are promised no longer. */
};

struct topic_history {
    char name[16];
    struct uuid id;
    struct topic_rules rules;
    bool was_unsynced; /* At any time. */
    enum {
        TOPIC_ABSENT,
        TOPIC_CHANGING,
        TOPIC_PRESENT
    } state;
    struct partition_history partitions[MAX_PARTITIONS];
};

struct history {
    struct schedule *schedule;
    struct arena arena;
    struct topic_history topics[MAX_TOPICS];
    size_t topic_count;
    VECTOR(struct sent *) records; /* By id. */
    size_t pending;
    struct trades trades;
    int64_t max_skew_ms; /* Between the nodes' wall clocks when they start. */
    uint64_t passes;
    uint64_t first_pass_of_leader; /* Since a node last ended, or a leader changed. */
    struct buffer value;
    leat_error violation;

    uint64_t acknowledged;
    uint64_t acknowledged_commits;
    uint64_t compacted_away;
    uint64_t tombstones_gone;
    uint64_t expiries;
};

/* One reader's way through a partition, from its start. */
struct pass {
    struct partition_history *partition;
    uint64_t number;
    int64_t next;
    bool saw_key[KEY_COUNT];
    enum outcome shows; /* What the answer says of the transaction of the present batch. */
};

void history_free(struct history *history);
PRINTF_LIKE(2, 3) void history_fail(struct history *history, const char *format, ...);
PRINTF_LIKE(2, 0)
void history_vfail(struct history *history, const char *format, va_list arguments);
struct topic_history *history_add_topic(struct history *history, struct topic_rules rules);
void history_topic_deleted(struct history *history, struct topic_history *topic);
/* Call it before asking for flush.before.ack=false, and after being granted true. */
void history_set_unsynced(struct history *history, struct topic_history *topic, bool unsynced);

/* The only node has stopped cleanly, so all that was acknowledged is on its disk. */
void history_all_synced(struct history *history);

/* Commits may have been set back to the ends of logs that lost records, or else lost altogether. */
void history_recovered(struct history *history, bool commits_lost);

enum forgetting {
    FORGET_FRAGILE,
    FORGET_ALL,
    FORGET_ALL_WHILE_CONTESTED,
};

/* Records that have been sent to the partition may be gone, and their offsets used again. */
void history_forget(struct history *history, struct partition_history *partition,
                    enum forgetting what);

/* Fills in the record to send, whose bytes last until the next call here. `header` is its one. */
struct sent *history_send(struct history *history, struct sent draft, leat_record *record,
                          leat_header *header);
void history_report(struct history *history, struct sent *sent, const leat_delivery *delivery);

/* Whether the promise covers it. */
bool history_trusts(const struct sent *sent);
/* The record with the id that this one carries, or NULL. */
struct sent *history_find(const struct history *history, const leat_record *record);

/* Settles the record's trade, if it has one and the promise covers it. `sent` may be NULL. */
void history_see_outcome(struct history *history, const struct sent *sent, enum outcome outcome,
                         const char *witness);

/* `before` is a copy of the partition's history from when the request was made. */
void history_see_start(struct history *history, struct partition_history *partition,
                       const struct partition_history *before, int64_t start);
void history_see_end(struct history *history, struct partition_history *partition,
                     const struct partition_history *before, int64_t end);
/* The broker has answered for everything from pass->next to this record, or up to this offset. */
void history_pass_see(struct history *history, struct pass *pass, const leat_record *record);
void history_pass_reach(struct history *history, struct pass *pass, int64_t offset);
/* A look-up of `time_ms` gave `offset`, when the log was known to reach `end`. */
void history_see_time(struct history *history, const struct partition_history *partition,
                      int64_t end, int64_t time_ms, int64_t offset);
void history_group_see(struct history *history, struct partition_history *partition,
                       const leat_record *record);
/* Whether the group has been given every record that it is owed. */
bool history_group_is_done(const struct history *history);

/* A commit's metadata is its number in `commits`. That is -1 where the broker has none. */
void history_see_commit(struct history *history, const struct partition_history *partition,
                        uint64_t asked_step, int64_t number, int64_t offset);

/* For printf("%s-%d"). */
#define PARTITION_ARG(partition) (partition)->topic->name, (int)(partition)->index
