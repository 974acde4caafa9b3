/* Macros and allocation that all of Leat's own code uses. */
#pragma once

#include <leat/types.h>

#define MUST_USE LEAT_MUST_USE
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* For our own bugs only, never for a peer's bytes. On in every build. */
#define ASSERT(condition) \
    (__builtin_expect(!!(condition), 1) ? (void)0 : assert_failed(__FILE__, __LINE__, #condition))
_Noreturn void assert_failed(const char *file, int line, const char *condition);

/* These abort when memory runs out, and never return NULL. Callers bound every size that comes
 * from outside. Release with free(). */
#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))
ALLOCATES void *mem_alloc(size_t size);
ALLOCATES void *mem_zalloc(size_t count, size_t size);
ALLOCATES void *mem_resize(void *memory, size_t count, size_t size);
ALLOCATES char *mem_strdup(const char *text);
ALLOCATES PRINTF_LIKE(1, 2) char *mem_format(const char *format, ...);
/* free(), and the pages go back to the system even where the allocator would have kept them. */
void mem_release(void *memory, size_t size);
#define NEW(type) ((type *)mem_zalloc(1, sizeof(type)))

/* For qsort() and bsearch(). */
int compare_i64(const void *a, const void *b);

/* A growing array; zero is empty. VECTOR_PUSH gives a pointer to a new, uninitialised item. */
#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }
ALLOCATES void *vector_grow(void *items, size_t *capacity, size_t item_size);
#define VECTOR_PUSH(v)                                                                          \
    ((v)->count == (v)->capacity                                                                \
         ? (void)((v)->items =                                                                  \
                      vector_grow((v)->items, &(v)->capacity, sizeof(__typeof__(*(v)->items)))) \
         : (void)0,                                                                             \
     &(v)->items[(v)->count++])
