/* Ordering and copying borrowed bytes. */
#include "common/base/bytes.h"

#include <stdlib.h>

int bytes_compare(leat_bytes a, leat_bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

leat_bytes bytes_copy(leat_bytes bytes)
{
    if (bytes.data == NULL)
        return bytes;
    uint8_t *copy = mem_alloc(bytes.size + 1);
    memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return bytes_of(copy, bytes.size);
}

void bytes_free(leat_bytes bytes)
{
    free((void *)bytes.data);
}
