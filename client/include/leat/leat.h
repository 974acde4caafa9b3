/* libleat: produce to, consume from and administer Leat or Apache Kafka. The administrative calls
 * are in admin.h, which this header includes.
 *
 *     leat_client *client;
 *     leat_consumer *orders;
 *     leat_record order = {.key = leat_str("alice"), .value = leat_str("2 lamps")};
 *     LEAT_TRY(leat_connect("127.0.0.1:9092", NULL, &client, err));
 *     LEAT_TRY(leat_send(client, "orders", &order, err));
 *     LEAT_TRY(leat_flush(client, LEAT_SECONDS(5), err));
 *     LEAT_TRY(leat_subscribe(client, "orders", LEAT_SUBSCRIPTION(.group = "bill"), &orders, err));
 *     LEAT_TRY(leat_receive(orders, LEAT_SECONDS(5), &order, err));
 *     LEAT_TRY(leat_commit(orders, err));
 *     leat_close(client);
 *
 * Threads. Each client runs one thread of its own, with every signal blocked. Any thread may use a
 * client at any time, until leat_close(). A consumer is used by one thread at a time. Each callback
 * says where it runs. A client does not survive fork().
 *
 * Memory. Arguments are borrowed for the call only. A result given through a `**` argument is one
 * allocation, released by leat_free(). Freeing or closing NULL is harmless.
 *
 * Options. Zero is the default of every field, and NULL stands for all defaults. An options struct
 * starts with its own size, so that later releases can add fields. In C the macro beside it sets
 * that; in C++ write `leat_options options = {}; options.size = sizeof options;`.
 *
 * The library never prints, exits, handles a signal or raises SIGPIPE. */
#ifndef LEAT_LEAT_H
#define LEAT_LEAT_H

#include <leat/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LEAT_CALL LEAT_API LEAT_MUST_USE leat_status

/* Timeouts are in milliseconds. Zero does not wait. */
#define LEAT_SECONDS(count) ((int64_t)((count) * (int64_t)1000))
#define LEAT_FOREVER ((int64_t)-1)

#define LEAT_ALL_PARTITIONS ((int32_t)-1)
#define LEAT_NO_OFFSET ((int64_t)-1)

typedef struct leat_client leat_client;
typedef struct leat_consumer leat_consumer;

/* ---- Records and places ---------------------------------------------------------------------- */

typedef struct leat_header {
    leat_bytes name;
    leat_bytes value;
} leat_header;

enum leat_send_flag {
    LEAT_SEND_TO_PARTITION = 1, /* Use `partition`, not the partitioner. */
    LEAT_SEND_EXACT_TIME = 2,   /* A `time_ms` of 0 means 1970, not now. */
    LEAT_SEND_NO_WAIT = 4,      /* Give LEAT_AGAIN where leat_send() would wait. */
};

/* A received record can be sent on as it is. */
typedef struct leat_record {
    leat_bytes key;   /* Null unless set. */
    leat_bytes value; /* Null unless set, which deletes the key from a compacted topic. */
    const leat_header *headers;
    size_t header_count;
    int64_t time_ms;   /* Since 1970. In sending, 0 means now, to within a few milliseconds. */
    const char *topic; /* Receiving only. The same pointer for as long as the client lives. */
    int64_t offset;    /* Receiving only. */
    int32_t partition;
    uint32_t flags;      /* Sending only: any of leat_send_flag. */
    void *token;         /* Sending only: comes back in the delivery report. */
    int64_t reserved[2]; /* For later releases. Leave it zero. */
} leat_record;

/* A place in one partition. */
typedef struct leat_offset {
    const char *topic;
    int32_t partition;
    int64_t offset;       /* In a commit, that of the next record to read. */
    int64_t time_ms;      /* Of the record that a look-up by time found; otherwise unused or -1. */
    const char *metadata; /* Free text that is kept with a commit, or NULL. */
    int64_t reserved[2];  /* For later releases. Leave it zero. */
} leat_offset;

/* Sorted by topic and partition. */
typedef struct leat_offsets {
    size_t count;
    leat_offset *items;
} leat_offsets;

typedef enum leat_where_kind {
    LEAT_EARLIEST = 0,
    LEAT_LATEST = 1,     /* Just after the last record. */
    LEAT_AT_OFFSET = 2,  /* Offset `value`. */
    LEAT_AT_TIME = 3,    /* The first record timed `value` ms or later; failing that, the latest. */
    LEAT_BEFORE_END = 4, /* `value` offsets before the latest, and no sooner than the earliest. */
} leat_where_kind;

/* A way to name a place in any partition. */
typedef struct leat_where {
    leat_where_kind kind;
    int64_t value;
} leat_where;

static inline leat_where leat_at(leat_where_kind kind, int64_t value)
{
    leat_where where = {kind, value};
    return where;
}

/* ---- The client ------------------------------------------------------------------------------ */

typedef enum leat_acks {
    LEAT_ACKS_ALL = 0,
    LEAT_ACKS_LEADER = 1, /* This and the next turn idempotence off. */
    LEAT_ACKS_NONE = 2,
} leat_acks;

typedef enum leat_compression {
    LEAT_COMPRESSION_NONE = 0,
    LEAT_COMPRESSION_GZIP = 1,
    LEAT_COMPRESSION_SNAPPY = 2,
    LEAT_COMPRESSION_LZ4 = 3,
    LEAT_COMPRESSION_ZSTD = 4,
} leat_compression;

/* How a key picks a partition. Records without a key stay on one partition for a batch. */
typedef enum leat_partitioner {
    LEAT_PARTITION_MURMUR2 = 0, /* As Java does. */
    LEAT_PARTITION_CRC32 = 1,   /* As librdkafka does. */
    LEAT_PARTITION_FNV1A = 2,   /* As Sarama does. */
} leat_partitioner;

/* What became of a record that leat_send() accepted. Each gets one report, and those of a partition
 * come in the order sent. Later releases may add fields. */
typedef struct leat_delivery {
    void *token;
    const char *topic;
    int32_t partition;
    int64_t offset;          /* LEAT_NO_OFFSET if it failed, or the broker did not say. */
    const leat_error *error; /* NULL if it was acknowledged. */
    bool maybe_stored; /* It failed, but one attempt's outcome is unknown: it may be in the log. */
} leat_delivery;

typedef struct leat_options {
    size_t size;
    const char *brokers;   /* Used when leat_connect() is given none. */
    const char *client_id; /* "leat" */
    void *context;         /* For on_log and on_delivery. */

    /* Runs on any thread, and must not call the library. */
    void (*on_log)(void *context, leat_log_level level, const char *line);
    bool log_debug; /* Pass LEAT_LOG_DEBUG lines too. */

    /* Runs on the client's thread, where it should be quick and calls that would wait fail. With
     * `reports_in_step` it runs instead inside leat_step(), leat_flush(), leat_receive(), closing,
     * and a leat_send() that waits; records hold their place in the buffer until then. */
    void (*on_delivery)(void *context, const leat_delivery *delivery);
    bool reports_in_step;

    bool connect_later;          /* leat_connect() does not wait for a broker. */
    int64_t connect_timeout_ms;  /* 5 s: for leat_connect(), and for each later connection. */
    int64_t request_timeout_ms;  /* 30 s: for one answer, after which the request is retried. */
    int64_t call_timeout_ms;     /* 30 s: for a call that waits and takes no timeout. */
    int64_t close_timeout_ms;    /* 5 s: for closing a client or a consumer. */
    int64_t retry_backoff_ms;    /* 20 ms, doubling up to 1 s. A failover starts at a tenth. */
    int64_t metadata_max_age_ms; /* 5 s: how soon added partitions and topics are noticed. */

    leat_acks acks;
    bool no_idempotence; /* A retry may then store a record twice. Order is kept all the same. */
    bool no_auto_create; /* Do not ask the broker to create a topic that is sent to. */
    leat_partitioner partitioner;
    leat_compression compression;
    int32_t compression_level;   /* The codec's usual one. */
    int64_t linger_ms;           /* 0: send at once. Batches still grow while a broker is busy. */
    int64_t batch_bytes;         /* 256 KiB, before compression. */
    int64_t max_request_bytes;   /* 1 MiB. Also the limit on one record. */
    int64_t buffer_bytes;        /* 32 MiB: for all records that are not yet reported. */
    int64_t delivery_timeout_ms; /* 120 s: from leat_send() to the report, retries included. */
    int64_t max_in_flight;       /* 5 requests to each broker, which is also the most. */

    const char *transactional_id;   /* Makes every send part of a transaction. */
    int64_t transaction_timeout_ms; /* 60 s: from its first write until a broker aborts it. */
    bool classic_transactions;      /* Do not use KIP-890's protocol, even where it is offered. */
} leat_options;
#define LEAT_OPTIONS(...) (&(leat_options){.size = sizeof(leat_options), __VA_ARGS__})

/* `brokers` is "HOST:PORT,...", or NULL for options->brokers, or else 127.0.0.1:9092. Waits until
 * one of them answers; LEAT_NETWORK if none does. */
LEAT_CALL leat_connect(const char *brokers, const leat_options *options, leat_client **client,
                       leat_error *err);
/* Closes the client's consumers, and waits for records in the buffer, for close_timeout_ms in all.
 * Records left then are reported as failed, and an open transaction is aborted. No other call may
 * be running, or follow. */
LEAT_API void leat_close(leat_client *client);

/* Safe in a signal handler. Every call that is waiting gives LEAT_STOPPED. From then on so do
 * leat_receive(), and a leat_send() that would wait. The rest still work, so that a program can
 * flush and commit on its way out. */
LEAT_API void leat_stop(leat_client *client);

/* For an event loop: a descriptor that becomes readable when a call that did not wait (it gave
 * LEAT_AGAIN or LEAT_TIMEOUT) may now get further, or reports are due. Do not read or close it.
 * When it is readable, call leat_step(), then repeat those calls until they again get nowhere.
 * Gives -1 if the process has no descriptor to spare. */
LEAT_API int leat_fd(leat_client *client);
/* Makes the descriptor unreadable and runs the reports that are due. Never waits. Gives
 * LEAT_STOPPED after leat_stop(). */
LEAT_CALL leat_step(leat_client *client, leat_error *err);

typedef struct leat_stats {
    size_t size;
    uint64_t records_sent; /* Accepted by leat_send(). */
    uint64_t records_acknowledged;
    uint64_t records_failed;
    uint64_t batches_sent;
    uint64_t batches_retried;
    uint64_t buffered_bytes; /* The part of buffer_bytes in use. */
    uint64_t records_received;
    uint64_t prefetched_bytes;
    uint64_t lag_records; /* Over the partitions of all consumers, as of their last fetch. */
    uint64_t commits;
    uint64_t rebalances;
    uint64_t requests;
    uint64_t bytes_out;
    uint64_t bytes_in;
    uint64_t connections_opened;
    uint64_t connections_lost;
} leat_stats;

/* Set stats->size first. */
LEAT_API void leat_get_stats(leat_client *client, leat_stats *stats);

LEAT_API void leat_free(void *result);
/* Such as "1.2.3". */
LEAT_API const char *leat_version(void);

/* ---- Producing ------------------------------------------------------------------------------- */

/* Copies the record into the buffer. Waits while the buffer is full, and for the partitions of a
 * topic that is new to this client. A record that this call refuses gets no report. */
LEAT_CALL leat_send(leat_client *client, const char *topic, const leat_record *record,
                    leat_error *err);
/* Waits until every record sent before the call has been reported; LEAT_TIMEOUT always means that
 * they are still on their way. Then, if any record has failed since the last flush that said so, on
 * whichever thread, gives its error: LEAT_NETWORK for one that ran out of delivery_timeout_ms. */
LEAT_CALL leat_flush(leat_client *client, int64_t timeout_ms, leat_error *err);

/* ---- Consuming ------------------------------------------------------------------------------- */

typedef enum leat_assignor {
    LEAT_ASSIGN_DEFAULT =
        0, /* Cooperative-sticky, or range in a group where some member lacks it. */
    LEAT_ASSIGN_RANGE = 1,
    LEAT_ASSIGN_ROUND_ROBIN = 2,
    LEAT_ASSIGN_COOPERATIVE_STICKY = 3,
} leat_assignor;

/* What happens when the next offset is not in the log, as when retention has removed it. */
typedef enum leat_gone_policy {
    LEAT_GONE_REPORT = 0,   /* Go on from the earliest, after one LEAT_OUT_OF_RANGE that says so. */
    LEAT_GONE_EARLIEST = 1, /* Go on from the earliest, with a warning in the log. */
    LEAT_GONE_LATEST = 2,   /* Go on from the latest, with a warning in the log. */
    LEAT_GONE_FAIL = 3,     /* Give LEAT_OUT_OF_RANGE until the partition is sought or paused. */
} leat_gone_policy;

typedef enum leat_rebalance {
    LEAT_ASSIGNED = 0, /* Added, and not yet read: seek now. Follows every rebalance, even empty. */
    LEAT_REVOKED = 1,  /* About to be given up: commit now. */
    LEAT_LOST = 2,     /* Someone else may have them already: it is too late to commit. */
} leat_rebalance;

typedef struct leat_subscription {
    size_t size;
    const char *group;       /* NULL: read alone, and commit nothing. */
    const char *instance_id; /* Makes a static member, which keeps its place over a restart. */
    leat_where from;         /* Where a partition starts if the group has committed nothing. An
                                offset outside the log means its nearer end. */
    leat_gone_policy if_gone;
    leat_assignor assignor;
    bool manual_commit; /* Otherwise records are committed once the next receive has been called. */
    bool report_ends;   /* See leat_receive(). */
    bool skip_crc;
    bool auto_create; /* Ask the broker to create a topic that is missing. */

    /* Runs inside leat_receive() and leat_consumer_close(), with or without a group. It may make
     * any call but those. Only `topic` and `partition` are set. */
    void (*on_rebalance)(void *context, leat_consumer *consumer, leat_rebalance change,
                         const leat_offset *partitions, size_t count);
    void *context;

    int64_t commit_interval_ms;    /* 1 s */
    int64_t session_timeout_ms;    /* 10 s: how long the group waits for a member that has died. */
    int64_t heartbeat_interval_ms; /* A tenth of the session. Sent by the client's thread. */
    int64_t max_poll_interval_ms;  /* 300 s: longer between receives, and the member leaves. */
    int64_t fetch_wait_ms;         /* 500 ms: how long a broker may wait for fetch_min_bytes. */
    int64_t fetch_min_bytes;       /* 1 */
    int64_t partition_fetch_bytes; /* 1 MiB. A larger batch still comes whole. */
    int64_t prefetch_bytes;        /* 8 MiB: fetching stops while this much is unread. */
    const char *rack; /* Read from a replica in this rack, where the leader offers one. */
    /* Also gives the records of open and aborted transactions. Otherwise a partition ends, for
     * LEAT_LATEST, LEAT_END and lag too, where its oldest open transaction begins. */
    bool read_uncommitted;
} leat_subscription;
#define LEAT_SUBSCRIPTION(...) \
    (&(leat_subscription){.size = sizeof(leat_subscription), __VA_ARGS__})

/* Starts a consumer, without waiting. A client may have any number, each with its own connections.
 * `topics` is "NAME,...", where a name may be a pattern (see leat_topic_matches); topics and
 * partitions that appear later are picked up. With NULL, leat_assign() chooses the partitions, and
 * a group only keeps their offsets. */
LEAT_CALL leat_subscribe(leat_client *client, const char *topics,
                         const leat_subscription *subscription, leat_consumer **consumer,
                         leat_error *err);
/* Replaces the partitions of a consumer without `topics`. Each starts at its `offset`, or with
 * LEAT_NO_OFFSET goes on where it was, at the group's commit, or at `from`. The change is made at
 * once; on_rebalance hears of the added partitions in the next receive. */
LEAT_CALL leat_assign(leat_consumer *consumer, const leat_offset *partitions, size_t count,
                      leat_error *err);
/* Revokes the partitions, makes the last automatic commit and leaves the group. That commit does
 * not cover the last receive: call leat_commit() first if those records are finished with. */
LEAT_API void leat_consumer_close(leat_consumer *consumer);

/* Gives the next record, whose bytes last until this consumer's next receive, or LEAT_TIMEOUT.
 * Brokers that are away are waited for. After any error but LEAT_STOPPED and LEAT_FENCED the
 * consumer can go on; an error about one partition sets the record's topic, partition and offset.
 * With `report_ends`, LEAT_END does so too: that partition has just been read to its present end,
 * which is `offset`. */
LEAT_CALL leat_receive(leat_consumer *consumer, int64_t timeout_ms, leat_record *record,
                       leat_error *err);
/* The same for 1 to `capacity` records, all of one partition. It waits only for the first. */
LEAT_CALL leat_receive_many(leat_consumer *consumer, int64_t timeout_ms, leat_record *records,
                            size_t capacity, size_t *count, leat_error *err);

/* Commits all that has been received, and waits. LEAT_BUSY, or LEAT_FENCED, if the group has moved
 * on without this member: the records will be given to their partition's next owner again. */
LEAT_CALL leat_commit(leat_consumer *consumer, leat_error *err);
/* The same for chosen offsets. */
LEAT_CALL leat_commit_offsets(leat_consumer *consumer, const leat_offset *offsets, size_t count,
                              leat_error *err);
/* `error` is NULL on success. Runs where on_delivery does. */
typedef void leat_committed(void *context, const leat_error *error);
/* Does not wait. NULL `offsets` means all that has been received. Commits take effect in the order
 * made. If this gives LEAT_OK, `done` is called once, unless it is NULL: at the latest by the time
 * that leat_consumer_close() returns, unless that is itself called from such a callback. */
LEAT_CALL leat_commit_async(leat_consumer *consumer, const leat_offset *offsets, size_t count,
                            leat_committed *done, void *context, leat_error *err);

/* These act on the partitions assigned now, and do not wait. A NULL topic means all of them, and
 * so does LEAT_ALL_PARTITIONS. LEAT_NOT_FOUND if none matches. */
LEAT_CALL leat_seek(leat_consumer *consumer, const char *topic, int32_t partition, leat_where where,
                    leat_error *err);
LEAT_CALL leat_pause(leat_consumer *consumer, const char *topic, int32_t partition,
                     leat_error *err);
LEAT_CALL leat_resume(leat_consumer *consumer, const char *topic, int32_t partition,
                      leat_error *err);

/* Offsets and lag are LEAT_NO_OFFSET until they are known. */
typedef struct leat_position {
    const char *topic;
    int32_t partition;
    bool paused;
    int64_t offset;    /* The next to read. It moves over gaps that compaction has left. */
    int64_t committed; /* As far as this consumer knows. */
    int64_t earliest;  /* This and the rest are as of the last fetch. */
    int64_t latest;
    int64_t lag;
} leat_position;

typedef struct leat_positions {
    size_t count;
    leat_position **items;
} leat_positions;

/* The partitions assigned now, sorted. Does not wait. */
LEAT_CALL leat_get_positions(leat_consumer *consumer, leat_positions **positions, leat_error *err);

/* Names form a hierarchy at their dots. In a pattern `*` stands for one level, and `**` for any
 * number of levels, none included. Internal topics, whose names start with __, match no pattern. */
LEAT_API bool leat_topic_matches(const char *pattern, const char *topic);

/* ---- Transactions ----------------------------------------------------------------------------
 * A client with a transactional_id sends only inside a transaction, and has one at a time. An error
 * from these calls, or from a send or a flush between them, is of one of three classes.
 *   Retriable  It has `retriable` set. The work goes on: make the same call again.
 *   Abortable  The state is LEAT_TRANSACTION_ABORTABLE. Abort, rewind, and begin again.
 *   Fatal      The state is LEAT_TRANSACTION_FATAL. Close the client.
 * Any other, such as a bad argument or a call out of order, has changed nothing. */

typedef enum leat_transaction_state {
    LEAT_TRANSACTION_NONE = 0,
    LEAT_TRANSACTION_OPEN = 1,
    LEAT_TRANSACTION_COMMITTING = 2, /* This and the next last until their call has succeeded. */
    LEAT_TRANSACTION_ABORTING = 3,
    LEAT_TRANSACTION_ABORTABLE = 4, /* Nothing of it has been committed, or will be. */
    LEAT_TRANSACTION_FATAL = 5,     /* Usually LEAT_FENCED: another client has taken the id. */
} leat_transaction_state;

/* The first call takes the id, which fences any earlier client that had it and aborts what that
 * left open. Later ones do not wait, except after some aborts. */
LEAT_CALL leat_begin_transaction(leat_client *client, int64_t timeout_ms, leat_error *err);
/* Makes offsets of the consumer's group part of the transaction, without waiting. NULL `offsets`
 * means all that has been received. The consumer needs `manual_commit`, and may be another
 * client's. If the group has moved on, this call or the commit gives an abortable error. */
LEAT_CALL leat_send_offsets(leat_client *client, leat_consumer *consumer,
                            const leat_offset *offsets, size_t count, leat_error *err);
/* Flushes, and commits if every record and offset was acknowledged. After a fatal error the outcome
 * may be unknown, as the message then says; it is still all or nothing. */
LEAT_CALL leat_commit_transaction(leat_client *client, int64_t timeout_ms, leat_error *err);
/* Records not yet sent are reported as failed. Harmless if no transaction is open. LEAT_INVALID if
 * a commit that timed out has already been asked of the coordinator: repeat that instead. */
LEAT_CALL leat_abort_transaction(leat_client *client, int64_t timeout_ms, leat_error *err);
LEAT_API leat_transaction_state leat_get_transaction_state(leat_client *client);
/* For after an abort: takes each partition back to the group's commit, or if there is none to where
 * this consumer started. Does not wait. */
LEAT_CALL leat_rewind(leat_consumer *consumer, leat_error *err);

/* ---- Kafka's client properties --------------------------------------------------------------- */

/* Sets the field that Java or librdkafka calls `name`. Either struct may be NULL; its properties
 * are then only checked. A text field points at `value`, which must last as long as the struct.
 * LEAT_UNSUPPORTED is a known property that means nothing here, or whose field lies beyond the
 * struct's `size`: warn, and go on. LEAT_INVALID is a bad value, an unknown name, or a demand that
 * would be unsafe to ignore, such as one for TLS. */
LEAT_CALL leat_set_property(leat_options *options, leat_subscription *subscription,
                            const char *name, const char *value, leat_error *err);

#undef LEAT_CALL

#ifdef __cplusplus
}
#endif

#include <leat/admin.h>

#endif
