/* Saved as the unstable transactions and then the aborted ones. Each list is a count (4), and for
 * each the producer id, first offset, marker's offset, and epoch or floor (8 each). */
#include "broker/replica/transactions.h"

#include <stdlib.h>

#define SAVED_SPAN_BYTES 32

void transactions_free(struct transactions *transactions)
{
    free(transactions->unstable.items);
    free(transactions->aborted.items);
    *transactions = (struct transactions){0};
}

void transactions_begin(struct transactions *transactions, int64_t producer_id, int16_t epoch,
                        int64_t offset)
{
    *VECTOR_PUSH(&transactions->unstable) =
        (struct txn_span){producer_id, offset, NO_MARKER, {epoch}};
}

static struct txn_span *find_open(const struct transactions *transactions, int64_t producer_id)
{
    for (size_t i = transactions->unstable.count; i-- > 0;) {
        struct txn_span *span = &transactions->unstable.items[i];
        if (span->producer_id == producer_id)
            return span->marker == NO_MARKER ? span : NULL;
    }
    return NULL;
}

void transactions_end(struct transactions *transactions, const struct marker *marker,
                      int64_t offset)
{
    struct txn_span *span = find_open(transactions, marker->producer_id);
    if (span == NULL)
        return;
    span->marker = offset;
    if (!marker->commit)
        *VECTOR_PUSH(&transactions->aborted) =
            (struct txn_span){span->producer_id,
                              span->first,
                              offset,
                              {.floor = transactions->unstable.items[0].first}};
}

void transactions_note(struct transactions *transactions, const uint8_t *batch,
                       const struct batch_header *header)
{
    transactions->active = true;
    struct marker marker;
    if (marker_read(batch, header, &marker))
        transactions_end(transactions, &marker, header->base_offset);
    else if (find_open(transactions, header->producer_id) == NULL)
        transactions_begin(transactions, header->producer_id, header->producer_epoch,
                           header->base_offset);
}

void transactions_settle(struct transactions *transactions, int64_t high_watermark)
{
    size_t kept = 0;
    for (size_t i = 0; i < transactions->unstable.count; i++)
        if (transactions->unstable.items[i].marker >= high_watermark)
            transactions->unstable.items[kept++] = transactions->unstable.items[i];
    transactions->unstable.count = kept;
}

/* The place of the first aborted transaction whose marker is at or after the offset. */
static size_t first_aborted_from(const struct transactions *transactions, int64_t offset)
{
    size_t low = 0;
    for (size_t high = transactions->aborted.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (transactions->aborted.items[middle].marker < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void transactions_truncate(struct transactions *transactions, int64_t end)
{
    transactions->aborted.count = first_aborted_from(transactions, end);
    size_t kept = 0;
    for (; kept < transactions->unstable.count; kept++) {
        struct txn_span *span = &transactions->unstable.items[kept];
        if (span->first >= end)
            break;
        if (span->marker >= end)
            span->marker = NO_MARKER;
    }
    transactions->unstable.count = kept;
}

static bool ends_one_of(const struct txn_span *spans, size_t count, int64_t marker)
{
    for (size_t i = 0; i < count; i++)
        if (spans[i].marker == marker)
            return true;
    return false;
}

void transactions_correct(struct transactions *transactions, const struct transactions *found,
                          int64_t from, int64_t first_lost)
{
    transactions->aborted.count = first_aborted_from(transactions, first_lost);
    for (size_t i = first_aborted_from(found, first_lost); i < found->aborted.count; i++)
        *VECTOR_PUSH(&transactions->aborted) = found->aborted.items[i];
    size_t older = 0;
    while (older < transactions->unstable.count && transactions->unstable.items[older].first < from)
        older++;
    transactions->unstable.count = older;
    for (size_t i = 0; i < found->unstable.count; i++)
        if (!ends_one_of(transactions->unstable.items, older, found->unstable.items[i].marker))
            *VECTOR_PUSH(&transactions->unstable) = found->unstable.items[i];
}

void transactions_trim(struct transactions *transactions, int64_t start)
{
    size_t gone = first_aborted_from(transactions, start);
    if (gone == 0)
        return;
    transactions->aborted.count -= gone;
    memmove(transactions->aborted.items, transactions->aborted.items + gone,
            transactions->aborted.count * sizeof(struct txn_span));
}

void transactions_forget(struct transactions *transactions, const int64_t *markers, size_t count)
{
    size_t kept = 0;
    size_t next = 0;
    for (size_t i = 0; i < transactions->aborted.count; i++) {
        struct txn_span span = transactions->aborted.items[i];
        while (next < count && markers[next] < span.marker)
            next++;
        if (next == count || markers[next] != span.marker)
            transactions->aborted.items[kept++] = span;
    }
    transactions->aborted.count = kept;
}

int64_t transactions_last_stable(const struct transactions *transactions, int64_t high_watermark)
{
    for (size_t i = 0; i < transactions->unstable.count; i++)
        if (transactions->unstable.items[i].marker >= high_watermark)
            return MIN(transactions->unstable.items[i].first, high_watermark);
    return high_watermark;
}

int64_t transactions_open_since(const struct transactions *transactions, int64_t producer_id)
{
    const struct txn_span *span = find_open(transactions, producer_id);
    return span == NULL ? -1 : span->first;
}

bool transactions_is_aborted(const struct transactions *transactions, int64_t producer_id,
                             int64_t offset)
{
    for (size_t i = first_aborted_from(transactions, offset); i < transactions->aborted.count;
         i++) {
        const struct txn_span *span = &transactions->aborted.items[i];
        if (span->producer_id == producer_id || span->floor > offset)
            return span->producer_id == producer_id && span->first <= offset;
    }
    return false;
}

struct aborted_transaction_array transactions_aborted(const struct transactions *transactions,
                                                      int64_t from, int64_t to, struct arena *arena)
{
    const struct txn_span *spans = transactions->aborted.items;
    size_t first = first_aborted_from(transactions, from);
    size_t end = first;
    size_t count = 0;
    for (; end < transactions->aborted.count && spans[end].floor < to; end++)
        count += spans[end].first < to;
    struct aborted_transaction_array list = {ARENA_NEW(arena, struct aborted_transaction, count),
                                             0};
    for (size_t i = first; i < end; i++)
        if (spans[i].first < to)
            list.items[list.count++] =
                (struct aborted_transaction){spans[i].producer_id, spans[i].first};
    return list;
}

static void save_spans(const struct txn_span *spans, size_t count, struct buffer *out)
{
    buffer_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        buffer_i64(out, spans[i].producer_id);
        buffer_i64(out, spans[i].first);
        buffer_i64(out, spans[i].marker);
        buffer_i64(out, spans[i].floor);
    }
}

void transactions_save(const struct transactions *transactions, struct buffer *out)
{
    save_spans(transactions->unstable.items, transactions->unstable.count, out);
    save_spans(transactions->aborted.items, transactions->aborted.count, out);
}

static struct reader take_spans(struct reader *in)
{
    size_t size = (size_t)reader_u32(in, "transaction count") * SAVED_SPAN_BYTES;
    return reader_of(reader_bytes(in, size, "transaction count"));
}

static struct txn_span read_span(struct reader *in)
{
    struct txn_span span = {.producer_id = reader_i64(in, "producer id")};
    span.first = reader_i64(in, "first offset");
    span.marker = reader_i64(in, "marker");
    span.floor = reader_i64(in, "floor");
    return span;
}

void transactions_restore(struct transactions *transactions, struct reader *in)
{
    for (struct reader spans = take_spans(in); spans.left > 0;)
        *VECTOR_PUSH(&transactions->unstable) = read_span(&spans);
    for (struct reader spans = take_spans(in); spans.left > 0;)
        *VECTOR_PUSH(&transactions->aborted) = read_span(&spans);
}
