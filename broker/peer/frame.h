/* What nodes send each other, on every lane:
 *
 *     0 size of the rest (4)    4 CRC-32C of all after it (4)    8 type (2)    10 body
 *
 * A frame that fails its checksum or cannot be understood ends the session, and does nothing else.
 */
#pragma once

#include "common/base/buffer.h"

/* The versions of the peer protocol that this build speaks. Two nodes use the newest they share. */
#define PEER_VERSION_MIN 0
#define PEER_VERSION_MAX 0

#define PEER_FRAME_HEADER_BYTES 10

/* Numbers are never reused. Each folder defines the bodies of its own in its messages.def. */
enum peer_type {
    /* broker/peer: 1 to 15. */
    PEER_HELLO = 1,
    PEER_HEARTBEAT = 2,
    PEER_BACKLOG_QUESTION = 3, /* These two are in broker/backlog.def. */
    PEER_BACKLOG_ANSWER = 4,

    /* broker/quorum: 16 to 31. */
    PEER_RAFT = 16, /* Plus the message's kind. */
    PEER_INTRODUCTION = 31,

    /* broker/cluster: 32 to 47. */
    PEER_REGISTER = 32,
    PEER_STOP = 33,
    PEER_IN_SYNC = 34,
    PEER_PRODUCER_IDS = 35,
    PEER_SURVEY = 36,
    PEER_SURVEY_ANSWERS = 37,
    PEER_DISK_REPORT = 38,

    /* broker/replica: 48 to 63. message.h has the body. */
    PEER_PUSH = 48,

    /* broker/api: 64 to 79. */
    PEER_FORWARD = 64,
    PEER_FORWARD_REPLY = 65,

    /* broker/txn: 80 to 95. */
    PEER_ENROL = 80,
    PEER_ENROL_ANSWER = 81,
    PEER_MARKER = 82,
    PEER_MARKER_RECEIPT = 83,

    PEER_TYPE_LIMIT = 96
};

/* Append the body between the two. The first gives what the second needs. */
size_t peer_frame_begin(struct buffer *out, enum peer_type type);
void peer_frame_end(struct buffer *out, size_t start);
/* Lengthens an ended frame by `size` bytes with the sum `crc`, which the caller sends after it. */
void peer_frame_extend(uint8_t *frame, size_t size, uint32_t crc);
/* Checks a frame as a connection delivers it, without its size. LEAT_CORRUPT if it is damaged. */
MUST_USE leat_status peer_frame_open(leat_bytes frame, enum peer_type *type, leat_bytes *body,
                                     leat_error *err);
