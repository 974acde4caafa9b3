/* Which batches of a fetch belong to aborted transactions. A broker sends them all the same, and
 * lists where each such transaction began, even if that was before the fetch. So every fetch is
 * judged by itself, and nothing is carried over a seek or a change of leader. */
#pragma once

#include "common/base/base.h"
#include "common/wire/codec.h"

/* Zero is none. A batch is known by how many bytes are left from its start on. */
struct aborted {
    VECTOR(size_t) bytes_left; /* Descending. */
    size_t next;
};

/* `batches` are whole. Their CRCs are not checked: the reader stops at a damaged one, before it
 * comes to any that the damage could have misjudged. */
struct aborted aborted_find(leat_bytes batches, struct aborted_transaction_array listed);
void aborted_free(struct aborted *aborted);

/* Batches are asked about in order. */
static inline bool aborted_includes(struct aborted *aborted, size_t bytes_left)
{
    while (aborted->next < aborted->bytes_left.count &&
           aborted->bytes_left.items[aborted->next] > bytes_left)
        aborted->next++;
    return aborted->next < aborted->bytes_left.count &&
           aborted->bytes_left.items[aborted->next] == bytes_left;
}
