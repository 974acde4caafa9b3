/* A TCP connection, read as text by the one task that owns it. Its position is only the count of
 * lines, so that they are numbered on over reconnections and restarts. */
#include "client/stream/connect/quiet.h"
#include "client/stream/connect/text_input.h"

#include "common/base/error.h"
#include "common/net/lookup.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_TIMEOUT_MS 5000
#define RECONNECT_MS 1000

struct socket_config {
    struct source_config source;
    leat_socket socket;
    struct address address;
    struct read_options reading;
};

struct socket_source {
    struct source source;
    const struct socket_config *config;
    bool has_listed;
    struct split *split; /* NULL in every other task. */
    struct addrinfo *found;
    struct addrinfo *trying;
    int fd;
    int64_t due_ms; /* To give up on the address being tried, or with none to try again. */
    bool has_warned;
    struct text_input input; /* Open while it is connected. */
    struct text_place place;
    int64_t heard_ms;
    struct text_scratch *scratch;
};

static struct socket_source *socket_of(struct op *op)
{
    return CONTAINER_OF(op, struct socket_source, source.op);
}

static void close_descriptor(struct socket_source *self)
{
    if (self->fd >= 0)
        (void)close(self->fd);
    self->fd = self->source.op.poll_fd = -1;
}

static void hang_up(struct socket_source *self)
{
    close_descriptor(self);
    text_input_close(&self->input);
    if (self->found != NULL)
        freeaddrinfo(self->found);
    self->found = self->trying = NULL;
}

static void lose(struct socket_source *self, const char *cause)
{
    struct op *op = &self->source.op;
    hang_up(self);
    self->due_ms = operator_now(op) + RECONNECT_MS;
    if (!self->config->socket.reconnect)
        operator_fail(op, LEAT_NETWORK, "%s", cause);
    else if (first_time(&self->has_warned))
        LOG_WARNING(&op->vertex->pipeline->logger, "%s: %s; trying again", op->vertex->name, cause);
}

static void lose_to(struct socket_source *self, int number, const char *action)
{
    leat_error cause;
    (void)error_system(&cause, number, "%s %s", action, self->split->input);
    lose(self, cause.message);
}

/* Starts on `address`, or the first after it that does not fail at once. */
static void dial(struct socket_source *self, struct addrinfo *address, int failure)
{
    for (; address != NULL; address = address->ai_next) {
        close_descriptor(self);
        self->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (self->fd >= 0 && (connect(self->fd, address->ai_addr, address->ai_addrlen) == 0 ||
                              errno == EINPROGRESS)) {
            self->trying = address;
            self->due_ms = operator_now(&self->source.op) + self->config->socket.connect_timeout_ms;
            return;
        }
        failure = errno;
    }
    lose_to(self, failure, "connect to");
}

static enum poll_result go_on_connecting(struct socket_source *self)
{
    struct op *op = &self->source.op;
    bool is_due = operator_now(op) >= self->due_ms;
    if (self->trying == NULL) {
        leat_error cause;
        if (is_due && lookup_now(&self->config->address, &self->found, &cause) != LEAT_OK)
            lose(self, cause.message);
        else if (is_due)
            dial(self, self->found, EHOSTUNREACH);
        return is_due ? POLL_AGAIN : POLL_IDLE;
    }
    int failure = ETIMEDOUT;
    if (poll(&(struct pollfd){self->fd, POLLOUT, 0}, 1, 0) == 1)
        (void)getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    else if (!is_due)
        return POLL_IDLE;
    if (failure != 0) {
        dial(self, self->trying->ai_next, failure);
        return POLL_AGAIN;
    }
    (void)setsockopt(self->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    self->place = (struct text_place){0};
    text_input_open(&self->input, &self->source, self->split, &self->config->reading, &self->place);
    self->input.lines_before = (uint64_t)MAX(self->split->next_offset - 1, 0);
    self->heard_ms = operator_now(op);
    self->has_warned = false;
    /* Idleness needs a poll now and then, whether or not anything comes. */
    op->poll_fd = self->source.config->options.idle_ms > 0 ? -1 : self->fd;
    return POLL_AGAIN;
}

static leat_status pump(struct socket_source *self)
{
    uint64_t offset = self->place.position.offset;
    leat_status status = text_input_pump(&self->input, self->scratch, &self->place);
    if (self->place.position.offset != offset) {
        self->split->next_offset = self->input.last_line + 1;
        split_changed(&self->source, self->split);
    }
    return status;
}

static enum poll_result wait_for_more(struct socket_source *self)
{
    row_reader_pause(self->input.reader);
    if (pump(self) != LEAT_AGAIN)
        return POLL_AGAIN;
    source_note_caught_up(&self->source, self->split);
    note_quiet_for(&self->source, self->split, operator_now(&self->source.op) - self->heard_ms);
    return POLL_IDLE;
}

static enum poll_result receive(struct socket_source *self)
{
    leat_status status = pump(self);
    if (status == LEAT_END && self->config->socket.reconnect) {
        lose(self, "the peer has hung up");
    } else if (status == LEAT_END) {
        hang_up(self);
        source_end_split(&self->source, self->split);
    } else if (status == LEAT_AGAIN) {
        ssize_t got = recv(self->fd, self->scratch->chunk, TEXT_CHUNK_BYTES, 0);
        if (got < 0 && errno == EAGAIN)
            return wait_for_more(self);
        self->heard_ms = operator_now(&self->source.op);
        if (got > 0)
            row_reader_feed(self->input.reader, bytes_of(self->scratch->chunk, (size_t)got));
        else if (got == 0)
            row_reader_finish(self->input.reader);
        else if (errno != EINTR)
            lose_to(self, errno, "read from");
    }
    return POLL_AGAIN;
}

static enum poll_result poll_socket(struct op *op)
{
    struct socket_source *self = socket_of(op);
    struct source *source = &self->source;
    if (first_time(&self->has_listed)) {
        if (source_owns(source, source->config->input, -1)) {
            self->split = source_split(source, source->config->input, -1);
            self->scratch = NEW(struct text_scratch);
            self->due_ms = NO_TIME;
        }
        source_listed(source, true);
    }
    if (self->split == NULL || self->split->ended)
        return POLL_IDLE;
    return self->input.reader == NULL ? go_on_connecting(self) : receive(self);
}

static void open_socket(struct op *op)
{
    socket_of(op)->config = op->config;
    socket_of(op)->fd = -1;
    source_open(op);
}

static void close_socket(struct op *op)
{
    hang_up(socket_of(op));
    free(socket_of(op)->scratch);
    source_close(op);
}

static const struct operator_type socket_source_type = {
    .kind = "socket",
    .size = sizeof(struct socket_source),
    .is_source = true,
    .open = open_socket,
    .close = close_socket,
    .tick = source_tick,
    .poll = poll_socket,
    .flush = source_flush,
};

leat_stream *leat_from_socket(leat_pipeline *pipeline, const char *address,
                              const leat_source *options, const leat_socket *socket)
{
    leat_stream *stream = source_plan(pipeline, &socket_source_type, sizeof(struct socket_config),
                                      address, options, LEAT_FORMAT_JSON, false);
    if (stream == NULL)
        return pipeline == NULL ? NULL : &pipeline->broken;
    struct vertex *vertex = stream->vertex;
    struct socket_config *config = vertex->config;
    if (!vertex_copy_options(vertex, "leat_socket", socket, &config->socket,
                             sizeof config->socket) ||
        !vertex_check_duration(vertex, "connect_timeout_ms", config->socket.connect_timeout_ms) ||
        !text_plan(vertex, config->socket.dialect, &config->reading))
        return &pipeline->broken;
    leat_error cause;
    if (address_parse(leat_str(address), 0, &config->address, &cause) != LEAT_OK)
        return vertex_refuse(vertex, "%s", cause.message);
    if (config->address.port == 0 || address_is_any(&config->address))
        return vertex_refuse(vertex, "%s is not a HOST:PORT to connect to", address);
    config->socket.dialect = NULL;
    if (config->socket.connect_timeout_ms == 0)
        config->socket.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    stream->bounded = false;
    vertex->unrepeatable = true;
    return stream;
}
