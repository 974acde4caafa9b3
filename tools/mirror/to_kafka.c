/* Copying to a broker that gives records its own offsets, by Produce.
 *   W1  Every copier of a topic writes as the one producer that its atlas names, and a batch's
 *       sequence number is the offset that it is meant for. So the broker takes it only there.
 *   W2  A shift is in the atlas before the record that it is for is written. So the end of the copy
 *       is enough to say where to go on. */
#include "tools/mirror/state.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#define PRODUCE_VERSION 9
#define MOST_BATCH_BYTES ((size_t)1 << 20)
#define MOST_ENTRY_BYTES ((size_t)512 << 10)

static leat_status create(struct copier *copier, const struct copy *copy, const char *source,
                          int32_t partitions, leat_error *err)
{
    (void)source;
    return leat_create_topic(copier->clients[TARGET], copy->name,
                             LEAT_NEW_TOPIC(.partitions = partitions), err);
}

/* Makes a strand's records into batches with no gaps. */
struct packer {
    struct copier *copier;
    struct strand *strand;
    struct buffer *entry;
    struct buffer batches;
    struct buffer records;
    struct batch_header header;
    int64_t next; /* At the target. */
};

static void close_batch(struct packer *packer)
{
    if (packer->header.count == 0)
        return;
    packer->header.last_offset_delta = packer->header.count - 1;
    batch_build(&packer->batches, &packer->header, buffer_bytes(&packer->records),
                &packer->copier->compressor, COMPRESSION_DEFAULT_LEVEL);
    packer->header.count = 0;
    packer->records.size = 0;
}

static void pack_record(struct packer *packer, const struct batch_header *from,
                        struct record record)
{
    struct batch_header *header = &packer->header;
    int64_t time_ms = record_time_ms(from, &record);
    /* An eighth is left for the header, wider deltas, and records that compression makes longer. */
    size_t most = MIN(packer->strand->copy->batch_bytes, MOST_BATCH_BYTES) / 8 * 7;
    if (batch_compression(from) != batch_compression(header) ||
        BATCH_HEADER_BYTES + packer->records.size + record_size(&record) > most)
        close_batch(packer);
    if (header->count == 0)
        *header = (struct batch_header){.base_offset = packer->next,
                                        .leader_epoch = -1,
                                        .attributes = (uint16_t)batch_compression(from),
                                        .base_time_ms = time_ms,
                                        .max_time_ms = time_ms,
                                        .producer_id = packer->strand->copy->producer_id,
                                        .base_sequence = (int32_t)(packer->next & INT32_MAX)};
    record.offset_delta = header->count++;
    record.time_delta_ms = (int64_t)((uint64_t)time_ms - (uint64_t)header->base_time_ms);
    header->max_time_ms = MAX(header->max_time_ms, time_ms);
    record_write(&packer->records, &record);
    packer->next++;
}

/* Lowers the strand's reach if the entry has no room for its shifts. */
static leat_status pack_pieces(struct packer *packer, leat_error *err)
{
    struct strand *strand = packer->strand;
    for (size_t i = 0; i < strand->piece_count; i++) {
        const struct piece *piece = &strand->pieces[i];
        leat_bytes records;
        LEAT_TRY(piece_open(packer->copier, piece, &records, err));
        for (struct record record; record_read(&records, &record);) {
            struct shift shift = {packer->next, piece->header.base_offset + record.offset_delta};
            if (shift.source < strand->position)
                continue;
            if (shifts_to_source(&strand->shifts, shift.target) != shift.source) {
                if (packer->entry->size >= MOST_ENTRY_BYTES) {
                    strand->reach = shift.source;
                    return LEAT_OK;
                }
                shifts_add(&strand->shifts, shift);
                atlas_add_shift(packer->entry, strand->index, shift);
            }
            pack_record(packer, &piece->header, record);
        }
    }
    return LEAT_OK;
}

static bool pack(struct copier *copier, struct strand *strand, struct buffer *entry)
{
    struct packer packer = {copier, strand, entry, .next = strand->target_end};
    leat_error error;
    leat_status status = pack_pieces(&packer, &error);
    if (status != LEAT_OK)
        strand_fail(copier, strand, SOURCE, &error);
    close_batch(&packer);
    strand->batches = arena_copy(&copier->round, buffer_bytes(&packer.batches));
    buffer_free(&packer.batches);
    buffer_free(&packer.records);
    return status == LEAT_OK;
}

/* A copier that has fallen behind another must not redraw what that one has written. */
static bool are_up_to_date(struct copier *copier, struct strands strands)
{
    strands_look_up(copier, TARGET, strands, LEAT_LATEST);
    for (size_t i = 0; i < strands.count; i++)
        if (strands.items[i]->found != strands.items[i]->target_end)
            return false;
    return true;
}

/* For the strands of one topic. False if their batches must not be written. */
static bool prepare(struct copier *copier, struct strands strands)
{
    struct copy *copy = strands.items[0]->copy;
    struct buffer entry = {0};
    leat_error error;
    bool ready = true;
    for (size_t i = 0; i < strands.count && ready; i++)
        ready = pack(copier, strands.items[i], &entry);
    if (entry.size > 0 && !(ready && are_up_to_date(copier, strands))) {
        atlas_forget(copy);
        ready = false;
    } else if (entry.size > 0 &&
               atlas_write(copier, copy, buffer_bytes(&entry), &error) != LEAT_OK) {
        copier->setback = error;
        ready = false;
    }
    buffer_free(&entry);
    return ready;
}

static struct batch_header first_header(const struct strand *strand)
{
    struct batch_header header;
    leat_status status = batch_read_header(strand->batches, &header, NULL);
    ASSERT(status == LEAT_OK);
    return header;
}

static void ask(struct copier *copier, struct visit *visit, const void *context)
{
    (void)context;
    struct produce_request *request = ARENA_NEW(&copier->round, struct produce_request, 1);
    request->acks = -1;
    request->timeout_ms = (int32_t)(copier->clients[TARGET]->options.request_timeout_ms / 2);
    request->topics.items =
        ARENA_NEW(&copier->round, struct produce_request_topic, visit->topic_count);
    for (size_t at = 0, run; at < visit->strands.count; at += run) {
        run = visit_run(visit, TARGET, at);
        struct strand *const *strands = &visit->strands.items[at];
        struct produce_request_partition *partitions =
            ARENA_NEW(&copier->round, struct produce_request_partition, run);
        for (size_t i = 0; i < run; i++) {
            leat_bytes batch = bytes_of(strands[i]->batches.data, first_header(strands[i]).size);
            batch_stamp((uint8_t *)batch.data, 0, -1);
            partitions[i] = (struct produce_request_partition){strands[i]->index, batch};
        }
        request->topics.items[request->topics.count++] = (struct produce_request_topic){
            leat_str(strands[0]->at[TARGET].topic), .partitions = {partitions, run}};
    }
    visit->call.key = API_PRODUCE;
    visit->call.max_version = PRODUCE_VERSION;
    visit->call.request = request;
}

static void hear(struct copier *copier, struct visit *visit, const void *context)
{
    (void)context;
    const struct produce_response *response = visit->call.response;
    size_t cursor = 0;
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct produce_response_topic *topic = &response->topics.items[i];
        for (size_t j = 0; j < topic->partitions.count; j++) {
            const struct produce_response_partition *said = &topic->partitions.items[j];
            struct strand *strand =
                visit_find(visit, TARGET, topic->name, topic->id, said->index, &cursor);
            if (strand == NULL)
                continue;
            if (said->error == KAFKA_NONE) {
                strand->found = said->base_offset;
            } else if (said->error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER ||
                       said->error == KAFKA_DUPLICATE_SEQUENCE_NUMBER) {
                /* Another copier came first. */
                error_from_broker(&copier->setback, said->error, said->message);
            } else {
                strand_refused(copier, strand, TARGET, said->error, said->message);
            }
        }
    }
}

void strands_produce(struct copier *copier, struct strands strands)
{
    for (size_t i = 0; i < strands.count; i++)
        strands.items[i]->found = -1;
    visit_leaders(copier, TARGET, strands, ask, hear, NULL);
}

/* Drops the strands that are done, and those whose batch may or may not have been written. */
static struct strands advance(struct copier *copier, struct strands strands, bool produced)
{
    size_t kept = 0;
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = strands.items[i];
        if (produced && strand->found != strand->target_end) {
            strand->attached = false;
            continue;
        }
        if (produced) {
            struct batch_header header = first_header(strand);
            strand->batches.data += header.size;
            strand->batches.size -= header.size;
            strand->target_end += header.count;
            copier->progress.records += (uint64_t)header.count;
        }
        if (strand->batches.size > 0) {
            strands.items[kept++] = strand;
        } else {
            strand->position = strand->reach;
            copier->moved = true;
        }
    }
    strands.count = kept;
    return strands;
}

static void write_pieces(struct copier *copier, struct strands strands)
{
    struct strands ready = strands_new(copier, strands.count);
    const struct visit all = {.strands = strands};
    for (size_t at = 0, run; at < strands.count; at += run) {
        run = visit_run(&all, TARGET, at);
        if (prepare(copier, (struct strands){.items = &strands.items[at], .count = run}))
            for (size_t i = at; i < at + run; i++)
                ready.items[ready.count++] = strands.items[i];
    }
    for (ready = advance(copier, ready, false); ready.count > 0;
         ready = advance(copier, ready, true))
        strands_produce(copier, ready);
}

static void find_bounds(struct copier *copier, struct strands strands)
{
    strands_look_up(copier, TARGET, strands, LEAT_EARLIEST);
    struct strands begun = strands_new(copier, strands.count);
    for (size_t i = 0; i < strands.count; i++) {
        strands.items[i]->target_start = strands.items[i]->found;
        if (strands.items[i]->found >= 0)
            begun.items[begun.count++] = strands.items[i];
    }
    strands_look_up(copier, TARGET, begun, LEAT_LATEST);
}

const struct target kafka_target = {.create = create,
                                    .read_claim = atlas_read,
                                    .write_claim = atlas_write_claim,
                                    .find_bounds = find_bounds,
                                    .write = write_pieces};
