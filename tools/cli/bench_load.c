#include "tools/cli/bench_load.h"

#include "common/base/error.h"
#include "common/base/rng.h"

#include <inttypes.h>
#include <stdlib.h>

/* Larger than the window of lz4, snappy and gzip, so that they seldom meet a filler twice. */
enum {
    POOL_BYTES = 1 << 20
};

static const uint8_t magic[4] = {'L', 'E', 'A', 'T'};

static uint64_t scatter(uint64_t sequence)
{
    return rng_next(&(struct rng){sequence});
}

struct load load_new(uint32_t run)
{
    static const char *const actions[] = {"view", "search", "add_to_cart", "checkout", "return"};
    struct load load = {.run = run};
    for (uint64_t row = 0; load.pool.size < POOL_BYTES; row++) {
        uint64_t bits = scatter(row);
        buffer_format(
            &load.pool, "{\"user\":%u,\"action\":\"%s\",\"item\":\"%06x\",\"price\":%u.%02u}",
            (unsigned)(bits % 100000), actions[(bits >> 20) % COUNT_OF(actions)],
            (unsigned)(bits >> 40), (unsigned)(bits >> 24) % 500, (unsigned)(bits >> 16) % 100);
    }
    return load;
}

void load_free(struct load *load)
{
    buffer_free(&load->pool);
}

/* The filler from position `at` of a value, as far as it runs on in the pool. */
static leat_bytes filler_at(const struct load *load, uint64_t sequence, size_t at, size_t size)
{
    size_t start = (scatter(sequence) + at) % POOL_BYTES;
    return bytes_of(load->pool.data + start, MIN(size - at, POOL_BYTES - start));
}

void load_fill(const struct load *load, uint64_t sequence, uint8_t *value, size_t size)
{
    memcpy(value, magic, sizeof magic);
    store_u32(value + 4, load->run);
    store_u64(value + 8, sequence);
    for (size_t at = LOAD_MIN_BYTES; at < size;) {
        leat_bytes filler = filler_at(load, sequence, at, size);
        memcpy(value + at, filler.data, filler.size);
        at += filler.size;
    }
}

static bool is_intact(const struct load *load, uint64_t sequence, leat_bytes value)
{
    for (size_t at = LOAD_MIN_BYTES; at < value.size;) {
        leat_bytes filler = filler_at(load, sequence, at, value.size);
        if (memcmp(value.data + at, filler.data, filler.size) != 0)
            return false;
        at += filler.size;
    }
    return true;
}

static leat_status wrong(const leat_record *record, const char *how, leat_error *err)
{
    return error_set(err, LEAT_CORRUPT, "the record at offset %" PRId64 " of partition %d is %s",
                     record->offset, record->partition, how);
}

leat_status tally_add(struct tally *tally, const leat_record *record, int64_t *sequence,
                      leat_error *err)
{
    leat_bytes value = record->value;
    *sequence = -1;
    if (value.size < LOAD_MIN_BYTES || memcmp(value.data, magic, sizeof magic) != 0)
        return LEAT_OK;
    /* Text that merely starts as ours do has no zero byte here. */
    uint64_t number = load_u64(value.data + 8);
    if (value.data[8] != 0)
        return LEAT_OK;
    if (!is_intact(tally->load, number, value))
        return wrong(record, "damaged", err);
    if (load_u32(value.data + 4) != tally->load->run)
        return LEAT_OK;

    ASSERT((size_t)record->partition < tally->partition_count);
    if (tally->next_sequences == NULL)
        tally->next_sequences = mem_zalloc(tally->partition_count, sizeof(uint64_t));
    if (number < tally->next_sequences[record->partition])
        return wrong(record, "repeated or out of order", err);
    tally->next_sequences[record->partition] = number + 1;
    tally->count++;
    tally->digest += scatter(number);
    *sequence = (int64_t)number;
    return LEAT_OK;
}

leat_status tally_check(const struct tally *tally, uint64_t expected, leat_error *err)
{
    if (tally->count != expected)
        return error_set(err, LEAT_CORRUPT, "%" PRIu64 " records were sent, and %" PRIu64 " read",
                         expected, tally->count);
    uint64_t digest = 0;
    for (uint64_t sequence = 0; sequence < expected; sequence++)
        digest += scatter(sequence);
    if (digest != tally->digest)
        return error_set(err, LEAT_CORRUPT, "some records are missing, and as many repeated");
    return LEAT_OK;
}

void tally_free(struct tally *tally)
{
    free(tally->next_sequences);
}
