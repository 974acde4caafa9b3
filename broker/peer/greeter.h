/* A stream over which greetings pass, one at a time. Unlike a connection it reads no byte beyond
 * the frame that it was asked for, so that its socket can be handed on. */
#pragma once

#include "broker/peer/messages.h"

struct greeter;

/* Each may close the greeter. */
struct greeter_handler {
    void (*connected)(void *context, struct greeter *greeter);
    /* The greeting lasts until this returns. */
    void (*heard)(void *context, const struct peer_hello *hello);
    /* LEAT_CORRUPT if what came was no greeting. Only greeter_close() is left. */
    void (*failed)(void *context, const leat_error *reason);
};

struct greeter *greeter_dial(struct loop *loop, const struct address *address,
                             const struct greeter_handler *handler, void *context);
struct greeter *greeter_adopt(struct loop *loop, socket_handle socket,
                              const struct greeter_handler *handler, void *context);
void greeter_close(struct greeter *greeter);

/* These three need it to be connected. A failure to send shows as a failure to hear. */
void greeter_send(struct greeter *greeter, const struct peer_hello *hello);
/* Reads one greeting. Until this is called again, and all is sent, the handler hears nothing. */
void greeter_listen(struct greeter *greeter);
/* Frees the greeter, and keeps the socket. */
socket_handle greeter_detach(struct greeter *greeter);

bool greeter_is_connected(const struct greeter *greeter);
/* The host is empty while the name is still being looked up. */
struct address greeter_local_address(struct greeter *greeter);
struct address greeter_remote_address(struct greeter *greeter);
