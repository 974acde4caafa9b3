#include "client/core/client.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"

#include <stdlib.h>

#define KAFKA_PORT 9092
#define PATIENCE_GROWTH 4
/* Longer than any pause before a question is asked again. */
#define PATIENCE_LASTS_MS 2000
/* Going round a large cluster must not leave a connection to each of its brokers. */
#define MOST_KEPT_OPEN 4

static void add(struct scouts *scouts, int32_t node, const struct address *address)
{
    struct scout *scout = NEW(struct scout);
    link_init(&scout->link, scouts->client, node);
    scout->link.address = *address;
    scout->link.is_scout = true;
    scout->node = node;
    scout->is_seed = node < 0;
    *VECTOR_PUSH(&scouts->all) = scout;
}

leat_status scouts_init(struct scouts *scouts, leat_client *client, const char *brokers,
                        leat_error *err)
{
    *scouts = (struct scouts){.client = client, .patience_ms = LINK_SILENCE_MS};
    leat_bytes list = leat_str(brokers);
    for (leat_bytes item; name_list_next(&list, &item);) {
        /* Kafka's tools allow a listener's protocol before the address. */
        leat_bytes plain = leat_str("PLAINTEXT://");
        if (item.size > plain.size && memcmp(item.data, plain.data, plain.size) == 0)
            item = bytes_of(item.data + plain.size, item.size - plain.size);
        struct address address;
        LEAT_TRY(address_parse(item, KAFKA_PORT, &address, err));
        add(scouts, -1, &address);
    }
    if (scouts->all.count == 0)
        return error_set(err, LEAT_INVALID, "the list of brokers is empty; give HOST:PORT");
    return LEAT_OK;
}

void scouts_free(struct scouts *scouts)
{
    for (size_t i = 0; i < scouts->all.count; i++) {
        link_destroy(&scouts->all.items[i]->link);
        free(scouts->all.items[i]);
    }
    free((void *)scouts->all.items);
    *scouts = (struct scouts){0};
}

void scouts_note_address(struct scouts *scouts, int32_t node, const struct address *address)
{
    bool is_covered = false;
    for (size_t i = 0; i < scouts->all.count; i++) {
        struct scout *scout = scouts->all.items[i];
        if (!scout->is_seed && scout->node == node)
            scout->link.address = *address;
        else if (scout->is_seed && address_equal(&scout->link.address, address))
            scout->node = node;
        else if (scout->node == node)
            scout->node = -1;
        is_covered |= scout->node == node;
    }
    if (!is_covered)
        add(scouts, node, address);
}

static bool is_worth_asking(const struct scouts *scouts, const struct scout *scout, bool is_choosy)
{
    const leat_client *client = scouts->client;
    const struct node *node = metadata_get_node(&client->metadata, scout->node);
    if (node == NULL)
        return true;
    return (node->listed || scout->is_seed) &&
           !(is_choosy && client->now_ms < node->suspect_until_ms);
}

/* The first in the round that is up and not silent. On the way it has one dial under way, which
 * is waited for only if nobody else is up. A dial that has failed before is not that one, or a few
 * dead addresses in a row would keep the round from ever getting past them. */
static struct link *search(struct scouts *scouts, bool is_choosy, bool *is_dialling)
{
    bool is_hopeful = false;
    for (size_t step = 0; step < scouts->all.count; step++) {
        size_t at = (scouts->current + step) % scouts->all.count;
        struct link *link = &scouts->all.items[at]->link;
        if (!is_worth_asking(scouts, scouts->all.items[at], is_choosy))
            continue;
        if (!is_hopeful)
            link_ready(link);
        if (link->state == LINK_DOWN || link_is_silent(link))
            continue;
        if (link->state == LINK_UP) {
            scouts->current = at;
            return link;
        }
        *is_dialling = true;
        is_hopeful |= link->failure.status == LEAT_OK;
    }
    return NULL;
}

struct link *scouts_pick(struct scouts *scouts)
{
    bool is_dialling = false;
    struct link *link = search(scouts, true, &is_dialling);
    return link != NULL || is_dialling ? link : search(scouts, false, &is_dialling);
}

void scouts_move_on(struct scouts *scouts)
{
    scouts->current = (scouts->current + 1) % scouts->all.count;
}

struct link *scouts_pick_another(struct scouts *scouts, const struct link **last)
{
    struct link *link = scouts_pick(scouts);
    if (link != NULL && link == *last) {
        scouts_move_on(scouts);
        link = scouts_pick(scouts);
    }
    if (link != NULL)
        *last = link;
    return link;
}

/* A broker that is silent on its other links too is left at once for one that is not. But all may
 * be: leaders sit on writes while a follower of theirs is frozen. Then any other will do. */
static void replace_if_silent(struct scouts *scouts, struct scout *scout)
{
    leat_client *client = scouts->client;
    struct link *link = &scout->link;
    if (link->state != LINK_UP || !link_is_silent(link))
        return;
    scouts->silent_at_ms = client->now_ms;
    bool is_dialling = false;
    if (is_worth_asking(scouts, scout, true) || search(scouts, true, &is_dialling) == NULL) {
        if (!client_due(client, link_quiet_since_ms(link) + scouts->patience_ms) ||
            scouts_pick(scouts) == NULL)
            return;
        scouts->patience_ms =
            MIN(scouts->patience_ms * PATIENCE_GROWTH, client->options.request_timeout_ms);
    }
    link_break(link, "it fell silent");
}

void scouts_watch(struct scouts *scouts)
{
    size_t open = 0;
    for (size_t i = 0; i < scouts->all.count; i++) {
        struct link *link = &scouts->all.items[i]->link;
        link_watch(link);
        replace_if_silent(scouts, scouts->all.items[i]);
        open += link->state == LINK_UP;
    }
    if (scouts->client->now_ms - scouts->silent_at_ms > PATIENCE_LASTS_MS)
        scouts->patience_ms = LINK_SILENCE_MS;
    /* Backwards from the one in use, since the one after it has been dialled to be next. */
    for (size_t step = scouts->all.count - 1; open > MOST_KEPT_OPEN && step > 1; step--) {
        struct link *link = &scouts->all.items[(scouts->current + step) % scouts->all.count]->link;
        if (link->state == LINK_UP && link->in_flight == 0) {
            link_hang_up(link);
            open--;
        }
    }
}

void scouts_forget(struct scouts *scouts, const void *context)
{
    for (size_t i = 0; i < scouts->all.count; i++)
        link_forget(&scouts->all.items[i]->link, context);
}

static const struct link *first_up(const struct scouts *scouts)
{
    for (size_t i = 0; i < scouts->all.count; i++)
        if (scouts->all.items[i]->link.state == LINK_UP)
            return &scouts->all.items[i]->link;
    return NULL;
}

bool scouts_any_is_up(const struct scouts *scouts)
{
    return first_up(scouts) != NULL;
}

const leat_error *scouts_trouble(const struct scouts *scouts)
{
    const struct link *link = scouts->last_failed;
    bool has_failed = link != NULL && link->failure.status != LEAT_OK;
    return has_failed && !scouts_any_is_up(scouts) ? &link->failure : NULL;
}

leat_status scouts_explain_silence(const struct scouts *scouts, leat_error *err)
{
    const leat_error *trouble = scouts_trouble(scouts);
    if (trouble != NULL)
        return error_copy(err, trouble);
    const struct link *up = first_up(scouts);
    if (up != NULL)
        error_set(err, LEAT_NETWORK,
                  "the broker at %s has not described its cluster; it may still be starting, or "
                  "lack a quorum: see `leat cluster status`",
                  address_format(&up->address).text);
    else
        error_set(err, LEAT_NETWORK,
                  "cannot reach a broker at %s: no answer; check the address and any firewall",
                  address_format(&scouts->all.items[scouts->current]->link.address).text);
    if (err != NULL)
        err->retriable = true;
    return LEAT_NETWORK;
}
