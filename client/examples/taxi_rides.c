/* How long each taxi ride took, from its start and its end, which may come in either order. A ride
 * whose other event is still missing after two hours is given with no duration. FILE has the
 * columns ride, event ("start" or "end") and at.
 *
 *     taxi_rides FILE */
#include <leat/stream.h>

#include <stdio.h>

#define PATIENCE_MS LEAT_SECONDS(7200)

static void pair_up(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    bool is_start = leat_bytes_is(leat_get_bytes(row, "event"), "start");
    const char *other_event = is_start ? "end" : "start";
    int64_t at_ms = leat_row_time(row);
    leat_value other = leat_state_get(scope, other_event);
    if (other.type == LEAT_NULL) {
        leat_state_set(scope, is_start ? "start" : "end", leat_timestamp(at_ms));
        leat_timer_set(scope, LEAT_EVENT_TIME, at_ms + PATIENCE_MS, 0);
        return;
    }
    int64_t duration_ms = is_start ? other.integer - at_ms : at_ms - other.integer;
    LEAT_EMIT(scope, leat_get(row, "ride"), leat_decimal(duration_ms, 3));
    leat_state_clear(scope, other_event);
    leat_timer_cancel(scope, LEAT_EVENT_TIME, other.integer + PATIENCE_MS, 0);
}

static void give_up(void *context, const leat_row *key, const leat_timer *timer, leat_scope *scope)
{
    (void)context, (void)timer;
    LEAT_EMIT(scope, leat_get(key, "ride"), leat_null());
    leat_state_clear(scope, "start");
    leat_state_clear(scope, "end");
}

static void time_rides(leat_pipeline *pipeline, const char *path)
{
    leat_source *source = LEAT_SOURCE(.columns = "ride integer, event text, at timestamp",
                                      .time = "at", .max_delay_ms = LEAT_SECONDS(600));
    leat_stream *rides = leat_key_by(leat_from_files(pipeline, path, source, NULL), "ride");
    leat_processor *pairing = LEAT_PROCESSOR(.columns = "ride integer, seconds decimal(3)",
                                             .state = "start timestamp, end timestamp",
                                             .on_row = pair_up, .on_timer = give_up);
    leat_print(leat_process(rides, pairing), NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: taxi_rides FILE\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    time_rides(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
