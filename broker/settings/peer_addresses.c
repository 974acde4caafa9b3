#include "broker/settings/peer_addresses.h"

#include "broker/settings/setting.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <stdlib.h>

enum {
    USUAL_PEER_PORT = 9093,
    MAX_FOUNDERS = 64,
};

static leat_status parse_reachable(leat_bytes text, struct address *address, leat_error *err)
{
    LEAT_TRY(address_parse(text, USUAL_PEER_PORT, address, err));
    if (address_is_any(address) || address->port == 0)
        return error_set(err, LEAT_INVALID,
                         "no node can connect to %.*s: give a host and a port that they can reach",
                         BYTES_ARG(text));
    return LEAT_OK;
}

static leat_status parse_founder(leat_bytes text, struct founder *founder, leat_error *err)
{
    const uint8_t *at = memchr(text.data, '@', text.size);
    size_t digits = at == NULL ? 0 : (size_t)(at - text.data);
    int64_t node = 0;
    if (!text_to_i64(bytes_of(text.data, digits), &node) || node < 0 || node > INT32_MAX)
        return error_set(err, LEAT_INVALID, "\"%.*s\" is not ID@HOST:PORT, such as 1@10.0.0.1:9093",
                         BYTES_ARG(text));
    founder->node = (int32_t)node;
    return parse_reachable(bytes_of(at + 1, text.size - digits - 1), &founder->address, err);
}

static leat_status check_is_new(const struct settings *settings, const struct founder *founder,
                                leat_error *err)
{
    for (size_t i = 0; i < settings->founder_count; i++) {
        const struct founder *other = &settings->founders[i];
        if (other->node == founder->node)
            return error_set(err, LEAT_INVALID, "node %d is listed twice", founder->node);
        if (address_equal(&other->address, &founder->address))
            return error_set(err, LEAT_INVALID, "nodes %d and %d are both at %s", other->node,
                             founder->node, address_format(&founder->address).text);
    }
    return LEAT_OK;
}

static int by_node(const void *a, const void *b)
{
    int32_t one = ((const struct founder *)a)->node;
    int32_t other = ((const struct founder *)b)->node;
    return (one > other) - (one < other);
}

static leat_status parse_founders(struct settings *settings, leat_bytes list, leat_error *err)
{
    settings->founders = ARENA_NEW(&settings->arena, struct founder, MAX_FOUNDERS);
    for (leat_bytes item; comma_list_next(&list, &item);) {
        if (settings->founder_count == MAX_FOUNDERS)
            return error_set(err, LEAT_INVALID, "list at most %d nodes, and let the others join",
                             MAX_FOUNDERS);
        struct founder *founder = &settings->founders[settings->founder_count];
        LEAT_TRY(parse_founder(item, founder, err));
        LEAT_TRY(check_is_new(settings, founder, err));
        settings->founder_count++;
    }
    qsort(settings->founders, settings->founder_count, sizeof *settings->founders, by_node);
    return LEAT_OK;
}

const struct founder *founder_find(const struct settings *settings, int32_t node)
{
    for (size_t i = 0; i < settings->founder_count; i++) {
        if (settings->founders[i].node == node)
            return &settings->founders[i];
    }
    return NULL;
}

static leat_status choose_peer_listen(struct settings *settings, leat_bytes given, leat_error *err)
{
    uint16_t client_port = settings->listen.port;
    uint16_t port = client_port == 0 ? 0 : (uint16_t)(client_port + 1);
    if (given.size > 0) {
        LEAT_TRY(address_parse(given, port, &settings->peer_listen, err));
    } else if (client_port == UINT16_MAX) {
        return error_set(err, LEAT_INVALID, "there is no port after %d: give one", UINT16_MAX);
    } else {
        settings->peer_listen = settings->listen;
        settings->peer_listen.port = port;
    }
    if (client_port != 0 && address_equal(&settings->peer_listen, &settings->listen))
        return error_set(err, LEAT_INVALID, "clients connect to %s: give the nodes another port",
                         address_format(&settings->listen).text);
    return LEAT_OK;
}

static bool could_be_here(const struct settings *settings, const struct address *address)
{
    const struct address *listen = &settings->peer_listen;
    const char *host = address_is_any(listen) ? settings->advertise.host : listen->host;
    return (listen->port == 0 || listen->port == address->port) &&
           (host[0] == '\0' || strcmp(host, address->host) == 0);
}

static leat_status infer_node_id(struct settings *settings, leat_error *err)
{
    size_t matches = 0;
    for (size_t i = 0; i < settings->founder_count; i++) {
        if (settings->founder_count == 1 ||
            could_be_here(settings, &settings->founders[i].address)) {
            settings->node_id = settings->founders[i].node;
            matches++;
        }
    }
    if (matches == 1)
        return LEAT_OK;
    return error_set(
        err, LEAT_INVALID,
        "this node's peer address, %s, fits %s of them: say which it is with --node-id",
        address_format(&settings->peer_listen).text, matches == 0 ? "none" : "more than one");
}

static leat_status find_own_entry(struct settings *settings, leat_error *err)
{
    if (settings_given(settings, "node.id").data == NULL &&
        settings_given(settings, "broker.id").data == NULL)
        LEAT_TRY(infer_node_id(settings, err));
    const struct founder *own = founder_find(settings, settings->node_id);
    if (own == NULL)
        return error_set(
            err, LEAT_INVALID,
            "this is node %d, which is not listed: list it, or use --join to add it to "
            "a running cluster",
            settings->node_id);
    if (settings->peer_listen.port == 0) /* Nobody would find a port that was picked freely. */
        settings->peer_listen.port = own->address.port;
    if (settings->advertise.host[0] == '\0' && address_is_any(&settings->listen)) {
        settings->advertise = own->address;
        settings->advertise.port = 0;
    }
    return LEAT_OK;
}

static leat_status blame(const char *name, const leat_error *cause, leat_error *err)
{
    return error_set(err, cause->status, "%s: %s", name, cause->message);
}

leat_status peer_addresses_resolve(struct settings *settings, leat_error *err)
{
    leat_bytes peers = settings_given(settings, "peers");
    leat_bytes join = settings_given(settings, "join");
    leat_bytes listen = settings_given(settings, "peer.listen");
    settings->founder_count = 0;
    settings->join = settings->peer_listen = (struct address){0};
    if (peers.size == 0 && join.size == 0 && listen.size == 0)
        return LEAT_OK;
    if (peers.size > 0 && join.size > 0)
        return error_set(err, LEAT_INVALID,
                         "peers founds a cluster and join adds this node to one: give only one");
    leat_error cause;
    if (choose_peer_listen(settings, listen, &cause) != LEAT_OK)
        return blame("peer.listen", &cause, err);
    if (join.size > 0 && parse_reachable(join, &settings->join, &cause) != LEAT_OK)
        return blame("join", &cause, err);
    if (peers.size > 0 && (parse_founders(settings, peers, &cause) != LEAT_OK ||
                           find_own_entry(settings, &cause) != LEAT_OK))
        return blame("peers", &cause, err);
    return LEAT_OK;
}
