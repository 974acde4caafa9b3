/* A client's life, and its turn. */
#include "client/core/client.h"

#include "client/core/call.h"
#include "client/core/options.h"
#include "client/core/wait.h"
#include "common/base/error.h"
#include "common/base/thread.h"
#include "common/net/event_loop.h"

#include <stdlib.h>
#include <unistd.h>

#define LONGEST_BACKOFF_MS 1000

void client_kick(leat_client *client)
{
    if (client->turn_queued || client->closed)
        return;
    client->turn_queued = true;
    loop_post(client->loop, &client->turn);
}

void client_enter(leat_client *client)
{
    int64_t now_ms = client_read_clock_ms(client);
    client_lock(client);
    client->now_ms = now_ms;
}

void client_exit(leat_client *client)
{
    client_kick(client);
    client_unlock(client);
}

static void put_off(leat_client *client, struct backoff *backoff, int64_t delay_ms)
{
    backoff->delay_ms = MIN(delay_ms, MAX(client->options.retry_backoff_ms, LONGEST_BACKOFF_MS));
    /* Jitter keeps the clients of a restarted broker from coming back all at once. */
    int64_t jitter_ms = (int64_t)rng_below(&client->rng, (uint64_t)backoff->delay_ms / 4 + 1);
    backoff->until_ms = client->now_ms + backoff->delay_ms - jitter_ms;
    client_kick(client);
}

void client_back_off(leat_client *client, struct backoff *backoff)
{
    put_off(client, backoff, MAX(client->options.retry_backoff_ms, backoff->delay_ms * 2));
}

void client_back_off_briefly(leat_client *client, struct backoff *backoff)
{
    int64_t grown_ms = backoff->delay_ms + backoff->delay_ms / 4 + 1;
    put_off(client, backoff, MAX(client->options.retry_backoff_ms / 10, grown_ms));
}

static void free_client(leat_client *client)
{
    for (struct list *node; (node = list_pop(&client->closed_parts)) != NULL;) {
        struct part *part = CONTAINER_OF(node, struct part, node);
        part->ops->free(part);
    }
    metadata_clear(&client->metadata);
    if (atomic_load(&client->fd) >= 0)
        close(atomic_load(&client->fd));
    pthread_mutex_destroy(&client->lock);
    free((char *)client->options.client_id);
    free((char *)client->options.transactional_id);
    free(client);
}

/* Behind the part's other reports, so that its owner may free their contexts once it is closed. */
static void note_closed(leat_client *client, struct report *report)
{
    client_lock(client);
    CONTAINER_OF(report, struct part, last_report)->closed = client->changed = true;
    client_unlock(client);
}

static void step_parts(leat_client *client)
{
    LIST_EACH (node, &client->parts) {
        struct part *part = CONTAINER_OF(node, struct part, node);
        if (part->ops->step(part))
            continue;
        list_remove(node);
        list_push(&client->closed_parts, node);
        part->last_report.run = note_closed;
        client_queue_report(client, &part->last_report);
    }
}

static void set_timer(leat_client *client)
{
    /* A timer that fires too soon costs one spare turn, which is less than moving it every time. */
    if (client->wake_at_ms >= client->timer_at_ms)
        return;
    client->timer_at_ms = client->wake_at_ms;
    timer_start(client->timer, client->wake_at_ms - client->now_ms);
}

static void leave_loop(leat_client *client)
{
    client->closed = client->changed = true;
    calls_fail_all(client);
    links_free(&client->call_links);
    scouts_free(&client->metadata.scouts);
    timer_free(client->timer);
}

static void take_turn(struct task *task)
{
    leat_client *client = CONTAINER_OF(task, leat_client, turn);
    client_enter(client);
    client->turn_queued = false;
    client->wake_at_ms = INT64_MAX;
    step_parts(client);
    if (client->closing && list_is_empty(&client->parts) && !client->turn_queued) {
        leave_loop(client);
    } else {
        calls_step(client);
        metadata_step(&client->metadata);
        set_timer(client);
    }
    bool frees_itself = client->closed && client->on_closed != NULL;
    if (!client->options.reports_in_step || frees_itself)
        client_run_reports(client);
    client_unlock(client);

    if (frees_itself) {
        void (*done)(void *context) = client->on_closed;
        void *context = client->on_closed_context;
        free_client(client);
        done(context);
    }
}

static void timer_fired(void *context)
{
    leat_client *client = context;
    client_enter(client);
    client->timer_at_ms = INT64_MAX;
    client_exit(client);
}

leat_status client_open_on_loop(struct loop *loop, const char *brokers, const leat_options *options,
                                const struct client_hooks *hooks, leat_client **result,
                                leat_error *err)
{
    leat_options settled;
    LEAT_TRY(options_settle(options, &settled, err));
    leat_client *client = NEW(leat_client);
    client->options = settled;
    client->options.client_id = mem_strdup(settled.client_id);
    if (settled.transactional_id != NULL)
        client->options.transactional_id = mem_strdup(settled.transactional_id);
    client->options.brokers = NULL;
    client->logger = (struct logger){settled.on_log, settled.context,
                                     settled.log_debug ? LEAT_LOG_DEBUG : LEAT_LOG_INFO};
    client->loop = loop;
    client->hooks = hooks == NULL ? (struct client_hooks){0} : *hooks;
    client->rng.state = clock_random(loop->clock);
    client->turn.run = take_turn;
    client->timer_at_ms = INT64_MAX;
    atomic_init(&client->fd, -1);
    pthread_mutex_init(&client->lock, NULL);
    list_init(&client->calls);
    list_init(&client->parts);
    list_init(&client->closed_parts);
    list_init(&client->reports);
    links_init(&client->call_links, client);

    leat_status status =
        metadata_init(&client->metadata, client, brokers == NULL ? settled.brokers : brokers, err);
    if (status != LEAT_OK) {
        free_client(client);
        return status;
    }
    client->timer = timer_new(loop, timer_fired, client);
    *result = client;
    return LEAT_OK;
}

void client_add_part(leat_client *client, struct part *part, const struct part_ops *ops)
{
    part->ops = ops;
    list_push(&client->parts, &part->node);
    client_kick(client);
}

/* With the lock, which it releases for the part's callbacks. */
static void let_go(leat_client *client, struct part *part, int64_t close_by_ms)
{
    part->close_by_ms = close_by_ms;
    if (part->ops->leave != NULL) {
        client_unlock(client);
        part->ops->leave(part);
        client_lock(client);
    }
    part->leaving = true;
    client_kick(client);
}

/* The loop keeps to the deadline, so this needs none of its own. */
static void wait_for(leat_client *client, const bool *closed)
{
    struct wait wait = {.deadline_ms = INT64_MAX, .ignores_stop = true, .runs_reports = true};
    while (!*closed && client_wait(client, &wait, NULL) == LEAT_OK)
        continue;
}

void client_close_part(leat_client *client, struct part *part)
{
    client_lock(client);
    let_go(client, part, client_read_clock_ms(client) + client->options.close_timeout_ms);
    wait_for(client, &part->closed);
    /* If this thread may not wait, the part is freed with the client. */
    if (part->closed) {
        list_remove(&part->node);
        part->ops->free(part);
    }
    client_unlock(client);
}

static struct part *first_staying_part(leat_client *client)
{
    /* Newest first, with the producer last of all: a consumer's last callback may still send. */
    struct part *found = NULL;
    LIST_EACH (node, &client->parts) {
        struct part *part = CONTAINER_OF(node, struct part, node);
        if (!part->leaving && (found == NULL || part->ops->leave != NULL))
            found = part;
    }
    return found;
}

static void begin_closing(leat_client *client, int64_t timeout_ms)
{
    int64_t close_by_ms = client_read_clock_ms(client) + timeout_ms;
    for (struct part *part; (part = first_staying_part(client)) != NULL;)
        let_go(client, part, close_by_ms);
    client->closing = true;
    client_kick(client);
}

static void do_nothing(void *context)
{
    (void)context;
}

void client_close_async(leat_client *client, int64_t timeout_ms, void (*done)(void *context),
                        void *context)
{
    ASSERT(!client->has_thread);
    client_lock(client);
    client->on_closed = done == NULL ? do_nothing : done;
    client->on_closed_context = context;
    begin_closing(client, timeout_ms);
    client_unlock(client);
}

void leat_close(leat_client *client)
{
    if (client == NULL)
        return;
    client_lock(client);
    begin_closing(client, client->options.close_timeout_ms);
    wait_for(client, &client->closed);
    ASSERT(client->closed); /* Or else it was called from one of its own callbacks. */
    client_unlock(client);
    if (client->has_thread) {
        event_loop_stop(client->loop);
        pthread_join(client->thread, NULL);
        event_loop_free(client->loop);
    }
    client_lock(client);
    client_run_reports(client);
    client_unlock(client);
    free_client(client);
}

static void *run_loop(void *loop)
{
    event_loop_run(loop);
    return NULL;
}

static leat_status start_thread(leat_client *client, leat_error *err)
{
    client->has_thread = true;
    return thread_start(&client->thread, "leat-client", run_loop, client->loop, err);
}

static leat_status wait_for_a_broker(leat_client *client, leat_error *err)
{
    struct wait wait = wait_begin(client, client->options.connect_timeout_ms);
    leat_status status = LEAT_OK;
    client_lock(client);
    uint64_t ticket = metadata_ask_now(&client->metadata);
    while (status == LEAT_OK && !metadata_answered(&client->metadata, ticket))
        status = client_wait(client, &wait, err);
    if (status == LEAT_TIMEOUT)
        status = scouts_explain_silence(&client->metadata.scouts, err);
    client_unlock(client);
    return status;
}

leat_status client_open_with_thread(const char *brokers, const leat_options *options,
                                    const struct client_hooks *hooks, leat_client **result,
                                    leat_error *err)
{
    struct loop *loop;
    leat_client *client = NULL;
    *result = NULL;
    LEAT_TRY(event_loop_new(&loop, err));
    leat_status status = client_open_on_loop(loop, brokers, options, hooks, &client, err);
    if (status == LEAT_OK && (status = start_thread(client, err)) != LEAT_OK) {
        leave_loop(client);
        free_client(client);
    }
    if (status != LEAT_OK) {
        event_loop_free(loop);
        return status;
    }
    if (!client->options.connect_later && (status = wait_for_a_broker(client, err)) != LEAT_OK) {
        leat_close(client);
        return status;
    }
    *result = client;
    return LEAT_OK;
}

leat_status leat_connect(const char *brokers, const leat_options *options, leat_client **result,
                         leat_error *err)
{
    return client_open_with_thread(brokers, options, NULL, result, err);
}

void leat_get_stats(leat_client *client, leat_stats *stats)
{
    client_lock(client);
    leat_stats all = client->stats;
    LIST_EACH (node, &client->parts) {
        struct part *part = CONTAINER_OF(node, struct part, node);
        if (part->ops->add_stats != NULL)
            part->ops->add_stats(part, &all);
    }
    client_unlock(client);
    all.size = stats->size;
    memset(stats, 0, all.size);
    memcpy(stats, &all, MIN(all.size, sizeof all));
}

const char *leat_version(void)
{
    return PACKAGE_VERSION;
}
