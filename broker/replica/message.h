/* What the replicas of a partition tell each other. The body of a PEER_PUSH frame is any number of
 * these, for any partitions:
 *
 *     0 kind (1)    1 topic id (16)    17 partition (4)    21 epoch (4)    25 attempt (4)
 *    29 the kind's fields (8 each); then, for a kind with batches, their size (4) and the batches
 *
 * `epoch` is the sender's leader epoch, and a message from any other than the receiver's is
 * dropped. `attempt` names the MESSAGE_FOLLOW that began the exchange. */
#pragma once

#include "common/base/reader.h"
#include "storage/log.h"

enum message_kind {
    MESSAGE_INVITE,     /* Leader: I know nothing of your log, so send FOLLOW. */
    MESSAGE_FOLLOW,     /* Follower: my log ends here. */
    MESSAGE_CUT,        /* Leader: our logs differ. Mine has this epoch up to here. */
    MESSAGE_RESTART,    /* Leader: empty your log, and follow from my start. */
    MESSAGE_NEWS,       /* Leader: we agree, and these offsets have moved. */
    MESSAGE_PUSH,       /* Leader: we agree, and this is what comes after `from`. */
    MESSAGE_ACK,        /* Follower: this much is on my disk. */
    MESSAGE_LEAVE,      /* Follower: I can store nothing for now. */
    MESSAGE_ASK_REPAIR, /* Any replica. `epoch` is that of `to`, or of the offset before. */
    MESSAGE_REPAIR,     /* All that I have in [from, to), which is empty if I cannot help. */
    MESSAGE_PRODUCERS,  /* Leader: these deleted batches may yet be retried. */
    MESSAGE_KIND_COUNT
};

#define MESSAGE_MAX_FIELDS 3

struct news {
    int64_t high_watermark;
    int64_t start;
    int64_t passed_by_all; /* 0 unless the topic is compacted. */
};

struct ack {
    int64_t end;
    int64_t start;
    int64_t cleaned_end;
};

struct message {
    enum message_kind kind;
    struct log_id id;
    int32_t epoch;
    uint32_t attempt;
    union {
        int64_t fields[MESSAGE_MAX_FIELDS];
        struct {
            int64_t end, purged_end, last_epoch;
        } follow;
        struct {
            int64_t end, epoch;
        } cut;
        struct {
            int64_t start, purged_end;
        } restart;
        struct news news;
        struct {
            int64_t from, high_watermark, append_ms;
        } push;
        struct ack ack;
        struct {
            int64_t from, to, start;
        } ask_repair;
        struct {
            int64_t from, to, purged_end;
        } repair;
    };
    leat_bytes batches;
};

/* What a replica with this log would acknowledge. The caller holds its lock. */
struct ack ack_of(const struct log *log);

void message_write(const struct message *message, struct buffer *out);
/* All but the bytes of its batches. */
void message_write_head(const struct message *message, struct buffer *out);
/* LEAT_CORRUPT unless every number is in range, and the batches are whole and in order. Their
 * records are not looked at: the sender has checked them, and the frame has a checksum. */
MUST_USE leat_status message_read(struct reader *in, struct message *message, leat_error *err);

/* Takes the first of batches that message_read() or log_read() has passed. */
const uint8_t *batches_take(leat_bytes *batches, struct batch_header *header);

/* A batch of no records, as compaction can leave. It stands in for what compaction has removed
 * where a copy needs a batch: at the start of an epoch, at the end of the log, and in every gap of
 * an unsynced log. */
struct filler {
    uint8_t bytes[BATCH_HEADER_BYTES];
    struct batch_header header;
};

struct filler filler_over(int64_t offset, int32_t count, int32_t epoch);
/* Over one offset. */
struct filler filler_at(int64_t offset, int32_t epoch);
