/* Reading the source's committed records, from where each copy left off. */
#include "tools/mirror/state.h"

#include "client/consumer/aborted.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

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

static leat_status gone_back(const struct strand *strand, int64_t end, leat_error *err)
{
    return error_set(err, LEAT_OUT_OF_RANGE,
                     "it has lost its records from offset %" PRId64
                     " on, which the copy has up to %" PRId64 "; " START_OVER,
                     end, strand->position - 1, strand->copy->name);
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
    bool proving = strand->proof.wanted;
    if (proving)
        LEAT_TRY(strand_check_proof(copier, strand, err));
    /* Only a fetch from the position has its epoch checked, so that one comes first. */
    bool defers = proving && strand->epoch >= 0 && strand->epoch_end == strand->position;

    rest = bytes_of(strand->fetched->records.data, strand->fetched->records.size - rest.size);
    struct aborted aborted = aborted_find(rest, strand->fetched->aborted);
    strand->pieces = ARENA_NEW(&copier->round, struct piece, count);
    status = LEAT_OK;
    for (struct batch_header header;
         status == LEAT_OK && batch_read_header(rest, &header, NULL) == LEAT_OK;
         rest = bytes_of(rest.data + header.size, rest.size - header.size)) {
        bool committed = header.count > 0 && !(header.attributes & BATCH_CONTROL) &&
                         !aborted_includes(&aborted, rest.size);
        if (committed && proving && header.base_offset > strand->proof.offset &&
            header.base_offset < strand->proof.end)
            status = error_set(err, LEAT_EXISTS,
                               "it has a record at offset %" PRId64
                               ", where the copy has none; " START_OVER,
                               header.base_offset, strand->copy->name);
        if (defers || batch_next_offset(&header) <= strand->reach)
            continue;
        if (committed)
            strand->pieces[strand->piece_count++] = (struct piece){rest.data, header};
        strand->reach = strand->epoch_end = batch_next_offset(&header);
        strand->epoch = header.leader_epoch;
    }
    aborted_free(&aborted);
    return status;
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
    return take_pieces(copier, strand, err);
}

/* A new leader's watermark may be low for a moment. ListOffsets, unlike Fetch, waits that out. */
static bool is_stray(const struct strand *strand)
{
    const struct fetch_response_partition *said = strand->fetched;
    return said->error == KAFKA_OFFSET_OUT_OF_RANGE ||
           (said->divergence.end_offset < 0 && said->high_watermark < strand->position);
}

/* The offsets that they asked for lie before the source's start, or else after its end. */
static void place_strays(struct copier *copier, struct strands strays)
{
    strands_look_up(copier, SOURCE, strays, LEAT_EARLIEST);
    strays = strands_keep_found(strays);
    for (size_t i = 0; i < strays.count; i++) {
        struct strand *strand = strays.items[i];
        if (strand->found > strand->position)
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
        if (strand->fetched != NULL && is_stray(strand))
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
