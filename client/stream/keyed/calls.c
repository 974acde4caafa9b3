/* What the callbacks of a process function may ask for: leat_state_*() and leat_timer_*(). */
#include "client/stream/keyed/map_key.h"
#include "client/stream/keyed/process.h"

#include <inttypes.h>

#define ANY_KIND (-1)
#define NO_NAME leat_str("")

static const char *const KIND_NAMES[] = {"a value", "a list", "a map"};

enum purpose {
    TO_READ,
    TO_WRITE,
};

/* One state, for one call. */
struct access {
    struct process *process;
    struct store *store;
    struct slot *slot;
};

static const char *find_obstacle(const struct process *process, const struct slot *slot,
                                 enum purpose purpose)
{
    bool has_key = process->store.key.bytes.data != NULL;
    if (slot == NULL)
        return "is not declared";
    if (!slot->is.broadcast)
        return has_key ? NULL : "belongs to a key, and this callback has none";
    bool may_write =
        process->occasion == FOR_BROADCAST || (process->occasion == FOR_UPGRADE && !has_key);
    return purpose == TO_READ || may_write ? NULL : "is changed only for broadcast rows";
}

/* Returns false after failing the callback. */
static bool reach(leat_scope *scope, const char *name, int kind, enum purpose purpose,
                  struct access *access)
{
    struct process *process = process_of(scope);
    if (process == NULL)
        return false;
    name = name == NULL ? "" : name;
    struct slot *slot = store_find(&process->store, name);
    const char *obstacle = find_obstacle(process, slot, purpose);
    if (obstacle != NULL) {
        leat_fail(scope, "the state \"%s\" %s", name, obstacle);
        return false;
    }
    if (kind != ANY_KIND && kind != (int)slot->is.kind) {
        leat_fail(scope, "the state \"%s\" is %s, not %s", name, KIND_NAMES[slot->is.kind],
                  KIND_NAMES[kind]);
        return false;
    }
    *access = (struct access){process, &process->store, slot};
    return true;
}

static bool fit(const struct access *access, leat_value *value, const struct column_spec *spec,
                size_t max_bytes)
{
    leat_scope *scope = &access->process->scope;
    leat_error err;
    if (type_has_bytes(value->type) && value->bytes.size > max_bytes)
        leat_fail(scope, "%zu bytes are too many for the state \"%s\": the limit is %zu",
                  value->bytes.size, spec->name, max_bytes);
    else if (value_fit(value, spec, &err) != LEAT_OK)
        leat_fail(scope, "in the state: %s", err.message);
    else
        return true;
    return false;
}

/* The bytes get a place of their own, which no change to the state moves. */
static leat_value keep(const struct access *access, leat_value value)
{
    if (type_has_bytes(value.type))
        value.bytes = arena_copy(&access->store->arena, value.bytes);
    return value;
}

static leat_value read_entry(const struct access *access, leat_bytes name)
{
    return keep(access, slot_value(access->slot, store_get(access->store, access->slot, name)));
}

static int64_t expiry_ms_from_now(const struct access *access)
{
    const struct process *process = access->process;
    const struct declaration *state = &access->slot->is;
    if (!state->expires)
        return NO_TIME;
    if (state->ttl_timeline == LEAT_PROCESSING_TIME)
        return time_shift(operator_now(&process->op), state->ttl_ms);
    /* The watermark may be far past a timer, but a row that is behind it would expire at once. */
    int64_t time_ms = process->scope.stamp.time_ms;
    if (process->occasion != FOR_TIMER)
        time_ms = MAX(time_ms, process->op.watermark_ms);
    return time_shift(time_ms, state->ttl_ms);
}

static void write_entry(const struct access *access, leat_bytes name, leat_value value)
{
    if (!fit(access, &value, &access->slot->is.value, LEAT_STATE_VALUE_MAX_BYTES))
        return;
    if (value.type == LEAT_NULL)
        store_remove(access->store, access->slot, name);
    else
        store_put(access->store, access->slot, name, &value, expiry_ms_from_now(access));
}

static struct sorted *entries_of(const struct access *access)
{
    return store_entries(access->store, access->slot);
}

static struct buffer *new_name(const struct access *access)
{
    access->process->name.size = 0;
    return &access->process->name;
}

leat_value leat_state_get(leat_scope *scope, const char *state)
{
    struct access access;
    return reach(scope, state, STATE_VALUE, TO_READ, &access) ? read_entry(&access, NO_NAME)
                                                              : leat_null();
}

void leat_state_set(leat_scope *scope, const char *state, leat_value value)
{
    struct access access;
    if (reach(scope, state, STATE_VALUE, TO_WRITE, &access))
        write_entry(&access, NO_NAME, value);
}

static leat_bytes name_item(const struct access *access, int64_t number)
{
    struct buffer *name = new_name(access);
    sorted_write_i64(name, number);
    return buffer_bytes(name);
}

void leat_state_append(leat_scope *scope, const char *state, leat_value value)
{
    struct access access;
    if (!reach(scope, state, STATE_LIST, TO_WRITE, &access) ||
        !fit(&access, &value, &access.slot->is.value, LEAT_STATE_VALUE_MAX_BYTES))
        return;
    int64_t number = 0;
    int64_t expiry_ms = expiry_ms_from_now(&access);
    struct sorted_item last;
    if (sorted_last(entries_of(&access), &last)) {
        number = sorted_read_i64(last.name.data) + 1;
        expiry_ms = MAX(expiry_ms, slot_expiry_ms(access.slot, last.value)); /* K2 */
    }
    store_put(access.store, access.slot, name_item(&access, number), &value, expiry_ms);
}

leat_value leat_state_item(leat_scope *scope, const char *state, size_t index)
{
    struct access access;
    struct sorted_item first;
    if (!reach(scope, state, STATE_LIST, TO_READ, &access) ||
        index >= sorted_count(entries_of(&access)) || !sorted_first(entries_of(&access), &first))
        return leat_null();
    return read_entry(&access,
                      name_item(&access, sorted_read_i64(first.name.data) + (int64_t)index));
}

static void remove_first(const struct access *access, size_t count)
{
    struct sorted_item first;
    for (; count > 0 && sorted_first(entries_of(access), &first); count--) {
        struct buffer *name = new_name(access);
        buffer_reserve(name, 1);
        buffer_put(name, first.name.data, first.name.size);
        store_remove(access->store, access->slot, buffer_bytes(name));
    }
}

void leat_state_drop(leat_scope *scope, const char *state, size_t count)
{
    struct access access;
    if (reach(scope, state, STATE_LIST, TO_WRITE, &access))
        remove_first(&access, count);
}

/* Puts it in the process's `name`, or returns false after failing the callback. */
static bool name_key(const struct access *access, leat_value key)
{
    if (!fit(access, &key, &access->slot->is.key, LEAT_STATE_KEY_MAX_BYTES))
        return false;
    if (key.type == LEAT_NULL) {
        leat_fail(&access->process->scope, "a key of the state \"%s\" is null",
                  access->slot->is.name);
        return false;
    }
    map_key_write(new_name(access), &key);
    return true;
}

leat_value leat_state_find(leat_scope *scope, const char *state, leat_value key)
{
    struct access access;
    if (!reach(scope, state, STATE_MAP, TO_READ, &access) || key.type == LEAT_NULL ||
        !name_key(&access, key))
        return leat_null();
    return read_entry(&access, buffer_bytes(&access.process->name));
}

void leat_state_put(leat_scope *scope, const char *state, leat_value key, leat_value value)
{
    struct access access;
    if (reach(scope, state, STATE_MAP, TO_WRITE, &access) && name_key(&access, key))
        write_entry(&access, buffer_bytes(&access.process->name), value);
}

static bool seek_above(const struct access *access, const leat_value *key, struct sorted_item *item)
{
    if (key->type == LEAT_NULL)
        return sorted_first(entries_of(access), item);
    if (!name_key(access, *key))
        return false;
    struct buffer *name = &access->process->name;
    buffer_u8(name, 0); /* The least name above it. */
    return sorted_at_or_after(entries_of(access), buffer_bytes(name), item);
}

bool leat_state_next(leat_scope *scope, const char *state, leat_value *key, leat_value *value)
{
    struct access access;
    struct sorted_item item;
    *value = leat_null();
    if (!reach(scope, state, STATE_MAP, TO_READ, &access) || !seek_above(&access, key, &item))
        return false;
    *key = keep(&access, map_key_read(item.name, &access.slot->is.key));
    *value = keep(&access, slot_value(access.slot, item.value));
    return true;
}

size_t leat_state_count(leat_scope *scope, const char *state)
{
    struct access access;
    if (!reach(scope, state, ANY_KIND, TO_READ, &access))
        return 0;
    if (access.slot->is.kind == STATE_VALUE)
        return store_get(access.store, access.slot, NO_NAME).data != NULL;
    return sorted_count(entries_of(&access));
}

void leat_state_clear(leat_scope *scope, const char *state)
{
    struct access access;
    if (!reach(scope, state, ANY_KIND, TO_WRITE, &access))
        return;
    if (access.slot->is.kind == STATE_VALUE)
        store_remove(access.store, access.slot, NO_NAME);
    else
        remove_first(&access, SIZE_MAX);
}

/* NULL after failing the callback. */
static struct process *reach_timers(leat_scope *scope, leat_timeline timeline)
{
    struct process *process = process_of(scope);
    if (process == NULL)
        return NULL;
    if (timeline != LEAT_PROCESSING_TIME && timeline != LEAT_EVENT_TIME)
        leat_fail(scope, "%d is not a timeline", (int)timeline);
    else if (process->store.key.bytes.data == NULL)
        leat_fail(scope, "a timer belongs to a key, and this callback has none");
    else if (process->config->user.on_timer == NULL)
        leat_fail(scope, "a timer needs on_timer");
    else
        return process;
    return NULL;
}

void leat_timer_set(leat_scope *scope, leat_timeline timeline, int64_t at_ms, int64_t tag)
{
    struct process *process = reach_timers(scope, timeline);
    if (process == NULL)
        return;
    bool in_timer = process->occasion == FOR_TIMER;
    /* Or a timer that sets the next would never let the run end. */
    bool is_past_the_end = in_timer && process->op.watermark_ms == END_OF_TIME &&
                           (timeline == LEAT_PROCESSING_TIME || at_ms > process->latest_ms);
    if (is_past_the_end)
        return;
    if (at_ms < -TIME_LIMIT_MS || at_ms > TIME_LIMIT_MS)
        leat_fail(scope, "a timer for %" PRId64 " is more than 35,000 years from 1970", at_ms);
    else if (timeline == LEAT_EVENT_TIME && !process->config->has_event_time)
        leat_fail(scope, "a timer in event time would never fire, as the input has no watermark; "
                         "give its source max_delay_ms or in_order");
    else if (in_timer && timeline == process->timer.timeline && at_ms <= process->timer.at_ms)
        leat_fail(scope, "the timer for %" PRId64 " set one for %" PRId64 ", which is not later",
                  process->timer.at_ms, at_ms);
    else
        store_switch_timer(&process->store, process->timers[timeline], at_ms, tag, true);
}

void leat_timer_cancel(leat_scope *scope, leat_timeline timeline, int64_t at_ms, int64_t tag)
{
    struct process *process = reach_timers(scope, timeline);
    if (process != NULL)
        store_switch_timer(&process->store, process->timers[timeline], at_ms, tag, false);
}
