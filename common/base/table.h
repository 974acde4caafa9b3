/* A hash table from bytes to pointers. Zero is empty. Keys are borrowed: they usually live in the
 * value. Iteration follows insertion, so that no hash order reaches a reply or a simulation. */
#pragma once

#include "common/base/bytes.h"

struct table {
    struct table_entry *entries;
    uint32_t *slots;
    uint32_t count; /* Live entries. */
    uint32_t used;  /* Entries, removed ones included. */
    uint32_t capacity;
    uint64_t seed; /* Differs from process to process, so that a peer cannot aim its keys. */
};

/* Frees the table alone, not its keys or values. */
void table_free(struct table *table);
void *table_get(const struct table *table, leat_bytes key);
/* Returns the value replaced, or NULL. The key is replaced too. `value` is not NULL. */
void *table_put(struct table *table, leat_bytes key, void *value);
/* Returns the value removed, or NULL. */
void *table_remove(struct table *table, leat_bytes key);
/* The value at or after `*cursor`, which starts at 0; NULL at the end. */
void *table_next(const struct table *table, size_t *cursor);

/* The body may remove entries, but not add any. */
#define TABLE_EACH(type, name, table)                                             \
    for (size_t name##_cursor = 0, name##_once = 1; name##_once; name##_once = 0) \
        for (type * name; ((name) = table_next(table, &name##_cursor)) != NULL;) /* NOLINT */
