/* What the library hands to a program to leat_free(): a struct with an arena hidden before it. */
#pragma once

#include "common/base/arena.h"
#include "common/wire/schema.h"

/* Zeroed. */
ALLOCATES void *result_new(size_t size);
/* For all that the result points to. */
struct arena *result_arena(void *result);
/* A C string in the result's arena. Null gives NULL. */
const char *result_text(void *result, leat_bytes text);
/* The same, but null gives "". */
const char *result_text_or_empty(void *result, leat_bytes text);
int32_t *result_nodes(void *result, struct wire_int32s nodes, size_t *count);

/* An array of `count` pointers, each to a zeroed item of its own. */
ALLOCATES void *result_list(void *result, size_t count, size_t item_size);
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot have them. */
#define RESULT_LIST(result, type, count) ((type **)result_list(result, count, sizeof(type)))
