#include "client/stream/run/local_topics.h"

#include "client/consumer/insider.h"
#include "client/stream/connect/quiet.h"
#include "client/stream/run/pacing.h"
#include "common/base/error.h"

#include <stdlib.h>

#define REVIEW_MS 20

struct start {
    const char *topic;
    int32_t partition;
    int64_t offset;
    int64_t latest_offset; /* When the run started. */
};

struct topic_survey {
    struct arena arena;
    VECTOR(struct start) starts;
    /* For each task, the least watermark of its partitions that have more to read. */
    _Atomic int64_t *behind_ms;
    uint32_t width;
};

/* A split's feeder. */
struct intake {
    struct split *split;
    int64_t start_offset;
    int64_t latest_offset;
    int64_t end_offset; /* INT64_MAX without until_end. */
    bool at_end;
    int64_t bare_since_ms; /* When the broker first showed that nothing is to come. */
    int64_t rows_ahead;
    bool paused;
};

struct topic_tap {
    struct topic_survey *survey;
    struct source *source;
    const leat_source *options;
    leat_consumer *consumer;
    VECTOR(struct intake *) intakes;
    int64_t review_at_ms;
    int64_t look_at_ms; /* For quiet partitions. */
    int64_t least_behind_ms;
    bool closing;
    leat_record records[ROWS_MAX];
};

static leat_status survey_topic(leat_client *client, const leat_source *options, const char *topic,
                                struct topic_survey *survey, leat_error *err)
{
    leat_offsets *starts = NULL;
    leat_offsets *ends = NULL;
    leat_status status = leat_find_stable_offsets(client, topic, options->from, &starts, err);
    if (status == LEAT_OK)
        status = leat_find_stable_offsets(client, topic, leat_at(LEAT_LATEST, 0), &ends, err);
    topic = (const char *)arena_copy(&survey->arena, leat_str(topic)).data;
    for (size_t i = 0; status == LEAT_OK && i < starts->count; i++)
        *VECTOR_PUSH(&survey->starts) =
            (struct start){topic, starts->items[i].partition, starts->items[i].offset,
                           i < ends->count ? ends->items[i].offset : 0};
    leat_free(starts);
    leat_free(ends);
    return status;
}

leat_status topic_survey_take(leat_client *client, const struct vertex *vertex, uint32_t width,
                              struct topic_survey **taken, leat_error *err)
{
    const struct source_config *config = vertex->config;
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(client, config->input, &topics, err));
    struct topic_survey *survey = *taken = NEW(struct topic_survey);
    survey->width = width;
    survey->behind_ms = mem_zalloc(width, sizeof *survey->behind_ms);
    for (uint32_t i = 0; i < width; i++)
        survey->behind_ms[i] = END_OF_TIME;
    leat_status status = LEAT_OK;
    if (topics->count == 0 && config->options.until_end)
        status = error_set(err, LEAT_NOT_FOUND, "no topic matches %s", config->input);
    for (size_t i = 0; i < topics->count && status == LEAT_OK; i++)
        status = survey_topic(client, &config->options, topics->items[i]->name, survey, err);
    leat_free(topics);
    return status;
}

void topic_survey_free(struct topic_survey *survey)
{
    if (survey == NULL)
        return;
    arena_free(&survey->arena);
    free(survey->starts.items);
    free(survey->behind_ms);
    free(survey);
}

static void check(struct topic_tap *tap, leat_status status, const leat_error *cause)
{
    if (status != LEAT_OK)
        operator_fail_with(&tap->source->op, cause);
}

static void set_paused(struct topic_tap *tap, const char *topic, int32_t partition, bool paused)
{
    leat_error cause;
    check(tap, (paused ? leat_pause : leat_resume)(tap->consumer, topic, partition, &cause),
          &cause);
}

static void seek(struct topic_tap *tap, const struct split *split, int64_t offset)
{
    leat_error cause;
    leat_where where = leat_at(offset < 0 ? LEAT_EARLIEST : LEAT_AT_OFFSET, MAX(offset, 0));
    check(tap, leat_seek(tap->consumer, split->input, split->partition, where, &cause), &cause);
}

static struct split *add_split(struct topic_tap *tap, const struct start *start)
{
    struct intake *intake = *VECTOR_PUSH(&tap->intakes) = NEW(struct intake);
    intake->split = source_split(tap->source, start->topic, start->partition);
    intake->split->feeder = intake;
    intake->start_offset = start->offset;
    intake->latest_offset = start->latest_offset;
    intake->end_offset = tap->options->until_end ? start->latest_offset : INT64_MAX;
    intake->bare_since_ms = END_OF_TIME;
    if (start->offset >= intake->end_offset)
        source_end_split(tap->source, intake->split);
    return intake->split;
}

/* Every tap subscribes to all partitions, and so hears of new ones, but reads only its own. */
static void take_on(struct topic_tap *tap, const char *topic, int32_t partition)
{
    struct split *split = source_find(tap->source, topic, partition);
    if (split == NULL && !tap->options->until_end && source_owns(tap->source, topic, partition))
        split = add_split(tap, &(struct start){topic, partition, LEAT_NO_OFFSET, 0});
    if (split == NULL || split->ended)
        set_paused(tap, topic, partition, true);
    else
        seek(tap, split, ((struct intake *)split->feeder)->start_offset);
}

static void give_up(struct topic_tap *tap, const char *topic, int32_t partition)
{
    struct split *split = source_find(tap->source, topic, partition);
    if (split == NULL || split->ended)
        return;
    if (tap->options->until_end || strchr(tap->source->config->input, '*') == NULL) {
        operator_fail(&tap->source->op, LEAT_NOT_FOUND, "the topic %s has been deleted", topic);
        return;
    }
    size_t index = 0;
    while (tap->intakes.items[index] != split->feeder)
        index++;
    free(split->feeder);
    tap->intakes.items[index] = tap->intakes.items[--tap->intakes.count];
    source_forget_split(tap->source, split);
}

static void on_rebalance(void *context, leat_consumer *consumer, leat_rebalance change,
                         const leat_offset *partitions, size_t count)
{
    (void)consumer;
    struct topic_tap *tap = context;
    for (size_t i = 0; i < count && !tap->closing; i++)
        (change == LEAT_ASSIGNED ? take_on : give_up)(tap, partitions[i].topic,
                                                      partitions[i].partition);
}

struct topic_tap *topic_tap_open(leat_client *client, struct topic_survey *survey,
                                 struct source *source)
{
    struct topic_tap *tap = NEW(struct topic_tap);
    tap->survey = survey;
    tap->source = source;
    tap->options = &source->config->options;
    tap->review_at_ms = tap->least_behind_ms = END_OF_TIME;
    for (size_t i = 0; i < survey->starts.count; i++)
        if (source_owns(source, survey->starts.items[i].topic, survey->starts.items[i].partition))
            (void)add_split(tap, &survey->starts.items[i]);
    source_listed(source, tap->options->until_end);
    leat_error cause;
    check(tap,
          leat_subscribe(client, source->config->input,
                         LEAT_SUBSCRIPTION(.if_gone = LEAT_GONE_FAIL, .report_ends = true,
                                           .on_rebalance = on_rebalance, .context = tap),
                         &tap->consumer, &cause),
          &cause);
    return tap;
}

void topic_tap_close(struct topic_tap *tap)
{
    if (tap == NULL)
        return;
    tap->closing = true;
    leat_consumer_close(tap->consumer);
    for (size_t i = 0; i < tap->intakes.count; i++)
        free(tap->intakes.items[i]);
    free(tap->intakes.items);
    free(tap);
}

static void end_split(struct topic_tap *tap, struct split *split)
{
    source_end_split(tap->source, split);
    set_paused(tap, split->input, split->partition, true);
}

static bool is_ahead(const struct topic_tap *tap, const struct split *split)
{
    return pacing_is_ahead(tap->source, split, tap->least_behind_ms);
}

static void push(struct topic_tap *tap, struct intake *intake, size_t count)
{
    bool ends = tap->records[count - 1].offset >= intake->end_offset - 1;
    while (count > 0 && tap->records[count - 1].offset >= intake->end_offset)
        count--;
    intake->at_end = false;
    intake->bare_since_ms = END_OF_TIME;
    if (count > 0)
        source_push(tap->source, intake->split, tap->records, count);
    if (intake->split->next_offset >= intake->latest_offset)
        source_note_caught_up(tap->source, intake->split);
    if (ends)
        end_split(tap, intake->split);
    pacing_count(&intake->rows_ahead, is_ahead(tap, intake->split), count);
}

static void note_end(struct topic_tap *tap, struct intake *intake, int64_t offset)
{
    intake->at_end = true;
    source_note_caught_up(tap->source, intake->split);
    if (offset >= intake->end_offset)
        end_split(tap, intake->split);
}

/* A partition with an open transaction is not quiet. */
static void watch_quiet(struct topic_tap *tap, struct intake *intake)
{
    struct split *split = intake->split;
    struct feed_gauge gauge = consumer_gauge(tap->consumer, split->input, split->partition);
    if (gauge.at_end && gauge.is_bare)
        note_quiet_for(tap->source, split,
                       pacing_quiet_ms(&intake->bare_since_ms, split, gauge.confirmed_ms));
    else
        intake->bare_since_ms = END_OF_TIME;
}

/* One that is at its end holds back no other, or an empty partition would stop the run. */
static void find_least_behind(struct topic_tap *tap)
{
    int64_t least_ms = END_OF_TIME;
    for (size_t i = 0; i < tap->intakes.count; i++) {
        const struct intake *intake = tap->intakes.items[i];
        if (!intake->at_end && !intake->split->ended)
            least_ms = MIN(least_ms, split_watermark(tap->source, intake->split));
    }
    tap->survey->behind_ms[tap->source->op.share->index] = least_ms;
    for (uint32_t i = 0; i < tap->survey->width; i++) {
        int64_t behind_ms = tap->survey->behind_ms[i];
        least_ms = MIN(least_ms, behind_ms);
    }
    tap->least_behind_ms = least_ms;
}

static void review(struct topic_tap *tap, int64_t now_ms)
{
    find_least_behind(tap);
    bool looks_for_quiet = tap->options->idle_ms > 0 && now_ms >= tap->look_at_ms;
    if (looks_for_quiet)
        tap->look_at_ms = now_ms + QUIET_STEP_MS;
    tap->review_at_ms = tap->options->idle_ms > 0 ? tap->look_at_ms : END_OF_TIME;
    for (size_t i = 0; i < tap->intakes.count; i++) {
        struct intake *intake = tap->intakes.items[i];
        const struct split *split = intake->split;
        if (split->ended)
            continue;
        if (looks_for_quiet && intake->at_end)
            watch_quiet(tap, intake);
        bool should_pause = pacing_must_wait(intake->rows_ahead, is_ahead(tap, split));
        if (should_pause != intake->paused) {
            set_paused(tap, split->input, split->partition, should_pause);
            intake->paused = should_pause;
            intake->rows_ahead = should_pause ? intake->rows_ahead : 0;
        }
        if (should_pause)
            tap->review_at_ms = now_ms + REVIEW_MS;
    }
}

enum poll_result topic_tap_poll(struct topic_tap *tap, int64_t now_ms)
{
    if (operator_failed(&tap->source->op))
        return POLL_IDLE;
    leat_error cause;
    size_t count;
    const leat_record *first = tap->records;
    leat_status status =
        leat_receive_many(tap->consumer, 0, tap->records, ROWS_MAX, &count, &cause);
    if (status == LEAT_OK || status == LEAT_END) {
        struct split *split = source_find(tap->source, first->topic, first->partition);
        if (split != NULL && !split->ended && status == LEAT_OK)
            push(tap, split->feeder, count);
        else if (split != NULL && !split->ended)
            note_end(tap, split->feeder, first->offset);
    } else if (status != LEAT_TIMEOUT) {
        check(tap, status, &cause);
    }
    if (tap->source->config->has_watermark || tap->options->idle_ms > 0)
        review(tap, now_ms);
    return status == LEAT_TIMEOUT ? POLL_IDLE : POLL_AGAIN;
}

int64_t topic_tap_wake_ms(const struct topic_tap *tap)
{
    return tap->review_at_ms;
}
