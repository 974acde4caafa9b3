/* The parts of a buffer that are too rare or too long to inline. */
#include "common/base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_CAPACITY ((size_t)64)

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t more)
{
    ASSERT(more <= SIZE_MAX / 2 - buffer->size);
    size_t doubled = MAX(buffer->capacity * 2, FIRST_CAPACITY);
    buffer->capacity = MAX(doubled, buffer->size + more);
    buffer->data = mem_resize(buffer->data, buffer->capacity, 1);
}

void buffer_uvarint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)value);
}

void buffer_zeros(struct buffer *buffer, size_t count)
{
    memset(buffer_extend(buffer, count), 0, count);
}

void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text));
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *at = (char *)buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int length = vsnprintf(at, room, format, arguments);
    ASSERT(length >= 0);
    size_t needed = (size_t)length + 1;
    if (needed > room)
        vsnprintf((char *)buffer_reserve(buffer, needed), needed, format, again);
    va_end(again);
    buffer->size += (size_t)length;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}
