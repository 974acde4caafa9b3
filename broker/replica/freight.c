#include "broker/replica/freight.h"

#include "common/base/crc32c.h"
#include "common/wire/batch.h"

#include <stdlib.h>

struct freight *freight_new(leat_bytes batch)
{
    const size_t crc_at = BATCH_MAGIC_AT + 1;
    const size_t summed_from = crc_at + sizeof(uint32_t);
    struct freight *freight = mem_alloc(sizeof *freight + batch.size);
    atomic_init(&freight->references, 1);
    freight->crc = crc32c_join(crc32c(0, batch.data, summed_from), load_u32(batch.data + crc_at),
                               batch.size - summed_from);
    freight->size = batch.size;
    memcpy(freight->bytes, batch.data, batch.size);
    return freight;
}

struct freight *freight_retain(struct freight *freight)
{
    freight->references++;
    return freight;
}

void freight_release(struct freight *freight)
{
    if (freight != NULL && --freight->references == 0)
        free(freight);
}
