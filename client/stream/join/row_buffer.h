/* Rows that an operator holds for each key, in state, in the order of their times.
 *
 *   name    a stamp's order (rows.h), then 8 bytes, big-endian, that count rows of equal order
 *   value   01 if it is flagged or else 00, its stamp, its cells (row_codec.h) */
#pragma once

#include "client/stream/data/row_codec.h"
#include "client/stream/state/sorted.h"

/* The bytes of one that is found last until the buffer is changed. */
struct held_row {
    struct stamp stamp;
    leat_bytes cells;
    bool flagged; /* The holder's own: that it has matched, say. */
};

/* Set `table`, and leave the rest zero. */
struct row_buffer {
    struct state_table *table;
    struct sorted map;
    struct sorted_item cursor;
    struct buffer name;
    struct buffer value;
};

void row_buffer_free(struct row_buffer *buffer);

/* Chooses the key for the calls that follow. Its bytes are borrowed. */
static inline void row_buffer_aim(struct row_buffer *buffer, const struct state_key *key)
{
    sorted_aim(&buffer->map, buffer->table, key);
}

/* Adds it where `place` belongs, after any other row of that place: usually it is the row's own
 * stamp. Returns whether it is now the first. */
bool row_buffer_add(struct row_buffer *buffer, const struct stamp *place,
                    const struct held_row *row);
/* With END_OF_TIME, all. */
void row_buffer_remove_before(struct row_buffer *buffer, int64_t time_ms);

/* Each puts the cursor on a row, and returns whether there is one. */
bool row_buffer_from(struct row_buffer *buffer, int64_t time_ms, struct held_row *row);
bool row_buffer_last(struct row_buffer *buffer, struct held_row *row);
bool row_buffer_next(struct row_buffer *buffer, struct held_row *row);
/* Flags the row at the cursor, which stays there. */
void row_buffer_flag(struct row_buffer *buffer);
/* The time of the first row, or END_OF_TIME. It moves the cursor. */
int64_t row_buffer_first_ms(struct row_buffer *buffer);

/* Adds it to a builder of its columns. */
size_t held_row_decode(const struct held_row *row, struct builder *builder);
