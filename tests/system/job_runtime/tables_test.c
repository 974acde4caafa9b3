/* Loading a table from a topic that does not end, on the broker at $LEAT_TEST_BROKERS. */
#include <leat/stream.h>

#include "tests/system/library/stage.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    ITEMS = 8,
    VERSIONS = 500,
};

struct shop {
    leat_pipeline *pipeline;
    atomic_int joined;
    atomic_int wrong;
};

/* Item 0 has been deleted, and the others have their last price. */
static void check_sale(void *context, leat_row_change change, const leat_row *row,
                       leat_scope *scope)
{
    (void)change, (void)scope;
    struct shop *shop = context;
    shop->wrong +=
        leat_get_integer(row, "price") != (leat_get_integer(row, "item") == 0 ? 0 : VERSIONS);
    if (++shop->joined == ITEMS)
        leat_pipeline_stop(shop->pipeline);
}

static void send_item(struct stage *stage, const char *topic, int item, const char *value)
{
    char key[16];
    (void)snprintf(key, sizeof key, "%d", item);
    OK(leat_send(stage->client, topic,
                 &(leat_record){.key = leat_str(key), .value = leat_str(value)}, &stage->err));
}

static void sell(bool as_job, int32_t parallelism)
{
    struct stage *sales = stage_open(2, NULL);
    struct stage *stage = stage_open(ITEMS + 1, NULL); /* So that some partition is empty. */
    for (int i = 0; i < ITEMS * VERSIONS; i++) {
        char value[32];
        (void)snprintf(value, sizeof value, "{\"price\": %d}", i / ITEMS + 1);
        send_item(stage, stage->topic, i % ITEMS, value);
    }
    send_item(stage, stage->topic, 0, NULL);
    for (int item = 0; item < ITEMS; item++)
        send_item(stage, sales->topic, item, "{}");
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));

    struct shop shop = {.pipeline = leat_pipeline_new(NULL)};
    leat_stream *sold = leat_from_topic(shop.pipeline, sales->topic,
                                        LEAT_SOURCE(.columns = "item integer from $key"));
    leat_stream *prices = leat_from_topic(
        shop.pipeline, stage->topic,
        LEAT_SOURCE(.columns = "item integer from $key, price integer", .tombstones = true));
    leat_for_each(leat_table_join(leat_key_by(sold, "item"), leat_key_by(prices, "item"),
                                  LEAT_JOIN(.kind = LEAT_LEFT_JOIN)),
                  check_sale, &shop);
    struct test_folder folder = test_folder();
    const leat_job *job =
        LEAT_JOB(.name = as_job ? stage->group : NULL, .brokers = stage_brokers(),
                 .folder = folder.path, .parallelism = parallelism, .epoch_ms = 10);
    ck_assert_msg(leat_run(shop.pipeline, job, &stage->err) == LEAT_STOPPED, "%s",
                  stage->err.message);
    ck_assert_int_eq(shop.joined, ITEMS);
    ck_assert_int_eq(shop.wrong, 0);
    leat_pipeline_free(shop.pipeline);
    stage_close(sales);
    stage_close(stage);
}

START_TEST(a_job_loads_its_table_before_it_joins)
{
    sell(true, 1);
    sell(true, 2);
}
END_TEST

START_TEST(a_run_without_a_name_does_too)
{
    sell(false, 1);
    sell(false, 2);
}
END_TEST

TEST_SUITE(tables, a_job_loads_its_table_before_it_joins, a_run_without_a_name_does_too);
