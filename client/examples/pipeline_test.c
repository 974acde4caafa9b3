/* A unit test of a pipeline, with no broker and no waiting. It exits with 0 if the test passes.
 *
 *     pipeline_test */
#include <leat/stream.h>

#include <stdio.h>

/* What is tested. The real program would call this too, and then leat_run(). */
static void count_clicks(leat_pipeline *pipeline)
{
    leat_source *source = LEAT_SOURCE(.columns = "page text", .max_delay_ms = LEAT_SECONDS(5),
                                      .idle_ms = LEAT_SECONDS(30));
    leat_stream *pages = leat_key_by(leat_from_topic(pipeline, "clicks", source), "page");
    leat_stream *minutes = leat_window(pages, LEAT_WINDOW(.size_ms = LEAT_SECONDS(60)));
    leat_to_topic(leat_aggregate(minutes, "count(*) as clicks"), "counts",
                  LEAT_SINK(.value = "page, clicks"));
}

static leat_status click(leat_driver *driver, int64_t second, leat_error *err)
{
    leat_record record = {.value = leat_str("{\"page\": \"home\"}"),
                          .time_ms = LEAT_SECONDS(second)};
    return leat_driver_send(driver, "clicks", &record, err);
}

/* That the next result is this one, or with "" that there is none. */
static leat_status expect(leat_driver *driver, const char *wanted, leat_error *err)
{
    leat_record record;
    leat_status status = leat_driver_receive(driver, "counts", &record, err);
    if (status != LEAT_OK && status != LEAT_END)
        return status;
    leat_bytes got = status == LEAT_OK ? record.value : leat_str("");
    if (leat_bytes_is(got, wanted))
        return LEAT_OK;
    snprintf(err->message, sizeof err->message, "expected '%s', and got '%.*s'", wanted,
             (int)got.size, (const char *)got.data);
    return LEAT_INVALID;
}

static leat_status test(leat_driver *driver, leat_error *err)
{
    /* A click that is a little out of order counts, even after a restart with more tasks. */
    LEAT_TRY(click(driver, 10, err));
    LEAT_TRY(click(driver, 62, err));
    LEAT_TRY(leat_driver_restart(driver, NULL, 4, err));
    LEAT_TRY(click(driver, 59, err));
    LEAT_TRY(expect(driver, "", err));

    /* The first minute is given once time is five seconds past its end. */
    LEAT_TRY(click(driver, 65, err));
    LEAT_TRY(expect(driver, "{\"page\":\"home\",\"clicks\":2}", err));

    /* The last appears although no more clicks come. */
    LEAT_TRY(click(driver, 70, err));
    LEAT_TRY(leat_driver_wait(driver, LEAT_SECONDS(300), err));
    return expect(driver, "{\"page\":\"home\",\"clicks\":3}", err);
}

int main(void)
{
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    count_clicks(pipeline);
    leat_driver *driver = NULL;
    leat_error err;
    leat_status status = leat_driver_open(pipeline, NULL, &driver, &err);
    if (status == LEAT_OK)
        status = test(driver, &err);
    puts(status == LEAT_OK ? "passed" : err.message);
    leat_driver_close(driver);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
