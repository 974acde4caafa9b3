/* Each join against nested loops over the whole of both inputs. */
#include "common/base/rng.h"
#include "tests/unit/stream/join/sides.h"

#include <stdio.h>

enum {
    EVENTS = 70,
    TIME_MAX_MS = 200,
    NULL_KEY = 3,
};

enum method {
    INTERVAL,
    TUMBLING,
    HOPPING,
    CUMULATING,
    SESSION,
    TEMPORAL,
    LOADED,
    METHOD_COUNT,
};

struct event {
    int side;
    int partition;
    int key;
    int time_ms;
    bool late;
};

struct trial {
    enum method method;
    leat_join options;
    /* Many rows come at the very time of the join's watermark, and no step of it is skipped. */
    bool tight;
    int delay_ms;
    int a_ms;                    /* The least, a size or a gap. */
    int b_ms;                    /* The most, a slide or a step. */
    struct event events[EVENTS]; /* An event's v is its index. */
    struct bag expected;
};

static const char *const keys[] = {"a", "b", "c", "null"};

static int between(struct rng *rng, int least, int most)
{
    return least + (int)rng_below(rng, (uint64_t)most - (uint64_t)least + 1);
}

static bool sum_is_odd(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)scope;
    return (leat_get_integer(row, "v") + leat_get_integer(row, "right_v")) % 2 == 1;
}

static bool agree(const struct trial *trial, int left, int right)
{
    int key = trial->events[left].key;
    return key != NULL_KEY && key == trial->events[right].key &&
           (trial->options.condition == NULL || (left + right) % 2 == 1);
}

static bool is_outer(const struct trial *trial, int side)
{
    leat_join_kind kind = trial->options.kind;
    return kind == LEAT_FULL_JOIN || kind == (side == 0 ? LEAT_LEFT_JOIN : LEAT_RIGHT_JOIN);
}

/* -1 is a side that is missing. */
static void expect(struct trial *trial, const char *window, int left, int right, int time_ms)
{
    char halves[2][32] = {"null, null", "null, null"};
    const int indexes[] = {left, right};
    for (int i = 0; i < 2; i++)
        if (indexes[i] >= 0)
            snprintf(halves[i], sizeof halves[i], "%d, %d", trial->events[indexes[i]].time_ms,
                     indexes[i]);
    bag_add(&trial->expected, 1, "[[%s, %s%s, %s]@%d]", keys[trial->events[MAX(left, right)].key],
            window, halves[0], halves[1], time_ms);
}

static bool is_in(const struct event *event, int key, int start_ms, int end_ms)
{
    return !event->late && event->key == key && event->time_ms >= start_ms &&
           event->time_ms < end_ms;
}

/* An interval join is of one stretch that has every row. */
static void join_stretch(struct trial *trial, int key, int start_ms, int end_ms)
{
    bool windowed = trial->method != INTERVAL;
    char window[32] = "";
    if (windowed)
        snprintf(window, sizeof window, "%d, %d, ", start_ms, end_ms);
    bool matched[EVENTS] = {0};
    for (int l = 0; l < EVENTS; l++) {
        const struct event *left = &trial->events[l];
        for (int r = 0; r < EVENTS && left->side == 0 && is_in(left, key, start_ms, end_ms); r++) {
            const struct event *right = &trial->events[r];
            int apart_ms = right->time_ms - left->time_ms;
            if (right->side == 1 && is_in(right, key, start_ms, end_ms) && agree(trial, l, r) &&
                (windowed || (apart_ms >= trial->a_ms && apart_ms <= trial->b_ms))) {
                expect(trial, window, l, r,
                       windowed ? end_ms - 1 : MAX(left->time_ms, right->time_ms));
                matched[l] = matched[r] = true;
            }
        }
    }
    for (int i = 0; i < EVENTS; i++) {
        const struct event *event = &trial->events[i];
        if (!matched[i] && is_in(event, key, start_ms, end_ms) && is_outer(trial, event->side))
            expect(trial, window, event->side == 0 ? i : -1, event->side == 1 ? i : -1,
                   windowed ? end_ms - 1 : event->time_ms);
    }
}

static void join_sessions(struct trial *trial, int key)
{
    int start_ms = 0;
    int end_ms = -1;
    for (int time_ms = 0; time_ms < TIME_MAX_MS; time_ms++) {
        for (const struct event *event = trial->events; event < trial->events + EVENTS; event++) {
            if (is_in(event, key, time_ms, time_ms + 1) &&
                (key != NULL_KEY || is_outer(trial, event->side))) {
                start_ms = end_ms < time_ms ? time_ms : start_ms;
                end_ms = time_ms + trial->a_ms;
            }
        }
        if (end_ms == time_ms)
            join_stretch(trial, key, start_ms, end_ms);
    }
}

static void join_with_table(struct trial *trial, int l)
{
    const struct event *events = trial->events;
    int best = -1;
    for (int r = 0; r < EVENTS; r++) {
        if (events[r].side != 1 || events[r].late || events[r].key != events[l].key)
            continue;
        if (trial->method == LOADED || (events[r].time_ms <= events[l].time_ms &&
                                        (best < 0 || events[r].time_ms > events[best].time_ms ||
                                         (events[r].time_ms == events[best].time_ms &&
                                          events[r].partition >= events[best].partition))))
            best = r;
    }
    bool matched = best >= 0 && agree(trial, l, best);
    if (matched || is_outer(trial, 0))
        expect(trial, "", l, matched ? best : -1, events[l].time_ms);
}

static void model(struct trial *trial)
{
    int size_ms = trial->a_ms;
    int slide_ms = trial->method == HOPPING ? trial->b_ms : size_ms;
    int step_ms = trial->method == CUMULATING ? trial->b_ms : size_ms;
    for (int key = 0; key <= NULL_KEY && trial->method < TEMPORAL; key++) {
        if (trial->method == INTERVAL)
            join_stretch(trial, key, 0, TIME_MAX_MS);
        else if (trial->method == SESSION)
            join_sessions(trial, key);
        else
            for (int start_ms = -20 * slide_ms; start_ms < TIME_MAX_MS; start_ms += slide_ms)
                for (int length_ms = step_ms; length_ms <= size_ms; length_ms += step_ms)
                    join_stretch(trial, key, start_ms, start_ms + length_ms);
    }
    for (int i = 0; i < EVENTS && trial->method >= TEMPORAL; i++)
        if (trial->events[i].side == 0 && !trial->events[i].late)
            join_with_table(trial, i);
}

static leat_stream *build(struct rig *rig, const struct trial *trial)
{
    leat_stream *left = side(rig, "left", trial->delay_ms);
    leat_stream *right = side(rig, "right", trial->delay_ms);
    if (trial->method == INTERVAL)
        return leat_interval_join(left, right, trial->a_ms, trial->b_ms, &trial->options);
    if (trial->method == TEMPORAL)
        return leat_temporal_join(left, right, &trial->options);
    if (trial->method == LOADED)
        return leat_table_join(left, right, &trial->options);
    const leat_window_options *windows =
        LEAT_WINDOW(.size_ms = trial->method == SESSION ? 0 : trial->a_ms,
                    .gap_ms = trial->method == SESSION ? trial->a_ms : 0,
                    .slide_ms = trial->method == HOPPING ? trial->b_ms : 0,
                    .step_ms = trial->method == CUMULATING ? trial->b_ms : 0);
    return leat_window_join(leat_window(left, windows), leat_window(right, windows),
                            &trial->options);
}

static void draw(struct trial *trial, struct rng *rng, int partitions)
{
    trial->options =
        *LEAT_JOIN(.kind = (leat_join_kind)between(rng, 0, trial->method >= TEMPORAL ? 1 : 3));
    trial->options.condition = rng_one_in(rng, 2) ? sum_is_odd : NULL;
    trial->delay_ms = trial->tight ? 0 : between(rng, 0, 6);
    trial->a_ms = trial->method == INTERVAL ? between(rng, -10, 6) : between(rng, 1, 12);
    trial->b_ms =
        trial->method == INTERVAL ? trial->a_ms + between(rng, 0, 12) : between(rng, 1, 8);
    if (trial->method == CUMULATING)
        trial->a_ms = trial->b_ms * between(rng, 1, 4);
    int greatest_ms[2][3] = {{0}};
    for (int i = 0; i < EVENTS; i++) {
        struct event *event = &trial->events[i];
        event->side = between(rng, 0, 1);
        event->key = between(rng, 0, NULL_KEY);
        event->partition = between(rng, 0, partitions - 1);
        /* Which version is the last has a meaning only within one partition. */
        if (trial->method == LOADED && event->side == 1)
            event->partition = event->key % partitions;
        event->time_ms = trial->tight ? i / 5 : i + between(rng, 0, 10);
        int *greatest = &greatest_ms[event->side][event->partition];
        event->late = trial->method != LOADED && event->time_ms < *greatest - trial->delay_ms;
        *greatest = MAX(*greatest, event->time_ms);
    }
}

static void try_join(enum method method, uint64_t seed)
{
    struct rng rng = {seed};
    struct trial trial = {.method = method, .tight = rng_one_in(&rng, 3)};
    int partitions = trial.tight ? 1 : between(&rng, 1, 3);
    draw(&trial, &rng, partitions);
    model(&trial);

    struct rig *rig = rig_new(NULL);
    leat_stream *joined = leat_name(build(rig, &trial), "join");
    /* This join passes on the rows of its stream as they come, late ones too. */
    struct capture *out =
        method == LOADED ? capture_timed(rig, joined) : capture_joined(rig, joined);
    rig_start(rig, LEAT_DRIVER(.seed = seed | 1, .partitions = partitions,
                               .parallelism = between(&rng, 1, 3)));
    for (int i = 0; i < EVENTS; i++) {
        const struct event *event = &trial.events[i];
        const char *quote = event->key == NULL_KEY ? "" : "'";
        rig_queue(rig, event->side == 0 ? "left" : "right", event->partition,
                  "{'k': %s%s%s, 't': %d, 'v': %d}", quote, keys[event->key], quote, event->time_ms,
                  i);
        if (method != LOADED && (trial.tight || rng_one_in(&rng, 10)))
            rig_run(rig);
        if (method != LOADED && rng_one_in(&rng, 50))
            rig_restart(rig, between(&rng, 1, 3));
    }
    rig_finish(rig);
    const char *expected = bag_text(&trial.expected);
    const char *found = capture_folded(out);
    if (strcmp(found, expected) != 0)
        fprintf(stderr, "found    %s\nexpected %s\n", found, expected);
    ck_assert_msg(strcmp(found, expected) == 0, "method %d differs from the model", method);
    bag_free(&trial.expected);
    rig_free(rig);
}

START_TEST(every_join_equals_nested_loops)
{
    struct rng rng = {test_seed()};
    for (size_t round = test_rounds(24); round > 0; round--)
        for (enum method method = 0; method < METHOD_COUNT; method++)
            try_join(method, rng_next(&rng));
}
END_TEST

START_TEST(state_is_freed_as_time_passes)
{
    for (enum method method = 0; method < LOADED; method++) {
        struct trial trial = {.method = method, .a_ms = 4, .b_ms = method == CUMULATING ? 2 : 6};
        trial.options = *LEAT_JOIN(.kind = LEAT_LEFT_JOIN);
        struct rig *rig = rig_new(NULL);
        capture_joined(rig, build(rig, &trial));
        rig_start(rig, NULL);
        uint64_t early_bytes = 0;
        for (int i = 0; i < 1200; i++) {
            /* Keys never come again, but for those of a table, which keeps a row for each. */
            int key = method == TEMPORAL ? i / 2 % 5 : i / 2;
            rig_queue(rig, i % 2 ? "left" : "right", 0, "{'k': '%04d', 't': %d}", key, i);
            if (i % 24 == 23)
                rig_run(rig);
            if (i == 239)
                early_bytes = rig_counts(rig, "join").state_bytes;
        }
        ck_assert_uint_gt(early_bytes, 0);
        ck_assert_uint_le(rig_counts(rig, "join").state_bytes, early_bytes * 3 / 2);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_key_may_hold_many_pages_of_rows)
{
    const int count = 60 * (int)test_rounds(20);
    struct rig *rig = rig_new(NULL);
    leat_stream *left = side(rig, "left", count);
    leat_stream *joined = leat_interval_join(left, side(rig, "right", count), 0, 0,
                                             LEAT_JOIN(.kind = LEAT_FULL_JOIN));
    struct capture *out = rig_capture(rig, leat_project(joined, "t, right_t"));
    rig_start(rig, NULL);
    struct bag expected = {0};
    for (int time_ms = count; time_ms > 0; time_ms--) {
        if (time_ms % 3 != 0)
            rig_queue(rig, "left", 0, "{'k': 'a', 't': %d}", time_ms);
        if (time_ms % 3 != 1)
            rig_queue(rig, "right", 0, "{'k': 'a', 't': %d}", time_ms);
        if (time_ms % 3 == 2)
            bag_add(&expected, 1, "[%d, %d]", time_ms, time_ms);
        else
            bag_add(&expected, 1, time_ms % 3 == 0 ? "[null, %d]" : "[%d, null]", time_ms);
    }
    rig_finish(rig);
    ck_assert(strcmp(capture_folded(out), bag_text(&expected)) == 0);
    bag_free(&expected);
    rig_free(rig);
}
END_TEST

TEST_SUITE(property, every_join_equals_nested_loops, state_is_freed_as_time_passes,
           a_key_may_hold_many_pages_of_rows);
