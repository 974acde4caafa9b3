/* One other node: its state, and when and where it is dialled.
 *
 * Dials overlap. One that hangs is left to go on, in case the way is merely long, while the next is
 * already trying; so a healed network is found within MAX_BACKOFF_MS. */
#include "broker/peer/internal.h"

#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_BACKOFF_MS 10
#define MAX_BACKOFF_MS 200
#define KEPT_AWHILE_MS 30000

static bool has_any_session(const struct peers *peers)
{
    for (size_t i = 0; i < peers->others.count; i++)
        if (peers->others.items[i]->session.control != NULL)
            return true;
    return false;
}

static void dial_next_address(struct peer *peer)
{
    for (int tried = 0; tried < ADDRESS_SOURCES; tried++) {
        enum address_source source = peer->next_address;
        peer->next_address = (enum address_source)((source + 1) % ADDRESS_SOURCES);
        if (peer->addresses[source].host[0] != '\0') {
            handshake_dial(peer, source);
            return;
        }
    }
}

static void on_dial_due(void *context)
{
    struct peer *peer = context;
    struct peers *peers = peer->peers;
    if (peers->broker->halted || peer->session.control != NULL || !peer_is_kept(peer))
        return;
    bool needless = peer == peers->seed && has_any_session(peers);
    if (!needless && !handshake_is_promising(peer))
        dial_next_address(peer);
    peer->backoff_ms = MIN(MAX(peer->backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    timer_start(peer->dial, peer->backoff_ms);
}

void peer_dial_soon(struct peer *peer)
{
    if (peer->peers->started && peer->peers->listener != NULL)
        timer_start(peer->dial, peer->backoff_ms);
}

struct peer *peer_new(struct peers *peers, int32_t node)
{
    struct peer *peer = NEW(struct peer);
    peer->peers = peers;
    peer->node = node;
    peer->status.since_us = clock_now_us(peers->broker->clock);
    peer->heard_tick = peers->ticks;
    peer->dial = timer_new(peers->broker->control, on_dial_due, peer);
    return peer;
}

void peer_free(struct peer *peer)
{
    if (peer == NULL)
        return;
    timer_free(peer->dial);
    free(peer);
}

struct peer *peer_find(const struct peers *peers, int32_t node)
{
    for (size_t i = 0; i < peers->others.count; i++)
        if (peers->others.items[i]->node == node)
            return peers->others.items[i];
    return NULL;
}

struct peer *peer_find_or_add(struct peers *peers, int32_t node)
{
    struct peer *peer = peer_find(peers, node);
    if (peer == NULL) {
        peer = peer_new(peers, node);
        *VECTOR_PUSH(&peers->others) = peer;
    }
    return peer;
}

bool peer_is_kept(const struct peer *peer)
{
    return peer->expected || peer->peers->ticks < peer->kept_until_tick;
}

void peer_keep_awhile(struct peer *peer)
{
    peer->kept_until_tick = peer->peers->ticks + peers_ticks_in(peer->peers, KEPT_AWHILE_MS);
}

void peer_learn_address(struct peer *peer, enum address_source source,
                        const struct address *address)
{
    if (address_equal(&peer->addresses[source], address))
        return;
    peer->addresses[source] = *address;
    if (peer->session.control == NULL) {
        peer->backoff_ms = 0;
        peer_dial_soon(peer);
    }
}

void peer_set_trouble(struct peer *peer, const char *trouble)
{
    char *text = peer->trouble.message;
    const size_t capacity = sizeof peer->trouble.message;
    text_make_one_line(text, capacity, snprintf(text, capacity, "%s", trouble));
    peer->status.trouble = text;
}

void peer_enter_state(struct peer *peer, enum peer_state state)
{
    struct peers *peers = peer->peers;
    peer->status.state = state;
    peer->status.since_us = clock_now_us(peers->broker->clock);
    if (state == PEER_UP)
        LOG_INFO(peers->broker->logger, "node %d is up, at %s", peer->node,
                 address_format(&peer->status.identity.address).text);
    else if (state == PEER_DOWN && peer_is_kept(peer))
        LOG_WARNING(peers->broker->logger, "node %d is down: %s", peer->node, peer->status.trouble);
}

void peer_announce_change(struct peer *peer)
{
    struct peers *peers = peer->peers;
    for (size_t i = 0; i < peers->observers.count; i++) {
        const struct peer_observer *observer = &peers->observers.items[i];
        if (observer->state_changed != NULL)
            observer->state_changed(observer->context, peer->node);
    }
}

void peer_set_state(struct peer *peer, enum peer_state state)
{
    if (peer->status.state == state || peer == peer->peers->seed)
        return;
    peer_enter_state(peer, state);
    peer_announce_change(peer);
}
