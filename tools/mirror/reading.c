/* Finding where a copy left off, and reading the source's committed records from there. */
#include "tools/mirror/state.h"

#include "client/consumer/aborted.h"
#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

#define START_OVER "delete the copy to start again, or keep it with --promote --force"

leat_status piece_take(leat_bytes *batches, struct piece *piece, leat_error *err)
{
    struct batch_header *header = &piece->header;
    LEAT_TRY(batch_read_header(*batches, header, err));
    if (header->size > batches->size)
        return LEAT_END;
    if (!batch_crc_matches(batches->data, header) || header->base_offset < 0 ||
        header->base_offset > INT64_MAX / 2 || header->last_offset_delta < 0 || header->count < 0)
        return error_set(err, LEAT_CORRUPT, "the batch at offset %" PRId64 " is damaged",
                         header->base_offset);
    piece->bytes = batches->data;
    *batches = bytes_of(batches->data + header->size, batches->size - header->size);
    return LEAT_OK;
}

leat_status piece_open(struct copier *copier, const struct piece *piece, leat_bytes *records,
                       leat_error *err)
{
    const struct batch_header *header = &piece->header;
    *records = leat_str(NULL);
    if (header->count > 0)
        LEAT_TRY(batch_records(piece->bytes, header, &copier->compressor, MAX_PLAIN_BYTES,
                               &copier->plain, records, err));
    leat_bytes rest = *records;
    int32_t sound = 0, last_delta = -1;
    for (struct record record; record_read(&rest, &record) && record.offset_delta > last_delta &&
                               record.offset_delta <= header->last_offset_delta;
         last_delta = record.offset_delta)
        sound++;
    if (sound != header->count || rest.size > 0)
        return error_set(err, LEAT_CORRUPT,
                         "the batch at offset %" PRId64 " has a malformed record",
                         header->base_offset);
    return LEAT_OK;
}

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
    int64_t last = shifts_to_source(&strand->shifts, strand->target_end - 1);
    leat_error error = {0};
    leat_status status = LEAT_END;
    if (strand->fetched != NULL && !ends_with_ours(copier, strand))
        status = error_set(&error, LEAT_EXISTS, "someone else has written to it; " START_OVER);
    else if (strand->fetched != NULL)
        status =
            sum_record(copier, strand->fetched->records, strand->asked, &strand->proof.sum, &error);
    if (status != LEAT_OK && status != LEAT_END) {
        strand_fail(copier, strand, TARGET, &error);
        return;
    }
    strand->proof.wanted = status == LEAT_OK;
    strand->proof.offset = last;
    strand->position = last + 1;
    strand->attached = true;
}

static struct strands keep_found(struct strands strands)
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

void strands_attach(struct copier *copier, struct strands strands)
{
    struct strands loose = strands_new(copier, strands.count);
    for (size_t i = 0; i < strands.count; i++)
        if (!strands.items[i]->attached)
            loose.items[loose.count++] = strands.items[i];
    copier->target->find_bounds(copier, loose);
    loose = keep_found(loose);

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
    strands_fetch(copier, TARGET, filled, 0);
    /* An empty answer means that there was no room in it, unless all are empty. */
    bool any = false;
    for (size_t i = 0; i < filled.count; i++)
        any |= filled.items[i]->fetched != NULL && filled.items[i]->fetched->records.size > 0;
    for (size_t i = 0; i < filled.count; i++)
        if (filled.items[i]->fetched != NULL &&
            (filled.items[i]->fetched->records.size > 0 || !any))
            attach(copier, filled.items[i]);
}

static leat_status check_proof(struct copier *copier, struct strand *strand, leat_error *err)
{
    uint32_t sum = 0;
    leat_status status =
        sum_record(copier, strand->fetched->records, strand->proof.offset, &sum, err);
    if (status == LEAT_OK && sum != strand->proof.sum)
        return error_set(err, LEAT_EXISTS,
                         "the record at offset %" PRId64 " is not the one in the copy; " START_OVER,
                         strand->proof.offset);
    strand->proof.wanted = false;
    return status == LEAT_END ? LEAT_OK : status;
}

static leat_status gone_back(const struct strand *strand, int64_t end, leat_error *err)
{
    return error_set(err, LEAT_OUT_OF_RANGE,
                     "it has lost its records from offset %" PRId64
                     " on, which the copy has up to %" PRId64 "; " START_OVER,
                     end, strand->position - 1);
}

static leat_status take_pieces(struct copier *copier, struct strand *strand, leat_error *err)
{
    leat_bytes rest = strand->fetched->records;
    size_t count = 0;
    struct piece piece;
    leat_status status;
    while ((status = piece_take(&rest, &piece, err)) == LEAT_OK)
        count++;
    if (count == 0)
        return status == LEAT_END ? LEAT_OK : status;
    if (strand->proof.wanted)
        LEAT_TRY(check_proof(copier, strand, err));

    rest = bytes_of(strand->fetched->records.data, strand->fetched->records.size - rest.size);
    struct aborted aborted = aborted_find(rest, strand->fetched->aborted);
    strand->pieces = ARENA_NEW(&copier->round, struct piece, count);
    for (struct batch_header header; batch_read_header(rest, &header, NULL) == LEAT_OK;
         rest = bytes_of(rest.data + header.size, rest.size - header.size)) {
        if (batch_next_offset(&header) <= strand->reach)
            continue;
        if (header.count > 0 && !(header.attributes & BATCH_CONTROL) &&
            !aborted_includes(&aborted, rest.size))
            strand->pieces[strand->piece_count++] = (struct piece){rest.data, header};
        strand->reach = strand->epoch_end = batch_next_offset(&header);
        strand->epoch = header.leader_epoch;
    }
    aborted_free(&aborted);
    return LEAT_OK;
}

static leat_status take_answer(struct copier *copier, struct strand *strand, leat_error *err)
{
    const struct fetch_response_partition *said = strand->fetched;
    if (said->divergence.end_offset >= 0) {
        strand->epoch = -1;
        return said->divergence.end_offset < strand->position
                   ? gone_back(strand, said->divergence.end_offset, err)
                   : LEAT_OK;
    }
    strand->source_start = MAX(strand->source_start, said->log_start);
    strand->source_end = said->last_stable >= 0 ? said->last_stable : said->high_watermark;
    if (said->high_watermark >= strand->position)
        return take_pieces(copier, strand, err);
    /* So it may seem for a moment after an election. */
    gone_back(strand, said->high_watermark, err);
    err->retriable = true;
    return err->status;
}

/* The offsets that they asked for lie before the source's start, or else after its end. */
static void place_strays(struct copier *copier, struct strands strays)
{
    strands_look_up(copier, SOURCE, strays, LEAT_EARLIEST);
    strays = keep_found(strays);
    for (size_t i = 0; i < strays.count; i++) {
        struct strand *strand = strays.items[i];
        strand->epoch = -1;
        strand->source_start = strand->found;
        strand->proof.wanted &= strand->proof.offset >= strand->found;
        strand->reach = MAX(strand->position, strand->found);
        if (strand->reach > MAX(strand->position, strand->lost_end) && strand->position > 0)
            copier_note(copier,
                        "warning: %s-%" PRId32 ": the source deleted offsets %" PRId64
                        " to %" PRId64 " before they were copied",
                        strand->copy->name, strand->index, strand->position, strand->reach - 1);
        strand->lost_end = strand->reach;
    }
    strands_look_up(copier, SOURCE, strays, LEAT_LATEST);
    for (size_t i = 0; i < strays.count; i++) {
        struct strand *strand = strays.items[i];
        leat_error error;
        if (strand->found >= 0 && strand->found < strand->position) {
            gone_back(strand, strand->found, &error);
            strand_fail(copier, strand, SOURCE, &error);
        }
    }
}

void copy_detach(struct copy *copy)
{
    for (size_t i = 0; i < copy->strands.count; i++)
        copy->strands.items[i]->attached = false;
}

/* A broker that was dialled again may have come back with another log, and the same epochs. */
static bool has_reconnected(struct copier *copier)
{
    leat_stats stats = {.size = sizeof stats};
    leat_get_stats(copier->clients[SOURCE], &stats);
    bool has_more = stats.connections_opened != copier->source_connections;
    copier->source_connections = stats.connections_opened;
    return has_more;
}

struct strands strands_read(struct copier *copier, struct strands strands, int32_t wait_ms)
{
    struct strands ready = strands_new(copier, strands.count);
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = strands.items[i];
        strand->asked = strand->proof.wanted ? strand->proof.offset : strand->position;
        strand->reach = strand->position;
        strand->piece_count = 0;
        if (strand->attached)
            ready.items[ready.count++] = strand;
    }
    strands_fetch(copier, SOURCE, ready, wait_ms);
    if (has_reconnected(copier))
        TABLE_EACH (struct copy, copy, &copier->copies)
            copy_detach(copy);

    struct strands strays = strands_new(copier, ready.count);
    for (size_t i = 0; i < ready.count; i++) {
        struct strand *strand = ready.items[i];
        leat_error error = {0};
        if (!strand->attached)
            continue;
        if (strand->fetched != NULL && strand->fetched->error == KAFKA_OFFSET_OUT_OF_RANGE)
            strays.items[strays.count++] = strand;
        else if (strand->fetched != NULL && take_answer(copier, strand, &error) != LEAT_OK)
            strand_fail(copier, strand, SOURCE, &error);
    }
    place_strays(copier, strays);

    struct strands laden = strands_new(copier, ready.count);
    for (size_t i = 0; i < ready.count; i++) {
        struct strand *strand = ready.items[i];
        bool trims = copier->target->keeps_offsets && strand->source_start > strand->target_start;
        if (strand->copy->active && strand->attached && (strand->reach > strand->position || trims))
            laden.items[laden.count++] = strand;
    }
    return laden;
}
