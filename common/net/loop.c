/* Calls through the seam. */
#include "common/net/loop.h"

void loop_init(struct loop *loop, const struct loop_ops *ops, const struct clock *clock)
{
    *loop = (struct loop){ops, clock, {.loop = loop}, {.loop = loop}};
}

void loop_finish(struct loop *loop)
{
    spares_free(&loop->spare_input);
    spares_free(&loop->spare_output);
}

void loop_post(struct loop *loop, struct task *task)
{
    loop->ops->post(loop, task);
}

void loop_defer(struct loop *loop, struct task *task)
{
    loop->ops->defer(loop, task);
}

struct timer *timer_new(struct loop *loop, void (*fire)(void *context), void *context)
{
    return loop->ops->timer_new(loop, fire, context);
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
    timer->loop->ops->timer_start(timer, delay_ms);
}

void timer_stop(struct timer *timer)
{
    timer->loop->ops->timer_stop(timer);
}

void timer_free(struct timer *timer)
{
    if (timer != NULL)
        timer->loop->ops->timer_free(timer);
}

leat_status loop_listen(struct loop *loop, const struct address *address, loop_accepted *accepted,
                        void *context, struct listener **listener, leat_error *err)
{
    return loop->ops->listen(loop, address, accepted, context, listener, err);
}

void listener_close(struct listener *listener)
{
    if (listener != NULL)
        listener->loop->ops->listener_close(listener);
}

struct stream *loop_connect(struct loop *loop, const struct address *address,
                            const struct stream_handler *handler, void *context)
{
    return loop->ops->connect(loop, address, handler, context);
}

struct stream *loop_adopt(struct loop *loop, socket_handle socket,
                          const struct stream_handler *handler, void *context)
{
    return loop->ops->adopt(loop, socket, handler, context);
}

void stream_want(struct stream *stream, bool read, bool write)
{
    stream->loop->ops->stream_want(stream, read, write);
}

leat_status stream_read(struct stream *stream, void *into, size_t size, size_t *got,
                        leat_error *err)
{
    return stream->loop->ops->stream_read(stream, into, size, got, err);
}

leat_status stream_write(struct stream *stream, const leat_bytes *parts, size_t count,
                         size_t *written, leat_error *err)
{
    return stream->loop->ops->stream_write(stream, parts, count, written, err);
}

void stream_addresses(struct stream *stream, struct address *local, struct address *remote)
{
    stream->loop->ops->stream_addresses(stream, local, remote);
}

socket_handle stream_detach(struct stream *stream)
{
    return stream->loop->ops->stream_detach(stream);
}

void stream_close(struct stream *stream)
{
    if (stream != NULL)
        stream->loop->ops->stream_close(stream);
}
