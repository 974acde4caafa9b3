/* Hosts, the loops that run on them, and the network between them.
 *
 * A loop keeps the real one's order within a turn (what was ready, posted tasks, deferred tasks),
 * but each callback is an action of its own, so other loops and workers run in between. Bytes take
 * a seeded time to arrive, come in pieces, and fill a bounded buffer at the receiver. */
#pragma once

#include "common/base/list.h"
#include "common/net/loop.h"
#include "tests/sim/schedule.h"

/* Change these at any time. Odds are one in so many, and 0 is never. */
struct network_faults {
    int64_t usual_delay_us;
    size_t buffer_bytes;  /* For new connections. */
    uint64_t split_odds;  /* A read, a write or an arrival takes only part of the bytes. */
    uint64_t reset_odds;  /* Of each write. */
    uint64_t refuse_odds; /* Of each attempt to connect. */
};

struct network_counts {
    uint64_t connections;
    uint64_t refusals;
    uint64_t resets;
    uint64_t splits;
    uint64_t full_buffers;
    uint64_t reads;
    uint64_t writes;
};

/* A name that must be looked up. Any other is a host's own. Change it at any time. */
struct host_alias {
    const char *name;
    const struct host *host; /* NULL while it does not resolve. */
    int64_t lookup_us;
    uint64_t lookups;
};

struct network {
    struct schedule *schedule;
    struct network_faults faults;
    struct network_counts counts;
    struct list sockets;
    struct list listeners;
    VECTOR(struct host *) hosts; /* Those whose names are answered for even with no listener. */
    struct host_alias *aliases;  /* Borrowed. */
    size_t alias_count;
    uint16_t last_port;
};

enum host_state {
    HOST_UP,
    /* Its loops stand still and nothing more leaves it. When its sockets are closed, the peers of a
     * killed process hear of it at once. A host without power answers nothing until it is up again,
     * and its peers hear then, if they have written to it. */
    HOST_KILLED,
    HOST_POWERLESS,
};

struct host {
    struct network *network;
    const char *name;
    enum host_state state;
    /* Its loops stand still, while its kernel goes on taking connections and bytes. */
    bool paused;
    uint32_t bit;     /* Its own, in another's `deaf_to`. */
    uint32_t deaf_to; /* Bytes from these hosts wait on the way, and no connection is made. */
    /* How far its clocks are from the schedule's. The first must not change while it is up. */
    int64_t steady_skew_us;
    int64_t wall_skew_ms;
    int64_t wall_jump_ms; /* On top of the skew, until the next start. */
    uint64_t sent_bytes;
};

void network_init(struct network *network, struct schedule *schedule);
/* Every stream and listener must have been closed. */
void network_free(struct network *network);
/* Lets through what has been waiting. Call it after changing a host's `state` or `deaf_to`. */
void network_review(struct network *network);
/* Resets one of the host's connections, chosen by the seed, if it has any. */
void host_reset_connection(struct host *host);
/* Closes the sockets that a dead process had accepted and not yet adopted. */
void host_close_sockets(struct host *host);

struct loop *sim_loop_new(struct host *host, int64_t usual_step_us);
/* Call it once its host is no longer paused. */
void sim_loop_resume(struct loop *loop);
/* Runs the queued tasks now, whatever the host's state. Returns false if there were none. */
bool sim_loop_run_tasks(struct loop *loop);
/* Runs the tasks still queued. Timers, streams and listeners must be gone by then. */
void sim_loop_free(struct loop *loop);
