/* The C API's patterns. They are checked as they are put together, and leat_find() numbers their
 * steps and makes terms of them. After a mistake every call here gives NULL or the broken stream.
 */
#include "client/core/options.h"
#include "client/stream/pattern/finder.h"
#include "client/stream/plan/phrase.h"

#include <inttypes.h>

#define PATTERN_PARTS_MAX 1000 /* Which also bounds its depth. */
#define PARTIAL_MATCHES_DEFAULT 10000
#define PARTIAL_MATCHES_MAX 1000000

struct leat_pattern {
    leat_pipeline *pipeline;
    enum term_kind kind;
    struct step step;
    leat_pattern **parts;
    size_t part_count;
    leat_gap gap;
    leat_repeat times;
    size_t weight; /* Itself and its parts, as often as each is used. */
};

#define REFUSE(pipeline, ...) (plan_refuse(pipeline, __VA_ARGS__), NULL)

leat_pattern *leat_pattern_step(leat_pipeline *pipeline, const char *name,
                                leat_step_condition *condition, void *context)
{
    if (!plan_is_open(pipeline))
        return NULL;
    if (name == NULL || name[0] == '\0')
        return REFUSE(pipeline, "leat_pattern_step: a step needs a name");
    leat_pattern *pattern = PLAN_NEW(pipeline, leat_pattern, 1);
    *pattern = (leat_pattern){.pipeline = pipeline,
                              .kind = TERM_STEP,
                              .step = {plan_text(pipeline, name), condition, context},
                              .weight = 1};
    return pattern;
}

static bool is_step_of(const leat_pattern *pattern, const leat_pipeline *pipeline)
{
    return pattern->pipeline == pipeline && pattern->kind == TERM_STEP;
}

/* NULL if it makes sense. */
static const char *gap_obstacle(const leat_pipeline *pipeline, const leat_gap *gap)
{
    if ((unsigned)gap->contiguity > LEAT_ANY_LATER)
        return "the gap's contiguity is not a leat_contiguity";
    if (gap->min_ms < 0 || gap->min_ms > TIME_LIMIT_MS || gap->max_ms < 0 ||
        gap->max_ms > TIME_LIMIT_MS)
        return "the gap's min_ms and max_ms must be from 0 to 2^50";
    if (gap->max_ms > 0 && gap->min_ms > gap->max_ms)
        return "the gap's min_ms is more than its max_ms";
    if (gap->absent != NULL && !is_step_of(gap->absent, pipeline))
        return "what is absent must be a single step of the same pipeline";
    if (gap->absent != NULL && gap->contiguity == LEAT_STRICT)
        return "a strict gap has no rows, so `absent` means nothing in it";
    return NULL;
}

static leat_pattern *combine(const char *call, enum term_kind kind, leat_pattern *const *parts,
                             size_t count, const leat_gap *gap)
{
    leat_pipeline *pipeline = NULL;
    for (size_t i = 0; i < count && parts != NULL && pipeline == NULL; i++)
        pipeline = parts[i] == NULL ? NULL : parts[i]->pipeline;
    if (pipeline == NULL || !plan_is_open(pipeline))
        return NULL;
    leat_pattern *pattern = PLAN_NEW(pipeline, leat_pattern, 1);
    *pattern = (leat_pattern){.pipeline = pipeline,
                              .kind = kind,
                              .parts = PLAN_NEW(pipeline, leat_pattern *, count),
                              .part_count = count,
                              .weight = 1};
    for (size_t i = 0; i < count; i++) {
        if (parts[i] == NULL || parts[i]->pipeline != pipeline)
            return REFUSE(pipeline, "%s: part %zu is not a pattern of the same pipeline", call,
                          i + 1);
        pattern->parts[i] = parts[i];
        pattern->weight += parts[i]->weight;
    }
    if (pattern->weight > PATTERN_PARTS_MAX)
        return REFUSE(pipeline, "%s: a pattern has at most %d parts", call, PATTERN_PARTS_MAX);
    leat_error err;
    if (options_copy("leat_gap", gap, &pattern->gap, sizeof pattern->gap, &err) != LEAT_OK)
        return REFUSE(pipeline, "%s: %s", call, err.message);
    const char *obstacle = gap_obstacle(pipeline, &pattern->gap);
    return obstacle == NULL ? pattern : REFUSE(pipeline, "%s: %s", call, obstacle);
}

leat_pattern *leat_pattern_then(leat_pattern *first, leat_pattern *second, const leat_gap *gap)
{
    return combine(__func__, TERM_SEQUENCE, LEAT_PATTERNS(first, second), gap);
}

leat_pattern *leat_pattern_any_of(leat_pattern *const *parts, size_t count)
{
    return combine(__func__, TERM_CHOICE, parts, count, NULL);
}

leat_pattern *leat_pattern_any_order(leat_pattern *const *parts, size_t count, const leat_gap *gap)
{
    return combine(__func__, TERM_PERMUTATION, parts, count, gap);
}

leat_pattern *leat_pattern_repeat(leat_pattern *part, const leat_repeat *times, const leat_gap *gap)
{
    leat_pattern *pattern = combine(__func__, TERM_REPETITION, &part, 1, gap);
    if (pattern == NULL)
        return NULL;
    leat_repeat *copy = &pattern->times;
    leat_error err;
    if (options_copy("leat_repeat", times, copy, sizeof *copy, &err) != LEAT_OK)
        return REFUSE(pattern->pipeline, "%s: %s", __func__, err.message);
    if (copy->min < 0 || copy->max < 0 || (copy->max > 0 && copy->min > copy->max))
        return REFUSE(pattern->pipeline, "%s: it cannot repeat from %d to %d times", __func__,
                      copy->min, copy->max);
    return pattern;
}

/* ---- leat_find --------------------------------------------------------------------------------
 */

struct lowering {
    struct vertex *vertex;
    struct step *steps;
    size_t step_count;
};

/* NO_STEP for NULL. */
static uint32_t number_step(struct lowering *lowering, const leat_pattern *pattern)
{
    if (pattern == NULL)
        return NO_STEP;
    const struct step *step = &pattern->step;
    uint32_t number =
        step_find((struct step_list){lowering->steps, lowering->step_count}, step->name);
    if (number == NO_STEP) {
        lowering->steps[lowering->step_count] = *step;
        return (uint32_t)lowering->step_count++;
    }
    const struct step *known = &lowering->steps[number];
    if (known->condition != step->condition || known->context != step->context)
        vertex_refuse(lowering->vertex, "two steps that differ are both named \"%s\"", step->name);
    return number;
}

static int64_t limit_of(int64_t duration_ms)
{
    return duration_ms == 0 ? END_OF_TIME : duration_ms;
}

static struct term lower(struct lowering *lowering, const leat_pattern *pattern)
{
    if (pattern->kind == TERM_STEP)
        return (struct term){.kind = TERM_STEP, .step = number_step(lowering, pattern)};
    struct term *parts = PLAN_NEW(pattern->pipeline, struct term, pattern->part_count);
    for (size_t i = 0; i < pattern->part_count; i++)
        parts[i] = lower(lowering, pattern->parts[i]);
    const leat_gap *gap = &pattern->gap;
    return (struct term){
        .kind = pattern->kind,
        .parts = parts,
        .part_count = pattern->part_count,
        .gap = {gap->contiguity, number_step(lowering, gap->absent), gap->min_ms,
                limit_of(gap->max_ms)},
        .min = (uint32_t)pattern->times.min,
        .max = pattern->times.max == 0 ? UNBOUNDED : (uint32_t)pattern->times.max,
        .reluctant = pattern->times.reluctant,
    };
}

/* NULL if they make sense. */
static const char *find_obstacle(const leat_stream *input, const leat_pattern *pattern,
                                 const leat_find_options *options)
{
    if (pattern == NULL || pattern->pipeline != input->pipeline)
        return "it needs a pattern of the same pipeline";
    if (options->on_match == NULL)
        return "it needs an on_match function";
    if (options->absent != NULL && !is_step_of(options->absent, input->pipeline))
        return "what is absent must be a single step of the same pipeline";
    if ((options->absent != NULL) != (options->absent_ms > 0))
        return "`absent` and `absent_ms` go together";
    if ((unsigned)options->skip > LEAT_SKIP_NOTHING)
        return "`skip` is not a leat_skip";
    if ((options->skip_step != NULL) !=
        (options->skip == LEAT_SKIP_TO_FIRST || options->skip == LEAT_SKIP_TO_LAST))
        return "`skip_step` goes with LEAT_SKIP_TO_FIRST and LEAT_SKIP_TO_LAST, which need it";
    if (options->max_partial_matches < 0 || options->max_partial_matches > PARTIAL_MATCHES_MAX)
        return "max_partial_matches must be from 0 to 1000000";
    if (input->updating)
        return "its input is a result that is updated, and a match cannot be taken back";
    if (!input->timed)
        return "its input has no event time: give the source a `time`";
    if (!input->watermarked && !input->bounded)
        return "its input has no watermark and no end, so rows could never be put in order: give "
               "the source `max_delay_ms` or `in_order`";
    return NULL;
}

/* Returns false after refusing. */
static bool make_rules(struct vertex *vertex, const leat_pattern *pattern,
                       const leat_find_options *options)
{
    struct finder_config *config = vertex->config;
    /* Each part brings at most one step: its own, or its gap's. */
    struct lowering lowering = {vertex,
                                PLAN_NEW(vertex->pipeline, struct step, pattern->weight + 1), 0};
    struct term term = lower(&lowering, pattern);
    config->rules = (struct match_rules){
        .span_ms = limit_of(options->within_ms),
        .absent = number_step(&lowering, options->absent),
        .absent_ms = options->absent_ms,
        .skip = options->skip,
        .skip_step = NO_STEP,
        .max_partials = options->max_partial_matches == 0 ? PARTIAL_MATCHES_DEFAULT
                                                          : (size_t)options->max_partial_matches,
        .reports_timeouts = options->on_timeout != NULL,
    };
    config->steps = (struct step_list){lowering.steps, lowering.step_count};
    if (options->skip_step != NULL) {
        config->rules.skip_step = step_find(config->steps, options->skip_step);
        if (config->rules.skip_step == NO_STEP)
            vertex_refuse(vertex, "skip_step: the pattern has no step \"%s\"", options->skip_step);
    }
    leat_error err;
    if (automaton_build(&term, &vertex->pipeline->arena, &config->rules.automaton, &err) != LEAT_OK)
        vertex_refuse(vertex, "%s", err.message);
    return plan_is_open(vertex->pipeline);
}

leat_stream *leat_find(leat_stream *input, const leat_pattern *pattern,
                       const leat_find_options *options)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = vertex_add(input->pipeline, &finder_type, sizeof(struct finder_config));
    leat_find_options copy;
    if (!vertex_copy_options(vertex, "leat_find_options", options, &copy, sizeof copy) ||
        !vertex_check_duration(vertex, "within_ms", copy.within_ms) ||
        !vertex_check_duration(vertex, "absent_ms", copy.absent_ms))
        return input;
    const char *obstacle = find_obstacle(input, pattern, &copy);
    if (obstacle != NULL)
        return vertex_refuse(vertex, "%s", obstacle);
    struct schema schema = input->schema;
    if (!vertex_take_keyed(vertex, input) || !make_rules(vertex, pattern, &copy) ||
        (copy.columns != NULL && !schema_parse(vertex, copy.columns, &schema, NULL)))
        return input;

    struct finder_config *config = vertex->config;
    config->on_match = copy.on_match;
    config->on_timeout = copy.on_timeout;
    config->context = copy.context;
    vertex->has_callbacks = true;
    vertex_sign_types(vertex, "rows", input->schema, NULL);
    vertex_sign(vertex,
                "pattern %08" PRIx32 " within %" PRId64 " ms absent %" PRId64 " ms skip %d%s",
                config->rules.automaton.checksum, copy.within_ms, copy.absent_ms, (int)copy.skip,
                copy.on_timeout != NULL ? " timeouts" : "");
    leat_stream *output = vertex_give(vertex, NULL, schema);
    vertex_give_late(vertex, input);
    return output;
}
