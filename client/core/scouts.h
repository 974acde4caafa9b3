/* The links for questions that any broker can answer: one to each bootstrap address and to each
 * broker, of which one is in use at a time.
 *   U1  No broker can hold such a question up. One that falls silent, or a dial that hangs, is
 *       passed over, and what it was asked fails as soon as another is ready to be asked instead.
 *   U2  A slow answer still arrives: each time that one is given up on, the next gets longer.
 *   U3  The bootstrap addresses stay in the round, for a cluster that has moved as a whole. */
#pragma once

#include "client/core/link.h"

struct scout {
    struct link link;
    int32_t node; /* The broker that advertises this address, or -1. */
    bool is_seed;
};

struct scouts {
    leat_client *client;
    VECTOR(struct scout *) all;
    size_t current;
    int64_t patience_ms;  /* U2 */
    int64_t silent_at_ms; /* When a question was last found waiting on a silent broker. */
    const struct link *last_failed;
};

/* `brokers` is "HOST:PORT,...". Call scouts_free() whatever it returns. */
MUST_USE leat_status scouts_init(struct scouts *scouts, leat_client *client, const char *brokers,
                                 leat_error *err);
void scouts_free(struct scouts *scouts);
void scouts_note_address(struct scouts *scouts, int32_t node, const struct address *address);

/* In a turn: a link to some broker, or NULL until one is ready. */
struct link *scouts_pick(struct scouts *scouts);
/* The broker in use may be behind, or cut off from the others: from now on prefer another. */
void scouts_move_on(struct scouts *scouts);
/* For a question that is asked again: as scouts_pick(), but if it can not `*last`, which it sets.
 * Each asker keeps its own, or two could take turns so that one always got the same broker. */
struct link *scouts_pick_another(struct scouts *scouts, const struct link **last);
/* In every turn, after any sending. */
void scouts_watch(struct scouts *scouts);
/* As link_forget(). */
void scouts_forget(struct scouts *scouts, const void *context);

bool scouts_any_is_up(const struct scouts *scouts);
/* Why none is up, or NULL if one is or none has failed yet. */
const leat_error *scouts_trouble(const struct scouts *scouts);
/* Says why no broker is answering. Gives LEAT_NETWORK. */
leat_status scouts_explain_silence(const struct scouts *scouts, leat_error *err);

/* The broker at the other end of a scout's link, or -1. */
static inline int32_t scout_node(const struct link *link)
{
    return CONTAINER_OF(link, struct scout, link)->node;
}
