/* What is written to topics under the test driver. */
#include "client/format/excerpt.h"
#include "client/stream/run/driver.h"
#include "common/base/error.h"

#include <stdlib.h>

struct driven_output {
    record_list records;
    size_t read;
};

leat_record *driver_append_copy(leat_driver *driver, record_list *records, const char *topic,
                                const leat_record *record)
{
    struct arena *arena = &driver->arena;
    leat_header *headers = ARENA_NEW(arena, leat_header, record->header_count);
    for (size_t i = 0; i < record->header_count; i++)
        headers[i] = (leat_header){arena_copy(arena, record->headers[i].name),
                                   arena_copy(arena, record->headers[i].value)};
    leat_record *copy = VECTOR_PUSH(records);
    *copy = (leat_record){arena_copy(arena, record->key),
                          arena_copy(arena, record->value),
                          headers,
                          record->header_count,
                          record->time_ms,
                          topic,
                          (int64_t)records->count - 1,
                          .partition = record->partition};
    return copy;
}

leat_status driver_keep_record(void *task, const char *topic, const leat_record *record,
                               leat_error *err)
{
    (void)err;
    leat_driver *driver = ((struct driven_task *)task)->driver;
    struct driven_output *output = table_get(&driver->outputs, leat_str(topic));
    if (output == NULL) {
        output = ARENA_NEW(&driver->arena, struct driven_output, 1);
        leat_bytes name = arena_copy(&driver->arena, leat_str(topic));
        table_put(&driver->outputs, name, output);
        topic = (const char *)name.data;
    } else {
        topic = output->records.items[0].topic;
    }
    leat_record *copy = driver_append_copy(driver, &output->records, topic, record);
    copy->time_ms = copy->time_ms == 0 ? driver->options.now_ms : copy->time_ms;
    return LEAT_OK;
}

leat_status leat_driver_receive(leat_driver *driver, const char *topic, leat_record *record,
                                leat_error *err)
{
    struct driven_output *output = table_get(&driver->outputs, leat_str(topic));
    if (output == NULL || output->read == output->records.count)
        return error_set(err, LEAT_END, "nothing more was written to %s", EXCERPT(leat_str(topic)));
    *record = output->records.items[output->read++];
    return LEAT_OK;
}

void outputs_free(leat_driver *driver)
{
    TABLE_EACH (struct driven_output, output, &driver->outputs)
        free(output->records.items);
    table_free(&driver->outputs);
}
