#include "client/stream/job/logbook.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_WINDOW 32 /* Offsets. */
#define WINDOW_GROWTH 8
#define FETCH_BYTES ((int64_t)256 << 10)

/* Keeps the last so many. */
static void keep_entries(struct logbook *book, uint64_t count)
{
    if (count >= book->entries.count)
        return;
    size_t dropped = book->entries.count - count;
    for (size_t i = 0; i < dropped; i++)
        bytes_free(book->entries.items[i]);
    memmove(book->entries.items, book->entries.items + dropped, count * sizeof(leat_bytes));
    book->entries.count = count;
}

void logbook_free(struct logbook *book)
{
    keep_entries(book, 0);
    free(book->entries.items);
    manifest_free(&book->manifest);
    inquiry_end(&book->inquiry);
    scanner_close(&book->scanner);
    assembler_free(&book->assembler);
    *book = (struct logbook){0};
}

static leat_status read_from(struct logbook *book, leat_client *client, const char *topic,
                             uint32_t task, int64_t offset, leat_error *err)
{
    keep_entries(book, 0);
    assembler_free(&book->assembler);
    book->phase = LOGBOOK_READ;
    book->from_offset = offset;
    book->manifest_offset = LEAT_NO_OFFSET;
    book->last_epoch = 0;
    return scanner_seek(&book->scanner, client, topic, (int32_t)task, offset, FETCH_BYTES, err);
}

static leat_status take_entry(struct logbook *book, const struct whole_message *message,
                              leat_error *err)
{
    struct epoch_entry entry;
    LEAT_TRY(epoch_entry_decode(message->bytes, &entry, err));
    if (book->last_epoch != 0 && entry.epoch != book->last_epoch + 1)
        return error_set(err, LEAT_CORRUPT, "epoch %" PRIu64 " follows epoch %" PRIu64, entry.epoch,
                         book->last_epoch);
    book->last_epoch = entry.epoch;
    *VECTOR_PUSH(&book->entries) = bytes_copy(message->bytes);
    if (entry.manifest.size == 0)
        return LEAT_OK;
    manifest_free(&book->manifest);
    LEAT_TRY(manifest_decode(entry.manifest, &book->manifest, err));
    if (book->manifest.epoch > entry.epoch)
        return error_set(err, LEAT_CORRUPT, "a manifest is of a later epoch than its entry");
    book->manifest_offset = message->offset;
    keep_entries(book, entry.epoch - book->manifest.epoch);
    return LEAT_OK;
}

/* LEAT_END at the end. */
static leat_status read_record(struct logbook *book, leat_error *err)
{
    const leat_record *record;
    struct whole_message message;
    LEAT_TRY(scanner_next(&book->scanner, book->end_offset, &record, err));
    if (assembler_add(&book->assembler, record, &message, err) == LEAT_OK &&
        (message.bytes.data == NULL || take_entry(book, &message, err) == LEAT_OK))
        return LEAT_OK;
    return error_wrap(err, "offset %" PRId64 " of %s-%" PRId32, record->offset, record->topic,
                      record->partition);
}

static leat_status find_end(struct logbook *book, leat_client *client, const char *topic,
                            uint32_t task, bool stable, struct moment *moment, leat_error *err)
{
    struct question question = question_of_end(topic, (int32_t)task);
    question.stable = stable;
    if (book->phase == LOGBOOK_END) {
        LEAT_TRY(inquire(&book->inquiry, client, &question, moment, err));
        book->end_offset = book->inquiry.offset;
        book->phase = LOGBOOK_START;
    }
    return LEAT_OK;
}

static bool is_whole(const struct logbook *book)
{
    if (book->manifest_offset == LEAT_NO_OFFSET)
        return book->from_offset == 0 && book->entries.count == 0;
    return book->entries.count == book->last_epoch - book->manifest.epoch;
}

static leat_status look_further_back(struct logbook *book, leat_client *client, const char *topic,
                                     uint32_t task, leat_error *err)
{
    if (book->from_offset <= book->start_offset) {
        error_set(err, LEAT_CORRUPT,
                  "%s-%" PRIu32 " has lost the entries before offset %" PRId64
                  ", and the job needs them",
                  topic, task, book->start_offset);
        return scanner_blame_trimming(err);
    }
    int64_t window = (book->end_offset - book->from_offset) * WINDOW_GROWTH;
    return read_from(book, client, topic, task, MAX(book->start_offset, book->end_offset - window),
                     err);
}

leat_status logbook_read_last(struct logbook *book, leat_client *client, const char *topic,
                              uint32_t task, bool fenced, struct moment *moment, leat_error *err)
{
    LEAT_TRY(find_end(book, client, topic, task, !fenced, moment, err));
    if (book->phase == LOGBOOK_START) {
        struct question question = {INQUIRE_OFFSET, topic, (int32_t)task,
                                    .where = {LEAT_EARLIEST, 0}};
        LEAT_TRY(inquire(&book->inquiry, client, &question, moment, err));
        book->start_offset = book->inquiry.offset;
        LEAT_TRY(read_from(book, client, topic, task,
                           MAX(book->start_offset, book->end_offset - FIRST_WINDOW), err));
    }
    for (;;) {
        leat_status status = read_record(book, err);
        if (status == LEAT_END && is_whole(book))
            break;
        LEAT_TRY(status == LEAT_END ? look_further_back(book, client, topic, task, err) : status);
    }
    scanner_close(&book->scanner);
    return LEAT_OK;
}

leat_status logbook_read_first(struct logbook *book, leat_client *client, const char *topic,
                               uint32_t task, int64_t offset, struct moment *moment,
                               leat_error *err)
{
    /* Not the stable end: an entry's commit may be known before its marker has been written. */
    LEAT_TRY(find_end(book, client, topic, task, false, moment, err));
    if (book->phase == LOGBOOK_START)
        LEAT_TRY(read_from(book, client, topic, task, offset, err));
    while (book->manifest_offset == LEAT_NO_OFFSET) {
        leat_status status = read_record(book, err);
        if (status == LEAT_END)
            break;
        LEAT_TRY(status);
    }
    scanner_close(&book->scanner);
    return LEAT_OK;
}
