/* Each operator against a naive model, under disorder, batching, parallelism and restarts. */
#include "tests/unit/stream/window/trial.h"

#include <stdlib.h>

static bool is_fixed_window(const leat_window_options *window, int64_t end_ms, int64_t *start_ms)
{
    int64_t at = end_ms - window->offset_ms + 1000 * window->size_ms * MAX(window->slide_ms, 1);
    *start_ms = end_ms - (window->step_ms > 0 ? (at - 1) % window->size_ms + 1 : window->size_ms);
    if (window->step_ms > 0)
        return at % window->step_ms == 0;
    return (at - window->size_ms) % (window->slide_ms > 0 ? window->slide_ms : window->size_ms) ==
           0;
}

/* The key's windows that close after `after_ms`. It notes which rows have windows, and are used. */
static void model_fixed(const struct trial *trial, int64_t key, int64_t after_ms,
                        struct bag *expected, bool *placed, bool *used)
{
    int64_t lateness_ms = trial->window.lateness_ms;
    for (int64_t end_ms = -200, start_ms; end_ms < trial->now_ms + 100; end_ms++) {
        if (!is_fixed_window(&trial->window, end_ms, &start_ms) || end_ms + lateness_ms <= after_ms)
            continue;
        struct group group;
        group.count = 0;
        for (size_t i = 0; i < trial->sent.count; i++) {
            const struct event *event = &trial->sent.events[i];
            if (event->key != key || event->time_ms < start_ms || event->time_ms >= end_ms)
                continue;
            placed[i] = true;
            if (end_ms + lateness_ms > event->mark_ms) {
                group.events[group.count++] = *event;
                used[i] = true;
            }
        }
        expect_group(trial, expected, key, start_ms, end_ms, &group);
    }
}

static void model_sessions(const struct trial *trial, int64_t key, int64_t after_ms,
                           struct bag *expected, bool *placed, bool *used)
{
    struct group group = {0};
    int64_t start_ms = NONE;
    int64_t end_ms = NONE;
    for (int64_t time_ms = -200; time_ms < trial->now_ms + 100; time_ms++) {
        for (size_t i = 0; i < trial->sent.count; i++) {
            const struct event *event = &trial->sent.events[i];
            if (event->time_ms != time_ms || event->key != key)
                continue;
            placed[i] = true;
            used[i] = time_ms + trial->window.lateness_ms >= event->mark_ms;
            if (!used[i])
                continue;
            start_ms = group.count == 0 ? time_ms : start_ms;
            end_ms = time_ms + trial->window.gap_ms;
            group.events[group.count++] = *event;
        }
        if (time_ms == end_ms && end_ms + trial->window.lateness_ms >= after_ms)
            expect_group(trial, expected, key, start_ms, end_ms, &group);
        group.count = time_ms == end_ms ? 0 : group.count;
    }
}

typedef void model(const struct trial *trial, int64_t key, int64_t after_ms, struct bag *expected,
                   bool *placed, bool *used);

static void check_look_up(struct trial *trial, model *windows_of)
{
    int64_t watermark_ms = INT64_MAX;
    for (int i = 0; i < trial->partitions; i++)
        watermark_ms = MIN(watermark_ms, trial->marks_ms[i]);
    leat_value key = leat_integer(pick(trial, 0, KEYS - 1));
    struct bag expected = {0};
    bool ignored[EVENTS];
    windows_of(trial, key.integer, watermark_ms, &expected, ignored, ignored);
    leat_rows *rows;
    struct rig *rig = trial->story.rig;
    ck_assert_ok(leat_look_up(rig->pipeline, "it", &key, 1, &rows, &rig->err), &rig->err);
    struct bag found = {0};
    for (size_t i = 0; i < leat_rows_count(rows); i++) {
        struct buffer line = {0};
        row_show(leat_rows_at(rows, i), &line);
        bag_add(&found, 1, "%.*s", BYTES_ARG(buffer_bytes(&line)));
        buffer_free(&line);
    }
    ck_assert_msg(strcmp(bag_text(&found), bag_text(&expected)) == 0, "found %.900s\nnot %.900s",
                  bag_text(&found), bag_text(&expected));
    leat_rows_free(rows);
    bag_free(&found);
    bag_free(&expected);
}

/* The same windows as the options give, the slow way. */
static void assign_fixed(void *context, const leat_row *row, leat_scope *scope)
{
    const leat_window_options *window = context;
    int64_t time_ms = leat_row_time(row);
    for (int64_t end_ms = time_ms + window->size_ms, start_ms; end_ms > time_ms; end_ms--)
        if (is_fixed_window(window, end_ms, &start_ms) && start_ms <= time_ms)
            leat_assign_window(scope, start_ms, end_ms);
}

static void try_windows(struct trial *trial, model *windows_of)
{
    trial->window.lateness_ms = pick(trial, 0, 2) == 0 ? pick(trial, 1, 15) : 0;
    trial->window.early_rows = pick(trial, 0, 4) == 0 ? pick(trial, 1, 3) : 0;
    leat_window_options *assigned = LEAT_WINDOW(.assign = assign_fixed, .context = &trial->window,
                                                .lateness_ms = trial->window.lateness_ms);
    bool assigns = windows_of == model_fixed && pick(trial, 0, 7) == 0;
    trial_start(trial, leat_window(leat_key_by(trial->story.rows, "k"),
                                   assigns ? assigned : &trial->window));
    while (trial->sent.count < EVENTS) {
        send_some(trial);
        check_look_up(trial, windows_of);
    }
    struct bag expected = {0};
    bool placed[EVENTS] = {0};
    bool used[EVENTS] = {0};
    for (int64_t key = 0; key < KEYS; key++)
        windows_of(trial, key, NONE, &expected, placed, used);
    trial_finish(trial, &expected);
    leat_counts counts = rig_counts(trial->story.rig, "it");
    for (size_t i = 0; i < EVENTS; i++) {
        counts.filtered -= !placed[i];
        counts.late -= placed[i] && !used[i];
    }
    ck_assert_uint_eq(counts.filtered, 0);
    ck_assert_uint_eq(counts.late, 0);
    trial_free(trial);
}

START_TEST(tumbling_and_hopping_windows_equal_the_model)
{
    for (size_t round = 0; round < test_rounds(16); round++) {
        struct trial *trial = trial_new(round);
        trial->window.size_ms = pick(trial, 1, 24);
        trial->window.slide_ms = pick(trial, 0, 3) == 0 ? 0 : pick(trial, 2, 9);
        trial->window.offset_ms = pick(trial, -30, 30);
        try_windows(trial, model_fixed);
    }
}
END_TEST

START_TEST(cumulating_windows_equal_the_model)
{
    for (size_t round = 0; round < test_rounds(8); round++) {
        struct trial *trial = trial_new(round);
        trial->window.step_ms = pick(trial, 1, 6);
        trial->window.size_ms = trial->window.step_ms * pick(trial, 1, 5);
        trial->window.offset_ms = pick(trial, -30, 30);
        try_windows(trial, model_fixed);
    }
}
END_TEST

START_TEST(sessions_equal_the_model)
{
    for (size_t round = 0; round < test_rounds(10); round++) {
        struct trial *trial = trial_new(round);
        trial->window.gap_ms = pick(trial, 1, 12);
        try_windows(trial, model_sessions);
    }
}
END_TEST

static struct group events_of(const struct trial *trial, int64_t key)
{
    struct group group = {0};
    for (size_t i = 0; i < trial->sent.count; i++)
        if (trial->sent.events[i].key == key)
            group.events[group.count++] = trial->sent.events[i];
    return group;
}

static void send_all(struct trial *trial)
{
    while (trial->sent.count < EVENTS)
        send_some(trial);
}

START_TEST(windows_by_count_equal_the_model)
{
    for (size_t round = 0; round < test_rounds(5); round++) {
        struct trial *trial = trial_new(round);
        trial->partitions = 1;
        int64_t size = trial->window.rows = pick(trial, 1, 7);
        int64_t slide = trial->window.slide_rows = pick(trial, 1, 7);
        trial_start(trial, leat_window(leat_key_by(trial->story.rows, "k"), &trial->window));
        send_all(trial);
        struct bag expected = {0};
        for (int64_t key = 0; key < KEYS; key++) {
            struct group all = events_of(trial, key);
            for (int64_t end = slide; end < (int64_t)all.count + slide; end += slide) {
                struct group group = {0};
                for (int64_t i = MAX(0, end - size); i < MIN(end, (int64_t)all.count); i++)
                    group.events[group.count++] = all.events[i];
                expect_group(trial, &expected, key, NONE, NONE, &group);
            }
        }
        trial_finish(trial, &expected);
        trial_free(trial);
    }
}
END_TEST

/* With no window, or in a global one. */
static void start_whole(struct trial *trial, leat_stream *keyed)
{
    trial->window.global = pick(trial, 0, 2) == 0;
    trial->window.early_rows = pick(trial, 0, 5);
    if (!trial->window.global)
        trial->window.size = 0;
    trial_start(trial, trial->window.global ? leat_window(keyed, &trial->window) : keyed);
}

START_TEST(a_running_aggregate_folds_to_the_batch_answer)
{
    for (size_t round = 0; round < test_rounds(5); round++) {
        struct trial *trial = trial_new(round);
        start_whole(trial, leat_key_by(trial->story.rows, "k"));
        send_all(trial);
        struct bag expected = {0};
        for (int64_t key = 0; key < KEYS; key++) {
            struct group group = events_of(trial, key);
            expect_group(trial, &expected, key, NONE, NONE, &group);
        }
        trial_finish(trial, &expected);
        trial_free(trial);
    }
}
END_TEST

/* The first operator gives a row for each time, in the group that its count of rows says. */
START_TEST(an_aggregate_of_updated_rows_folds_to_the_batch_answer)
{
    for (size_t round = 0; round < test_rounds(8); round++) {
        struct trial *trial = trial_new(round);
        trial->by_stamp = false;
        leat_stream *times = leat_aggregate(leat_key_by(trial->story.rows, "t"),
                                            "count(*) as k, max(v) as v, max(name) as name, "
                                            "max(x) as x");
        start_whole(trial, leat_key_by(times, "k"));
        send_all(trial);
        struct group *groups = mem_zalloc(EVENTS + 1, sizeof *groups);
        for (int64_t time_ms = -200; time_ms <= trial->now_ms; time_ms++) {
            struct event merged = {.value = NONE};
            for (size_t i = 0; i < EVENTS; i++) {
                if (trial->sent.events[i].time_ms == time_ms) {
                    merged.key++;
                    merged.value = MAX(merged.value, trial->sent.events[i].value);
                }
            }
            if (merged.key > 0)
                groups[merged.key].events[groups[merged.key].count++] = merged;
        }
        struct bag expected = {0};
        for (int64_t key = 1; key <= EVENTS; key++)
            expect_group(trial, &expected, key, NONE, NONE, &groups[key]);
        free(groups);
        trial_finish(trial, &expected);
        trial_free(trial);
    }
}
END_TEST

TEST_SUITE(window_properties, tumbling_and_hopping_windows_equal_the_model,
           cumulating_windows_equal_the_model, sessions_equal_the_model,
           windows_by_count_equal_the_model, a_running_aggregate_folds_to_the_batch_answer,
           an_aggregate_of_updated_rows_folds_to_the_batch_answer);
