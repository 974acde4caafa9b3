#include "client/stream/flow/internal.h"
#include "client/stream/io/source.h"
#include "common/base/rng.h"
#include "tests/unit/stream/connect/desk.h"

#include <stdio.h>
#include <unistd.h>

#define LINES LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "line text")

static void expect_scan_to_fail(struct desk *desk, const char *words)
{
    leat_error *err = &desk->rig->err;
    ck_assert_int_eq(leat_driver_wait(desk->rig->driver, 250, err), LEAT_INVALID);
    ck_assert_msg(strstr(err->message, words) != NULL, "%s", err->message);
}

START_TEST(new_files_and_whole_lines_are_read)
{
    struct desk desk = desk_new();
    desk_read(&desk, "", LEAT_SOURCE(.columns = "n int"), LEAT_FILES(.follow = LEAT_FOLLOW_LINES));
    ck_assert_str_eq(desk_scan(&desk), "");
    desk_write(&desk, "a.jsonl", "{\"n\":1}\n{\"n\"");
    desk_write(&desk, "b.csv", "m,n\n");
    desk_write(&desk, "c.jsonl.tmp", "{\"n\":9}\n");
    ck_assert_str_eq(desk_scan(&desk), "+I[1]");
    desk_append(&desk, "a.jsonl", ":2}\n");
    ck_assert_str_eq(desk_scan(&desk), "+I[2]");
    desk_append(&desk, "b.csv", "x,3\nx,4");
    ck_assert_str_eq(desk_scan(&desk), "+I[3]");
    rig_restart(desk.rig, 3);
    desk_append(&desk, "b.csv", "5\n");
    ck_assert_str_eq(desk_scan(&desk), "+I[45]");
    ck_assert_int_eq(rename(AT(&desk, "c.jsonl.tmp"), AT(&desk, "c.jsonl")), 0);
    ck_assert_str_eq(desk_scan(&desk), "+I[9]");
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_whole_file_needs_no_last_line_end_and_may_be_removed)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "one\ntwo");
    desk_read(&desk, "", LINES, LEAT_FILES(.follow = LEAT_FOLLOW_FILES));
    ck_assert_str_eq(desk_scan(&desk), "+I[one] +I[two]");
    rig_restart(desk.rig, 2);
    ck_assert_str_eq(desk_scan(&desk), "");
    ck_assert_int_eq(unlink(AT(&desk, "a")), 0);
    ck_assert_str_eq(desk_scan(&desk), "");
    desk_write(&desk, "a", "three");
    ck_assert_str_eq(desk_scan(&desk), "+I[three]");
    desk_append(&desk, "a", "\nfour\n");
    expect_scan_to_fail(&desk, "has been cut short, changed or replaced");
    rig_free(desk.rig);
}
END_TEST

enum change {
    CUT_SHORT,
    WRITTEN_OVER,
    REPLACED,
    RENAMED,
    CHANGES,
};

static void make_change(const struct desk *desk, enum change change)
{
    if (change == CUT_SHORT || change == WRITTEN_OVER)
        desk_write(desk, "a", change == CUT_SHORT ? "new\n" : "new\nand longer\n");
    if (change == REPLACED)
        desk_write(desk, ".a", "new\nold\n");
    if (change == REPLACED || change == RENAMED)
        ck_assert_int_eq(rename(AT(desk, change == RENAMED ? "a" : ".a"),
                                AT(desk, change == RENAMED ? "b" : "a")),
                         0);
}

START_TEST(a_file_that_changes_under_its_position_is_an_error_or_is_read_anew)
{
    static const char *const anew[] = {"+I[new]", "+I[new] +I[and longer]", "+I[new] +I[old]",
                                       "+I[one] +I[two]"};
    for (int i = 0; i < CHANGES * 8; i++) {
        enum change change = (enum change)(i / 8);
        bool accepts = i & 1;
        struct desk desk = desk_new();
        desk_write(&desk, "a", "one\ntwo\n");
        desk_read(&desk, "", LINES,
                  LEAT_FILES(.follow = i & 2 ? LEAT_FOLLOW_LINES : LEAT_FOLLOW_FILES,
                             .accept_changes = accepts));
        ck_assert_str_eq(desk_scan(&desk), "+I[one] +I[two]");
        if (i & 4)
            rig_restart(desk.rig, 2);
        make_change(&desk, change);
        if (accepts) {
            ck_assert_str_eq(desk_scan(&desk), anew[change]);
        } else {
            expect_scan_to_fail(&desk, change == RENAMED ? "renamed to" : "changed or replaced");
        }
        rig_free(desk.rig);
    }
}
END_TEST

START_TEST(a_file_that_vanishes_with_rows_unread_is_an_error)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "one\n");
    desk_read(&desk, "", LINES, LEAT_FILES(.follow = LEAT_FOLLOW_LINES));
    ck_assert_str_eq(desk_scan(&desk), "+I[one]");
    desk_append(&desk, "a", "two\n");
    ck_assert_int_eq(unlink(AT(&desk, "a")), 0);
    expect_scan_to_fail(&desk, "line 2, has vanished before it was all read");
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_new_file_with_the_inode_and_header_of_a_removed_one_is_no_rename)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a.csv", "m,n\n");
    desk_read(&desk, "", LEAT_SOURCE(.columns = "n int"), LEAT_FILES(.follow = LEAT_FOLLOW_FILES));
    ck_assert_str_eq(desk_scan(&desk), "");
    /* This is how to be sure of the same inode. */
    ck_assert_int_eq(rename(AT(&desk, "a.csv"), AT(&desk, "b.csv")), 0);
    desk_write(&desk, "b.csv", "m,n\nx,1\n");
    ck_assert_str_eq(desk_scan(&desk), "+I[1]");
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_join_waits_for_all_of_a_followed_table_and_no_longer)
{
    for (leat_follow follow = LEAT_FOLLOW_FILES; follow <= LEAT_FOLLOW_LINES; follow++) {
        struct desk desk = desk_new();
        desk_write(&desk, "rows", "{\"k\":1}\n{\"k\":2}\n");
        desk_write(&desk, "table/a", "{\"id\":1,\"v\":10}\n");
        desk_write(&desk, "table/b", "");
        desk_write(&desk, "table/c", "{\"id\":2,\"v\":20}\n");
        leat_stream *rows = leat_from_files(desk.rig->pipeline, AT(&desk, "rows"),
                                            LEAT_SOURCE(.columns = "k int"), NULL);
        leat_stream *table =
            leat_from_files(desk.rig->pipeline, AT(&desk, "table"),
                            LEAT_SOURCE(.columns = "id int, v int"), LEAT_FILES(.follow = follow));
        desk_start(&desk, leat_table_join(leat_key_by(rows, "k"), leat_key_by(table, "id"), NULL));
        rig_wait(desk.rig, 250);
        ck_assert_str_eq(capture_folded(desk.rows), "[1, 10] [2, 20]");
        rig_free(desk.rig);
    }
}
END_TEST

START_TEST(a_longer_copy_in_its_place_is_read_on)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "one\n");
    desk_read(&desk, "a", LINES, LEAT_FILES(.follow = LEAT_FOLLOW_LINES));
    ck_assert_str_eq(desk_scan(&desk), "+I[one]");
    desk_write(&desk, ".a", "one\ntwo\n");
    ck_assert_int_eq(rename(AT(&desk, ".a"), AT(&desk, "a")), 0);
    ck_assert_str_eq(desk_scan(&desk), "+I[two]");
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_long_row_that_spans_a_restart_is_bad_once)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "one\na row that is too long");
    desk_read(&desk, "a", LINES,
              LEAT_FILES(.follow = LEAT_FOLLOW_LINES, .dialect = LEAT_DIALECT(.max_row_bytes = 8)));
    ck_assert_str_eq(desk_scan(&desk), "+I[one]");
    rig_restart(desk.rig, 0);
    desk_append(&desk, "a", " by far\ntwo\n");
    ck_assert_str_eq(desk_scan(&desk), "+I[two]");
    ck_assert_uint_eq(rig_counts(desk.rig, "in").bad, 1);
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_quiet_file_holds_time_back_until_it_is_idle)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "{\"t\":10}\n");
    desk_write(&desk, "b", "{\"t\":5000}\n");
    desk_read(&desk, "",
              LEAT_SOURCE(.columns = "t int", .time = "t", .in_order = true, .idle_ms = 1000),
              LEAT_FILES(.follow = LEAT_FOLLOW_LINES));
    rig_wait(desk.rig, 500);
    ck_assert_int_eq(rig_counts(desk.rig, "in").watermark_ms, 10);
    desk_append(&desk, "b", "{\"t\":6000}\n");
    rig_wait(desk.rig, 250);
    ck_assert_int_eq(rig_counts(desk.rig, "in").watermark_ms, 10);
    rig_wait(desk.rig, 500);
    ck_assert_int_eq(rig_counts(desk.rig, "in").watermark_ms, 6000);
    rig_free(desk.rig);
}
END_TEST

START_TEST(files_that_grow_by_any_pieces_are_exact_through_rescales)
{
    struct rng rng = {test_seed()};
    static const char *const names[] = {"a.jsonl", "b.csv", "c.jsonl", "d.csv"};
    struct buffer texts[COUNT_OF(names)] = {0};
    size_t written[COUNT_OF(names)] = {0};
    for (int n = 0; n < 400; n++) {
        size_t file = n < 4 ? (size_t)n : rng_below(&rng, 4);
        buffer_format(&texts[file], file % 2 == 0 ? "%s{\"n\":%d}\r\n" : "%s%d,\"two\nlines\"\n",
                      n < 4 && file % 2 == 1 ? "n,note\n" : "", n);
    }
    struct desk desk = desk_new();
    struct numbers numbers = {0};
    leat_for_each(leat_from_files(desk.rig->pipeline, desk.folder.path,
                                  LEAT_SOURCE(.columns = "n int"),
                                  LEAT_FILES(.follow = LEAT_FOLLOW_LINES)),
                  numbers_note, &numbers);
    rig_start(desk.rig, LEAT_DRIVER(.real_inputs = true, .seed = rng_next(&rng) | 1));
    for (size_t step = 0; step < 64; step++) {
        size_t file = step % 4;
        size_t left = texts[file].size - written[file];
        size_t size = step >= 60 ? left : rng_below(&rng, left / 4 + 1);
        desk_write_bytes(&desk, names[file], "a", bytes_of(texts[file].data + written[file], size));
        written[file] += size;
        if (rng_one_in(&rng, 4))
            rig_restart(desk.rig, 1 + (int32_t)rng_below(&rng, 4));
        rig_wait(desk.rig, 250);
    }
    numbers_expect_each_once(&numbers, 400);
    for (size_t file = 0; file < COUNT_OF(names); file++)
        buffer_free(&texts[file]);
    rig_free(desk.rig);
}
END_TEST

static void write_times(const struct desk *desk, int first)
{
    for (int t = first; t < first + 3 && t < 60; t++) {
        char text[24];
        (void)snprintf(text, sizeof text, "{\"t\":%d}", t);
        desk_write(desk, text, text);
    }
}

/* From inside a task, so that they arrive between one task's scan and the next's. */
static void write_more_times(void *desk, leat_row_change change, const leat_row *row,
                             leat_scope *scope)
{
    (void)change;
    (void)scope;
    if (leat_row_time(row) % 3 == 2)
        write_times(desk, (int)leat_row_time(row) + 1);
}

START_TEST(files_that_arrive_together_make_no_row_late_at_any_parallelism)
{
    struct desk desk = desk_new();
    struct numbers numbers = {0};
    leat_stream *rows =
        leat_from_files(desk.rig->pipeline, desk.folder.path,
                        LEAT_SOURCE(.columns = "t int", .time = "t", .in_order = true),
                        LEAT_FILES(.follow = LEAT_FOLLOW_FILES));
    leat_for_each(rows, write_more_times, &desk);
    leat_for_each(leat_key_by(rows, "t"), numbers_note, &numbers);
    rig_start(desk.rig,
              LEAT_DRIVER(.real_inputs = true, .parallelism = 4, .seed = test_seed() | 1));
    write_times(&desk, 0);
    for (int scans = 0; scans < 40; scans++)
        rig_wait(desk.rig, 250);
    for (size_t i = 0; i < numbers.values.count; i++)
        ck_assert_int_ge(numbers.values.items[i], numbers.watermarks_ms.items[i]);
    numbers_expect_each_once(&numbers, 60);
    rig_free(desk.rig);
}
END_TEST

START_TEST(the_names_of_files_that_are_gone_do_not_pile_up)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a", "one\n");
    leat_pipeline *pipeline = desk.rig->pipeline;
    leat_stream *lines =
        leat_from_files(pipeline, AT(&desk, "a"), LINES, LEAT_FILES(.follow = LEAT_FOLLOW_LINES));
    (void)rig_capture(desk.rig, lines);
    leat_error *err = &desk.rig->err;
    ck_assert_ok(leat_pipeline_check(pipeline, err), err);
    struct state *state = state_new(256, 1);
    struct flow *flow;
    ck_assert_ok(flow_open(&(struct flow_settings){pipeline, .parallelism = 1}, state, &flow, err),
                 err);
    (void)flow_poll(flow, true);
    for (int i = 0; i < 140000; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        (void)flow_name_input(flow, leat_str(name));
    }
    flow_end_epoch(flow);
    ck_assert_uint_eq(state_count(flow->input_names), 1);
    const struct source *source = (const struct source *)flow_operator(flow, lines->vertex);
    uint32_t number = source_find(source, AT(&desk, "a"), -1)->input_number;
    ck_assert(bytes_is(flow_input_name(flow, number), AT(&desk, "a")));
    flow_close(flow);
    state_free(state);
    rig_free(desk.rig);
}
END_TEST

TEST_SUITE(follow, the_names_of_files_that_are_gone_do_not_pile_up,
           files_that_arrive_together_make_no_row_late_at_any_parallelism,
           new_files_and_whole_lines_are_read,
           a_new_file_with_the_inode_and_header_of_a_removed_one_is_no_rename,
           a_join_waits_for_all_of_a_followed_table_and_no_longer,
           a_whole_file_needs_no_last_line_end_and_may_be_removed,
           a_file_that_changes_under_its_position_is_an_error_or_is_read_anew,
           a_file_that_vanishes_with_rows_unread_is_an_error, a_longer_copy_in_its_place_is_read_on,
           a_long_row_that_spans_a_restart_is_bad_once,
           a_quiet_file_holds_time_back_until_it_is_idle,
           files_that_grow_by_any_pieces_are_exact_through_rescales);
