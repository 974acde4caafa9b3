/* What the fake loop (loop.c) and its sockets (network.c) share. */
#pragma once

#include "tests/sim/network.h"

/* Something that may be ready. `run` finds out whether it still is. */
struct watcher {
    struct list link;
    void (*run)(struct watcher *watcher);
};

struct task_queue {
    struct task *first;
    struct task *last;
};

struct sim_loop {
    struct loop loop;
    struct clock clock; /* Its host's. */
    struct host *host;
    int64_t usual_step_us;
    struct action step;
    enum {
        PHASE_WAITING,
        PHASE_EVENTS,
        PHASE_POSTED,
        PHASE_DEFERRED
    } phase;
    struct list woken; /* For the next turn. */
    struct list ready; /* In this one. */
    struct task_queue posted;
    struct task_queue deferred;
    struct task *running; /* The rest of this phase's tasks. */
    size_t open_handles;
};

static inline struct sim_loop *sim_loop_of(struct loop *loop)
{
    return CONTAINER_OF(loop, struct sim_loop, loop);
}

void sim_loop_wake(struct loop *loop, struct watcher *watcher);

leat_status sim_listen(struct loop *loop, const struct address *address, loop_accepted *accepted,
                       void *context, struct listener **listener, leat_error *err);
void sim_listener_close(struct listener *listener);
struct stream *sim_connect(struct loop *loop, const struct address *address,
                           const struct stream_handler *handler, void *context);
struct stream *sim_adopt(struct loop *loop, socket_handle handle,
                         const struct stream_handler *handler, void *context);
void sim_want(struct stream *stream, bool read, bool write);
leat_status sim_read(struct stream *stream, void *into, size_t size, size_t *got, leat_error *err);
leat_status sim_write(struct stream *stream, const leat_bytes *parts, size_t count, size_t *written,
                      leat_error *err);
void sim_addresses(struct stream *stream, struct address *local, struct address *remote);
socket_handle sim_detach(struct stream *stream);
void sim_close(struct stream *stream);
