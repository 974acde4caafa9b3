/* What the three files of the real loop share: tasks and timers, streams, and listeners. */
#pragma once

#include "common/base/list.h"
#include "common/net/event_loop.h"

#include <event2/event.h>
#include <stdatomic.h>

struct event_loop {
    struct loop loop;
    struct event_base *base;
    struct task *deferred; /* Newest first, like the mailbox. */
    struct list changed_streams;
    bool may_sleep; /* The loop has put `asleep` in the mailbox, and not looked since. */

    /* Posted tasks, newest first; or `&asleep`, and whoever replaces that must ring the bell. */
    struct task *_Atomic mailbox;
    struct task asleep;
    int bell;
    struct event *bell_event;
    atomic_int ringers; /* Threads that may yet touch the bell, for whom freeing waits. */
    atomic_bool stopping;
};

static inline struct event_loop *event_loop_of(struct loop *loop)
{
    return CONTAINER_OF(loop, struct event_loop, loop);
}

/* Every callback from libevent starts with this, so that posts stop ringing the bell. */
void event_loop_note_awake(struct event_loop *loop);
/* LEAT_NETWORK, with "ACTION ADDRESS: strerror". */
leat_status socket_error(leat_error *err, int number, const char *action,
                         const struct address *address);

/* Tells the kernel what the streams now want. What was changed and changed back costs nothing. */
void tcp_apply_changes(struct event_loop *loop);
struct stream *tcp_connect(struct loop *loop, const struct address *address,
                           const struct stream_handler *handler, void *context);
struct stream *tcp_adopt(struct loop *loop, socket_handle socket,
                         const struct stream_handler *handler, void *context);
void tcp_want(struct stream *stream, bool read, bool write);
leat_status tcp_read(struct stream *stream, void *into, size_t size, size_t *got, leat_error *err);
leat_status tcp_write(struct stream *stream, const leat_bytes *parts, size_t count, size_t *written,
                      leat_error *err);
void tcp_addresses(struct stream *stream, struct address *local, struct address *remote);
socket_handle tcp_detach(struct stream *stream);
void tcp_close(struct stream *stream);

leat_status tcp_listen(struct loop *loop, const struct address *address, loop_accepted *accepted,
                       void *context, struct listener **listener, leat_error *err);
void tcp_listener_close(struct listener *listener);
