/* Random patterns over random rows, against the naive matcher. */
#include "common/base/arena.h"
#include "common/base/rng.h"
#include "tests/unit/stream/pattern/naive.h"
#include "tests/unit/stream/pattern/search.h"

#include <stdio.h>

enum {
    KEYS = 3,
    PARTITIONS = 2,
    DELAY_MS = 4,
};

struct trial {
    struct rng rng;
    struct arena arena;
    char last_letter;
};

static int between(struct trial *trial, int least, int most)
{
    return least + (int)rng_below(&trial->rng, (uint64_t)most - (uint64_t)least + 1);
}

static int sometimes(struct trial *trial, int least, int most)
{
    return rng_one_in(&trial->rng, 3) ? between(trial, least, most) : 0;
}

static bool may_be_empty(const struct shape *shape)
{
    int empty = 0;
    for (int i = 0; i < shape->count; i++)
        empty += may_be_empty(shape->parts[i]);
    if (shape->kind == STEP || (shape->kind == REPEAT && shape->min == 0))
        return shape->kind != STEP;
    return shape->kind == ANY_OF ? empty > 0 : empty == shape->count;
}

static const struct shape *draw_shape(struct trial *trial, int depth)
{
    struct shape *shape = ARENA_NEW(&trial->arena, struct shape, 1);
    if (depth == 0 || rng_one_in(&trial->rng, 5)) {
        shape->letter = trial->last_letter = "aabbccp"[between(trial, 0, 6)];
        return shape;
    }
    shape->kind =
        (const unsigned[]){THEN, THEN, ANY_OF, ANY_ORDER, REPEAT, REPEAT}[between(trial, 0, 5)];
    shape->count = shape->kind == REPEAT              ? 1
                   : shape->kind == THEN || depth > 1 ? 2
                                                      : between(trial, 2, 3);
    for (int i = 0; i < shape->count; i++)
        shape->parts[i] = draw_shape(trial, depth - 1);
    shape->gap.contiguity = (leat_contiguity)(between(trial, 0, 4) / 2);
    shape->gap.min_ms = sometimes(trial, 0, 2);
    shape->gap.max_ms = sometimes(trial, 2, 7);
    shape->gap.absent =
        (char)(shape->gap.contiguity == LEAT_STRICT ? 0 : sometimes(trial, 'a', 'c'));
    if (shape->kind == REPEAT) {
        shape->min = between(trial, 0, 2);
        if (may_be_empty(shape->parts[0]) || rng_one_in(&trial->rng, 2))
            shape->max = between(trial, 0, 1) + MAX(shape->min, 1);
        shape->reluctant = rng_one_in(&trial->rng, 2);
    }
    return shape;
}

static bool has_first_parity(void *context, const leat_row *row, const leat_match *so_far,
                             leat_scope *scope)
{
    (void)context, (void)scope;
    const leat_row *first = leat_match_row(so_far, NULL, 0);
    return first == NULL || (leat_row_time(row) - leat_get_integer(first, "t")) % 2 == 0;
}

static leat_pattern *step_for(struct rig *rig, char letter)
{
    if (letter == PARITY_STEP)
        return leat_pattern_step(rig->pipeline, "p", has_first_parity, NULL);
    return letter == '\0' ? NULL : step(rig, letter);
}

static leat_pattern *pattern_for(struct rig *rig, const struct shape *shape)
{
    leat_pattern *parts[PARTS_MAX] = {0};
    for (int i = 0; i < shape->count; i++)
        parts[i] = pattern_for(rig, shape->parts[i]);
    const leat_gap *gap =
        LEAT_GAP(.contiguity = shape->gap.contiguity, .min_ms = shape->gap.min_ms,
                 .max_ms = shape->gap.max_ms, .absent = step_for(rig, shape->gap.absent));
    switch (shape->kind) {
    case STEP:
        return step_for(rig, shape->letter);
    case THEN:
        return leat_pattern_then(parts[0], parts[1], gap);
    case ANY_OF:
        return leat_pattern_any_of(parts, (size_t)shape->count);
    case ANY_ORDER:
        return leat_pattern_any_order(parts, (size_t)shape->count, gap);
    case REPEAT:
        break;
    }
    return leat_pattern_repeat(
        parts[0], LEAT_REPEAT(.min = shape->min, .max = shape->max, .reluctant = shape->reluctant),
        gap);
}

static struct naive_search draw_search(struct trial *trial)
{
    struct naive_search search = {0};
    do
        search.shape = draw_shape(trial, between(trial, 1, 3));
    while (may_be_empty(search.shape));
    search.within_ms = sometimes(trial, 1, 12);
    search.absent = (char)sometimes(trial, 'a', 'c');
    search.absent_ms = search.absent == '\0' ? 0 : between(trial, 1, 3);
    search.skip = (leat_skip)between(trial, 0, LEAT_SKIP_NOTHING);
    if (search.skip == LEAT_SKIP_TO_FIRST || search.skip == LEAT_SKIP_TO_LAST)
        search.skip_step = trial->last_letter;
    return search;
}

struct event {
    int key;
    int partition;
    int time_ms;
    char letters[4];
    bool late;
};

static void draw_events(struct trial *trial, struct event *events, int count)
{
    int greatest_ms[PARTITIONS] = {0};
    for (int i = 0; i < count; i++) {
        struct event *event = &events[i];
        *event = (struct event){.key = i % KEYS, .partition = between(trial, 0, PARTITIONS - 1)};
        event->time_ms = i / 2 + between(trial, 0, DELAY_MS + 3);
        for (int letter = 'a'; letter <= 'c'; letter++)
            if (between(trial, 0, 4) < 2)
                event->letters[strlen(event->letters)] = (char)letter;
        event->late = event->time_ms < greatest_ms[event->partition] - DELAY_MS;
        greatest_ms[event->partition] = MAX(greatest_ms[event->partition], event->time_ms);
    }
}

static struct story story_of(const struct event *events, int count, int key)
{
    struct story story = {0};
    for (int place = 0; place < (count + DELAY_MS) * PARTITIONS; place++) {
        for (const struct event *event = events; event < events + count; event++) {
            if (event->key == key && !event->late &&
                event->time_ms * PARTITIONS + event->partition == place) {
                story.rows[story.count].time_ms = event->time_ms;
                memcpy(story.rows[story.count++].letters, event->letters, sizeof event->letters);
            }
        }
    }
    return story;
}

static void compare(struct trial *trial, const struct naive_search *search, const struct event *all,
                    int count, const char *expected)
{
    struct rig *rig = rig_new(NULL);
    const leat_find_options *options =
        LEAT_FIND(.columns = "match text", .on_match = show_match, .on_timeout = show_timeout,
                  .within_ms = search->within_ms, .absent = step_for(rig, search->absent),
                  .absent_ms = search->absent_ms, .skip = search->skip,
                  .skip_step = search->skip_step == '\0' ? NULL : (char[]){search->skip_step, '\0'},
                  .max_partial_matches = 1000000);
    leat_stream *found = leat_find(events(rig, DELAY_MS), pattern_for(rig, search->shape), options);
    struct capture *out = rig_capture(rig, found);
    rig_capture(rig, with_times(found));
    rig_start(rig, LEAT_DRIVER(.seed = rng_next(&trial->rng) | 1, .partitions = PARTITIONS,
                               .parallelism = between(trial, 1, 3)));
    for (const struct event *event = all; event < all + count; event++) {
        rig_queue(rig, "events", event->partition, "{'k': '%d', 't': %d, 'is': '%s'}", event->key,
                  event->time_ms, event->letters);
        if (rng_one_in(&trial->rng, 5))
            rig_run(rig);
        if (rng_one_in(&trial->rng, 50))
            rig_restart(rig, between(trial, 1, 3));
    }
    rig_finish(rig);
    const char *text = capture_folded(out);
    if (strcmp(text, expected) != 0)
        fprintf(stderr, "found    %s\nexpected %s\n", text, expected);
    ck_assert_msg(strcmp(text, expected) == 0, "the matches differ from the model's");
    rig_free(rig);
}

START_TEST(the_automaton_finds_what_backtracking_does)
{
    struct trial trial = {.rng = {test_seed()}};
    for (size_t left = test_rounds(200); left > 0;) {
        struct naive_search search = draw_search(&trial);
        struct event all[KEYS * 12];
        draw_events(&trial, all, COUNT_OF(all));
        struct bag expected = {0};
        bool is_small = true;
        for (int key = 0; key < KEYS && is_small; key++) {
            struct story story = story_of(all, COUNT_OF(all), key);
            is_small = naive_find(&search, &story, &expected);
        }
        if (is_small)
            compare(&trial, &search, all, COUNT_OF(all), bag_text(&expected));
        left -= is_small;
        bag_free(&expected);
        arena_reset(&trial.arena);
    }
    arena_free(&trial.arena);
}
END_TEST

TEST_SUITE(property, the_automaton_finds_what_backtracking_does);
