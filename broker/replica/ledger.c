#include "broker/replica/ledger.h"

#include "broker/shard.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"
#include "common/wire/record.h"

#include <inttypes.h>
#include <stdlib.h>

#define REPLAY_CHUNK_BYTES ((size_t)1 << 20)

struct write {
    struct list link;
    struct partition *partition;
    struct log_policy policy;
    struct buffer batch;
    struct batch_header header;
    struct append_outcome outcome;
    ledger_done *done;
    void *context;
};

/* The journal makes writes durable in order, so only the oldest has to be watched. */
struct ledger {
    struct broker *broker;
    struct list unwritten;
    struct list uncommitted;
    struct retry retry;
    struct waiter waiter;
    struct watch watch;
    bool settling; /* It is watching, or its task is queued or running. */
};

static void free_write(struct write *write)
{
    partition_release(write->partition);
    buffer_free(&write->batch);
    free(write);
}

static struct write *oldest_uncommitted(const struct ledger *ledger)
{
    return list_is_empty(&ledger->uncommitted)
               ? NULL
               : CONTAINER_OF(ledger->uncommitted.next, struct write, link);
}

static void watch_oldest(struct ledger *ledger)
{
    const struct write *write = oldest_uncommitted(ledger);
    ledger->settling = write != NULL;
    if (write != NULL)
        watch_start(&ledger->watch, &ledger->waiter, write->partition,
                    (struct watch_goal){.high_watermark = write->outcome.next_offset,
                                        .leader_epoch = write->outcome.leader_epoch});
}

static void settle(struct task *task)
{
    struct ledger *ledger = CONTAINER_OF(task, struct ledger, waiter.task);
    watch_end(&ledger->watch);
    waiter_rearm(&ledger->waiter);
    if (ledger->broker->halted)
        return;
    struct list committed;
    list_init(&committed);
    for (const struct write *write;
         (write = oldest_uncommitted(ledger)) != NULL &&
         partition_view(write->partition).bounds.durable_end >= write->outcome.next_offset;)
        list_push(&committed, list_pop(&ledger->uncommitted));
    watch_oldest(ledger);
    LIST_EACH (link, &committed) {
        struct write *write = CONTAINER_OF(link, struct write, link);
        if (write->done != NULL)
            write->done(write->context, write->outcome.error, write->outcome.base_offset);
        free_write(write);
    }
}

static void write_pending(struct retry *retry)
{
    struct ledger *ledger = CONTAINER_OF(retry, struct ledger, retry);
    struct broker *broker = ledger->broker;
    while (!list_is_empty(&ledger->unwritten)) {
        struct write *write = CONTAINER_OF(ledger->unwritten.next, struct write, link);
        leat_error err;
        write->outcome =
            partition_append(write->partition, &write->policy, (struct append_terms){0},
                             write->batch.data, &write->header, clock_wall_ms(broker->clock), &err);
        if (write->outcome.blocked) {
            shard_retry_later(&broker->shards[0], retry);
            break;
        }
        if (write->outcome.error != KAFKA_NONE)
            LOG_ERROR(broker->logger, "cannot store the broker's own records: %s", err.message);
        buffer_free(&write->batch);
        list_push(&ledger->uncommitted, list_pop(&ledger->unwritten));
    }
    shard_commit_soon(&broker->shards[0]);
    if (!ledger->settling)
        watch_oldest(ledger);
}

struct ledger *ledger_new(struct broker *broker)
{
    struct ledger *ledger = NEW(struct ledger);
    ledger->broker = broker;
    list_init(&ledger->unwritten);
    list_init(&ledger->uncommitted);
    ledger->retry.run = write_pending;
    ledger->waiter.task.run = settle;
    ledger->waiter.loop = broker->control;
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (ledger == NULL)
        return;
    watch_end(&ledger->watch);
    list_remove(&ledger->retry.link);
    for (struct list *link; (link = list_pop(&ledger->unwritten)) != NULL ||
                            (link = list_pop(&ledger->uncommitted)) != NULL;)
        free_write(CONTAINER_OF(link, struct write, link));
    free(ledger);
}

void ledger_append(struct ledger *ledger, struct partition *partition,
                   const struct topic_config *config, const struct ledger_record *records,
                   size_t count, ledger_done *done, void *context)
{
    ASSERT(count > 0);
    struct broker *broker = ledger->broker;
    struct buffer encoded = {0};
    for (size_t i = 0; i < count; i++)
        record_write(&encoded, &(struct record){.offset_delta = (int32_t)i,
                                                .key = records[i].key,
                                                .value = records[i].value});
    int64_t now_ms = clock_wall_ms(broker->clock);
    struct write *write = NEW(struct write);
    *write = (struct write){.partition = partition_retain(partition),
                            .policy = partition_policy(config, true),
                            .done = done,
                            .context = context,
                            .header = {.last_offset_delta = (int32_t)count - 1,
                                       .base_time_ms = now_ms,
                                       .max_time_ms = now_ms,
                                       .producer_id = -1,
                                       .producer_epoch = -1,
                                       .base_sequence = -1,
                                       .count = (int32_t)count}};
    struct compressor unused = {0};
    batch_build(&write->batch, &write->header, buffer_bytes(&encoded), &unused,
                COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&unused);
    buffer_free(&encoded);
    list_push(&ledger->unwritten, &write->link);
    if (!list_is_linked(&ledger->retry.link) && !broker->halted)
        write_pending(&ledger->retry);
}

struct replay {
    ledger_visit *visit;
    void *context;
    struct log_read read;
    struct compressor compressor;
    struct buffer plain;
};

static leat_status replay_batches(struct replay *replay, leat_bytes batches, leat_error *err)
{
    while (batches.size > 0) {
        struct batch_header header;
        LEAT_TRY(batch_read_header(batches, &header, err));
        leat_bytes records;
        LEAT_TRY(batch_records(batches.data, &header, &replay->compressor, INT32_MAX,
                               &replay->plain, &records, err));
        for (int32_t i = 0; i < header.count; i++) {
            struct record record;
            if (!record_read(&records, &record))
                return error_set(err, LEAT_CORRUPT,
                                 "the batch at offset %" PRId64 " has a malformed record",
                                 header.base_offset);
            struct ledger_entry entry = {header.base_offset + record.offset_delta,
                                         header.leader_epoch, record_time_ms(&header, &record),
                                         record.key, record.value};
            if (entry.offset >= replay->read.offset)
                LEAT_TRY(replay->visit(replay->context, &entry, err));
        }
        replay->read.offset = batch_next_offset(&header);
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    return LEAT_OK;
}

leat_status ledger_replay(struct partition *partition, ledger_visit *visit, void *context,
                          leat_error *err)
{
    struct log_bounds bounds = partition_view(partition).bounds;
    struct replay replay = {.visit = visit,
                            .context = context,
                            .read = {.offset = bounds.start,
                                     .limit = bounds.durable_end,
                                     .max_bytes = REPLAY_CHUNK_BYTES,
                                     .at_least_one = true}};
    leat_status status = LEAT_OK;
    for (struct log_batches batches = {.more = true}; status == LEAT_OK && batches.more;) {
        status = log_read(partition_log(partition), &replay.read, &batches, err);
        if (status == LEAT_OK)
            status = replay_batches(&replay, batches.bytes, err);
        log_batches_free(&batches);
    }
    compressor_free(&replay.compressor);
    buffer_free(&replay.plain);
    return status;
}
