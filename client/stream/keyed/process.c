/* Running a process function: rows, and timers in the order of their times. An entry that expires
 * at a timer's time is gone before the timer fires. */
#include "client/stream/keyed/process.h"

#include "client/stream/data/row_codec.h"

#define PREFETCH_ROWS 8

static struct state_key latest_key(const struct process *process)
{
    return state_key_in(process->op.state, TASK_GROUP, leat_str("latest"));
}

static int64_t stored_latest_ms(const struct process *process)
{
    struct state_key key = latest_key(process);
    leat_bytes stored = state_get(process->own, &key);
    return stored.data == NULL ? NO_TIME : sorted_read_i64(stored.data);
}

static void plan_wake(struct process *process)
{
    int64_t timer_ms = timers_next_ms(process->timers[LEAT_PROCESSING_TIME]);
    int64_t expiry_ms = store_next_expiry_ms(&process->store, LEAT_PROCESSING_TIME);
    process->op.wake_ms = MIN(timer_ms, expiry_ms);
}

static void count_copies(struct process *process)
{
    if (process->store.copies != NULL)
        process->op.copied_bytes = state_bytes(process->store.copies);
}

void process_open(struct op *op)
{
    struct process *process = (struct process *)op;
    const struct process_config *config = process->config = op->config;
    for (size_t timeline = 0; timeline < COUNT_OF(process->timers); timeline++)
        process->timers[timeline] = timers_open(operator_table(op, "timers", (int64_t)timeline));
    process->own = operator_table(op, "process", 0);
    process->latest_ms = stored_latest_ms(process);
    builder_init(&process->key, config->key_schema);
    scope_init(&process->scope, op);
    keyed_store_open(&process->store, op);
    process_upgrade(process);
    count_copies(process);
    plan_wake(process);
}

void process_close(struct op *op)
{
    struct process *process = (struct process *)op;
    for (size_t timeline = 0; timeline < COUNT_OF(process->timers); timeline++)
        if (process->timers[timeline] != NULL)
            timers_close(process->timers[timeline]);
    store_close(&process->store);
    builder_free(&process->key);
    buffer_free(&process->name);
}

void process_flush(struct op *op)
{
    struct process *process = (struct process *)op;
    if (process->latest_ms == stored_latest_ms(process))
        return;
    struct state_key key = latest_key(process);
    process->name.size = 0;
    sorted_write_i64(&process->name, process->latest_ms);
    state_put(process->own, &key, buffer_bytes(&process->name));
}

struct process *process_of(leat_scope *scope)
{
    if (scope->op->vertex->type->open == process_open)
        return (struct process *)scope->op;
    leat_fail(scope, "only the callbacks of leat_process() have named state and timers");
    return NULL;
}

void process_begin(struct process *process, enum occasion occasion, const struct state_key *key,
                   const struct stamp *stamp)
{
    process->occasion = occasion;
    store_begin(&process->store, key);
    scope_begin(&process->scope, stamp);
}

bool process_end(struct process *process)
{
    leat_scope *scope = &process->scope;
    bool has_emitted = scope->emitted + scope->emitted_aside > 0;
    if (has_emitted && process->occasion == FOR_BROADCAST)
        leat_fail(scope, "the callback for broadcast rows may not emit: every task runs it");
    if (has_emitted && process->occasion == FOR_UPGRADE)
        leat_fail(scope, "an upgrade may not emit");
    if (scope_end(scope))
        return true;
    store_undo(&process->store);
    return false;
}

leat_row process_key_row(struct process *process, const struct state_key *key,
                         const struct stamp *stamp)
{
    struct reader in = reader_of(key->bytes);
    builder_clear(&process->key);
    size_t row = builder_add(&process->key, stamp);
    decode_cells(&in, &process->key, row, 0, process->config->key_schema.count);
    return (leat_row){&process->key.rows, row, &process->scope};
}

/* A callback may write only to side outputs, which operator_spill() does not look at. */
static void spill(struct op *op)
{
    for (size_t port = 0; port < op->vertex->ports.count; port++)
        if (op->builders[port].rows.count >= ROWS_MAX)
            operator_drain(op);
}

static void fire(struct process *process, leat_timeline timeline, const struct due_timer *due,
                 int64_t time_ms)
{
    const leat_processor *user = &process->config->user;
    if (user->on_timer == NULL) /* An edit has removed it. */
        return;
    struct stamp stamp = {.time_ms = time_ms, .mark_ms = NO_TIME, .weight = 1};
    leat_row key = process_key_row(process, &due->key, &stamp);
    process->timer = (leat_timer){timeline, due->at_ms, due->tag};
    process_begin(process, FOR_TIMER, &due->key, &stamp);
    user->on_timer(user->context, &key, &process->timer, &process->scope);
    if (!process_end(process))
        operator_reject(&process->op, key.rows, key.index, "in a timer: %s",
                        process->scope.error.message);
    spill(&process->op);
}

/* `passed_ms` is the watermark that the next operators have, below which no row may be (O5). */
static void run_event_time(struct process *process, int64_t passed_ms)
{
    struct timers *timers = process->timers[LEAT_EVENT_TIME];
    int64_t until_ms = process->op.watermark_ms;
    struct due_timer due;
    while (!operator_failed(&process->op) && timers_pop(timers, until_ms, &due)) {
        store_expire(&process->store, LEAT_EVENT_TIME, due.at_ms);
        fire(process, LEAT_EVENT_TIME, &due,
             passed_ms == END_OF_TIME ? due.at_ms : MAX(due.at_ms, passed_ms));
    }
}

static void run_processing_time(struct process *process, int64_t until_ms, int64_t passed_ms)
{
    struct timers *timers = process->timers[LEAT_PROCESSING_TIME];
    int64_t now_ms = operator_now(&process->op);
    int64_t time_ms = MAX(process->latest_ms, passed_ms == END_OF_TIME ? NO_TIME : passed_ms);
    struct due_timer due;
    while (!operator_failed(&process->op) && timers_pop(timers, until_ms, &due)) {
        store_expire(&process->store, LEAT_PROCESSING_TIME, MIN(due.at_ms, now_ms));
        fire(process, LEAT_PROCESSING_TIME, &due, time_ms);
    }
    store_expire(&process->store, LEAT_PROCESSING_TIME, now_ms);
}

/* Does all that is due. At the end of the input that is everything. */
static void catch_up(struct process *process, int64_t passed_ms)
{
    int64_t watermark_ms = process->op.watermark_ms;
    run_event_time(process, passed_ms);
    if (watermark_ms == END_OF_TIME) {
        run_processing_time(process, END_OF_TIME, passed_ms);
        run_event_time(process, passed_ms);
    }
    store_expire(&process->store, LEAT_EVENT_TIME, watermark_ms);
    process->store.may_be_due = false;
}

void process_advance(struct op *op)
{
    catch_up((struct process *)op, op->output.watermark_ms);
    plan_wake((struct process *)op);
}

void process_tick(struct op *op)
{
    struct process *process = (struct process *)op;
    run_processing_time(process, operator_now(op), op->watermark_ms);
    catch_up(process, op->watermark_ms);
    plan_wake(process);
}

static void prefetch(const struct store *store, const struct state_key *key)
{
    for (const struct slot *slot = store->slots.items;
         slot != NULL && slot < store->slots.items + store->slots.count; slot++)
        if (slot->is.kind == STATE_VALUE && !slot->is.broadcast)
            state_prefetch(slot->table, key);
}

void process_push(struct op *op, size_t input, const struct rows *rows)
{
    struct process *process = (struct process *)op;
    const struct process_config *config = process->config;
    bool is_broadcast = input == 1 && config->has_broadcast;
    const struct state_key *keys = config->keyed && !is_broadcast ? op->keys : NULL;
    leat_row_function *function = input == 0 ? config->user.on_row : config->user.on_second_row;

    for (size_t row = 0; row < rows->count && !operator_failed(op); row++) {
        if (keys != NULL && row + PREFETCH_ROWS < rows->count)
            prefetch(&process->store, &keys[row + PREFETCH_ROWS]);
        struct stamp stamp = rows_stamp(rows, row);
        stamp.weight = 1;
        if (!is_broadcast)
            process->latest_ms = MAX(process->latest_ms, stamp.time_ms);
        process_begin(process, is_broadcast ? FOR_BROADCAST : FOR_ROW,
                      keys == NULL ? NULL : &keys[row], &stamp);
        function(config->user.context, &(leat_row){rows, row, &process->scope}, &process->scope);
        if (!process_end(process))
            operator_reject(op, rows, row, "%s", process->scope.error.message);
        /* After each row, so that it does not matter where batches end. */
        if (process->store.may_be_due)
            catch_up(process, op->watermark_ms);
        spill(op);
    }
    count_copies(process);
    plan_wake(process);
}
