/* A request's memory, and its moves between threads. */
#include "broker/session.h"

#include <stdlib.h>

#define MAX_SPARE_REQUESTS 512

static struct request *take_request(struct shard *shard)
{
    struct list *spare = list_pop(&shard->spare_requests);
    struct request *request =
        spare != NULL ? CONTAINER_OF(spare, struct request, in_session) : NEW(struct request);
    shard->spare_count -= spare != NULL;
    *request = (struct request){.broker = shard->broker,
                                .arena = request->arena,
                                .shard = shard,
                                .arrived_us = clock_now_us(shard->loop->clock),
                                .holds = 1};
    return request;
}

struct request *request_new(struct session *session)
{
    struct request *request = take_request(session->shard);
    request->client_host = session->remote.host;
    request->advertised = &session->advertised;
    request->session = session;
    list_push(&session->requests, &request->in_session);
    session->request_count++;
    return request;
}

struct request *request_new_inner(struct broker *broker, leat_bytes frame, leat_bytes client_host)
{
    struct request *request = take_request(&broker->shards[0]);
    request->frame = arena_copy(&request->arena, frame);
    request->client_host = (const char *)arena_copy(&request->arena, client_host).data;
    request->advertised = &broker->advertised;
    request->away = true;
    list_push(&request->shard->inner_requests, &request->in_session);
    return request;
}

static void free_request(struct request *request)
{
    arena_free(&request->arena);
    free(request);
}

void request_drop(void *held)
{
    struct request *request = held;
    if (--request->holds > 0)
        return;
    if (request->release != NULL)
        request->release(request);
    free(request->kept_frame);
    struct shard *shard = request->shard;
    if (shard->spare_count == MAX_SPARE_REQUESTS) {
        free_request(request);
        return;
    }
    arena_reset(&request->arena);
    /* At the front, so that the next request gets the memory that is warmest. */
    list_push(shard->spare_requests.next, &request->in_session);
    shard->spare_count++;
}

void requests_free_spares(struct shard *shard)
{
    for (struct list *link; (link = list_pop(&shard->spare_requests)) != NULL;)
        free_request(CONTAINER_OF(link, struct request, in_session));
    shard->spare_count = 0;
}

void request_reply(struct request *request)
{
    if (request->broker->halted)
        return;
    if (request->away) {
        request_move_home(request, request_reply);
        return;
    }
    if (request->session == NULL) {
        list_remove(&request->in_session);
        request->deliver(request, request->deliver_context);
        request_drop(request);
        return;
    }
    if (request->timed)
        timer_stop(request->session->timer);
    request->answered = true;
    session_advance(request->session);
}

static void run_handler(struct request *request)
{
    if (!request->broker->halted)
        request->next_handler(request);
}

static void arrive_at_control(struct task *task)
{
    run_handler(CONTAINER_OF(task, struct request, task));
}

static bool arrive_at_worker(struct job *job)
{
    run_handler(CONTAINER_OF(job, struct request, job));
    return false;
}

static void arrive_home(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);
    request->away = false;
    run_handler(request);
}

/* The connection's loop may read `away` at any time, so no other thread writes it. */
static void leave(struct request *request, void (*handler)(struct request *request))
{
    if (!request->away)
        request->away = true;
    request->next_handler = handler;
}

void request_move_to_control(struct request *request, void (*handler)(struct request *request))
{
    leave(request, handler);
    request->task.run = arrive_at_control;
    loop_post(request->broker->control, &request->task);
}

void request_move_to_worker(struct request *request, void (*handler)(struct request *request))
{
    leave(request, handler);
    request->job.step = arrive_at_worker;
    workers_submit(request->broker->options.read_workers, &request->job);
}

void request_move_home(struct request *request, void (*handler)(struct request *request))
{
    request->next_handler = handler;
    request->task.run = arrive_home;
    loop_post(request->shard->loop, &request->task);
}

void request_set_timer(struct request *request, int64_t delay_ms)
{
    request->timed = true;
    timer_start(request->session->timer, request->session->connection == NULL ? 0 : delay_ms);
}

void request_keep_frame(struct request *request)
{
    if (request->kept_frame != NULL)
        return;
    uint8_t *data = (uint8_t *)request->frame.data;
    request->kept_frame = connection_keep_frame(request->session->connection, &data);
    request->frame.data = data;
}

void request_overlap(struct request *request)
{
    request->overlaps = true;
    session_advance(request->session);
}
