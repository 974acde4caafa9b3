/* The cheapest framed connection: blocking writes, and one read for each time that poll() allows.
 * Writes cannot deadlock, since in every workload one direction carries only a few small frames. */
#pragma once

#include "common/wire/codec.h"
#include "tests/bench/support.h"

#include <netinet/in.h>
#include <poll.h>

struct link {
    int fd;
    const char *address; /* Borrowed. NULL if it was accepted. */
    struct buffer in;
    size_t taken; /* Of `in`. */
    struct buffer out;
    struct arena arena; /* For the last message decoded. */
    int32_t requests_sent;
    int32_t responses_taken;
};

/* `address` is an IPv4 address and a port. */
struct link link_connect(const char *address);
/* Connects anew, unless that is where it is connected. */
void link_turn_to(struct link *link, const char *address);
/* Takes over a connected socket, and turns Nagle's algorithm off. */
struct link link_of(int fd);
void link_close(struct link *link);

/* One read, which waits if need be. False if the peer has hung up. Ends the life of all frames. */
MUST_USE bool link_fill(struct link *link);
/* The next whole frame that has been read, without its size. */
MUST_USE bool link_take_frame(struct link *link, struct reader *frame);
/* False if the peer has hung up. */
MUST_USE bool link_write(struct link *link, leat_bytes bytes, int flags);

/* A client's side. A write to a broker that has gone shows at the next read. */
void link_send(struct link *link, enum api_key key, const void *request);
MUST_USE bool link_take_response(struct link *link, enum api_key key, void *response);
void link_call(struct link *link, enum api_key key, const void *request, void *response);

/* Waits until some descriptor is readable, or the time comes. INT64_MAX is no time. */
void wait_for_input(struct pollfd *polls, size_t count, int64_t until_ns);
