/* A parcel: one record batch, from its first record to its delivery reports. Records are encoded
 * straight into the block that goes to the socket, and their tokens grow down from its end:
 *
 *     | batch header | records ->      ...      <- token 1 | token 0 |
 */
#pragma once

#include "client/core/client.h"
#include "client/producer/pool.h"
#include "common/wire/record.h"

enum parcel_state {
    PARCEL_WAITING,
    PARCEL_IN_FLIGHT,
    PARCEL_SETTLED, /* Acknowledged, or failed for good. */
};

#define NO_SEQUENCE (-1)

struct parcel {
    struct buffer bytes; /* `capacity` is the block's, so it never grows by itself. */
    size_t token_bytes;  /* For each record: 0 if nobody wants reports. */
    /* Count and times are kept as records come; the rest is set for sending. `base_offset` is 0
     * until the parcel is acknowledged. */
    struct batch_header header;
    bool packed;  /* Compression has been tried. */
    bool stamped; /* The bytes have this header and its CRC. */

    struct lane *lane;
    struct list in_lane;
    struct list in_unreported;
    struct report report;
    uint64_t serial;
    int64_t opened_ms;

    enum parcel_state state;
    uint64_t request; /* The tag of the request that it is in. */
    bool was_sent;
    bool maybe_stored;
    bool too_large;
    leat_error *failure;
};

struct parcel *parcel_new(struct pool *pool, size_t capacity, size_t token_bytes, int64_t time_ms);
void parcel_free(struct parcel *parcel, struct pool *pool);
/* Moves the parcel into a larger block. */
void parcel_grow(struct parcel *parcel, struct pool *pool, size_t capacity);

/* The part of the block that is in use. */
static inline size_t parcel_size(const struct parcel *parcel)
{
    return parcel->bytes.size + (size_t)parcel->header.count * parcel->token_bytes;
}

static inline uint8_t *parcel_token_place(const struct parcel *parcel, int32_t index)
{
    return parcel->bytes.data + parcel->bytes.capacity - (size_t)(index + 1) * sizeof(void *);
}

void *parcel_token(const struct parcel *parcel, int32_t index);

/* At least what parcel_add() would use, and a few bytes more at most. It is cheaper than the
 * exact figure. */
static inline size_t parcel_room_for(const struct record *record, size_t token_bytes)
{
    enum {
        MOST_FRAMING_BYTES = 1 + VARINT_MAX_BYTES + 5 * 5
    };
    return MOST_FRAMING_BYTES + record->key.size + record->value.size + record->headers.size +
           token_bytes;
}

/* The block has room. Sets the record's deltas. */
static inline void parcel_add(struct parcel *parcel, struct record *record, int64_t time_ms,
                              void *token)
{
    struct batch_header *header = &parcel->header;
    record->time_delta_ms = (int64_t)((uint64_t)time_ms - (uint64_t)header->base_time_ms);
    record->offset_delta = header->count;
    record_write(&parcel->bytes, record);
    if (parcel->token_bytes != 0)
        memcpy(parcel_token_place(parcel, header->count), (const void *)&token, sizeof token);
    header->max_time_ms = MAX(header->max_time_ms, time_ms);
    header->count++;
}

/* What sealing needs. It belongs to the loop, which uses it without the lock. */
struct packer {
    struct compressor compressor;
    struct buffer scratch;
    enum compression codec;
    int level;
    bool transactional;
};

/* Makes the bytes a whole batch. Records that compression does not shrink stay as they are. */
void parcel_seal(struct parcel *parcel, struct packer *packer);
/* Makes two unsealed parcels of the records of a sealed one, which has at least two. */
void parcel_split(const struct parcel *parcel, struct pool *pool, struct packer *packer,
                  struct parcel *halves[2]);
