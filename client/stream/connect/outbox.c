#include "client/stream/connect/outbox.h"

#include "client/stream/flow/flow.h"
#include "common/base/crc32c.h"
#include "common/base/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *job_of(const struct outbox *outbox)
{
    const char *job = operator_settings(outbox->op)->job;
    return job == NULL ? "" : job;
}

/* A key, big-endian, in the task's own group:
 *
 *   lineage u64 | task u32 | number u64 | the job's name */
static struct state_key key_of(struct outbox *outbox, struct letter_id id)
{
    outbox->key.size = 0;
    buffer_u64(&outbox->key, id.lineage);
    buffer_u32(&outbox->key, id.task);
    buffer_u64(&outbox->key, id.number);
    buffer_text(&outbox->key, job_of(outbox));
    return state_key_in(outbox->op->state, TASK_GROUP, buffer_bytes(&outbox->key));
}

static struct letter letter_of(const struct outbox *outbox, const struct state_item *item,
                               leat_bytes *job)
{
    struct reader in = reader_of(item->key.bytes);
    struct letter letter = {.bytes = item->value};
    letter.id.lineage = reader_u64(&in, "lineage");
    letter.id.task = reader_u32(&in, "task");
    letter.id.number = reader_u64(&in, "number");
    *job = bytes_of(in.next, in.left);
    struct letter_id own = outbox_id(outbox, 0);
    letter.is_adopted = letter.id.lineage != own.lineage || letter.id.task != own.task;
    return letter;
}

void outbox_open(struct outbox *outbox, struct op *op)
{
    *outbox = (struct outbox){.op = op, .table = operator_table(op, "outbox", 0)};
    state_list(outbox->table, &outbox->items);
    for (size_t i = 0; i < outbox->items.count; i++) {
        const struct state_item *item = &outbox->items.items[i];
        leat_bytes job;
        bool is_adopted = letter_of(outbox, item, &job).is_adopted;
        if (!bytes_is(job, job_of(outbox)) || (is_adopted && op->share->index != 0))
            (void)state_remove(outbox->table, &item->key);
    }
}

void outbox_close(struct outbox *outbox)
{
    buffer_free(&outbox->key);
    free(outbox->items.items);
    free(outbox->letters.items);
}

struct letter_id outbox_id(const struct outbox *outbox, uint64_t number)
{
    return (struct letter_id){operator_settings(outbox->op)->lineage, outbox->op->share->index,
                              number};
}

void outbox_put(struct outbox *outbox, struct letter_id id, leat_bytes bytes)
{
    struct state_key key = key_of(outbox, id);
    state_put(outbox->table, &key, bytes);
    const struct flow_settings *settings = operator_settings(outbox->op);
    if (settings->witness != NULL)
        settings->witness(settings->host.context, bytes);
}

void outbox_remove(struct outbox *outbox, struct letter_id id)
{
    struct state_key key = key_of(outbox, id);
    (void)state_remove(outbox->table, &key);
}

static int compare_letters(const void *first, const void *second)
{
    const struct letter *a = first;
    const struct letter *b = second;
    const uint64_t fields[][2] = {{b->is_adopted, a->is_adopted},
                                  {a->id.lineage, b->id.lineage},
                                  {a->id.task, b->id.task},
                                  {a->id.number, b->id.number}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i][0] != fields[i][1])
            return fields[i][0] < fields[i][1] ? -1 : 1;
    return 0;
}

void outbox_list(struct outbox *outbox)
{
    state_list(outbox->table, &outbox->items);
    outbox->letters.count = 0;
    leat_bytes job;
    for (size_t i = 0; i < outbox->items.count; i++)
        *VECTOR_PUSH(&outbox->letters) = letter_of(outbox, &outbox->items.items[i], &job);
    if (outbox->letters.count > 1)
        qsort(outbox->letters.items, outbox->letters.count, sizeof(struct letter), compare_letters);
}

struct writer_name outbox_writer(const struct outbox *outbox, struct letter_id id)
{
    const char *sink = outbox->op->vertex->name;
    struct writer_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%" PRIu32,
                   id.lineage ^ (uint64_t)crc32c(0, sink, strlen(sink)) << 32, id.task);
    return name;
}
