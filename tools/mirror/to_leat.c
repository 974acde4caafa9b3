/* Copying to Leat, by MirrorRecords. A batch goes as it came, still compressed, less its producer.
 * Offsets that hold no committed record are covered by batches that have no records. */
#include "tools/mirror/state.h"

#include "common/wire/kafka_error.h"

#include <stdio.h>

#define SOURCE_SETTING "mirror.source"
#define PROMOTED_SETTING "mirror.promoted.from"
#define MAX_GAP_BATCHES 1024 /* For one gap in one request. A wider gap takes more rounds. */

static leat_status create(struct copier *copier, const struct copy *copy, const char *source,
                          int32_t partitions, leat_error *err)
{
    leat_setting bar = {SOURCE_SETTING, source};
    return leat_create_topic(
        copier->clients[TARGET], copy->name,
        LEAT_NEW_TOPIC(.partitions = partitions, .settings = &bar, .setting_count = 1), err);
}

static leat_status read_claim(struct copier *copier, struct copy *copy, leat_error *err)
{
    leat_configs *configs;
    LEAT_TRY(leat_describe_configs(copier->clients[TARGET], LEAT_RESOURCE_TOPIC, copy->name,
                                   &configs, err));
    const leat_config *source = configs_find(configs, SOURCE_SETTING);
    const leat_config *former = configs_find(configs, PROMOTED_SETTING);
    const leat_config *said = source != NULL ? source : former;
    copy->claim = (struct claim){.promoted = source == NULL && former != NULL};
    if (said != NULL && said->value != NULL)
        (void)snprintf(copy->claim.source, sizeof copy->claim.source, "%s", said->value);
    leat_free(configs);
    return LEAT_OK;
}

static leat_status write_claim(struct copier *copier, struct copy *copy, const struct claim *claim,
                               leat_error *err)
{
    leat_setting settings[] = {{SOURCE_SETTING, claim->promoted ? NULL : claim->source},
                               {PROMOTED_SETTING, claim->promoted ? claim->source : NULL}};
    LEAT_TRY(leat_alter_configs(copier->clients[TARGET], LEAT_RESOURCE_TOPIC, copy->name, settings,
                                COUNT_OF(settings), err));
    copy->claim = *claim;
    return LEAT_OK;
}

static struct batch_header without_producer(struct batch_header header)
{
    header.attributes &= BATCH_COMPRESSION_MASK | BATCH_APPEND_TIME | BATCH_DELETE_HORIZON;
    header.producer_id = header.base_sequence = header.producer_epoch = -1;
    return header;
}

/* Returns how far it got. */
static int64_t put_gap(struct buffer *out, int64_t from, int64_t to)
{
    for (int made = 0; from < to && made < MAX_GAP_BATCHES; made++) {
        struct batch_header header = without_producer(
            (struct batch_header){.base_offset = from,
                                  .size = BATCH_HEADER_BYTES,
                                  .last_offset_delta = (int32_t)(MIN(to - from, INT32_MAX) - 1),
                                  .base_time_ms = -1,
                                  .max_time_ms = -1});
        batch_write_header(buffer_extend(out, header.size), &header);
        from = batch_next_offset(&header);
    }
    return from;
}

/* For a batch that the copy's end lies in, as it does when the source's start does. */
static leat_status put_rest(struct copier *copier, struct buffer *out, const struct piece *piece,
                            int64_t from, leat_error *err)
{
    struct batch_header header = without_producer(piece->header);
    int32_t skipped = (int32_t)(from - header.base_offset);
    leat_bytes records;
    LEAT_TRY(piece_open(copier, piece, &records, err));
    struct buffer kept = {0};
    header.count = 0;
    for (struct record record; record_read(&records, &record);) {
        record.offset_delta -= skipped;
        if (record.offset_delta >= 0) {
            record_write(&kept, &record);
            header.count++;
        }
    }
    header.base_offset = from;
    header.last_offset_delta -= skipped;
    if (header.count > 0)
        batch_build(out, &header, buffer_bytes(&kept), &copier->compressor,
                    COMPRESSION_DEFAULT_LEVEL);
    else
        put_gap(out, from, batch_next_offset(&header));
    buffer_free(&kept);
    return LEAT_OK;
}

static leat_status put_pieces(struct copier *copier, const struct strand *strand,
                              struct buffer *out, leat_error *err)
{
    int64_t at = strand->position;
    for (size_t i = 0; i < strand->piece_count; i++) {
        const struct piece *piece = &strand->pieces[i];
        struct batch_header header = without_producer(piece->header);
        if (header.base_offset < at) {
            LEAT_TRY(put_rest(copier, out, piece, at, err));
        } else if (put_gap(out, at, header.base_offset) == header.base_offset) {
            buffer_put(out, piece->bytes, header.size);
            batch_write_header(out->data + out->size - header.size, &header);
        } else {
            return LEAT_OK;
        }
        at = batch_next_offset(&header);
    }
    put_gap(out, at, strand->reach);
    return LEAT_OK;
}

static void ask(struct copier *copier, struct visit *visit, const void *context)
{
    (void)context;
    size_t count = visit->strands.count;
    struct mirror_records_request *request =
        ARENA_NEW(&copier->round, struct mirror_records_request, 1);
    *request = (struct mirror_records_request){
        (int32_t)(copier->clients[TARGET]->options.request_timeout_ms / 2),
        {ARENA_NEW(&copier->round, struct mirror_records_request_partition, count), count}};
    struct buffer out = {0};
    for (size_t i = 0; i < count; i++) {
        struct strand *strand = visit->strands.items[i];
        leat_error error;
        out.size = 0;
        if (put_pieces(copier, strand, &out, &error) != LEAT_OK)
            strand_fail(copier, strand, SOURCE, &error);
        request->partitions.items[i] = (struct mirror_records_request_partition){
            strand->at[TARGET].id, strand->index, strand->source_start,
            arena_copy(&copier->round, buffer_bytes(&out))};
    }
    buffer_free(&out);
    visit->call.key = API_MIRROR_RECORDS;
    visit->call.request = request;
}

static void hear(struct copier *copier, struct visit *visit, const void *context)
{
    (void)context;
    const struct mirror_records_response *response = visit->call.response;
    for (size_t i = 0; i < MIN(response->partitions.count, visit->strands.count); i++) {
        const struct mirror_records_response_partition *said = &response->partitions.items[i];
        struct strand *strand = visit->strands.items[i];
        if (said->error != KAFKA_NONE) {
            strand_refused(copier, strand, TARGET, said->error, said->message);
            continue;
        }
        for (size_t j = 0; j < strand->piece_count; j++) {
            const struct batch_header *header = &strand->pieces[j].header;
            if (batch_next_offset(header) <= said->end)
                copier->progress.records +=
                    (uint64_t)MIN(header->count, batch_next_offset(header) - strand->position);
        }
        copier->moved |= said->end != strand->position || said->start != strand->target_start;
        strand->position = strand->target_end = strand->found = said->end;
        strand->target_start = said->start;
    }
}

static void write_pieces(struct copier *copier, struct strands strands)
{
    visit_leaders(copier, TARGET, strands, ask, hear, NULL);
}

/* By writing nothing. That succeeds only once the leader bars others, so none can slip in after. */
static void find_bounds(struct copier *copier, struct strands strands)
{
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = strands.items[i];
        strand->found = -1;
        strand->piece_count = 0;
        strand->reach = strand->position;
    }
    write_pieces(copier, strands);
}

const struct target leat_target = {.keeps_offsets = true,
                                   .create = create,
                                   .read_claim = read_claim,
                                   .write_claim = write_claim,
                                   .find_bounds = find_bounds,
                                   .write = write_pieces};
