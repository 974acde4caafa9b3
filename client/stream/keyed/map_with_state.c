/* A struct for each key: a process function with one value of bytes, which the callback gets a copy
 * of. So a failure, a time-to-live, an upgrade and a look-up are that operator's. */
#include "client/stream/keyed/process.h"

#define STATE "state"

static const struct operator_type MAP_WITH_STATE = PROCESS_TYPE("map-with-state");

static uint8_t *new_struct(const leat_stateful *user, leat_scope *scope)
{
    return arena_zalloc(&process_of(scope)->store.arena, 1, user->state_size);
}

static void save_struct(const leat_stateful *user, const uint8_t *state, leat_scope *scope)
{
    bool is_zero = state[0] == 0 && memcmp(state, state + 1, user->state_size - 1) == 0;
    leat_state_set(scope, STATE, leat_binary(bytes_of(is_zero ? NULL : state, user->state_size)));
}

static void map_row(void *context, const leat_row *row, leat_scope *scope)
{
    const leat_stateful *user = context;
    uint8_t *state = new_struct(user, scope);
    leat_value old = leat_state_get(scope, STATE);
    if (old.type != LEAT_NULL)
        memcpy(state, old.bytes.data, MIN(old.bytes.size, user->state_size));
    user->on_row(user->context, row, state, scope);
    save_struct(user, state, scope);
}

static void upgrade_struct(void *context, int32_t old_version, const leat_row *key,
                           leat_scope *scope)
{
    (void)key;
    const leat_stateful *user = context;
    uint8_t *state = new_struct(user, scope);
    user->upgrade(user->context, old_version, leat_state_get(scope, STATE).bytes, state, scope);
    save_struct(user, state, scope);
}

leat_stream *leat_map_with_state(leat_stream *input, const leat_stateful *options)
{
    if (!plan_accepts(input))
        return input;
    leat_pipeline *pipeline = input->pipeline;
    struct vertex *vertex = vertex_add(pipeline, &MAP_WITH_STATE, sizeof(struct process_config));
    leat_stateful *user = PLAN_NEW(pipeline, leat_stateful, 1);
    if (!vertex_copy_options(vertex, "leat_stateful", options, user, sizeof *user))
        return &pipeline->broken;
    if (user->state_size == 0 || user->state_size > LEAT_STATE_VALUE_MAX_BYTES)
        return vertex_refuse(vertex, "state_size must be from 1 to %d", LEAT_STATE_VALUE_MAX_BYTES);

    struct process_config *config = vertex->config;
    config->state_size = (uint32_t)user->state_size;
    config->user = (leat_processor){
        .columns = user->columns,
        .state = STATE " binary",
        .on_row = user->on_row == NULL ? NULL : map_row,
        .context = user,
        .ttl_ms = user->ttl_ms,
        .ttl_timeline = user->ttl_timeline,
        .version = user->version,
        .upgrade = user->upgrade == NULL ? NULL : upgrade_struct,
    };
    return process_plan(vertex, input, NULL);
}
