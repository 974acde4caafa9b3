/* A task's state: tables from keys to bytes. All that an operator must remember goes here.
 *   T1  Every key is in a key group, or in the task's own group. A snapshot holds what changed
 *       since the last one, by group; so a value is changed only through a call that says so.
 *   T2  A value is aligned to 8 bytes. It stays where it is until it is resized or removed, and no
 *       operator keeps a pointer to it from one call of the flow to the next. Tables may be kept.
 *   T3  Nothing that can be observed here depends on the order of past changes, or on whether the
 *       state came through a snapshot.
 *   T4  When tasks are dealt anew, a key group goes to its new owner. The task's own group goes to
 *       every task that has the operator, and of equal keys the greater value is kept.
 * Values are stored as they lie in memory, so they hold no pointers and no padding that is not
 * zero. Numbers in them are little-endian, as are all machines that Leat runs on. */
#pragma once

#include "common/base/buffer.h"

#define KEY_GROUPS_MAX 1024
#define TASK_GROUP KEY_GROUPS_MAX
#define STATE_KEY_MAX_BYTES (((size_t)1 << 21) - 1) /* A row's key, and as much again after it. */
#define STATE_VALUE_MAX_BYTES ((size_t)1 << 30)

struct state;
struct state_table;

struct state_key {
    leat_bytes bytes; /* Borrowed. */
    uint32_t hash;
    uint16_t group;
};

/* `seed` keys the hash, and like `key_groups` is fixed for the life of the stored state. */
struct state *state_new(uint32_t key_groups, uint64_t seed);
void state_free(struct state *state);

/* For an encoded key of a row: its bytes choose the group. */
struct state_key state_key_of(const struct state *state, leat_bytes bytes);
/* The same for many, whose `bytes` are set. */
void state_hash_keys(const struct state *state, struct state_key *keys, size_t count);
/* For any other bytes, usually a row's key with more after it, in that key's group. */
struct state_key state_key_in(const struct state *state, uint16_t group, leat_bytes bytes);
/* `key` and then `suffix`, in `scratch`, which it replaces. */
struct state_key state_subkey(const struct state *state, const struct state_key *key,
                              leat_bytes suffix, struct buffer *scratch);

/* Finds or makes a table. `owner` is an operator's name. `space` tells apart tables of one name,
 * such as one for each slice of time: dropping a table costs a snapshot nothing. */
struct state_table *state_table(struct state *state, const char *owner, const char *name,
                                int64_t space);
/* NULL if there is none. */
struct state_table *state_find_table(const struct state *state, const char *owner, const char *name,
                                     int64_t space);
void state_drop_table(struct state_table *table);
typedef VECTOR(int64_t) space_list;
/* Replaces `spaces` with those of the tables of that name, in rising order. */
void state_list_spaces(const struct state *state, const char *owner, const char *name,
                       space_list *spaces);

size_t state_count(const struct state_table *table);
/* The memory in use: all of it, or one owner's. The latter looks at every table. */
uint64_t state_bytes(const struct state *state);
uint64_t state_bytes_of(const struct state *state, const char *owner);

struct state_value {
    void *data; /* NULL if the key is absent. */
    size_t size;
};

/* To read. Null if the key is absent. */
leat_bytes state_get(const struct state_table *table, const struct state_key *key);
/* To change in place. */
struct state_value state_change(struct state_table *table, const struct state_key *key);
/* To change in place, at this size. What it held is kept as far as it fits, and the rest is zero.
 */
void *state_resize(struct state_table *table, const struct state_key *key, size_t size);
/* `value` must not lie in the state. */
void state_put(struct state_table *table, const struct state_key *key, leat_bytes value);
/* Returns whether it was there. */
bool state_remove(struct state_table *table, const struct state_key *key);

/* Gives `values[i]`, to change in place, for `keys[picks[i]]`, or with NULL `picks` for `keys[i]`.
 * An absent key is added with `size` zeros. It prefetches, so it is the way for a batch. */
void state_change_many(struct state_table *table, const struct state_key *keys,
                       const uint32_t *picks, size_t count, size_t size, void **values);
/* A hint that the key will soon be asked for. */
void state_prefetch(const struct state_table *table, const struct state_key *key);
/* A hint that the table will hold this many. */
void state_reserve(struct state_table *table, size_t count);

struct state_item {
    struct state_key key;
    leat_bytes value;
};
typedef VECTOR(struct state_item) item_list;
/* Replaces `items` with every entry, in an order that depends only on the keys and the table's
 * name. Each lasts until its own entry is resized or removed. */
void state_list(const struct state_table *table, item_list *items);
