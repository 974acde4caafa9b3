/* The three hashtags that were used most in the last ten minutes, every five. FILE has the columns
 * at and text.
 *
 *     trending_hashtags FILE */
#include <leat/stream.h>

#include <ctype.h>
#include <stdio.h>

/* A tag runs to the first ASCII character that is not a letter, a digit or _. */
static bool is_in_tag(uint8_t byte)
{
    return byte >= 0x80 || isalnum(byte) || byte == '_';
}

static void find_tags(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_bytes text = leat_get_bytes(row, "text");
    for (size_t start = 0, end; start < text.size; start = end) {
        for (end = start + 1; end < text.size && is_in_tag(text.data[end]);)
            end++;
        leat_bytes tag = {text.data + start, end - start};
        if (tag.data[0] == '#' && tag.size > 1)
            LEAT_EMIT(scope, leat_text(tag));
    }
}

static void rank_tags(leat_pipeline *pipeline, const char *path)
{
    leat_source *source = LEAT_SOURCE(.columns = "at timestamp, text text", .time = "at",
                                      .max_delay_ms = LEAT_SECONDS(30));
    leat_stream *posts = leat_from_files(pipeline, path, source, NULL);
    leat_stream *tags = leat_flat_map(posts, "tag text", find_tags, NULL);
    leat_stream *recent =
        leat_window(tags, LEAT_WINDOW(.size_ms = LEAT_SECONDS(600), .slide_ms = LEAT_SECONDS(300)));
    leat_print(leat_aggregate(recent, "most_frequent(tag, 3) as trending"), NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: trending_hashtags FILE\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    rank_tags(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
