#include "client/consumer/aborted.h"

#include "common/base/table.h"
#include "common/wire/marker.h"

#include <stdlib.h>

static int compare_starts(const void *a, const void *b)
{
    const struct aborted_transaction *first = a;
    const struct aborted_transaction *second = b;
    return (first->first_offset > second->first_offset) -
           (first->first_offset < second->first_offset);
}

static leat_bytes key_of(const int64_t *producer_id)
{
    return bytes_of(producer_id, sizeof *producer_id);
}

/* Compaction may have left only the header of a marker. */
static bool ends_transaction(const uint8_t *batch, const struct batch_header *header)
{
    struct marker marker;
    return header->count == 0 || marker_read(batch, header, &marker);
}

struct aborted aborted_find(leat_bytes batches, struct aborted_transaction_array listed)
{
    struct aborted aborted = {0};
    if (listed.count == 0)
        return aborted;
    struct aborted_transaction *sorted = mem_zalloc(listed.count, sizeof *sorted);
    memcpy(sorted, listed.items, listed.count * sizeof *sorted);
    qsort(sorted, listed.count, sizeof *sorted, compare_starts);

    struct table open = {0};
    size_t begun = 0;
    for (struct batch_header header; batch_read_header(batches, &header, NULL) == LEAT_OK;
         batches = bytes_of(batches.data + header.size, batches.size - header.size)) {
        for (; begun < listed.count && sorted[begun].first_offset < batch_next_offset(&header);
             begun++)
            table_put(&open, key_of(&sorted[begun].producer_id), &sorted[begun]);
        if (!(header.attributes & BATCH_TRANSACTIONAL) ||
            table_get(&open, key_of(&header.producer_id)) == NULL)
            continue;
        if (!(header.attributes & BATCH_CONTROL))
            *VECTOR_PUSH(&aborted.bytes_left) = batches.size;
        else if (ends_transaction(batches.data, &header))
            table_remove(&open, key_of(&header.producer_id));
    }
    table_free(&open);
    free(sorted);
    return aborted;
}

void aborted_free(struct aborted *aborted)
{
    free(aborted->bytes_left.items);
}
