#include "client/stream/keyed/async.h"

#include "client/stream/data/row_codec.h"
#include "client/stream/flow/scope.h"
#include "client/stream/keyed/mailbox.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/table.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>

struct request {
    struct list link;    /* Among all, by arrival. */
    struct list waiting; /* Among those with no outcome yet, and so by deadline. */
    leat_call *call;
    bool timed_out;
    /* Rows that must keep their order form a lane. */
    bool is_first_in_lane;
    struct request *next_in_lane;
    int64_t deadline_ms;
    int64_t watermark_ms;
    struct stamp stamp;
    leat_bytes lane;
    leat_bytes row;
    uint8_t bytes[];
};

struct async {
    struct op op;
    const struct async_config *config;
    struct mailbox *mailbox;
    struct list requests;
    struct list waiting;
    size_t count;
    struct table lanes; /* The last request of each. */
    leat_scope scope;
    struct builder rejected;
    struct buffer scratch;
};

static void open_async(struct op *op)
{
    struct async *async = (struct async *)op;
    async->config = op->config;
    list_init(&async->requests);
    list_init(&async->waiting);
    builder_init(&async->rejected, async->config->input->schema);
    scope_init(&async->scope, op);
    async->scope.main = NULL;
    leat_error err;
    if (mailbox_open(&async->mailbox, &err) == LEAT_OK)
        op->poll_fd = mailbox_fd(async->mailbox);
    else
        operator_fail_with(op, &err);
}

static void forget(struct async *async, struct request *request)
{
    list_remove(&request->link);
    list_remove(&request->waiting);
    if (request->call != NULL)
        mailbox_release(request->call);
    free(request);
    async->count--;
}

static void close_async(struct op *op)
{
    struct async *async = (struct async *)op;
    LIST_EACH (link, &async->requests)
        forget(async, CONTAINER_OF(link, struct request, link));
    mailbox_close(async->mailbox);
    table_free(&async->lanes);
    builder_free(&async->rejected);
    buffer_free(&async->scratch);
}

/* Whether the row has an answer that fits, or is to have nulls. */
static leat_status judge(const struct async_config *config, const struct request *request,
                         leat_error *err)
{
    if (request->timed_out)
        return config->user.null_on_timeout
                   ? LEAT_OK
                   : error_set(err, LEAT_TIMEOUT, "there was no answer within %" PRId64 " ms",
                               config->user.timeout_ms);
    leat_call *call = request->call;
    if (call->failure != NULL)
        return error_set(err, LEAT_INVALID, "%s", call->failure);
    if (call->count != config->answer.count)
        return error_set(err, LEAT_INVALID, "the answer has %zu values, for %zu columns",
                         call->count, config->answer.count);
    return LEAT_OK;
}

static size_t add_input(struct builder *builder, const struct request *request, size_t width)
{
    struct reader in = reader_of(request->row);
    size_t row = builder_add(builder, &request->stamp);
    decode_cells(&in, builder, row, 0, width);
    return row;
}

static leat_status add_output(struct async *async, const struct request *request, leat_error *err)
{
    const struct async_config *config = async->config;
    LEAT_TRY(judge(config, request, err));
    struct builder *out = &async->op.builders[0];
    size_t width = config->input->schema.count;
    size_t row = add_input(out, request, width);
    for (size_t i = 0; i < config->answer.count; i++) {
        leat_value value = request->timed_out ? leat_null() : request->call->values[i];
        if (value_fit(&value, &config->answer.columns[i], err) != LEAT_OK) {
            out->rows.count = row;
            return err->status;
        }
        builder_set(out, row, width + i, &value);
    }
    return LEAT_OK;
}

static void pass_on(struct async *async, const struct request *request)
{
    leat_error err;
    if (add_output(async, request, &err) != LEAT_OK) {
        builder_clear(&async->rejected);
        size_t row = add_input(&async->rejected, request, async->config->input->schema.count);
        operator_reject(&async->op, &async->rejected.rows, row, "%s", err.message);
    }
    operator_spill(&async->op);
}

/* The request has its outcome. Passes on whatever was waiting only for that. */
static void conclude(struct async *async, struct request *request)
{
    list_remove(&request->waiting);
    while (request != NULL && request->is_first_in_lane && !list_is_linked(&request->waiting)) {
        struct request *next = request->next_in_lane;
        if (next != NULL)
            next->is_first_in_lane = true;
        else if (request->lane.data != NULL)
            table_remove(&async->lanes, request->lane);
        pass_on(async, request);
        forget(async, request);
        request = next;
    }
}

static struct request *longest_waiting(const struct async *async)
{
    return list_is_empty(&async->waiting)
               ? NULL
               : CONTAINER_OF(async->waiting.next, struct request, waiting);
}

/* Takes the answers that have come, and gives up on those that are overdue. */
static void collect(struct async *async)
{
    int64_t now_ms = clock_now_ms(&system_clock);
    for (leat_call *call; (call = mailbox_take(async->mailbox)) != NULL;)
        conclude(async, call->asker);
    for (struct request *request;
         (request = longest_waiting(async)) != NULL && request->deadline_ms <= now_ms;) {
        list_pop(&async->waiting);
        mailbox_release(request->call);
        request->call = NULL;
        request->timed_out = true;
        conclude(async, request);
    }
}

static void hold_time_back(struct async *async)
{
    async->op.hold_ms =
        async->count == 0 ? END_OF_TIME
                          : CONTAINER_OF(async->requests.next, struct request, link)->watermark_ms;
}

static void wait_until_at_most(struct async *async, size_t count)
{
    while (async->count > count && !operator_failed(&async->op)) {
        int64_t left_ms = longest_waiting(async)->deadline_ms - clock_now_ms(&system_clock);
        struct pollfd bell = {.fd = async->op.poll_fd, .events = POLLIN};
        (void)poll(&bell, 1, (int)MAX(0, MIN(left_ms, INT_MAX)));
        collect(async);
    }
}

static struct request *new_request(struct async *async, const struct rows *rows, size_t row)
{
    const struct async_config *config = async->config;
    struct buffer *bytes = &async->scratch;
    bytes->size = 0;
    if (config->user.unordered && config->input->keyed)
        encode_key(bytes, rows, row, config->input->key);
    size_t lane_size = bytes->size;
    encode_row(bytes, rows, row);

    struct request *request = mem_zalloc(1, sizeof *request + bytes->size);
    if (bytes->size > 0)
        memcpy(request->bytes, bytes->data, bytes->size);
    if (!config->user.unordered || config->input->keyed)
        request->lane = bytes_of(request->bytes, lane_size);
    request->row = bytes_of(request->bytes + lane_size, bytes->size - lane_size);
    request->stamp = rows_stamp(rows, row);
    request->watermark_ms = async->op.watermark_ms;
    request->deadline_ms = clock_now_ms(&system_clock) + config->user.timeout_ms;
    request->call = mailbox_call(async->mailbox, request);
    list_push(&async->requests, &request->link);
    list_push(&async->waiting, &request->waiting);
    async->count++;
    return request;
}

static void start(struct async *async, const struct rows *rows, size_t row)
{
    const leat_async *user = &async->config->user;
    struct request *request = new_request(async, rows, row);
    scope_begin(&async->scope, &request->stamp);
    user->start(user->context, &(leat_row){rows, row, &async->scope}, request->call, &async->scope);
    if (!scope_end_row(&async->scope, rows, row)) {
        forget(async, request);
        return;
    }
    struct request *last =
        request->lane.data == NULL ? NULL : table_put(&async->lanes, request->lane, request);
    request->is_first_in_lane = last == NULL;
    if (last != NULL)
        last->next_in_lane = request;
}

static void push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct async *async = (struct async *)op;
    for (size_t row = 0; row < rows->count; row++) {
        wait_until_at_most(async, (size_t)async->config->user.capacity - 1);
        if (operator_failed(op))
            return;
        start(async, rows, row);
    }
    collect(async);
    hold_time_back(async);
}

static enum poll_result poll_answers(struct op *op)
{
    struct async *async = (struct async *)op;
    size_t before = async->count;
    collect(async);
    hold_time_back(async);
    return async->count == before ? POLL_IDLE : POLL_AGAIN;
}

static void flush(struct op *op)
{
    wait_until_at_most((struct async *)op, 0);
    hold_time_back((struct async *)op);
}

/* These say that no row is on its way, and cannot be held back as a watermark can. */
static void advance(struct op *op)
{
    const struct frontier *input = &op->inputs[0];
    bool has_caught_up = input->caught_up && !op->output.caught_up;
    if (input->idle || has_caught_up || op->watermark_ms == END_OF_TIME)
        flush(op);
}

const struct operator_type async_type = {
    .kind = "async",
    .size = sizeof(struct async),
    .open = open_async,
    .close = close_async,
    .push = push,
    .advance = advance,
    .poll = poll_answers,
    .flush = flush,
};
