/* A growing run of bytes, and the writing half of every binary format. Zero is empty.
 * Numbers are big-endian. */
#pragma once

#include "common/base/bytes.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);

/* Makes room for `more` bytes and returns where they would go. `size` does not change. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (buffer->data == NULL || buffer->capacity - buffer->size < more)
        buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

/* Adds `more` uninitialised bytes and returns them. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t more)
{
    uint8_t *at = buffer_reserve(buffer, more);
    buffer->size += more;
    return at;
}

static inline void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
    if (size > 0)
        memcpy(buffer_extend(buffer, size), data, size);
}

static inline leat_bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->size);
}

static inline void buffer_u8(struct buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

/* buffer_u16, buffer_i16, and the same for 32 and 64 bits. */
#define DEFINE_BUFFER_PUT(bits)                                                    \
    static inline void buffer_u##bits(struct buffer *buffer, uint##bits##_t value) \
    {                                                                              \
        store_u##bits(buffer_extend(buffer, sizeof value), value);                 \
    }                                                                              \
    static inline void buffer_i##bits(struct buffer *buffer, int##bits##_t value)  \
    {                                                                              \
        store_i##bits(buffer_extend(buffer, sizeof value), value);                 \
    }
DEFINE_BUFFER_PUT(16)
DEFINE_BUFFER_PUT(32)
DEFINE_BUFFER_PUT(64)

void buffer_uvarint(struct buffer *buffer, uint64_t value);
void buffer_zeros(struct buffer *buffer, size_t count);
void buffer_text(struct buffer *buffer, const char *text);
/* Leaves a NUL after the text, which `size` does not count. */
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments);
