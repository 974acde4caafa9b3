#include "tests/unit/stream/window/story.h"

struct story story_of(const char *columns, int64_t delay_ms)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_source *source =
        LEAT_SOURCE(.columns = columns == NULL ? "k text, t integer, v integer" : columns,
                    .time = "t", .max_delay_ms = MAX(delay_ms, 0), .in_order = delay_ms == 0);
    return (struct story){rig, leat_from_topic(rig->pipeline, "in", source), NULL};
}

void story_start(struct story *story, leat_stream *result)
{
    story->out = rig_capture(story->rig, leat_name(result, "it"));
    rig_start(story->rig, LEAT_DRIVER(.now_ms = 1000));
}

struct story story_of_windows(int64_t delay_ms, const leat_window_options *window,
                              const char *aggregates)
{
    struct story story = story_of(NULL, delay_ms);
    story_start(&story, leat_aggregate(leat_window(story.rows, window), aggregates));
    return story;
}

const char *when_row(struct story *story, const char *key, int64_t time_ms, int64_t value)
{
    rig_send(story->rig, "in", "{'k':'%s','t':%" PRId64 ",'v':%" PRId64 "}", key, time_ms, value);
    return capture_changes(story->out);
}

const char *when_waiting(struct story *story, int64_t duration_ms)
{
    rig_wait(story->rig, duration_ms);
    return capture_changes(story->out);
}

const char *when_it_ends(struct story *story)
{
    rig_finish(story->rig);
    return capture_changes(story->out);
}

const char *story_look_up(struct story *story, const char *key)
{
    leat_value value = leat_text(leat_str(key));
    return rig_look_up(story->rig, "it", &value, key == NULL ? 0 : 1);
}
