/* The user's named states, seen one key at a time. A value, an item of a list and an entry of a map
 * are all entries, which have a name and bytes.
 *   K1  An entry that expires has exactly one timer, set for no later than that. So it leaves
 *       memory without being asked for, and readers need not look at its age.
 *   K2  The names in a list are consecutive numbers, and its items expire in that order.
 *   K3  Broadcast entries are stored one by one in the task's own group, where any two tasks' can
 *       be merged (T4). Pages could not be, so they are read from a sorted copy that is not stored.
 *
 *   table "value:NAME"       the key -> an entry
 *   table "sorted:NAME"      a sorted map for each key: name -> entry
 *   table "broadcast:NAME"   name -> entry
 *   table "expiry:NAME"      timers for the key, then the name, then its size in 4 bytes
 *   entry                    if it expires, when (8 bytes) and its timer's time (8);
 *                            then the value, as in row_codec.h
 *   name                     empty for a value; sorted_write_i64() in a list; as in map_key.h */
#pragma once

#include "client/stream/flow/operator.h"
#include "client/stream/keyed/declaration.h"
#include "client/stream/state/sorted.h"
#include "client/stream/state/timers.h"

struct slot {
    struct declaration is;
    struct state_table *table;
    struct state_table *stored; /* For broadcast state, of which `table` is the copy. */
    struct timers *expiries;
};

struct undo;

struct store {
    struct op *op;
    VECTOR(struct slot) slots;
    struct state *copies;
    struct state_key key;    /* Whose state is seen. */
    struct state_key no_key; /* In `copies`. */
    struct arena arena;      /* Until the next store_begin(). */
    bool undoable;
    VECTOR(struct undo) undos;
    bool may_be_due; /* A timer has been set since the operator cleared this. */
    struct sorted map;
    struct buffer entry;
    struct buffer timer_key;
};

void keyed_store_open(struct store *store, struct op *op);
void store_close(struct store *store);
/* Takes up what is stored under that name. It moves the slots. */
void store_add(struct store *store, const struct declaration *declaration);
/* Discards the slot that was added last, with all that it holds. */
void store_drop_last(struct store *store);
/* NULL if there is none. */
struct slot *store_find(struct store *store, const char *name);

/* Turns to a key, whose bytes are borrowed. With NULL, only broadcast state may be used. */
void store_begin(struct store *store, const struct state_key *key);
/* Takes back all changes since then, unless a failure is going to stop the job anyway. */
void store_undo(struct store *store);

/* The entries of a list or a map, to read. */
struct sorted *store_entries(struct store *store, struct slot *slot);
/* Null if it is absent. It lasts until the store is changed. */
leat_bytes store_get(struct store *store, struct slot *slot, leat_bytes name);
/* Of an entry, which may be null. Text is borrowed from it. */
leat_value slot_value(const struct slot *slot, leat_bytes entry);
/* When an entry expires, or NO_TIME. */
int64_t slot_expiry_ms(const struct slot *slot, leat_bytes entry);

/* In these two `name` must not lie in the state. An expiry never moves back. With NO_TIME, the ttl
 * starts when there is a time. */
void store_put(struct store *store, struct slot *slot, leat_bytes name, const leat_value *value,
               int64_t expiry_ms);
void store_remove(struct store *store, struct slot *slot, leat_bytes name);
/* Sets or cancels one of the key's timers. */
void store_switch_timer(struct store *store, struct timers *timers, int64_t at_ms, int64_t tag,
                        bool on);

/* Removes the entries of every key that expire by then. Not inside a callback. */
void store_expire(struct store *store, leat_timeline timeline, int64_t until_ms);
/* When that next has work, or END_OF_TIME. */
int64_t store_next_expiry_ms(const struct store *store, leat_timeline timeline);
