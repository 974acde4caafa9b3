/* What the files of broker/peer share.
 *
 *     peers.c      the public calls, the port, and the tick
 *     peer.c       one other node: its state, and when and where it is dialled
 *     handshake.c  from one socket to three greeted lanes
 *     verdict.c    our greeting, our judgement of another's, and what follows from a refusal
 *     session.c    the control lane, and heartbeats
 *
 * Silence is counted in ticks of one timer, and not by the clock. So a node that was paused or
 * starved blames nobody for it (P2). */
#pragma once

#include "broker/peer/admission.h"
#include "broker/peer/complaints.h"
#include "broker/peer/greeter.h"
#include "broker/peer/peers.h"

#define UNKNOWN_NODE (-1)
#define MAX_PEERS 1024

/* Who said that a node is at an address. Any of them may be out of date, so all are tried. */
enum address_source {
    ADDRESS_LISTED,   /* --peers or --join */
    ADDRESS_EXPECTED, /* peers_expect() */
    ADDRESS_REPORTED, /* The node itself, or another's heartbeat. */
    ADDRESS_SOURCES,
};

struct session_state {
    struct connection *control; /* NULL while there is no session. */
    struct peer_session shown;
    bool doomed; /* It carries nothing more, and ends in a task that is queued. */
    int64_t opened_tick;
    int64_t their_tick;        /* The newest that they sent. */
    int64_t echo;              /* The newest of ours that they have sent back, */
    int64_t echo_advance_tick; /* and when that last rose. */
    /* Another run that claims the same id, and when it first did. */
    uint64_t rival;
    int64_t rival_tick;
};

struct peer {
    struct peers *peers;
    int32_t node;
    struct peer_status status;
    leat_error trouble;
    struct session_state session;
    int64_t heard_tick;
    int64_t stray_until_tick; /* See peers_is_stray(). */

    bool expected;           /* It is kept for good. */
    int64_t kept_until_tick; /* Otherwise, while it has no session. */
    struct address addresses[ADDRESS_SOURCES];
    enum address_source next_address;
    struct timer *dial;
    int64_t backoff_ms;
};

struct message_handler {
    const struct wire_schema *schema;
    peer_handler *handle;
    void *context;
};

struct peers {
    struct broker *broker;
    struct peer_identity self;
    struct listener *listener;
    int64_t opened_us;
    bool started;
    struct message_handler handlers[PEER_TYPE_LIMIT];
    VECTOR(struct peer_observer) observers;

    VECTOR(struct peer *) others; /* Only the tick removes any. */
    struct peer *seed;            /* For --join: an address whose node is not known. */
    struct list handshakes;       /* The oldest first. */
    bool gave_up;
    int64_t stray_until_tick;

    struct timer *tick;
    int64_t ticks;
    int64_t session_ticks; /* broker.session.timeout.ms */
    struct task errands;   /* Ends doomed sessions, and delivers `to_self`. */
    bool errands_queued;
    struct buffer to_self;

    struct arena scratch; /* For the message being delivered. */
    int32_t listed[MAX_PEERS];
    struct complaints complaints;
    struct peer_statistics statistics;
};

/* peers.c */
int64_t peers_ticks_in(const struct peers *peers, int64_t ms);
void peers_turn_away(struct peers *peers, socket_handle socket);
void peers_queue_errands(struct peers *peers);
MUST_USE leat_status peers_deliver(struct peers *peers, int32_t node, int16_t version,
                                   enum peer_type type, leat_bytes body, leat_error *err);

/* peer.c */
struct peer *peer_new(struct peers *peers, int32_t node);
void peer_free(struct peer *peer);
/* NULL if there is none. */
struct peer *peer_find(const struct peers *peers, int32_t node);
struct peer *peer_find_or_add(struct peers *peers, int32_t node);
bool peer_is_kept(const struct peer *peer);
/* Dials it for a while, whether or not it is expected. */
void peer_keep_awhile(struct peer *peer);
void peer_learn_address(struct peer *peer, enum address_source source,
                        const struct address *address);
void peer_dial_soon(struct peer *peer);
/* The third is the first two together, unless it is in that state already. */
void peer_enter_state(struct peer *peer, enum peer_state state);
void peer_announce_change(struct peer *peer);
void peer_set_state(struct peer *peer, enum peer_state state);
void peer_set_trouble(struct peer *peer, const char *trouble);

/* handshake.c */
void handshake_dial(struct peer *peer, enum address_source source);
void handshake_accept(struct peers *peers, socket_handle socket);
/* Whether a dial of it is looking up a name or has connected, so that another would add nothing. */
bool handshake_is_promising(const struct peer *peer);
/* Drops those with this node, or with any if `peer` is NULL. */
void handshakes_drop(struct peers *peers, const struct peer *peer);
void handshakes_tick(struct peers *peers);

/* verdict.c */
/* Borrows from `arena` and from `local`, which is this end of the connection. `dialled` is NULL if
 * they called. */
struct peer_hello verdict_introduce(struct peers *peers, const struct peer *dialled,
                                    const struct address *local, struct arena *arena);
/* LEAT_CORRUPT for a greeting that no node would send. */
MUST_USE leat_status verdict_identify(const struct peer_hello *hello, struct peer_session *session,
                                      leat_error *err);
/* Fills in `refusal` and `reason` of `ours`, which borrows `reason`. */
void verdict_reach(struct peers *peers, const struct peer_hello *theirs,
                   const struct peer_identity *identity, struct peer_hello *ours,
                   leat_error *reason);
void verdict_announce(struct peers *peers, const struct peer_hello *ours,
                      const struct peer_identity *refused);
/* Logs the refusal in `theirs`, and may end the node. `dialled` is NULL if they called. */
void verdict_suffer(struct peers *peers, const struct peer_hello *theirs,
                    const struct peer *dialled, bool may_give_up);

/* session.c */
struct lanes {
    socket_handle control;
    socket_handle live;
    socket_handle catch_up;
};

/* Replaces any session that it has. `answered` is true at the end that was dialled. */
void peer_session_open(struct peer *peer, const struct peer_session *shown, struct lanes lanes,
                       bool answered);
bool peer_session_is_usable(const struct peer *peer);
/* Safe anywhere: observers hear of it in a later task. */
void peer_session_doom(struct peer *peer, const char *reason);
/* Tells the observers now. `next` is the state that the node is then in. */
void peer_session_end(struct peer *peer, enum peer_state next);
bool peer_session_send(struct peer *peer, enum peer_type type, const struct wire_schema *schema,
                       const void *message);
void peer_session_send_heartbeat(struct peer *peer);
void peer_session_tick(struct peer *peer);
void peer_session_on_heartbeat(void *peers, int32_t node, void *message);
