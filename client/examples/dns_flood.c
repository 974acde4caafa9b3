/* Alerts when one top-level domain is asked for more than 100 times in a minute, judged every ten
 * seconds. It reads a resolver's log from a socket, as lines of JSON with the fields at and name.
 *
 *     dns_flood HOST:PORT */
#include <leat/stream.h>

#include <ctype.h>
#include <stdio.h>

#define QUERIES_MAX 100
#define LABEL_MAX_BYTES 63

/* "Example.COM." gives "com". */
static void find_domain(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_bytes name = leat_get_bytes(row, "name");
    size_t end = name.size > 0 && name.data[name.size - 1] == '.' ? name.size - 1 : name.size;
    size_t start = end;
    while (start > 0 && name.data[start - 1] != '.')
        start--;
    uint8_t label[LABEL_MAX_BYTES];
    if (end - start > sizeof label) {
        leat_fail(scope, "a label is longer than %zu bytes", sizeof label);
        return;
    }
    for (size_t i = start; i < end; i++)
        label[i - start] = (uint8_t)tolower(name.data[i]);
    LEAT_EMIT(scope, leat_text((leat_bytes){label, end - start}));
}

static bool is_flood(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)scope;
    return leat_get_integer(row, "queries") > QUERIES_MAX;
}

static void report(void *context, const leat_bad_row *row)
{
    (void)context;
    fprintf(stderr, "skipped line %lld: %s\n", (long long)row->offset, row->cause);
}

static void watch(leat_pipeline *pipeline, const char *address)
{
    /* With idle_ms, the last windows close even if the resolver falls silent. */
    leat_source *source =
        LEAT_SOURCE(.format = LEAT_FORMAT_JSON, .columns = "at timestamp, name text", .time = "at",
                    .max_delay_ms = LEAT_SECONDS(2), .idle_ms = LEAT_SECONDS(30));
    leat_stream *queries = leat_from_socket(pipeline, address, source, NULL);
    leat_stream *domains = leat_key_by(leat_map(queries, "tld text", find_domain, NULL), "tld");
    leat_stream *minutes = leat_window(
        domains, LEAT_WINDOW(.size_ms = LEAT_SECONDS(60), .slide_ms = LEAT_SECONDS(10)));
    leat_print(leat_filter(leat_aggregate(minutes, "count(*) as queries"), is_flood, NULL), NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: dns_flood HOST:PORT\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline =
        leat_pipeline_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP, .on_bad_row = report));
    watch(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
