/* This node's sessions with the others. Lives on the control loop.
 *
 * A session is three connections that come and go together: control, live data and catch-up. It is
 * with one run of one node, and starts only once each side has accepted the other's greeting.
 *
 *   P1  Within a session each lane delivers in order and without loss. Nothing is carried over to
 *       the next, and what is sent without one is dropped.
 *   P2  A node is `up` while it has a session over which heartbeats pass both ways. It is `down`
 *       once its session has closed and a new one could not be had at once, or after
 *       broker.session.timeout.ms of silence. Time for which this node stood still is not counted.
 *   P3  A node of another cluster, with a taken id or with no version in common gets no session,
 *       and both sides log the reason. A refused node that can be of no use calls the broker's
 *       `failed` with LEAT_REFUSED (admission.h decides).
 *
 * No observer or handler is called from inside a function declared here. */
#pragma once

#include "broker/node.h"
#include "broker/peer/frame.h"

/* Who a node is, as its greeting says. */
struct peer_identity {
    int32_t node;
    uint64_t incarnation;   /* Drawn at each start. Never 0. */
    struct uuid folder_id;  /* Drawn when its data folder was made. */
    struct uuid cluster_id; /* Zero until it has founded or joined one. */
    struct address address; /* Where its peer port is reached. */
    int16_t version;        /* The newest that it speaks. */
};

enum peer_state {
    PEER_UNKNOWN, /* Too soon to say: this node has just started, or is dialling it again. */
    PEER_UP,
    PEER_DOWN,
};

struct peer_status {
    enum peer_state state;
    struct peer_identity identity; /* From its latest session; zero before the first. */
    int64_t since_us;              /* When it entered this state. */
    const char *trouble;           /* Why there is no session, in plain words; or NULL. */
};

/* Binds the peer port if the settings ask for one. The store is open. Nothing is dialled or
 * answered before peers_start(). Free it whatever the outcome. */
MUST_USE leat_status peers_open(struct broker *broker, struct peers **peers, leat_error *err);
void peers_start(struct peers *peers);
void peers_free(struct peers *peers);

/* As bound. A node without a peer port has an empty host. */
struct address peers_port(const struct peers *peers);
/* The host is empty there too, and until the first session if the port is on every interface and
 * no setting says how the node is reached. */
const struct peer_identity *peers_self(const struct peers *peers);
/* This node itself is always up. */
struct peer_status peers_status(const struct peers *peers, int32_t node);
/* Every other node that it keeps, or has, a session with. Valid until the loop next turns. */
struct wire_int32s peers_list(struct peers *peers);

/* Whether the node, which may be this one, serves as a cluster of its own while the members of
 * another look for it. */
bool peers_is_stray(const struct peers *peers, int32_t node);

/* Why --join has led to no session yet, or NULL. */
const char *peers_join_trouble(const struct peers *peers);

struct peer_statistics {
    uint64_t sessions;
    uint64_t refusals;
    uint64_t bad_frames;
};

struct peer_statistics peers_statistics(const struct peers *peers);

/* Keeps a session with this node from now on. Those in --peers and --join need no call. A node
 * that joins is told of the others, and dials them for a while unasked. */
void peers_expect(struct peers *peers, int32_t node, const struct address *address);
/* Ends its session, and dials it no more. */
void peers_forget(struct peers *peers, int32_t node);
/* The store has adopted a cluster id. Sessions with nodes of another cluster end. */
void peers_cluster_adopted(struct peers *peers);

/* ---- The control lane. Bodies are in the protocol's flexible encoding. ---- */

/* `message` and all that it points to last until this returns. */
typedef void peer_handler(void *context, int32_t node, void *message);

/* Before peers_start(). */
void peers_handle(struct peers *peers, enum peer_type type, const struct wire_schema *schema,
                  peer_handler *handler, void *context);
/* False if there is no session. A message to this node itself arrives in a later task. */
bool peers_send(struct peers *peers, int32_t node, enum peer_type type,
                const struct wire_schema *schema, const void *message);
/* What waits to be written to the node, for senders of bulk to hold back by. */
size_t peers_unsent_bytes(const struct peers *peers, int32_t node);

/* ---- Those who follow the sessions. Any function may be NULL. ---- */

struct peer_session {
    uint64_t number; /* Differs for each session of this run. */
    struct peer_identity identity;
    int16_t version; /* The one that both speak. */
};

struct peer_observer {
    void *context;
    /* May refuse a greeting, with the reason for both logs in `err`: for now with LEAT_AGAIN, or
     * else for good. It is asked first, so also about nodes of other clusters. It changes nothing.
     */
    leat_status (*admit)(void *context, const struct peer_identity *identity, leat_error *err);
    void (*opened)(void *context, const struct peer_session *session);
    void (*closed)(void *context, const struct peer_session *session);
    /* Also when a node that was empty has come to have a cluster id. */
    void (*state_changed)(void *context, int32_t node);
    /* For the one observer that owns the data lanes, right after `opened`. It adopts both sockets,
     * on any loop, and closes them after `closed`. Nothing has been read beyond the greeting. */
    void (*take_lanes)(void *context, const struct peer_session *session, socket_handle live,
                       socket_handle catch_up);
};

/* Before peers_start(). Copies `observer`. */
void peers_observe(struct peers *peers, const struct peer_observer *observer);
/* A data lane has broken or carried nonsense. Harmless if the session has ended already. */
void peers_break(struct peers *peers, int32_t node, uint64_t session, const char *reason);
