/* Allocation that cannot fail, and the end of a process that has found a bug in itself. */
#include "common/base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void assert_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "leat: internal error at %s:%d: %s does not hold\n", file, line, condition);
    abort();
}

static void *checked(void *memory, size_t count, size_t size)
{
    if (memory != NULL)
        return memory;
    fprintf(stderr, "leat: out of memory for %zu times %zu bytes\n", count, size);
    abort();
}

void *mem_alloc(size_t size)
{
    return checked(malloc(MAX(size, 1)), 1, size);
}

void *mem_zalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)), count, size);
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)), count, size);
}

char *mem_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(mem_alloc(size), text, size);
}

char *mem_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text, 1, strlen(format));
}

void mem_release(void *memory, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t head = (page - (uintptr_t)memory % page) % page;
    if (size >= head + page)
        madvise((char *)memory + head, (size - head) / page * page, MADV_DONTNEED);
    free(memory);
}

void *vector_grow(void *items, size_t *capacity, size_t item_size)
{
    *capacity = *capacity == 0 ? 4 : *capacity * 2;
    return mem_resize(items, *capacity, item_size);
}

int compare_i64(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}
