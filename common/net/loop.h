/* An event loop: the seam between logic and the machine's timers and sockets. event_loop.h has the
 * real one, and the simulator has another. Calls are made on the loop's own thread unless they say
 * otherwise, and no callback runs inside the call that arranged it. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/net/spares.h"

struct loop;

struct address {
    char host[256];
    uint16_t port;
};

/* "HOST:PORT", "[V6]:PORT", or a host alone, which gets `default_port`. ":PORT" is on 0.0.0.0. */
MUST_USE leat_status address_parse(leat_bytes text, uint16_t default_port, struct address *address,
                                   leat_error *err);
/* 0.0.0.0 or ::, which can be listened on but not connected to. */
bool address_is_any(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
struct address_text {
    char text[272];
};
struct address_text address_format(const struct address *address);

/* Something to run on a loop. It must not be queued again until `run` has been entered, and a
 * queued task cannot be withdrawn: it keeps its owner alive. */
struct task {
    void (*run)(struct task *task);
    struct task *next; /* The loop's own. */
};

struct timer {
    struct loop *loop;
};

/* A byte stream that never blocks. */
struct stream {
    struct loop *loop;
};

struct listener {
    struct loop *loop;
    struct address address; /* With the port that was really bound. */
};

struct stream_handler {
    /* For loop_connect(): the stream is ready, or `failure` says why it never will be. */
    void (*connected)(void *context, const leat_error *failure);
    /* Level-triggered, while wanted. An error or the end of the stream counts as readable. */
    void (*readable)(void *context);
    void (*writable)(void *context);
};

/* An accepted socket that is on no loop yet. It may be handed to any, which adopts it. */
typedef intptr_t socket_handle;
typedef void loop_accepted(void *context, socket_handle socket);

struct loop_ops {
    void (*post)(struct loop *loop, struct task *task);
    void (*defer)(struct loop *loop, struct task *task);
    struct timer *(*timer_new)(struct loop *loop, void (*fire)(void *context), void *context);
    void (*timer_start)(struct timer *timer, int64_t delay_ms);
    void (*timer_stop)(struct timer *timer);
    void (*timer_free)(struct timer *timer);
    leat_status (*listen)(struct loop *loop, const struct address *address, loop_accepted *accepted,
                          void *context, struct listener **listener, leat_error *err);
    void (*listener_close)(struct listener *listener);
    struct stream *(*connect)(struct loop *loop, const struct address *address,
                              const struct stream_handler *handler, void *context);
    struct stream *(*adopt)(struct loop *loop, socket_handle socket,
                            const struct stream_handler *handler, void *context);
    void (*stream_want)(struct stream *stream, bool read, bool write);
    leat_status (*stream_read)(struct stream *stream, void *into, size_t size, size_t *got,
                               leat_error *err);
    leat_status (*stream_write)(struct stream *stream, const leat_bytes *parts, size_t count,
                                size_t *written, leat_error *err);
    void (*stream_addresses)(struct stream *stream, struct address *local, struct address *remote);
    socket_handle (*stream_detach)(struct stream *stream);
    void (*stream_close)(struct stream *stream);
};

struct loop {
    const struct loop_ops *ops;
    const struct clock *clock;
    struct spares spare_input; /* What the loop's connections read into and write from. */
    struct spares spare_output;
};

/* For the implementations: the first and the last thing done to a loop. */
void loop_init(struct loop *loop, const struct loop_ops *ops, const struct clock *clock);
void loop_finish(struct loop *loop);

/* From any thread. Tasks from one thread run in the order posted. Posting to one's own loop makes
 * no system call. */
void loop_post(struct loop *loop, struct task *task);
/* Runs after the events and posted tasks that are ready now, and before the loop next sleeps. This
 * is how work is gathered: many replies to one write, many appends to one sync. */
void loop_defer(struct loop *loop, struct task *task);

/* Timers fire once, and never early. Starting a running timer moves it. Freeing NULL is harmless.
 */
struct timer *timer_new(struct loop *loop, void (*fire)(void *context), void *context);
void timer_start(struct timer *timer, int64_t delay_ms);
void timer_stop(struct timer *timer);
void timer_free(struct timer *timer);

/* A port in use is LEAT_BUSY. Running out of descriptors pauses accepting for a moment. */
MUST_USE leat_status loop_listen(struct loop *loop, const struct address *address,
                                 loop_accepted *accepted, void *context, struct listener **listener,
                                 leat_error *err);
void listener_close(struct listener *listener);

/* Looks the name up without blocking and tries each of its addresses. Nagle's algorithm is off on
 * all streams. A new stream wants nothing. Close it whatever the outcome. */
struct stream *loop_connect(struct loop *loop, const struct address *address,
                            const struct stream_handler *handler, void *context);
struct stream *loop_adopt(struct loop *loop, socket_handle socket,
                          const struct stream_handler *handler, void *context);
void stream_want(struct stream *stream, bool read, bool write);
/* LEAT_AGAIN (no message) with nothing to read, LEAT_END at the end, or LEAT_NETWORK. */
MUST_USE leat_status stream_read(struct stream *stream, void *into, size_t size, size_t *got,
                                 leat_error *err);
/* Writes what fits, perhaps nothing, of at most STREAM_MAX_PARTS parts. Never raises SIGPIPE. */
#define STREAM_MAX_PARTS 64
MUST_USE leat_status stream_write(struct stream *stream, const leat_bytes *parts, size_t count,
                                  size_t *written, leat_error *err);
/* Numeric hosts. The local one is empty while a name is being looked up. */
void stream_addresses(struct stream *stream, struct address *local, struct address *remote);
/* Like stream_close(), but the socket stays open with its unread bytes, for any loop to adopt. The
 * stream must have connected. */
socket_handle stream_detach(struct stream *stream);
/* No callback follows. Allowed inside one. */
void stream_close(struct stream *stream);
