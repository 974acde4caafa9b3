/* Callbacks that keep state and timers for each key. Include <leat/stream.h>.
 *
 * State is declared in text, with the types of columns:
 *
 *     "total integer, recent list(double), seen map(text, timestamp) ttl 10 minutes"
 *
 * A callback sees the state of its row's key, or its timer's. If it fails, its changes to state and
 * timers are taken back with the rows that it emitted.
 *
 * Rows come in their order of arrival, and none is late. Of a result that is updated they come with
 * their weights, but every row that a callback emits is a plain insertion. */
#ifndef LEAT_STREAM_KEYED_H
#define LEAT_STREAM_KEYED_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum leat_timeline {
    LEAT_PROCESSING_TIME = 0, /* leat_now() */
    LEAT_EVENT_TIME = 1,      /* leat_watermark() */
} leat_timeline;

/* Later releases may add fields. */
typedef struct leat_timer {
    leat_timeline timeline;
    int64_t at_ms;
    int64_t tag;
} leat_timer;

typedef struct leat_processor {
    size_t size;
    const char *columns; /* Of the output: those of the first input. */
    const char *state;
    /* For leat_process_broadcast(): values and maps that all keys share. */
    const char *broadcast_state;

    leat_row_function *on_row;
    leat_row_function *on_second_row; /* For the second input, if there is one. */
    /* `key` has the key's columns, as the first input names them. */
    void (*on_timer)(void *context, const leat_row *key, const leat_timer *timer,
                     leat_scope *scope);
    void *context;

    /* A value, an item of a list or an entry of a map is removed this long after it was last
     * written, unless its state says "ttl ..." or "forever". By default it is kept. */
    int64_t ttl_ms;
    leat_timeline ttl_timeline;

    /* Raise this when the meaning of the state changes. A job whose state has a lower version then
     * starts by calling `upgrade` for each key that has any, and first with a NULL key if it has
     * broadcast state. States that are no longer declared can be read there, and are then dropped.
     * It may set timers, but not emit. If it fails, the job does not start. */
    int32_t version;
    void (*upgrade)(void *context, int32_t old_version, const leat_row *key, leat_scope *scope);
} leat_processor;
#define LEAT_PROCESSOR(...) (&(leat_processor){.size = sizeof(leat_processor), __VA_ARGS__})

/* `input` comes from leat_key_by(). leat_look_up() gives one row with a column for each state, in
 * which a list or a map is JSON, or no row if the key has none. */
LEAT_API leat_stream *leat_process(leat_stream *input, const leat_processor *processor);
/* Two inputs whose keys have the same types, and share their state. */
LEAT_API leat_stream *leat_process_both(leat_stream *first, leat_stream *second,
                                        const leat_processor *processor);
/* Every task is given every row of `broadcast`. For those, `on_second_row` may use the broadcast
 * state and nothing else; the other callbacks may read it. Event time is that of `input` alone,
 * which needs a key only for `state` and timers. */
LEAT_API leat_stream *leat_process_broadcast(leat_stream *input, leat_stream *broadcast,
                                             const leat_processor *processor);

/* ---- Inside those callbacks -------------------------------------------------------------------
 */

/* Values are copied both ways, and the bytes that these give last until the callback returns. What
 * is absent reads as null. A misuse, such as a name that is not declared, fails the callback. */

#define LEAT_STATE_VALUE_MAX_BYTES 16777216
#define LEAT_STATE_KEY_MAX_BYTES 65536 /* In a map. */

/* A value. Setting null clears it. */
LEAT_API leat_value leat_state_get(leat_scope *scope, const char *state);
LEAT_API void leat_state_set(leat_scope *scope, const char *state, leat_value value);

/* A list. Its oldest item is number 0, and is the first to be dropped or to expire. */
LEAT_API void leat_state_append(leat_scope *scope, const char *state, leat_value value);
LEAT_API leat_value leat_state_item(leat_scope *scope, const char *state, size_t index);
LEAT_API void leat_state_drop(leat_scope *scope, const char *state, size_t count);

/* A map, whose keys are never null. Putting a null value removes the entry. */
LEAT_API leat_value leat_state_find(leat_scope *scope, const char *state, leat_value key);
LEAT_API void leat_state_put(leat_scope *scope, const char *state, leat_value key,
                             leat_value value);
/* Gives the entry with the least key above `*key`, or above null the first. The map may be changed
 * between calls.  for (leat_value key = leat_null(), value; leat_state_next(..., &key, &value);) */
LEAT_API bool leat_state_next(leat_scope *scope, const char *state, leat_value *key,
                              leat_value *value);

/* Any of the three. */
LEAT_API size_t leat_state_count(leat_scope *scope, const char *state);
LEAT_API void leat_state_clear(leat_scope *scope, const char *state);

/* Calls `on_timer` for this key once the timeline reaches `at_ms`. Setting the same time and tag
 * again does nothing. A timer may only set later ones on its own timeline. When the input ends,
 * those that are left fire, but cannot set more beyond the last event time that the task saw. */
LEAT_API void leat_timer_set(leat_scope *scope, leat_timeline timeline, int64_t at_ms, int64_t tag);
LEAT_API void leat_timer_cancel(leat_scope *scope, leat_timeline timeline, int64_t at_ms,
                                int64_t tag);

/* ---- A struct for each key --------------------------------------------------------------------
 */

typedef struct leat_stateful {
    size_t size;
    const char *columns; /* Of the output: the input's. */
    /* The bytes are stored as they are, so they hold no pointers. A key starts with zeros, and one
     * that is all zeros again takes no room. */
    size_t state_size;
    /* It changes `state` in place, and emits any number of rows. */
    void (*on_row)(void *context, const leat_row *row, void *state, leat_scope *scope);
    void *context;

    /* As in leat_processor. The time-to-live counts from the key's last row. */
    int64_t ttl_ms;
    leat_timeline ttl_timeline;
    int32_t version;
    /* Fills in `state`, which is zeros. `old` is aligned as it is. */
    void (*upgrade)(void *context, int32_t old_version, leat_bytes old, void *state,
                    leat_scope *scope);
} leat_stateful;
#define LEAT_STATEFUL(...) (&(leat_stateful){.size = sizeof(leat_stateful), __VA_ARGS__})

/* Its cost goes with the rows that come, however many keys there are. leat_look_up() gives the
 * bytes as the column "state". */
LEAT_API leat_stream *leat_map_with_state(leat_stream *input, const leat_stateful *options);

#ifdef __cplusplus
}
#endif

#endif
