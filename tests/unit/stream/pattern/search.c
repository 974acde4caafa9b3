#include "tests/unit/stream/pattern/search.h"

#include <inttypes.h>
#include <stdlib.h>

static bool has_letter(void *context, const leat_row *row, const leat_match *so_far,
                       leat_scope *scope)
{
    (void)so_far;
    leat_bytes letters = leat_get_bytes(row, "is");
    if (memchr(letters.data, '!', letters.size) != NULL)
        leat_fail(scope, "it shouts");
    return memchr(letters.data, *(const char *)context, letters.size) != NULL;
}

leat_pattern *step(struct rig *rig, char letter)
{
    static char alphabet[] = "abcdefghijklmnopqrstuvwxyz";
    return leat_pattern_step(rig->pipeline, (char[]){letter, '\0'}, has_letter,
                             &alphabet[letter - 'a']);
}

leat_stream *events(struct rig *rig, int64_t delay_ms)
{
    const leat_source *source = LEAT_SOURCE(.columns = "k text, t integer, is text", .time = "t",
                                            .max_delay_ms = delay_ms, .in_order = delay_ms == 0);
    return leat_key_by(leat_from_topic(rig->pipeline, "events", source), "k");
}

static void show(const leat_match *match, const char *outcome, leat_scope *scope)
{
    struct buffer text = {0};
    for (int64_t i = 0; i < (int64_t)leat_match_count(match, NULL); i++)
        buffer_format(&text, "%s%" PRId64 " ", leat_match_step(match, i),
                      leat_row_time(leat_match_row(match, NULL, i)));
    buffer_text(&text, outcome);
    LEAT_EMIT(scope, leat_text(buffer_bytes(&text)));
    buffer_free(&text);
}

void show_match(void *context, const leat_match *match, leat_scope *scope)
{
    (void)context;
    show(match, "", scope);
}

void show_timeout(void *context, const leat_match *match, leat_scope *scope)
{
    (void)context;
    show(match, "timeout ", scope);
}

static void add_time(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    if (leat_row_time(row) < leat_watermark(scope))
        ck_abort_msg("a match of %" PRId64 " is behind the watermark", leat_row_time(row));
    struct buffer text = {0};
    leat_bytes match = leat_get_bytes(row, "match");
    buffer_format(&text, "%.*s@%" PRId64, BYTES_ARG(match), leat_row_time(row));
    LEAT_EMIT(scope, leat_text(buffer_bytes(&text)));
    buffer_free(&text);
}

leat_stream *with_times(leat_stream *matches)
{
    return leat_map(matches, NULL, add_time, NULL);
}

leat_stream *find(leat_stream *input, const leat_pattern *pattern, const leat_find_options *options)
{
    leat_find_options all = options == NULL ? *LEAT_FIND() : *options;
    all.columns = "match text";
    all.on_match = all.on_match == NULL ? show_match : all.on_match;
    return with_times(leat_name(leat_find(input, pattern, &all), "find"));
}

void play(struct rig *rig, const char *story)
{
    while (*story != '\0') {
        int letters = (int)strcspn(story, "0123456789");
        char *end;
        long time_ms = strtol(story + letters, &end, 10);
        rig_send(rig, "events", "{'k': 'k', 't': %ld, 'is': '%.*s'}", time_ms, letters, story);
        story = end + strspn(end, " ");
    }
}
