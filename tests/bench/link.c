#include "tests/bench/link.h"

#include "common/base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SIZE_BYTES = 4,
    READ_AHEAD_BYTES = 16 * 1024,
    MESSAGE_MEMORY_BYTES = 256 * 1024 * 1024
};

/* For each request, the newest version that names topics and not their ids. */
static const int16_t versions[API_KEY_LIMIT] = {
    [API_PRODUCE] = 11,      [API_FETCH] = 12,           [API_METADATA] = 12,
    [API_OFFSET_COMMIT] = 8, [API_FIND_COORDINATOR] = 3, [API_CREATE_TOPICS] = 7,
    [API_DELETE_TOPICS] = 5, [API_INIT_PRODUCER_ID] = 4, [API_DESCRIBE_QUORUM] = 1,
};

struct link link_of(int fd)
{
    check_system(fd >= 0, "open a socket");
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return (struct link){.fd = fd};
}

struct link link_connect(const char *address)
{
    const char *colon = strchr(address, ':');
    int64_t port = 0;
    if (colon == NULL || !text_to_i64(leat_str(colon + 1), &port))
        die("'%s' is not ADDRESS:PORT", address);
    char *host = mem_format("%.*s", (int)(colon - address), address);
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, host, &to.sin_addr) != 1)
        die("'%s' is not an IPv4 address", host);
    free(host);

    struct link link = link_of(socket(AF_INET, SOCK_STREAM, 0));
    check_system(connect(link.fd, (struct sockaddr *)&to, sizeof to) == 0, address);
    link.address = address;
    return link;
}

void link_turn_to(struct link *link, const char *address)
{
    if (strcmp(link->address, address) == 0)
        return;
    link_close(link);
    *link = link_connect(address);
}

void link_close(struct link *link)
{
    close(link->fd);
    buffer_free(&link->in);
    buffer_free(&link->out);
    arena_free(&link->arena);
}

bool link_fill(struct link *link)
{
    struct buffer *in = &link->in;
    if (link->taken > 0) {
        in->size -= link->taken;
        memmove(in->data, in->data + link->taken, in->size);
        link->taken = 0;
    }
    /* Reading little beyond the frame at hand keeps that move short. */
    size_t frame_end = in->size < SIZE_BYTES ? 0 : SIZE_BYTES + (size_t)load_u32(in->data);
    size_t wanted = frame_end - MIN(frame_end, in->size) + READ_AHEAD_BYTES;
    ssize_t size = recv(link->fd, buffer_reserve(in, wanted), wanted, 0);
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        return false;
    check_system(size > 0, "read a socket");
    in->size += (size_t)size;
    return true;
}

bool link_take_frame(struct link *link, struct reader *frame)
{
    size_t left = link->in.size - link->taken;
    if (left < SIZE_BYTES)
        return false;
    const uint8_t *start = link->in.data + link->taken;
    size_t size = load_u32(start);
    if (size > left - SIZE_BYTES)
        return false;
    *frame = reader_of(bytes_of(start + SIZE_BYTES, size));
    link->taken += SIZE_BYTES + size;
    return true;
}

bool link_write(struct link *link, leat_bytes bytes, int flags)
{
    while (bytes.size > 0) {
        ssize_t size = send(link->fd, bytes.data, bytes.size, flags | MSG_NOSIGNAL);
        if (size < 0 && (errno == EPIPE || errno == ECONNRESET))
            return false;
        check_system(size > 0, "write to a socket");
        bytes = bytes_of(bytes.data + size, bytes.size - (size_t)size);
    }
    return true;
}

void link_send(struct link *link, enum api_key key, const void *request)
{
    struct request_header header = {(int16_t)key, versions[key], link->requests_sent++,
                                    leat_str("bench")};
    link->out.size = 0;
    wire_write_request(&header, request, &link->out, NULL);
    if (!link_write(link, buffer_bytes(&link->out), 0))
        shutdown(link->fd, SHUT_RD);
}

bool link_take_response(struct link *link, enum api_key key, void *response)
{
    struct reader in;
    if (!link_take_frame(link, &in))
        return false;
    const struct api *api = api_find((int)key);
    int32_t id = 0;
    leat_error err;
    check_leat(wire_read_response_header(&in, api, versions[key], &id, &err), &err);
    if (id != link->responses_taken++)
        die("a %s response came out of order", api->name);
    arena_reset(&link->arena);
    check_leat(wire_decode(api->response, api_format(api, versions[key]), &in, &link->arena,
                           MESSAGE_MEMORY_BYTES, response, &err),
               &err);
    return true;
}

void link_call(struct link *link, enum api_key key, const void *request, void *response)
{
    link_send(link, key, request);
    while (!link_take_response(link, key, response)) {
        if (!link_fill(link))
            die("the broker hung up on %s", api_find((int)key)->name);
    }
}

void wait_for_input(struct pollfd *polls, size_t count, int64_t until_ns)
{
    struct timespec timeout = {.tv_sec = PATIENCE_S};
    if (until_ns != INT64_MAX) {
        int64_t left_ns = until_ns - now_ns();
        left_ns = MAX(left_ns, 0);
        timeout = (struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S};
    }
    int ready = ppoll(polls, count, &timeout, NULL);
    check_system(ready >= 0, "poll");
    if (ready == 0 && until_ns == INT64_MAX)
        die("the broker has said nothing for %d s", PATIENCE_S);
}
