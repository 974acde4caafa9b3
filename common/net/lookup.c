/* getaddrinfo() cannot be interrupted, so its thread is detached and may outlive the loop. The
 * thread owns the look-up until it posts it; if it finds it cancelled, it frees it instead. */
#include "common/net/lookup.h"

#include "common/base/error.h"
#include "common/base/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct lookup {
    struct task task;
    struct loop *loop;
    struct address address;
    lookup_done *done;
    void *context;
    pthread_mutex_t lock; /* Keeps the loop alive from the test of `cancelled` to the post. */
    bool cancelled;
    struct addrinfo *found;
    leat_error failure;
};

static leat_status resolve(const struct address *address, int flags, struct addrinfo **found,
                           leat_error *err)
{
    char port[8];
    snprintf(port, sizeof port, "%u", (unsigned)address->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(address->host, port, &hints, found);
    if (failure == 0)
        return LEAT_OK;
    *found = NULL;
    char text[128];
    return error_set(err, LEAT_NETWORK, "look up %s: %s", address->host,
                     failure == EAI_SYSTEM ? strerror_r(errno, text, sizeof text)
                                           : gai_strerror(failure));
}

leat_status lookup_now(const struct address *address, struct addrinfo **found, leat_error *err)
{
    return resolve(address, 0, found, err);
}

static void destroy(struct lookup *lookup)
{
    if (lookup->found != NULL)
        freeaddrinfo(lookup->found);
    pthread_mutex_destroy(&lookup->lock);
    free(lookup);
}

static void deliver(struct task *task)
{
    struct lookup *lookup = CONTAINER_OF(task, struct lookup, task);
    /* Waits for the thread to let go. */
    pthread_mutex_lock(&lookup->lock);
    pthread_mutex_unlock(&lookup->lock);
    if (!lookup->cancelled) {
        lookup->done(lookup->context, lookup->found,
                     lookup->found == NULL ? &lookup->failure : NULL);
        lookup->found = NULL;
    }
    destroy(lookup);
}

static void *resolve_on_thread(void *argument)
{
    struct lookup *lookup = argument;
    resolve(&lookup->address, 0, &lookup->found, &lookup->failure);
    pthread_mutex_lock(&lookup->lock);
    bool cancelled = lookup->cancelled;
    if (!cancelled)
        loop_post(lookup->loop, &lookup->task);
    pthread_mutex_unlock(&lookup->lock);
    if (cancelled)
        destroy(lookup);
    return NULL;
}

struct lookup *lookup_start(struct loop *loop, const struct address *address, lookup_done *done,
                            void *context)
{
    struct lookup *lookup = NEW(struct lookup);
    *lookup = (struct lookup){
        .task.run = deliver, .loop = loop, .address = *address, .done = done, .context = context};
    pthread_mutex_init(&lookup->lock, NULL);
    pthread_t thread;
    if (resolve(address, AI_NUMERICHOST, &lookup->found, NULL) != LEAT_OK &&
        thread_start(&thread, "leat-lookup", resolve_on_thread, lookup, &lookup->failure) ==
            LEAT_OK)
        pthread_detach(thread);
    else
        loop_post(loop, &lookup->task);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup == NULL)
        return;
    pthread_mutex_lock(&lookup->lock);
    lookup->cancelled = true;
    pthread_mutex_unlock(&lookup->lock);
}

struct address lookup_socket_end(int socket, bool remote)
{
    struct address address = {0};
    union {
        struct sockaddr_in6 v6;
        struct sockaddr_in v4;
        struct sockaddr any;
    } end = {0};
    socklen_t size = sizeof end;
    if ((remote ? getpeername(socket, &end.any, &size) : getsockname(socket, &end.any, &size)) != 0)
        return address;
    if (end.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &end.v4.sin_addr, address.host, sizeof address.host);
        address.port = ntohs(end.v4.sin_port);
    } else if (end.any.sa_family == AF_INET6) {
        bool mapped = IN6_IS_ADDR_V4MAPPED(&end.v6.sin6_addr);
        inet_ntop(mapped ? AF_INET : AF_INET6, &end.v6.sin6_addr.s6_addr[mapped ? 12 : 0],
                  address.host, sizeof address.host);
        address.port = ntohs(end.v6.sin6_port);
    }
    return address;
}
