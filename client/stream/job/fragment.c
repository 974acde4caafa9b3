#include "client/stream/job/fragment.h"

#include "common/base/error.h"

#include <stdlib.h>

#define WHAT "a record of the job's"

enum {
    IS_FIRST = 1,
    IS_LAST = 2,
};

size_t fragment_write(leat_bytes message, size_t at, uint32_t sender, struct buffer *value)
{
    size_t size = MIN(message.size - at, FRAGMENT_BYTES);
    value->size = 0;
    buffer_u8(value, JOB_FORMAT_VERSION);
    buffer_u8(value,
              (uint8_t)((at == 0 ? IS_FIRST : 0) | (at + size == message.size ? IS_LAST : 0)));
    buffer_uvarint(value, sender);
    if (size > 0)
        buffer_put(value, message.data + at, size);
    return at + size;
}

static struct partial_message *find_partial(const struct assembler *assembler, uint32_t sender)
{
    for (size_t i = 0; i < assembler->partials.count; i++)
        if (assembler->partials.items[i].sender == sender)
            return &assembler->partials.items[i];
    return NULL;
}

leat_status assembler_add(struct assembler *assembler, const leat_record *record,
                          struct whole_message *message, leat_error *err)
{
    struct reader in = reader_of(record->value);
    *message = (struct whole_message){0};
    buffer_free(&assembler->whole);
    LEAT_TRY(take_version(&in, WHAT, err));
    uint32_t flags = take_up_to(&in, IS_FIRST | IS_LAST, "flags");
    uint32_t sender = take_up_to(&in, UINT32_MAX, "sender");
    leat_bytes bytes = reader_bytes(&in, in.left, "bytes");
    LEAT_TRY(take_end(&in, WHAT, err));

    struct partial_message *partial = find_partial(assembler, sender);
    if ((flags & IS_FIRST) && partial != NULL)
        return error_set(err, LEAT_CORRUPT, WHAT " follows one whose end is missing");
    if (flags == (IS_FIRST | IS_LAST))
        *message = (struct whole_message){bytes, record->offset};
    if (flags == IS_FIRST) {
        partial = VECTOR_PUSH(&assembler->partials);
        *partial = (struct partial_message){.sender = sender, .offset = record->offset};
    }
    if (partial == NULL)
        return LEAT_OK;
    buffer_put(&partial->bytes, bytes.data, bytes.size);
    if (flags & IS_LAST) {
        assembler->whole = partial->bytes;
        *message = (struct whole_message){buffer_bytes(&assembler->whole), partial->offset};
        *partial = assembler->partials.items[--assembler->partials.count];
    }
    return LEAT_OK;
}

int64_t assembler_resume_offset(const struct assembler *assembler, int64_t offset)
{
    for (size_t i = 0; i < assembler->partials.count; i++)
        offset = MIN(offset, assembler->partials.items[i].offset);
    return offset;
}

void assembler_free(struct assembler *assembler)
{
    for (size_t i = 0; i < assembler->partials.count; i++)
        buffer_free(&assembler->partials.items[i].bytes);
    free(assembler->partials.items);
    buffer_free(&assembler->whole);
    *assembler = (struct assembler){0};
}
