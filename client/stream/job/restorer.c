#include "client/stream/job/restorer.h"

#include "client/stream/job/logbook.h"
#include "client/stream/job/shelf.h"
#include "client/stream/state/snapshot.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define FETCH_BYTES ((int64_t)8 << 20)
#define CHUNKS_IN_A_STEP 32

struct restorer {
    const struct posting *posting;
    leat_client *client;
    const struct flow_settings *settings;
    struct state *state;
    struct share share;
    const char *stem;
    struct job_name epochs;
    struct job_name topic;

    /* The snapshot being loaded. */
    uint32_t task;
    uint32_t end_task;
    const struct manifest *manifest;
    struct logbook book;
    struct state_load *load;
    bool wants_any; /* Of its operators. */

    /* Its chain being read. */
    enum chain_kind kind;
    bool reading;
    bool fetching;
    uint64_t position;       /* Of the next chunk. */
    uint64_t block_position; /* Of the next block. */
    struct buffer partial;   /* As much of that as has come. */
    struct shelf shelf;
    struct inquiry inquiry;
    struct scanner scanner;
};

struct restorer *restorer_new(const struct posting *posting, leat_client *client,
                              const struct flow_settings *settings, const struct manifest *manifest,
                              struct state *state)
{
    const struct base *base = &posting->definition->base;
    const char *stem = manifest != NULL ? posting->stem.text : base->stem;
    struct restorer *restorer = NEW(struct restorer);
    *restorer = (struct restorer){
        .posting = posting,
        .client = client,
        .settings = settings,
        .state = state,
        .share = layout_share(posting->pipeline, settings->parallelism, settings->task),
        .stem = stem,
        .epochs = stem_topic(stem, TOPIC_EPOCHS),
        .topic = stem_topic(stem, TOPIC_STATE),
        .task = manifest != NULL ? settings->task : 0,
        .end_task = manifest != NULL ? settings->task + 1 : (uint32_t)base->count,
        .manifest = manifest};
    return restorer;
}

static void end_chain(struct restorer *restorer)
{
    shelf_close(&restorer->shelf);
    scanner_close(&restorer->scanner);
    restorer->reading = restorer->fetching = false;
}

static void end_snapshot(struct restorer *restorer)
{
    state_load_end(restorer->load);
    logbook_free(&restorer->book);
    restorer->load = NULL;
    restorer->manifest = NULL;
}

void restorer_free(struct restorer *restorer)
{
    if (restorer == NULL)
        return;
    end_chain(restorer);
    end_snapshot(restorer);
    inquiry_end(&restorer->inquiry);
    buffer_free(&restorer->partial);
    free(restorer);
}

static const struct chain *chain_of(const struct restorer *restorer)
{
    return &restorer->manifest->chains[restorer->kind];
}

static leat_status take_block(struct restorer *restorer, leat_bytes framed, leat_error *err)
{
    const struct chain *chain = chain_of(restorer);
    uint16_t group = load_u16(framed.data);
    uint64_t position = restorer->block_position;
    restorer->block_position += framed.size;
    if (group < chain->first_group || group - chain->first_group >= chain->groups.count)
        return error_set(err, LEAT_CORRUPT, "it has a block of another task's");
    const struct chain_group *needs = &chain->groups.items[group - chain->first_group];
    bool is_mine = group == TASK_GROUP ||
                   (group >= restorer->share.first_group && group < restorer->share.end_group);
    if (!is_mine || needs->bytes == 0 || position < needs->base.position)
        return LEAT_OK;
    leat_bytes block = bytes_of(framed.data + BLOCK_HEADER_BYTES, framed.size - BLOCK_HEADER_BYTES);
    return state_load_block(restorer->load, group, block, err);
}

/* As far as that can be told from its start. */
static size_t framed_size(leat_bytes start)
{
    return BLOCK_HEADER_BYTES +
           (start.size < BLOCK_HEADER_BYTES ? 0 : (size_t)load_u32(start.data + sizeof(uint16_t)));
}

static leat_status take_chunk(struct restorer *restorer, leat_bytes rest, leat_error *err)
{
    struct buffer *partial = &restorer->partial;
    restorer->position += rest.size;
    while (rest.size > 0) {
        size_t size = framed_size(partial->size == 0 ? rest : buffer_bytes(partial));
        size_t taken = MIN(size - partial->size, rest.size);
        if (taken == size) {
            LEAT_TRY(take_block(restorer, bytes_of(rest.data, size), err));
        } else {
            buffer_put(partial, rest.data, taken);
            if (partial->size == framed_size(buffer_bytes(partial))) {
                LEAT_TRY(take_block(restorer, buffer_bytes(partial), err));
                partial->size = 0;
            }
        }
        rest = bytes_of(rest.data + taken, rest.size - taken);
    }
    return LEAT_OK;
}

static leat_status begin_fetching(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    const struct chain *chain = chain_of(restorer);
    int32_t partition = chain_partition(restorer->task, restorer->kind);
    struct question question = question_of_end(restorer->topic.text, partition);
    LEAT_TRY(inquire(&restorer->inquiry, restorer->client, &question, moment, err));
    if (restorer->inquiry.offset < chain->end.offset)
        return error_set(err, LEAT_CORRUPT, "the partition ends before offset %" PRId64,
                         chain->end.offset - 1);
    int64_t offset = chain_start(chain).offset;
    for (size_t i = 0; i < chain->groups.count; i++) {
        const struct chain_group *group = &chain->groups.items[i];
        if (group->bytes > 0 && group->base.position <= restorer->position)
            offset = MAX(offset, group->base.offset);
    }
    return scanner_seek(&restorer->scanner, restorer->client, restorer->topic.text, partition,
                        offset, FETCH_BYTES, err);
}

static leat_status fetch_chunk(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    const struct chain *chain = chain_of(restorer);
    if (restorer->scanner.consumer == NULL)
        LEAT_TRY(begin_fetching(restorer, moment, err));
    const leat_record *record = NULL;
    struct chunk_view chunk;
    leat_status status = scanner_next(&restorer->scanner, chain->end.offset, &record, err);
    if (status == LEAT_END)
        return error_set(err, LEAT_CORRUPT, "its chunk at byte %" PRIu64 " is missing or damaged",
                         restorer->position);
    LEAT_TRY(status);
    /* Damage to a stray does no harm. To any other, it leaves a gap. */
    status = chunk_decode(record->value, &chunk, err);
    if (status != LEAT_OK || chunk.position != restorer->position || !chain_admits(chain, &chunk))
        return status == LEAT_UNSUPPORTED ? status : LEAT_OK;
    if (restorer->settings->continues)
        shelf_put(&restorer->shelf, chunk.position, record->value);
    return take_chunk(restorer, chunk.bytes, err);
}

static leat_status read_chain(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    const struct posting *posting = restorer->posting;
    const struct chain *chain = chain_of(restorer);
    if (!restorer->reading) {
        restorer->reading = true;
        restorer->position = restorer->block_position = chain_start(chain).position;
        restorer->shelf = shelf_of(posting->site->fs, posting->logger, restorer->stem,
                                   chain_partition(restorer->task, restorer->kind));
    }
    for (size_t taken = 0; restorer->position < chain->end.position; taken++) {
        struct chunk_view chunk;
        if (taken == CHUNKS_IN_A_STEP)
            return moment_yield(moment);
        restorer->fetching =
            restorer->fetching || !shelf_get(&restorer->shelf, chain, restorer->position, &chunk);
        LEAT_TRY(restorer->fetching ? fetch_chunk(restorer, moment, err)
                                    : take_chunk(restorer, chunk.bytes, err));
    }
    end_chain(restorer);
    return restorer->partial.size == 0
               ? LEAT_OK
               : error_set(err, LEAT_CORRUPT, "its last block is cut short");
}

/* The part of the snapshot's key groups that are this task's. */
static double overlap(const struct restorer *restorer)
{
    const struct chain *chain = &restorer->manifest->chains[CHAIN_KEYED];
    size_t first = MAX(chain->first_group, restorer->share.first_group);
    size_t end = MIN(chain->first_group + chain->groups.count, restorer->share.end_group);
    return first < end ? (double)(end - first) / (double)chain->groups.count : 0;
}

static bool wants(const void *context, const char *owner)
{
    struct restorer *restorer = (struct restorer *)context;
    bool wanted = flow_wants(restorer->settings, owner);
    restorer->wants_any |= wanted && plan_find(restorer->posting->pipeline, owner) != NULL;
    return wanted;
}

static leat_status begin_snapshot(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    if (restorer->manifest == NULL) {
        int64_t offset = restorer->posting->definition->base.offsets[restorer->task];
        LEAT_TRY(logbook_read_first(&restorer->book, restorer->client, restorer->epochs.text,
                                    restorer->task, offset, moment, err));
        if (restorer->book.manifest_offset != offset)
            return error_set(err, LEAT_CORRUPT, "%s has no manifest at offset %" PRId64,
                             restorer->epochs.text, offset);
        restorer->manifest = &restorer->book.manifest;
    }
    struct load_options options = {restorer->settings->continues, wants, restorer,
                                   overlap(restorer)};
    restorer->wants_any = false;
    restorer->kind = CHAIN_OWN;
    return state_load_begin(restorer->state, buffer_bytes(&restorer->manifest->catalogue), &options,
                            &restorer->load, err);
}

static leat_status load_snapshot(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    if (restorer->load == NULL)
        LEAT_TRY(begin_snapshot(restorer, moment, err));
    for (; restorer->kind < CHAIN_COUNT; restorer->kind++)
        if (restorer->kind == CHAIN_OWN || (restorer->wants_any && overlap(restorer) > 0))
            LEAT_TRY(read_chain(restorer, moment, err));
    end_snapshot(restorer);
    return LEAT_OK;
}

leat_status restorer_step(struct restorer *restorer, struct moment *moment, leat_error *err)
{
    for (; restorer->task < restorer->end_task; restorer->task++) {
        leat_status status = load_snapshot(restorer, moment, err);
        if (status == LEAT_AGAIN)
            return status;
        if (status != LEAT_OK)
            return error_wrap(err, "load the snapshot in %s-%" PRId32, restorer->topic.text,
                              chain_partition(restorer->task, restorer->kind % CHAIN_COUNT));
    }
    return LEAT_OK;
}
