/* The mean and the maximum temperature of each sensor in each minute. Readings may come up to ten
 * seconds out of order. FILE has the columns sensor, at and celsius, as CSV or JSON.
 *
 *     sensor_temperature FILE */
#include <leat/stream.h>

#include <stdio.h>

static void summarise(leat_pipeline *pipeline, const char *path)
{
    leat_source *source = LEAT_SOURCE(.columns = "sensor text, at timestamp, celsius double",
                                      .time = "at", .max_delay_ms = LEAT_SECONDS(10));
    leat_stream *sensors = leat_key_by(leat_from_files(pipeline, path, source, NULL), "sensor");
    leat_stream *minutes = leat_window(sensors, LEAT_WINDOW(.size_ms = LEAT_SECONDS(60)));
    leat_print(leat_aggregate(minutes, "mean(celsius) as mean, max(celsius) as max"), NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: sensor_temperature FILE\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    summarise(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
