/* Turning a name into socket addresses by the system's rules (/etc/hosts, search domains and the
 * rest), and back into numbers. */
#pragma once

#include "common/net/loop.h"

#include <netdb.h>

struct lookup;

/* `found` is the callee's, to freeaddrinfo(). It is NULL if and only if there is a `failure`. */
typedef void lookup_done(void *context, struct addrinfo *found, const leat_error *failure);

/* Calls `done` on the loop, later, after which the look-up is gone. Only a host that is not numeric
 * costs a thread. */
struct lookup *lookup_start(struct loop *loop, const struct address *address, lookup_done *done,
                            void *context);
/* Does not wait for the resolver. Cancelling NULL is harmless. */
void lookup_cancel(struct lookup *lookup);
/* May block. */
MUST_USE leat_status lookup_now(const struct address *address, struct addrinfo **found,
                                leat_error *err);
/* One end of a socket: empty if it has none, and an IPv4 address even through an IPv6 socket. */
struct address lookup_socket_end(int socket, bool remote);
