#include "client/stream/plan/layout.h"
#include "tests/unit/stream/rig.h"

static leat_stream *clicks(struct rig *rig)
{
    return leat_from_topic(rig->pipeline, "clicks",
                           LEAT_SOURCE(.columns = "page text, user integer"));
}

static void pass(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_emit_row(scope, NULL, row);
}

/* Builds on `in`, a stream of clicks, and ends it in a sink. */
#define EXPECT_REFUSAL(words, stream)       \
    do {                                    \
        struct rig *rig = rig_new(NULL);    \
        leat_stream *in = clicks(rig);      \
        leat_print(in, NULL);               \
        leat_to_topic(stream, "out", NULL); \
        rig_expect_refusal(rig, words);     \
        rig_free(rig);                      \
    } while (0)
#define SOURCE(...) leat_from_topic(rig->pipeline, "t", LEAT_SOURCE(__VA_ARGS__))

START_TEST(a_source_that_makes_no_sense_is_refused_by_name)
{
    EXPECT_REFUSAL("source-2: expected a type (boolean", SOURCE(.columns = "a txet"));
    EXPECT_REFUSAL("source-2: expected a comma at \"b text\"", SOURCE(.columns = "a text b text"));
    EXPECT_REFUSAL("expected a column's name at the end", SOURCE(.columns = "a text,"));
    EXPECT_REFUSAL("expected a closing quote", SOURCE(.columns = "\"a text"));
    EXPECT_REFUSAL("two columns are named \"a\"", SOURCE(.columns = "a text, `a` int"));
    EXPECT_REFUSAL("from 0 to 38 digits", SOURCE(.columns = "a decimal(39)"));
    EXPECT_REFUSAL("\"$kee\" is none of $key", SOURCE(.columns = "a text from $kee"));
    EXPECT_REFUSAL("column a is text, which $offset is not",
                   SOURCE(.columns = "a text from $offset"));
    EXPECT_REFUSAL("no column \"tim\"; did you mean time?",
                   SOURCE(.columns = "time timestamp", .time = "tim"));
    EXPECT_REFUSAL("its time, a, is text", SOURCE(.columns = "a text", .time = "a"));
    EXPECT_REFUSAL("JSON and CSV need `columns`", SOURCE(.format = LEAT_FORMAT_CSV));
    EXPECT_REFUSAL("a raw record is one column",
                   SOURCE(.format = LEAT_FORMAT_RAW, .columns = "a text, b text"));
    EXPECT_REFUSAL("max_delay_ms is -1", SOURCE(.max_delay_ms = -1));
    EXPECT_REFUSAL("idle_ms needs a watermark", SOURCE(.idle_ms = 1));
    EXPECT_REFUSAL("ingestion_time does not go with",
                   SOURCE(.ingestion_time = true, .in_order = true));
    EXPECT_REFUSAL("Mars/Olympus", SOURCE(.time_zone = "Mars/Olympus"));
    EXPECT_REFUSAL("time_unit is \"h\"", SOURCE(.time_unit = "h"));
    EXPECT_REFUSAL("source-2: ", leat_from_topic(rig->pipeline, "no spaces", NULL));
    EXPECT_REFUSAL("source-2: its input is NULL", leat_from_topic(rig->pipeline, NULL, NULL));
}
END_TEST

START_TEST(a_graph_that_makes_no_sense_is_refused_by_name)
{
    EXPECT_REFUSAL("key after source-1: there is no column \"pgae\"", leat_key_by(in, "pgae"));
    EXPECT_REFUSAL("it names no column", leat_key_by(in, " "));
    EXPECT_REFUSAL("project-1: there is no column \"when\" among page, user",
                   leat_project(in, "when"));
    EXPECT_REFUSAL("map-1: its function is NULL", leat_map(in, NULL, NULL, NULL));
    EXPECT_REFUSAL("union-1: its inputs differ: page is text, and user is integer",
                   leat_union(in, leat_project(in, "user, page")));
    EXPECT_REFUSAL("union-1: an input is NULL", leat_union(in, NULL));
    EXPECT_REFUSAL("sample-1: its fraction is 1.5", leat_sample(in, 1.5, 0));
    EXPECT_REFUSAL("its input is the sink print-2", leat_print(in, NULL));
    EXPECT_REFUSAL("print-1: two operators have this name",
                   leat_name(leat_project(in, "page"), "print-1"));
    EXPECT_REFUSAL("\"a b\" is no name", leat_name(in, "a b"));
    EXPECT_REFUSAL("source-1: it has no callback", leat_side_output(in, "side", NULL));
    EXPECT_REFUSAL("source-1: no row is ever late", leat_late_rows(in));
    EXPECT_REFUSAL("map-1: its rows go nowhere", (leat_map(in, NULL, pass, NULL), in));
    EXPECT_REFUSAL("loop-1: nothing is fed back", leat_loop(in, 0));
    leat_stream *loop;
    EXPECT_REFUSAL("are not made from it", (leat_feed_back(loop = leat_loop(in, 0), in), loop));
    EXPECT_REFUSAL("the raw format writes one column",
                   leat_print(in, LEAT_SINK(.format = LEAT_FORMAT_RAW)));
    EXPECT_REFUSAL("after it had been checked",
                   (leat_pipeline_check(rig->pipeline, NULL) ? NULL : in));
}
END_TEST

START_TEST(bad_options_are_the_first_mistake)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_DEAD_LETTER));
    leat_print(leat_key_by(clicks(rig), "nothing"), NULL);
    rig_expect_refusal(rig, "dead_letter_topic and LEAT_BAD_ROWS_DEAD_LETTER go together");
    rig_free(rig);
    rig = rig_new(NULL);
    rig_expect_refusal(rig, "the pipeline is empty");
    rig_free(rig);
    rig = rig_new(LEAT_PIPELINE(.key_groups = 4));
    leat_print(clicks(rig), NULL);
    ck_assert_int_eq(
        leat_driver_open(rig->pipeline, LEAT_DRIVER(.parallelism = 5), &rig->driver, &rig->err),
        LEAT_INVALID);
    ck_assert_str_eq(rig->err.message,
                     "the parallelism is 5; it can be from 1 to the 4 key groups");
    rig_free(rig);
}
END_TEST

START_TEST(a_stream_is_shuffled_only_where_its_key_changes)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *pages = leat_project(leat_key_by(clicks(rig), "page"), "user, page as url");
    leat_stream *same = leat_sample(leat_key_by(pages, "url"), 1, 0);
    leat_print(leat_key_by(same, "user"), NULL);
    ck_assert_ok(leat_pipeline_check(rig->pipeline, &rig->err), &rig->err);
    struct buffer outline = {0};
    plan_outline(rig->pipeline, &outline);
    buffer_u8(&outline, 0);
    ck_assert_str_eq((const char *)outline.data,
                     "source-1\tsource\t0\t\tpositions\n"
                     "project-1\tproject\t1\tsource-1:0:k:text,integer,:0, \t\n"
                     "sample-1\tsample\t1\tproject-1:0:f:integer,text,:1, \t\n"
                     "print-1\tprint\t2\tsample-1:0:k:integer,text,:0, \t\n");
    ck_assert_uint_eq(layout_task_count(rig->pipeline, 1), 1);
    for (uint32_t parallelism = 2; parallelism <= 256; parallelism += 127) {
        ck_assert_uint_eq(layout_task_count(rig->pipeline, parallelism), (uint64_t)3 * parallelism);
        for (uint32_t group = 0; group < 256; group++) {
            struct share share = layout_share(rig->pipeline, parallelism,
                                              parallelism + layout_owner(group, 256, parallelism));
            ck_assert(share.stage == 1 && share.first_group <= group && group < share.end_group);
        }
    }
    buffer_free(&outline);
    rig_free(rig);
}
END_TEST

START_TEST(an_edit_keeps_the_state_that_fits_and_names_what_does_not)
{
    struct rig *rig = rig_new(NULL);
    struct rig *renamed = rig_new(NULL);
    struct rig *edited = rig_new(NULL);
    leat_to_topic(clicks(rig), "out", NULL);
    leat_to_topic(leat_name(clicks(renamed), "clicks"), "out", NULL);
    struct capture *pages =
        rig_capture(edited, leat_key_by(leat_project(clicks(edited), "page"), "page"));
    rig_start(rig, NULL);
    rig_send(rig, "clicks", "{'page':'a'}");
    ck_assert_int_eq(leat_driver_restart(rig->driver, renamed->pipeline, 0, &rig->err),
                     LEAT_INVALID);
    ck_assert_ptr_nonnull(strstr(
        rig->err.message, "source-1: it has stored state, but the pipeline has no such operator"));
    ck_assert_ok(leat_driver_restart(rig->driver, edited->pipeline, 3, &rig->err), &rig->err);
    rig_send(rig, "clicks", "{'page':'b'}");
    ck_assert_str_eq(capture_changes(pages), "+I[b]");
    ck_assert_uint_eq(rig_counts(edited, "source-1").rows_in, 2);
    rig_free(rig);
    rig_free(renamed);
    rig_free(edited);
}
END_TEST

static struct rig *summing(const char *key, const char *aggregates)
{
    struct rig *rig = rig_new(NULL);
    leat_source *source = LEAT_SOURCE(.columns = "page text, user text, bytes int, ms int");
    leat_stream *keyed = leat_key_by(leat_from_topic(rig->pipeline, "clicks", source), key);
    rig_capture(rig, leat_aggregate(keyed, aggregates));
    return rig;
}

START_TEST(state_does_not_fit_another_column_of_the_same_type)
{
    const char *const edits[][3] = {{"user", "sum(ms) as n", "key(user text)"},
                                    {"page", "sum(bytes) as n", "sum(bytes integer)"}};
    struct rig *rig = summing("page", "sum(ms) as n");
    rig_start(rig, NULL);
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct rig *edited = summing(edits[i][0], edits[i][1]);
        ck_assert_int_eq(leat_driver_restart(rig->driver, edited->pipeline, 0, &rig->err),
                         LEAT_INVALID);
        ck_assert_ptr_nonnull(strstr(rig->err.message, edits[i][2]));
        rig_free(edited);
    }
    rig_free(rig);
}
END_TEST

START_TEST(a_topic_that_an_edit_leaves_out_does_not_hold_time_back)
{
    struct rig *rig = rig_new(NULL);
    struct rig *edited = rig_new(NULL);
    leat_source *source = LEAT_SOURCE(.columns = "t integer", .time = "t", .in_order = true);
    rig_capture(rig, leat_from_topic(rig->pipeline, "old", source));
    rig_capture(edited, leat_from_topic(edited->pipeline, "new", source));
    rig_start(rig, NULL);
    rig_send(rig, "old", "{'t':1}");
    ck_assert_ok(leat_driver_restart(rig->driver, edited->pipeline, 0, &rig->err), &rig->err);
    rig_send(rig, "new", "{'t':9}");
    ck_assert_int_eq(rig_counts(edited, "source-1").watermark_ms, 9);
    rig_free(rig);
    rig_free(edited);
}
END_TEST

START_TEST(a_source_may_not_decode_its_own_dead_letters)
{
    struct rig *rig = rig_new(
        LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_DEAD_LETTER, .dead_letter_topic = "orders.dead"));
    leat_print(leat_from_topic(rig->pipeline, "orders.dead", NULL), NULL);
    leat_print(leat_from_topic(rig->pipeline, "orders.*", LEAT_SOURCE(.columns = "n int")), NULL);
    rig_expect_refusal(rig, "source-2: it reads the dead_letter_topic, orders.dead");
    rig_free(rig);
}
END_TEST

TEST_SUITE(plan, a_topic_that_an_edit_leaves_out_does_not_hold_time_back,
           a_source_may_not_decode_its_own_dead_letters,
           state_does_not_fit_another_column_of_the_same_type,
           a_source_that_makes_no_sense_is_refused_by_name,
           a_graph_that_makes_no_sense_is_refused_by_name, bad_options_are_the_first_mistake,
           a_stream_is_shuffled_only_where_its_key_changes,
           an_edit_keeps_the_state_that_fits_and_names_what_does_not);
