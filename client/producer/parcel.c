#include "client/producer/parcel.h"

#include <stdlib.h>

struct parcel *parcel_new(struct pool *pool, size_t capacity, size_t token_bytes, int64_t time_ms)
{
    struct parcel *parcel = mem_alloc(sizeof *parcel);
    *parcel = (struct parcel){
        .bytes = {pool_take(pool, capacity), BATCH_HEADER_BYTES, capacity},
        .token_bytes = token_bytes,
        .header = {.leader_epoch = -1,
                   .base_time_ms = time_ms,
                   .max_time_ms = time_ms,
                   .producer_id = -1,
                   .producer_epoch = -1,
                   .base_sequence = NO_SEQUENCE},
    };
    return parcel;
}

void parcel_free(struct parcel *parcel, struct pool *pool)
{
    pool_give(pool, parcel->bytes.data, parcel->bytes.capacity);
    free(parcel->failure);
    free(parcel);
}

void parcel_grow(struct parcel *parcel, struct pool *pool, size_t capacity)
{
    struct buffer old = parcel->bytes;
    size_t tokens = parcel_size(parcel) - old.size;
    uint8_t *block = pool_take(pool, capacity);
    memcpy(block, old.data, old.size);
    memcpy(block + capacity - tokens, old.data + old.capacity - tokens, tokens);
    parcel->bytes = (struct buffer){block, old.size, capacity};
    pool_give(pool, old.data, old.capacity);
}

void *parcel_token(const struct parcel *parcel, int32_t index)
{
    void *token = NULL;
    if (parcel->token_bytes != 0)
        memcpy((void *)&token, parcel_token_place(parcel, index), sizeof token);
    return token;
}

static void pack(struct parcel *parcel, struct packer *packer)
{
    uint8_t *records = parcel->bytes.data + BATCH_HEADER_BYTES;
    size_t plain_size = parcel->bytes.size - BATCH_HEADER_BYTES;
    packer->scratch.size = 0;
    compressor_pack(&packer->compressor, packer->codec, packer->level,
                    bytes_of(records, plain_size), &packer->scratch);
    if (packer->scratch.size >= plain_size)
        return;
    memcpy(records, packer->scratch.data, packer->scratch.size);
    parcel->bytes.size = BATCH_HEADER_BYTES + packer->scratch.size;
    parcel->header.attributes = (uint16_t)packer->codec;
}

void parcel_seal(struct parcel *parcel, struct packer *packer)
{
    if (!parcel->packed && packer->codec != COMPRESSION_NONE)
        pack(parcel, packer);
    parcel->packed = true;
    if (parcel->stamped)
        return;
    if (packer->transactional)
        parcel->header.attributes |= BATCH_TRANSACTIONAL;
    parcel->header.size = parcel->bytes.size;
    parcel->header.last_offset_delta = parcel->header.count - 1;
    batch_write_header(parcel->bytes.data, &parcel->header);
    parcel->stamped = true;
}

void parcel_split(const struct parcel *parcel, struct pool *pool, struct packer *packer,
                  struct parcel *halves[2])
{
    const struct batch_header *header = &parcel->header;
    leat_bytes records;
    ASSERT(batch_records(parcel->bytes.data, header, &packer->compressor, parcel->bytes.capacity,
                         &packer->scratch, &records, NULL) == LEAT_OK);
    halves[0] = halves[1] = NULL;
    for (int32_t i = 0; i < header->count; i++) {
        struct record record;
        ASSERT(record_read(&records, &record));
        int64_t time_ms = record_time_ms(header, &record);
        struct parcel **half = &halves[i >= header->count / 2];
        if (*half == NULL)
            *half = parcel_new(pool, POOL_SMALLEST_BYTES, parcel->token_bytes, time_ms);
        size_t size = parcel_size(*half) + parcel_room_for(&record, parcel->token_bytes);
        if (size > (*half)->bytes.capacity)
            parcel_grow(*half, pool, pool_round_up(size));
        parcel_add(*half, &record, time_ms, parcel_token(parcel, i));
    }
}
