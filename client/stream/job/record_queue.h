/* Copies of records, first in and first out. Their topics are still borrowed. */
#pragma once

#include <leat/leat.h>

#include "common/base/arena.h"

/* Zero is empty. */
struct record_queue {
    struct bundle *first;
    struct bundle *last;
    struct bundle *reading;
    size_t next; /* In that. */
    size_t count;
    size_t bytes; /* In memory. */
};

void record_queue_push(struct record_queue *queue, const leat_record *record);
/* NULL if it is empty. */
const leat_record *record_queue_peek(struct record_queue *queue);
/* After a peek. The record's bytes last until the next tidy. */
void record_queue_pop(struct record_queue *queue);
void record_queue_tidy(struct record_queue *queue);
/* Leaves it empty. */
void record_queue_free(struct record_queue *queue);
