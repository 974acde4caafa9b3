/* The first byte chooses a column's type, and the rest is JSON records, one on each line. Decoding
 * with stencils, which earlier records have made, must give what picking each record afresh does.
 */
#include "tests/fuzz/entry.h"
#include "tests/unit/format/decodings.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    leat_type type = (leat_type)(1 + data[0] % LEAT_JSON);
    const struct column_spec specs[] = {{"0", type, type == LEAT_DECIMAL ? data[0] / 16 : 0},
                                        {"1.a", LEAT_JSON, 0}};
    struct column_batch *fast = column_batch_new(specs, COUNT_OF(specs));
    struct column_batch *slow = column_batch_new(specs, COUNT_OF(specs));
    VECTOR(leat_bytes) records = {0};
    for (size_t start = 1, end; start < size; start = end + 1) {
        for (end = start + 1; end < size && data[end] != '\n';)
            end++;
        /* A copy of its exact size, so that a read past either end is seen. */
        *VECTOR_PUSH(&records) =
            bytes_of(memcpy(mem_alloc(end - start), data + start, end - start), end - start);
    }
    decodings_compare(fast, slow, records.items, records.count);
    for (size_t i = 0; i < records.count; i++)
        bytes_free(records.items[i]);
    free(records.items);
    column_batch_free(fast);
    column_batch_free(slow);
    return 0;
}
