#include "client/stream/manage/epochs.h"

#include "client/core/offsets.h"
#include "client/stream/job/fragment.h"
#include "common/base/error.h"

#include <inttypes.h>

#define FIRST_WINDOW 64 /* Offsets. */
#define WINDOW_GROWTH 8

leat_status epoch_logs_open(struct epoch_logs *logs, struct desk *desk, const char *stem)
{
    *logs = (struct epoch_logs){.desk = desk, .topic = stem_topic(stem, TOPIC_EPOCHS)};
    const char *topic = logs->topic.text;
    leat_status status = desk_find(desk, topic, leat_at(LEAT_EARLIEST, 0), false, &logs->starts);
    if (status == LEAT_OK)
        status = desk_find(desk, topic, leat_at(LEAT_LATEST, 0), true, &logs->ends);
    logs->starts.count = logs->ends.count = MIN(logs->starts.count, logs->ends.count);
    return status == LEAT_NOT_FOUND ? LEAT_OK : status;
}

struct reading {
    struct assembler assembler;
    entry_visitor *visit;
    void *context;
};

static leat_status take_fragment(struct desk *desk, void *context, const leat_record *record)
{
    struct reading *reading = context;
    struct whole_message message;
    struct epoch_entry entry;
    leat_status status = assembler_add(&reading->assembler, record, &message, &desk->error);
    if (status == LEAT_OK && message.bytes.data == NULL)
        return LEAT_OK;
    if (status == LEAT_OK)
        status = epoch_entry_decode(message.bytes, &entry, &desk->error);
    if (status == LEAT_OK)
        return reading->visit(desk, reading->context, &entry, message.offset);
    return error_wrap(&desk->error, "offset %" PRId64 " of %s-%" PRId32, record->offset,
                      record->topic, record->partition);
}

static leat_status read_between(const struct epoch_logs *logs, uint32_t task, int64_t offset,
                                int64_t end_offset, entry_visitor *visit, void *context)
{
    struct reading reading = {.visit = visit, .context = context};
    offset = MAX(offset, logs->starts.items[task].offset);
    leat_status status = desk_read(logs->desk, offset_of(logs->topic.text, (int32_t)task, offset),
                                   end_offset, take_fragment, &reading);
    assembler_free(&reading.assembler);
    return status;
}

leat_status epoch_logs_read(const struct epoch_logs *logs, uint32_t task, int64_t offset,
                            entry_visitor *visit, void *context)
{
    if (task >= logs->ends.count)
        return LEAT_OK;
    /* An entry's commit may be known before its marker has been written. */
    int64_t end_offset;
    LEAT_TRY(desk_find_in(logs->desk, logs->topic.text, (int32_t)task, leat_at(LEAT_LATEST, 0),
                          false, &end_offset));
    return read_between(logs, task, offset, end_offset, visit, context);
}

leat_status epoch_logs_read_back(const struct epoch_logs *logs, uint32_t task, entry_visitor *visit,
                                 void *context, const bool *found)
{
    if (task >= logs->ends.count)
        return LEAT_OK;
    int64_t end_offset = logs->ends.items[task].offset;
    for (int64_t window = FIRST_WINDOW;; window *= WINDOW_GROWTH) {
        LEAT_TRY(read_between(logs, task, end_offset - window, end_offset, visit, context));
        if (*found || end_offset - window <= logs->starts.items[task].offset)
            return LEAT_OK;
    }
}

struct latest {
    struct task_news *news;
    struct buffer status;
};

static leat_status keep_latest(struct desk *desk, void *context, const struct epoch_entry *entry,
                               int64_t offset)
{
    (void)desk;
    (void)offset;
    struct latest *latest = context;
    latest->news->epoch = entry->epoch;
    latest->news->time_ms = entry->time_ms;
    if (entry->status.size > 0) {
        latest->news->found = true;
        latest->status.size = 0;
        buffer_put(&latest->status, entry->status.data, entry->status.size);
    }
    return LEAT_OK;
}

static leat_status read_task_news(const struct epoch_logs *logs, uint32_t task,
                                  struct task_news *news)
{
    struct desk *desk = logs->desk;
    struct latest latest = {.news = news};
    leat_status status = epoch_logs_read_back(logs, task, keep_latest, &latest, &news->found);
    if (status == LEAT_OK && news->found)
        status = task_status_decode(buffer_bytes(&latest.status), &desk->arena, &news->status,
                                    &desk->error);
    buffer_free(&latest.status);
    return status;
}

leat_status desk_read_news(struct desk *desk, struct task_news **news)
{
    const struct definition *current = desk_definition(desk);
    struct epoch_logs logs;
    *news = ARENA_NEW(&desk->arena, struct task_news, current->task_count);
    LEAT_TRY(desk_await_commits(desk));
    LEAT_TRY(epoch_logs_open(&logs, desk, generation_stem(desk->name, current->lineage).text));
    for (uint32_t task = 0; task < current->task_count; task++)
        LEAT_TRY(read_task_news(&logs, task, &(*news)[task]));
    return LEAT_OK;
}
