#include "client/stream/job/inlet.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define FETCH_WAIT_MS 500
#define PREFETCH_BYTES ((int64_t)16 << 20)

static void add_strand(struct inlet *inlet, struct split *split)
{
    struct strand *strand = NEW(struct strand);
    *strand = (struct strand){.split = split,
                              .end_offset = INT64_MAX,
                              .latest = LEAT_NO_OFFSET,
                              .first_latest = LEAT_NO_OFFSET,
                              .committed = LEAT_NO_OFFSET,
                              .bare_since_ms = NEVER};
    if (split->position.size == sizeof strand->topic_id + sizeof strand->end_offset) {
        memcpy(&strand->topic_id, split->position.data, sizeof strand->topic_id);
        strand->end_offset = load_i64(split->position.data + sizeof strand->topic_id);
    }
    split->feeder = strand;
    *VECTOR_PUSH(&inlet->strands) = strand;
    lookout_follow(&inlet->lookout, split->input);
}

static leat_bytes extent_of(const struct inlet *inlet)
{
    return leat_str(inlet->options->until_end ? "bounded" : "endless");
}

static void note_beginning(struct inlet *inlet)
{
    struct op *op = &inlet->source->op;
    struct state_key key = state_key_in(op->state, TASK_GROUP, leat_str(""));
    state_put(operator_table(op, "begun", 0), &key, extent_of(inlet));
    inlet->has_begun = true;
}

static leat_status recall_beginning(struct inlet *inlet, leat_error *err)
{
    struct op *op = &inlet->source->op;
    struct state_key key = state_key_in(op->state, TASK_GROUP, leat_str(""));
    leat_bytes extent = state_get(operator_table(op, "begun", 0), &key);
    inlet->has_begun = extent.data != NULL;
    if (!inlet->has_begun || bytes_equal(extent, extent_of(inlet)))
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "%s: the job began %s until_end, which cannot be changed; `leat job reset %s "
                     "--to earliest` starts afresh",
                     op->vertex->name, inlet->options->until_end ? "without" : "with",
                     inlet->posting->job->name);
}

leat_status inlet_open(const struct posting *posting, struct journal *journal,
                       struct source *source, leat_client *client, struct bell bell,
                       struct inlet **result, leat_error *err)
{
    const leat_source *options = &source->config->options;
    struct inlet *inlet = *result = NEW(struct inlet);
    inlet->posting = posting;
    inlet->journal = journal;
    inlet->source = source;
    inlet->options = options;
    inlet->review_at_ms = INT64_MIN;
    inlet->behind_ms = END_OF_TIME;
    LEAT_TRY(recall_beginning(inlet, err));
    if (options->brokers != NULL)
        LEAT_TRY(courier_open(&inlet->abroad, posting->site, options->brokers, options->client,
                              NULL, 0, bell, err));
    inlet->client = options->brokers != NULL ? inlet->abroad.client : client;
    /* Quiet is measured from one answer to another. */
    int64_t wait_ms =
        options->idle_ms == 0 ? FETCH_WAIT_MS : MIN(options->idle_ms / 4 + 1, FETCH_WAIT_MS);
    LEAT_TRY(leat_subscribe(inlet->client, NULL,
                            LEAT_SUBSCRIPTION(.if_gone = LEAT_GONE_FAIL, .fetch_wait_ms = wait_ms,
                                              .prefetch_bytes = PREFETCH_BYTES),
                            &inlet->consumer, err));
    lookout_open(&inlet->lookout, inlet->client, source->config->input);
    TABLE_EACH (struct split, split, &source->splits)
        add_strand(inlet, split);
    return LEAT_OK;
}

static void drop_newcomers(struct inlet *inlet)
{
    for (size_t i = 0; i < inlet->newcomers.count; i++) {
        inquiry_end(&inlet->newcomers.items[i]->inquiry);
        free(inlet->newcomers.items[i]);
    }
    inlet->newcomers.count = 0;
}

void inlet_close(struct inlet *inlet)
{
    drop_newcomers(inlet);
    inquiry_end(&inlet->vetting);
    lookout_close(&inlet->lookout);
    leat_consumer_close(inlet->consumer);
    courier_close(&inlet->abroad);
    for (size_t i = 0; i < inlet->strands.count; i++)
        free(inlet->strands.items[i]);
    free((void *)inlet->strands.items);
    free((void *)inlet->newcomers.items);
    free((void *)inlet->vetted.items);
    free(inlet);
}

static const struct sighting *sighting_of(const struct inlet *inlet, const char *name)
{
    const struct sighting *topic = inlet->lookout.topics.items;
    while (strcmp(topic->name, name) != 0) /* A split's topic is followed, so it is there. */
        topic++;
    return topic;
}

/* An edit has left its topic out; or a pattern took that in, and it has been deleted. */
static bool is_let_go(const struct inlet *inlet, const struct sighting *topic)
{
    return !lookout_covers(&inlet->lookout, topic->name, false) ||
           (topic->partition_count == 0 && topic->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
            !inlet->options->until_end && !lookout_covers(&inlet->lookout, topic->name, true));
}

static leat_status refuse_missing(const struct inlet *inlet, const struct sighting *topic,
                                  leat_error *err)
{
    const char *source = inlet->source->op.vertex->name;
    if (topic->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return error_set(err, LEAT_NOT_FOUND, "%s: topic %s does not exist", source, topic->name);
    return kafka_error_set(err, topic->error, "%s: read %s", source, topic->name);
}

static leat_status check_topics(const struct inlet *inlet, leat_error *err)
{
    for (size_t i = 0; i < inlet->strands.count; i++) {
        const struct strand *strand = inlet->strands.items[i];
        const struct sighting *topic = sighting_of(inlet, strand->split->input);
        if (strand->split->ended || is_let_go(inlet, topic))
            continue;
        if (topic->partition_count == 0)
            return refuse_missing(inlet, topic, err);
        if (!uuid_equal(topic->id, strand->topic_id))
            return error_set(err, LEAT_OUT_OF_RANGE,
                             "%s: topic %s has been deleted and created again since the job read "
                             "it; `leat job reset %s --to earliest` starts afresh",
                             inlet->source->op.vertex->name, topic->name,
                             inlet->posting->job->name);
    }
    return LEAT_OK;
}

/* A topic whose settings may not be read could be compacted. */
static void vet(struct inlet *inlet, struct moment *moment)
{
    for (; inlet->vetted_count < inlet->vetted.count; inlet->vetted_count++) {
        leat_error error;
        struct question question = {.kind = INQUIRE_POLICY,
                                    .topic = inlet->vetted.items[inlet->vetted_count]};
        leat_status status = inquire(&inlet->vetting, inlet->client, &question, moment, &error);
        if (status == LEAT_AGAIN)
            return;
        inlet->compacted |= status != LEAT_OK || inlet->vetting.compacted;
    }
}

static void plan_vetting(struct inlet *inlet, const struct sighting *topic)
{
    for (size_t i = 0; i < inlet->vetted.count; i++)
        if (inlet->vetted.items[i] == topic->name)
            return;
    if (topic->partition_count > 0 && !is_let_go(inlet, topic))
        *VECTOR_PUSH(&inlet->vetted) = topic->name;
}

static leat_status take_news(struct inlet *inlet, leat_error *err)
{
    for (size_t i = 0; i < inlet->lookout.topics.count; i++)
        plan_vetting(inlet, &inlet->lookout.topics.items[i]);
    inlet->verified = inlet->has_news = true;
    return check_topics(inlet, err);
}

leat_status inlet_verify(struct inlet *inlet, struct moment *moment, leat_error *err)
{
    if (!inlet->verified)
        LEAT_TRY(lookout_poll(&inlet->lookout) ? take_news(inlet, err) : LEAT_AGAIN);
    vet(inlet, moment);
    return LEAT_OK;
}

static void let_go(struct inlet *inlet)
{
    size_t kept = 0;
    for (size_t i = 0; i < inlet->strands.count; i++) {
        struct strand *strand = inlet->strands.items[i];
        struct split *split = strand->split;
        if (!is_let_go(inlet, sighting_of(inlet, split->input))) {
            inlet->strands.items[kept++] = strand;
            continue;
        }
        LOG_WARNING(inlet->posting->logger,
                    "%s: no longer reading %s-%" PRId32 ", which has been deleted or left out",
                    inlet->source->op.vertex->name, split->input, split->partition);
        source_forget_split(inlet->source, split);
        free(strand);
        inlet->journal->split = NULL;
        inlet->reshaped = true;
        inlet->assigned = false;
    }
    inlet->strands.count = kept;
}

static leat_status find_newcomers(struct inlet *inlet, leat_error *err)
{
    const struct source *source = inlet->source;
    bool is_complete = inlet->has_begun && inlet->options->until_end;
    if (!inlet->has_begun && inlet->options->until_end && inlet->lookout.topics.count == 0)
        return error_set(err, LEAT_NOT_FOUND, "%s: no topic matches %s", source->op.vertex->name,
                         source->config->input);
    for (size_t i = 0; i < inlet->lookout.topics.count; i++) {
        const struct sighting *topic = &inlet->lookout.topics.items[i];
        if (is_let_go(inlet, topic))
            continue;
        if (topic->partition_count == 0 && !is_complete)
            return refuse_missing(inlet, topic, err);
        for (int32_t partition = 0; partition < topic->partition_count && !is_complete;
             partition++) {
            if (!source_owns(source, topic->name, partition) ||
                source_find(source, topic->name, partition) != NULL)
                continue;
            struct newcomer *newcomer = *VECTOR_PUSH(&inlet->newcomers) = NEW(struct newcomer);
            newcomer->topic = *topic;
            newcomer->partition = partition;
            newcomer->start_offset = LEAT_NO_OFFSET;
            newcomer->end_offset = inlet->options->until_end ? LEAT_NO_OFFSET : INT64_MAX;
        }
    }
    return LEAT_OK;
}

static leat_status find_bounds(struct inlet *inlet, struct newcomer *newcomer,
                               struct moment *moment, leat_error *err)
{
    struct question question = {INQUIRE_OFFSET, newcomer->topic.name, newcomer->partition,
                                .stable = true};
    if (newcomer->start_offset == LEAT_NO_OFFSET) {
        question.where = inlet->has_begun ? leat_at(LEAT_EARLIEST, 0) : inlet->options->from;
        LEAT_TRY(inquire(&newcomer->inquiry, inlet->client, &question, moment, err));
        newcomer->start_offset = newcomer->inquiry.offset;
    }
    if (newcomer->end_offset == LEAT_NO_OFFSET) {
        question.where = leat_at(LEAT_LATEST, 0);
        LEAT_TRY(inquire(&newcomer->inquiry, inlet->client, &question, moment, err));
        newcomer->end_offset = newcomer->inquiry.offset;
    }
    return LEAT_OK;
}

static void admit(struct inlet *inlet, const struct newcomer *newcomer)
{
    struct split *split = source_split(inlet->source, newcomer->topic.name, newcomer->partition);
    split->next_offset = newcomer->start_offset;
    split->position.size = 0;
    buffer_put(&split->position, &newcomer->topic.id, sizeof newcomer->topic.id);
    buffer_i64(&split->position, newcomer->end_offset);
    split_changed(inlet->source, split);
    add_strand(inlet, split);
    if (newcomer->start_offset >= newcomer->end_offset)
        source_end_split(inlet->source, split);
    inlet->reshaped = true;
    inlet->assigned = false;
}

/* All together, so that none is ahead in event time before another holds it back. */
static leat_status admit_newcomers(struct inlet *inlet, struct moment *moment, leat_error *err)
{
    bool waits = false;
    for (size_t i = 0; i < inlet->newcomers.count; i++) {
        leat_status status = find_bounds(inlet, inlet->newcomers.items[i], moment, err);
        waits |= status == LEAT_AGAIN;
        if (status != LEAT_OK && status != LEAT_AGAIN)
            return status;
    }
    if (waits)
        return LEAT_AGAIN;
    for (size_t i = 0; i < inlet->newcomers.count; i++)
        admit(inlet, inlet->newcomers.items[i]);
    drop_newcomers(inlet);
    if (!inlet->source->listed) {
        note_beginning(inlet);
        source_listed(inlet->source, inlet->options->until_end);
        inlet->reshaped = true;
    }
    return LEAT_OK;
}

leat_status inlet_enlist(struct inlet *inlet, struct moment *moment, leat_error *err)
{
    if (inlet->newcomers.count == 0 && lookout_poll(&inlet->lookout))
        LEAT_TRY(take_news(inlet, err));
    if (inlet->has_news) {
        inlet->has_news = false;
        let_go(inlet);
        LEAT_TRY(find_newcomers(inlet, err));
    }
    vet(inlet, moment);
    leat_status status = admit_newcomers(inlet, moment, err);
    return status == LEAT_AGAIN && inlet->source->listed ? LEAT_OK : status;
}

bool inlet_is_repeatable(const struct inlet *inlet)
{
    return !inlet->compacted && inlet->vetted_count == inlet->vetted.count;
}
