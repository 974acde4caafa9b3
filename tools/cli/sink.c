#include "tools/cli/sink.h"

#include "client/format/json_write.h"
#include "client/format/timestamp.h"
#include "common/base/arena.h"
#include "common/base/error.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/shell.h"
#include "tools/cli/signals.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

struct sink sink_open(bool json, const char *command)
{
    return (struct sink){
        .json = json, .command = command, .escapes = command == NULL && isatty(STDOUT_FILENO)};
}

void sink_close(struct sink *sink)
{
    buffer_free(&sink->text);
}

static void put_headers(struct buffer *out, const leat_record *record)
{
    buffer_u8(out, '[');
    for (size_t i = 0; i < record->header_count; i++) {
        buffer_text(out, i == 0 ? "{\"name\":" : ",{\"name\":");
        render_json(out, record->headers[i].name);
        buffer_text(out, ",\"value\":");
        render_json(out, record->headers[i].value);
        buffer_u8(out, '}');
    }
    buffer_u8(out, ']');
}

/* Null for a record that has no time. */
static leat_bytes time_of(const leat_record *record, char text[TIMESTAMP_TEXT_BYTES])
{
    return leat_str(record->time_ms == -1 ? NULL : timestamp_format(record->time_ms, text));
}

static void put_json(struct buffer *out, const leat_record *record)
{
    char time[TIMESTAMP_TEXT_BYTES];
    buffer_text(out, "{\"topic\":");
    json_write_string(out, leat_str(record->topic));
    buffer_text(out, ",\"partition\":");
    json_write_integer(out, record->partition);
    buffer_text(out, ",\"offset\":");
    json_write_integer(out, record->offset);
    buffer_text(out, ",\"time\":");
    json_write_string(out, time_of(record, time));
    buffer_text(out, ",\"time_ms\":");
    json_write_integer(out, record->time_ms);
    buffer_text(out, ",\"key\":");
    render_json(out, record->key);
    buffer_text(out, ",\"headers\":");
    put_headers(out, record);
    buffer_text(out, ",\"value\":");
    render_json(out, record->value);
    buffer_u8(out, '}');
}

static void put_line(struct sink *sink, const leat_record *record)
{
    if (sink->json)
        put_json(&sink->text, record);
    else if (sink->escapes)
        render_visible(&sink->text, record->value);
    else
        buffer_put(&sink->text, record->value.data, record->value.size);
    buffer_u8(&sink->text, '\n');
}

static leat_status print_records(struct sink *sink, const leat_record *records, size_t count,
                                 size_t *done, leat_error *err)
{
    size_t line_ends[SINK_MAX_RECORDS];
    sink->text.size = 0;
    for (size_t i = 0; i < count; i++) {
        put_line(sink, &records[i]);
        line_ends[i] = sink->text.size;
    }
    size_t written;
    leat_status status = output_write(buffer_bytes(&sink->text), &written, err);
    while (*done < count && line_ends[*done] <= written)
        ++*done;
    return status;
}

static int64_t size_or_null(leat_bytes bytes)
{
    return bytes.data == NULL ? -1 : (int64_t)bytes.size;
}

static leat_status run_for_record(struct sink *sink, const leat_record *record, leat_error *err)
{
    struct arena arena = {0};
    struct buffer headers = {0};
    char time[TIMESTAMP_TEXT_BYTES];
    put_headers(&headers, record);
    const struct shell_variable variables[] = {
        {"TOPIC", leat_str(record->topic)},
        {"PARTITION", arena_format(&arena, "%d", record->partition)},
        {"OFFSET", arena_format(&arena, "%" PRId64, record->offset)},
        {"TIME", time_of(record, time)},
        {"TIME_MS", arena_format(&arena, "%" PRId64, record->time_ms)},
        {"KEY", record->key},
        {"KEY_BYTES", arena_format(&arena, "%" PRId64, size_or_null(record->key))},
        {"VALUE_BYTES", arena_format(&arena, "%" PRId64, size_or_null(record->value))},
        {"HEADERS", buffer_bytes(&headers)},
    };
    sink->text.size = 0;
    if (sink->json)
        put_line(sink, record);
    struct shell_job job = {
        .command = sink->command,
        .input = sink->json ? buffer_bytes(&sink->text) : record->value,
        .prefix = RECORD_VARIABLE_PREFIX,
        .variables = variables,
        .variable_count = COUNT_OF(variables),
    };
    leat_error cause;
    leat_status status = shell_run(&job, &cause);
    buffer_free(&headers);
    arena_free(&arena);
    if (status == LEAT_OK)
        return LEAT_OK;
    /* Ctrl-C reaches the command too, and that is no failure of its own. */
    return error_set(err, signals_received() != 0 ? LEAT_STOPPED : status,
                     "stopped at offset %" PRId64 " of topic '%s', partition %d: %s",
                     record->offset, record->topic, record->partition, cause.message);
}

leat_status sink_deliver(struct sink *sink, const leat_record *records, size_t count, size_t *done,
                         leat_error *err)
{
    ASSERT(count <= SINK_MAX_RECORDS);
    *done = 0;
    if (sink->command == NULL)
        return print_records(sink, records, count, done, err);
    for (; *done < count; ++*done)
        LEAT_TRY(run_for_record(sink, &records[*done], err));
    return LEAT_OK;
}

bool sink_is_abandoned(const struct sink *sink)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return sink->command == NULL && poll(&output, 1, 0) > 0;
}

bool sink_may_reach_terminal(void)
{
    struct stat about;
    return isatty(STDOUT_FILENO) || fstat(STDOUT_FILENO, &about) != 0 || S_ISFIFO(about.st_mode) ||
           S_ISSOCK(about.st_mode);
}
