/* Counts and sums orders by item and hour, exactly once. Kill it, and start it again anywhere.
 *
 *     hourly_sales BROKERS [PARALLELISM] */
#include <leat/stream.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    leat_job *job = LEAT_JOB(.name = "hourly-sales", .brokers = argc > 1 ? argv[1] : NULL,
                             .parallelism = argc > 2 ? (int32_t)strtol(argv[2], NULL, 10) : 1);
    leat_source *json = LEAT_SOURCE(.columns = "time timestamp, item text, quantity integer",
                                    .time = "time", .max_delay_ms = LEAT_SECONDS(5));

    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    leat_stream *items = leat_key_by(leat_from_topic(pipeline, "orders", json), "item");
    leat_stream *hours = leat_window(items, LEAT_WINDOW(.size_ms = LEAT_SECONDS(3600)));
    leat_stream *sales = leat_aggregate(hours, "count(*) as orders, sum(quantity) as sold");
    leat_to_topic(sales, "sales", NULL);

    leat_error err;
    leat_status status = leat_run(pipeline, job, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK && status != LEAT_STOPPED;
}
