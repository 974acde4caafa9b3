/* Finding where a copy left off, and proving that the source's log still leads up to there. */
#include "tools/mirror/state.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

#include <inttypes.h>

#define MOST_GAPS_PASSED 16 /* On the way back to the last record. Each takes a fetch. */

/* Finds the record at `offset` in a fetch from there. LEAT_END if there is none. */
static leat_status sum_record(struct copier *copier, leat_bytes batches, int64_t offset,
                              uint32_t *sum, leat_error *err)
{
    struct piece piece;
    leat_bytes records;
    LEAT_TRY(piece_take(&batches, &piece, err));
    LEAT_TRY(piece_open(copier, &piece, &records, err));
    for (struct record record; record_read(&records, &record);) {
        if (piece.header.base_offset + record.offset_delta != offset)
            continue;
        int64_t time_ms = record_time_ms(&piece.header, &record);
        *sum = crc32c(0, &time_ms, sizeof time_ms);
        leat_bytes parts[] = {record.key, record.value, record.headers};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (parts[i].size > 0)
                *sum = crc32c(*sum, parts[i].data, parts[i].size);
        return LEAT_OK;
    }
    return LEAT_END;
}

/* Batches of ours have no producer, or else are numbered by their offsets: see to_kafka.c. */
static bool ends_with_ours(const struct copier *copier, const struct strand *strand)
{
    struct batch_header header;
    if (batch_read_header(strand->fetched->records, &header, NULL) != LEAT_OK)
        return true;
    if (copier->target->keeps_offsets)
        return header.producer_id == -1;
    return header.producer_id == strand->copy->producer_id &&
           header.base_sequence == (header.base_offset & INT32_MAX);
}

static void attach(struct copier *copier, struct strand *strand)
{
    leat_error error = {0};
    leat_status status = LEAT_END;
    if (strand->fetched != NULL && !ends_with_ours(copier, strand))
        status = error_set(&error, LEAT_EXISTS, "someone else has written to it; " START_OVER,
                           strand->copy->name);
    else if (strand->fetched != NULL)
        status =
            sum_record(copier, strand->fetched->records, strand->asked, &strand->proof.sum, &error);
    if (status != LEAT_OK && status != LEAT_END) {
        strand_fail(copier, strand, TARGET, &error);
        return;
    }
    strand->proof.wanted = status == LEAT_OK;
    strand->proof.offset = shifts_to_source(&strand->shifts, strand->asked);
    strand->position = shifts_to_source(&strand->shifts, strand->target_end - 1) + 1;
    strand->proof.end = strand->position;
    strand->attached = true;
}

struct strands strands_keep_found(struct strands strands)
{
    size_t kept = 0;
    for (size_t i = 0; i < strands.count; i++)
        if (strands.items[i]->found >= 0)
            strands.items[kept++] = strands.items[i];
    strands.count = kept;
    return strands;
}

/* An atlas is read after the ends, so that it covers them. */
static bool has_atlas(struct copier *copier, struct strand *strand, const struct copy **last_read)
{
    leat_error error;
    if (copier->target->keeps_offsets || *last_read == strand->copy)
        return true;
    if (atlas_read(copier, strand->copy, &error) != LEAT_OK) {
        copier->setback = error;
        return false;
    }
    *last_read = strand->copy;
    return true;
}

/* If `asked` lies in a gap of to_leat.c's, as a transaction's marker does, moves it to before that.
 * A batch that compaction has emptied keeps its time. */
static bool pass_gap(struct strand *strand)
{
    struct batch_header header;
    if (batch_read_header(strand->fetched->records, &header, NULL) != LEAT_OK || header.count > 0 ||
        header.max_time_ms != -1 || header.base_offset > strand->asked ||
        header.base_offset <= strand->target_start)
        return false;
    strand->asked = header.base_offset - 1;
    return true;
}

/* Gives those whose last record lies further back. */
static struct strands attach_filled(struct copier *copier, struct strands strands, bool may_go_back)
{
    strands_fetch(copier, TARGET, strands, 0);
    /* An empty answer means that there was no room in it, unless all are empty. */
    bool any = false;
    for (size_t i = 0; i < strands.count; i++)
        any |= strands.items[i]->fetched != NULL && strands.items[i]->fetched->records.size > 0;
    size_t kept = 0;
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = strands.items[i];
        if (strand->fetched == NULL || (strand->fetched->records.size == 0 && any))
            continue;
        if (may_go_back && copier->target->keeps_offsets && pass_gap(strand))
            strands.items[kept++] = strand;
        else
            attach(copier, strand);
    }
    strands.count = kept;
    return strands;
}

void strands_attach(struct copier *copier, struct strands strands)
{
    struct strands loose = strands_new(copier, strands.count);
    for (size_t i = 0; i < strands.count; i++)
        if (!strands.items[i]->attached)
            loose.items[loose.count++] = strands.items[i];
    copier->target->find_bounds(copier, loose);
    loose = strands_keep_found(loose);

    struct strands filled = strands_new(copier, loose.count);
    const struct copy *last_read = NULL;
    for (size_t i = 0; i < loose.count && has_atlas(copier, loose.items[i], &last_read); i++) {
        struct strand *strand = loose.items[i];
        strand->target_end = strand->found;
        strand->asked = strand->found - 1;
        strand->fetched = NULL;
        if (strand->target_end > strand->target_start)
            filled.items[filled.count++] = strand;
        else
            attach(copier, strand);
    }
    for (int passed = 0; filled.count > 0; passed++)
        filled = attach_filled(copier, filled, passed < MOST_GAPS_PASSED);
}

leat_status strand_check_proof(struct copier *copier, struct strand *strand, leat_error *err)
{
    uint32_t sum = 0;
    leat_status status =
        sum_record(copier, strand->fetched->records, strand->proof.offset, &sum, err);
    if (status == LEAT_OK && sum != strand->proof.sum)
        return error_set(err, LEAT_EXISTS,
                         "the record at offset %" PRId64 " is not the one in the copy; " START_OVER,
                         strand->proof.offset, strand->copy->name);
    strand->proof.wanted = false;
    return status == LEAT_END ? LEAT_OK : status;
}

void copy_detach(struct copy *copy)
{
    for (size_t i = 0; i < copy->strands.count; i++)
        copy->strands.items[i]->attached = false;
}
