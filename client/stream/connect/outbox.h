/* Output that waits in a sink's state until its epoch is committed and it has been delivered.
 * A writer is one task of one lineage. When tasks are dealt anew, the first task of the sink adopts
 * what the old writers left. What another job left, in a snapshot that this one started from, is
 * that job's to deliver. */
#pragma once

#include "client/stream/flow/operator.h"

/* Of one letter. It leaves room for a header and the row that passes it. */
#define LETTER_MAX_BYTES (STATE_VALUE_MAX_BYTES / 2)

struct letter_id {
    uint64_t lineage;
    uint32_t task;
    uint64_t number;
};

struct letter {
    struct letter_id id;
    bool is_adopted;
    leat_bytes bytes; /* They last until it is put or removed. */
};

struct outbox {
    struct op *op;
    struct state_table *table;
    struct buffer key;
    item_list items;
    VECTOR(struct letter) letters;
};

void outbox_open(struct outbox *outbox, struct op *op);
/* Harmless on zero. */
void outbox_close(struct outbox *outbox);

/* The letter of that number from this task. */
struct letter_id outbox_id(const struct outbox *outbox, uint64_t number);
/* The bytes count as the epoch's output, so this is not for the `committed` hook. */
void outbox_put(struct outbox *outbox, struct letter_id id, leat_bytes bytes);
void outbox_remove(struct outbox *outbox, struct letter_id id);
/* Fills in `letters`: the adopted first, and each writer's by number. */
void outbox_list(struct outbox *outbox);

/* Names the writer for this sink and no other: 16 hex digits, a dash and the task. */
struct writer_name {
    char text[32];
};
struct writer_name outbox_writer(const struct outbox *outbox, struct letter_id id);
