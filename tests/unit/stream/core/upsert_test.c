/* A topic of upserts ends as the batch answer, whichever way the changes have come. */
#include "common/base/rng.h"
#include "tests/unit/stream/rig.h"

#define KEYS 6
#define TOTAL_MAX 8 /* Totals stay from 0 to this, so that they recur. */

static leat_stream *sums(struct rig *rig)
{
    leat_source *source = LEAT_SOURCE(.columns = "k integer, n integer");
    return leat_aggregate(leat_key_by(leat_from_topic(rig->pipeline, "in", source), "k"),
                          "sum(n) as total");
}

static void upsert(leat_stream *rows, const char *topic, const char *key, const char *value)
{
    leat_to_topic(rows, topic, LEAT_SINK(.format = LEAT_FORMAT_RAW, .key = key, .value = value));
}

/* Keys and values are one digit each. A key's place in `last` is its digit, and '-' is deleted. */
static void compact(struct rig *rig, const char *topic, char *last)
{
    for (leat_record record; leat_driver_receive(rig->driver, topic, &record, NULL) == LEAT_OK;)
        last[record.key.data[0] - '0'] =
            (char)(record.value.data == NULL ? '-' : record.value.data[0]);
}

static int parity(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)scope;
    return (int)(leat_get_integer(row, "total") % 2);
}

static void check_against_the_totals(uint64_t seed, int32_t parallelism)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *totals = sums(rig);
    leat_stream *halves[2];
    leat_split(totals, parity, NULL, halves, COUNT_OF(halves));
    upsert(leat_key_by(totals, "total"), "shuffled", NULL, "total");
    upsert(leat_union(halves[0], halves[1]), "united", "k", "total");
    upsert(totals, "shared", "total", "k");
    rig_start(rig, LEAT_DRIVER(.parallelism = parallelism, .seed = seed));

    struct rng rng = {seed};
    int model[KEYS] = {0};
    char shuffled[] = "------";
    char united[] = "------";
    char shared[] = "---------";
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 4 * KEYS; i++) {
            int total = (int)rng_below(&rng, TOTAL_MAX + 1);
            rig_queue(rig, "in", 0, "{'k':%d,'n':%d}", i % KEYS, total - model[i % KEYS]);
            model[i % KEYS] = total;
        }
        rig_restart(rig, 1 + (parallelism + round) % 3);
        char by_key[] = "------";
        char by_total[] = "---------";
        for (int k = 0; k < KEYS; k++) {
            by_key[k] = (char)('0' + model[k]);
            by_total[model[k]] = (char)('0' + k);
        }
        compact(rig, "shuffled", shuffled);
        compact(rig, "united", united);
        compact(rig, "shared", shared);
        ck_assert_str_eq(shuffled, by_key);
        ck_assert_str_eq(united, by_key);
        ck_assert_str_eq(shared, by_total);
    }
    rig_free(rig);
}

START_TEST(each_key_ends_at_its_last_value_though_changes_overtake_each_other)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism++)
        check_against_the_totals(test_seed() + (uint64_t)parallelism, parallelism);
}
END_TEST

START_TEST(changes_that_come_in_order_need_no_state)
{
    struct rig *rig = rig_new(NULL);
    leat_source *source = LEAT_SOURCE(.columns = "k integer, t integer", .time = "t");
    leat_stream *keyed = leat_key_by(leat_from_topic(rig->pipeline, "timed", source), "k");
    leat_stream *counts =
        leat_aggregate(leat_window(keyed, LEAT_WINDOW(.size_ms = 10)), "count(*) as n");
    upsert(leat_project(counts, "k, n"), "windows", "k", "n");
    upsert(leat_project(sums(rig), "total, k"), "totals", NULL, "total");
    rig_start(rig, NULL);
    uint64_t before = rig_counts(rig, "to-topic-1").state_bytes;
    for (int k = 0; k < 100; k++) {
        rig_queue(rig, "timed", 0, "{'k':%d,'t':1}", k);
        rig_queue(rig, "in", 0, "{'k':%d,'n':1}", k);
    }
    rig_run(rig);
    const char *const sinks[] = {"to-topic-1", "to-topic-2"};
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        ck_assert_uint_eq(rig_counts(rig, sinks[i]).rows_out, 100);
        ck_assert_uint_lt(rig_counts(rig, sinks[i]).state_bytes, before + 2000);
    }
    rig_free(rig);
}
END_TEST

static void add_context(void *context, const leat_row *row, leat_scope *scope)
{
    LEAT_EMIT(scope, leat_get(row, "k"),
              leat_integer(leat_get_integer(row, "total") + *(const int *)context));
}

START_TEST(a_row_that_an_edit_spells_otherwise_is_still_taken_back)
{
    struct rig *rig = rig_new(NULL);
    int added = 5;
    upsert(leat_map(sums(rig), NULL, add_context, &added), "out", "k", "total");
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'k':0,'n':1}");
    added = 0;
    rig_send(rig, "in", "{'k':0,'n':1}");
    char last[] = "-";
    compact(rig, "out", last);
    ck_assert_str_eq(last, "2");
    rig_free(rig);
}
END_TEST

TEST_SUITE(upsert, each_key_ends_at_its_last_value_though_changes_overtake_each_other,
           changes_that_come_in_order_need_no_state,
           a_row_that_an_edit_spells_otherwise_is_still_taken_back);
