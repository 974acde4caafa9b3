/* One client's connection: turns frames into requests, and sends the replies in order.
 *   N1  A request starts once all before it are answered. Only a Produce starts sooner, behind
 *       others that have had their effects and merely wait for a sync.
 *   N2  No request starts while much of the output is unsent, so a client that does not read
 *       holds up itself alone.
 *   N3  A frame that cannot be understood closes the connection, and does nothing else. */
#pragma once

#include "broker/node.h"
#include "common/net/connection.h"

struct session {
    struct shard *shard;
    struct list link;
    struct connection *connection; /* NULL once it is closed. It is freed with its last request. */
    struct list requests;
    size_t request_count;
    struct timer *timer;
    int64_t active_us;
    unsigned depth;
    bool held;      /* A frame waits for its turn. */
    bool peer_left; /* But what it produced before it did is still being stored. */
    /* The last error that told a producer to try again, and how many more of its requests may have
     * been sent before it heard. */
    int16_t setback;
    uint8_t setback_requests;
    struct fetch_slot *fetch_slot; /* Its fetch session, or NULL. */
    struct address remote;
    struct address advertised;
};

void session_start(struct shard *shard, socket_handle socket);
/* Sends the replies that are ready, and takes more requests if it can. May free the session. */
void session_advance(struct session *session);
/* Looks for idle connections and for requests that are overdue or have outlived the lease. */
void sessions_tick(struct shard *shard);
/* After the halt: closes every connection, and frees every request. */
void sessions_free(struct shard *shard);

/* ---- In request.c. ---- */

/* Adds an empty request to the session. */
struct request *request_new(struct session *session);
/* Lets go of one hold; the last frees it. It has left its session. */
void request_drop(void *request);
void requests_free_spares(struct shard *shard);
