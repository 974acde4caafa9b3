#include "client/stream/job/scanner.h"

#include "client/consumer/insider.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

leat_status scanner_seek(struct scanner *scanner, leat_client *client, const char *topic,
                         int32_t partition, int64_t offset, int64_t fetch_bytes, leat_error *err)
{
    if (scanner->consumer == NULL)
        LEAT_TRY(leat_subscribe(client, NULL,
                                LEAT_SUBSCRIPTION(.if_gone = LEAT_GONE_FAIL,
                                                  .partition_fetch_bytes = fetch_bytes,
                                                  .prefetch_bytes = 4 * fetch_bytes),
                                &scanner->consumer, err));
    size_t size = strlen(topic) + 1;
    ASSERT(size <= sizeof scanner->topic.text);
    memmove(scanner->topic.text, topic, size);
    scanner->partition = partition;
    scanner->offset = offset;
    scanner->count = scanner->next = 0;
    leat_offset place = offset_of(topic, partition, offset);
    return leat_assign(scanner->consumer, &place, 1, err);
}

static leat_status fetch(struct scanner *scanner, leat_error *err)
{
    leat_status status = leat_receive_many(scanner->consumer, 0, scanner->records, SCANNER_RECORDS,
                                           &scanner->count, err);
    scanner->next = 0;
    if (status == LEAT_OUT_OF_RANGE) {
        error_set(err, LEAT_CORRUPT,
                  "offset %" PRId64 " of %s-%" PRId32 " is gone, and the job needs it",
                  scanner->offset, scanner->topic.text, scanner->partition);
        return scanner_blame_trimming(err);
    }
    /* The broker that was asked may not have heard of a new topic. The consumer goes on asking. */
    if (status != LEAT_TIMEOUT && status != LEAT_NOT_FOUND)
        return status;
    scanner->offset =
        MAX(scanner->offset,
            consumer_gauge(scanner->consumer, scanner->topic.text, scanner->partition).position);
    return LEAT_OK;
}

leat_status scanner_next(struct scanner *scanner, int64_t end_offset, const leat_record **record,
                         leat_error *err)
{
    if (scanner->next == scanner->count && scanner->offset < end_offset)
        LEAT_TRY(fetch(scanner, err));
    if (scanner->next < scanner->count)
        scanner->offset = scanner->records[scanner->next].offset;
    if (scanner->offset >= end_offset)
        return LEAT_END;
    if (scanner->next == scanner->count)
        return LEAT_AGAIN;
    *record = &scanner->records[scanner->next++];
    scanner->offset++;
    return LEAT_OK;
}

void scanner_close(struct scanner *scanner)
{
    leat_consumer_close(scanner->consumer);
    scanner->consumer = NULL;
}

leat_status scanner_blame_trimming(leat_error *err)
{
    err->kafka_code = KAFKA_OFFSET_OUT_OF_RANGE;
    return err->status;
}

bool scanner_doubts(leat_error *last, const leat_error *err)
{
    if (err->status != LEAT_CORRUPT || err->kafka_code != KAFKA_OFFSET_OUT_OF_RANGE)
        return false;
    bool is_new = strcmp(last->message, err->message) != 0;
    *last = *err;
    return is_new;
}
