/* Finds, for each device, "A with X > 0 and B with Y = 10, in either order, then 5 to 15 seconds
 * later C with Z < 5", all within a minute. FILE has the columns device, at, kind, x, y and z.
 *
 *     abc_pattern FILE */
#include <leat/stream.h>

#include <stdio.h>

/* Gives the column of a row of that kind, and false if it is of another or the value is null. */
static bool read_as(const leat_row *row, uint8_t kind, const char *column, int64_t *number)
{
    leat_bytes text = leat_get_bytes(row, "kind");
    *number = leat_get_integer(row, column);
    return text.size == 1 && text.data[0] == kind && leat_get(row, column).type != LEAT_NULL;
}

static bool is_a(void *context, const leat_row *row, const leat_match *so_far, leat_scope *scope)
{
    (void)context, (void)so_far, (void)scope;
    int64_t x;
    return read_as(row, 'A', "x", &x) && x > 0;
}

static bool is_b(void *context, const leat_row *row, const leat_match *so_far, leat_scope *scope)
{
    (void)context, (void)so_far, (void)scope;
    int64_t y;
    return read_as(row, 'B', "y", &y) && y == 10;
}

static bool is_c(void *context, const leat_row *row, const leat_match *so_far, leat_scope *scope)
{
    (void)context, (void)so_far, (void)scope;
    int64_t z;
    return read_as(row, 'C', "z", &z) && z < 5;
}

static void report(void *context, const leat_match *match, leat_scope *scope)
{
    (void)context;
    const leat_row *a = leat_match_row(match, "a", 0);
    const leat_row *b = leat_match_row(match, "b", 0);
    const leat_row *c = leat_match_row(match, "c", 0);
    LEAT_EMIT(scope, leat_get(a, "device"), leat_get(a, "at"), leat_get(b, "at"),
              leat_get(c, "at"));
}

static void find_matches(leat_pipeline *pipeline, const char *path)
{
    leat_pattern *a = leat_pattern_step(pipeline, "a", is_a, NULL);
    leat_pattern *b = leat_pattern_step(pipeline, "b", is_b, NULL);
    leat_pattern *c = leat_pattern_step(pipeline, "c", is_c, NULL);
    leat_pattern *both = leat_pattern_any_order(LEAT_PATTERNS(a, b), NULL);
    leat_pattern *all = leat_pattern_then(both, c, LEAT_GAP(.min_ms = 5000, .max_ms = 15000));

    leat_source *source =
        LEAT_SOURCE(.columns = "device text, at timestamp, kind text, x int, y int, z int",
                    .time = "at", .max_delay_ms = LEAT_SECONDS(5));
    leat_stream *devices = leat_key_by(leat_from_files(pipeline, path, source, NULL), "device");
    leat_find_options *search =
        LEAT_FIND(.columns = "device text, a timestamp, b timestamp, c timestamp",
                  .on_match = report, .within_ms = LEAT_SECONDS(60));
    leat_print(leat_find(devices, all, search), NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: abc_pattern FILE\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    find_matches(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
