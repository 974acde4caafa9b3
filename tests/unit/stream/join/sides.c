#include "tests/unit/stream/join/sides.h"

#include <inttypes.h>

leat_stream *side(struct rig *rig, const char *topic, int64_t delay_ms)
{
    const leat_source *source = LEAT_SOURCE(.columns = "k text, t integer, v integer", .time = "t",
                                            .max_delay_ms = delay_ms, .in_order = delay_ms == 0);
    return leat_key_by(leat_from_topic(rig->pipeline, topic, source), "k");
}

void put(struct rig *rig, const char *topic, const char *key, int64_t time_ms, int value)
{
    if (key == NULL)
        rig_send(rig, topic, "{'t': %" PRId64 ", 'v': %d}", time_ms, value);
    else
        rig_send(rig, topic, "{'k': '%s', 't': %" PRId64 ", 'v': %d}", key, time_ms, value);
}

void pass_time(struct rig *rig, int64_t time_ms)
{
    put(rig, "left", "-left", time_ms, 0);
    put(rig, "right", "-right", time_ms, 0);
}

static void describe(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_bytes key = leat_get_at(row, 0).bytes;
    if (key.size > 0 && key.data[0] == '-')
        return;
    struct buffer text = {0};
    row_show(row, &text);
    buffer_format(&text, "@%" PRId64, leat_row_time(row));
    LEAT_EMIT(scope, leat_text(buffer_bytes(&text)));
    buffer_free(&text);
}

struct capture *capture_timed(struct rig *rig, leat_stream *stream)
{
    return rig_capture(rig, leat_flat_map(stream, "row text", describe, NULL));
}

static bool is_on_time(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    if (leat_row_time(row) < leat_watermark(scope))
        ck_abort_msg("a row of %" PRId64 " is behind the watermark, %" PRId64, leat_row_time(row),
                     leat_watermark(scope));
    return true;
}

struct capture *capture_joined(struct rig *rig, leat_stream *joined)
{
    return capture_timed(rig, leat_filter(leat_name(joined, "join"), is_on_time, NULL));
}
