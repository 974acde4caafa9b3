/* Reading a task's epoch log. */
#pragma once

#include "client/stream/job/entry.h"
#include "client/stream/job/fragment.h"
#include "client/stream/job/inquiry.h"
#include "client/stream/job/scanner.h"

/* Zero is ready for one reading. It must not move. */
struct logbook {
    int64_t end_offset;
    int64_t manifest_offset; /* Of the entry that has it, or LEAT_NO_OFFSET if there is none. */
    struct manifest manifest;
    VECTOR(leat_bytes) entries; /* Those of the epochs after the manifest's, in order. */

    enum {
        LOGBOOK_END,
        LOGBOOK_START,
        LOGBOOK_READ
    } phase;
    int64_t start_offset;
    int64_t from_offset;
    uint64_t last_epoch;
    struct inquiry inquiry;
    struct scanner scanner;
    struct assembler assembler;
};

/* Finds the last manifest, and the entries after it. It reads back from the end, so the log's age
 * costs nothing. With `fenced` it waits for open transactions to be decided. */
MUST_USE leat_status logbook_read_last(struct logbook *book, leat_client *client, const char *topic,
                                       uint32_t task, bool fenced, struct moment *moment,
                                       leat_error *err);
/* Finds the first manifest from an offset on. */
MUST_USE leat_status logbook_read_first(struct logbook *book, leat_client *client,
                                        const char *topic, uint32_t task, int64_t offset,
                                        struct moment *moment, leat_error *err);
/* Leaves it zero. */
void logbook_free(struct logbook *book);
