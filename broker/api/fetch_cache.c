#include "broker/api/fetch_cache.h"

#include "broker/api/fetch_session.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

enum {
    OPENING_EPOCH = 0,
    CLOSING_EPOCH = -1,
    FIRST_VERSION_WITH_IDS = 13,
    IDLE_MS = 120000, /* As in Kafka. */
};

struct fetch_slot {
    struct fetch_session *session;
    int32_t id;
    int32_t next_epoch;
    size_t partitions; /* Its share of the node's count. */
    int64_t used_us;
};

static bool reserve(struct broker *broker, atomic_size_t *used, size_t amount, int32_t limit)
{
    size_t before = *used;
    do {
        if (amount > (size_t)limit - MIN(before, (size_t)limit)) {
            /* What could never fit is no reason to evict. */
            if (amount <= (size_t)limit)
                broker->fetch_cache.refused_us = clock_now_us(broker->clock);
            return false;
        }
    } while (amount > 0 && !atomic_compare_exchange_weak(used, &before, before + amount));
    return true;
}

void fetch_cache_leave(struct session *connection)
{
    struct fetch_slot *slot = connection->fetch_slot;
    if (slot == NULL)
        return;
    struct fetch_cache *cache = &connection->shard->broker->fetch_cache;
    cache->sessions--;
    cache->partitions -= slot->partitions;
    fetch_session_free(slot->session);
    free(slot);
    connection->fetch_slot = NULL;
}

void fetch_cache_tick(struct session *connection)
{
    const struct fetch_slot *slot = connection->fetch_slot;
    int64_t refused_us = connection->shard->broker->fetch_cache.refused_us;
    if (slot != NULL && (refused_us - slot->used_us) / 1000 >= IDLE_MS)
        fetch_cache_leave(connection);
}

static bool names_by_id(const struct request *request)
{
    return request->header.version >= FIRST_VERSION_WITH_IDS;
}

static bool open_slot(struct request *request)
{
    struct broker *broker = request->broker;
    if (!reserve(broker, &broker->fetch_cache.sessions, 1, broker->settings->max_fetch_sessions))
        return false;
    struct fetch_slot *slot = request->session->fetch_slot = NEW(struct fetch_slot);
    slot->session = fetch_session_new(names_by_id(request));
    slot->id = (int32_t)(clock_random(broker->clock) % INT32_MAX) + 1;
    return true;
}

/* False, and nothing changes, if the session has no room to grow. */
static bool advance_slot(struct request *request, struct fetch_slot *slot)
{
    struct broker *broker = request->broker;
    size_t growth = fetch_session_growth(slot->session, request->body);
    if (!reserve(broker, &broker->fetch_cache.partitions, growth,
                 broker->settings->max_fetch_session_partitions))
        return false;
    fetch_session_update(slot->session, request->body);
    size_t size = fetch_session_size(slot->session);
    if (slot->partitions + growth > size)
        broker->fetch_cache.partitions -= slot->partitions + growth - size;
    slot->partitions = size;
    slot->next_epoch = slot->next_epoch == INT32_MAX ? 1 : slot->next_epoch + 1;
    slot->used_us = request->arrived_us;
    return true;
}

static int16_t continuation_error(const struct request *request, const struct fetch_slot *slot)
{
    const struct fetch_request *body = request->body;
    if (slot == NULL || slot->id != body->session_id)
        return KAFKA_FETCH_SESSION_ID_NOT_FOUND;
    if (slot->next_epoch != body->session_epoch)
        return KAFKA_INVALID_FETCH_SESSION_EPOCH;
    if (fetch_session_is_by_id(slot->session) != names_by_id(request))
        return KAFKA_FETCH_SESSION_TOPIC_ID_ERROR;
    return KAFKA_NONE;
}

int16_t fetch_cache_join(struct request *request, struct fetch_session **joined)
{
    const struct fetch_request *body = request->body;
    struct session *connection = request->session;
    *joined = NULL;
    if (body->session_epoch == CLOSING_EPOCH) {
        if (connection->fetch_slot != NULL && connection->fetch_slot->id == body->session_id)
            fetch_cache_leave(connection);
        return KAFKA_NONE;
    }
    bool opens = body->session_epoch == OPENING_EPOCH;
    if (opens) {
        fetch_cache_leave(connection);
        if (!open_slot(request))
            return KAFKA_NONE;
    }
    struct fetch_slot *slot = connection->fetch_slot;
    int16_t error = KAFKA_NONE;
    if (!opens && (error = continuation_error(request, slot)) != KAFKA_NONE)
        return error;
    if (!advance_slot(request, slot)) {
        fetch_cache_leave(connection);
        return opens ? KAFKA_NONE : KAFKA_FETCH_SESSION_ID_NOT_FOUND;
    }
    if (slot->partitions == 0) {
        fetch_cache_leave(connection);
        return KAFKA_NONE;
    }
    ((struct fetch_response *)request->response)->session_id = slot->id;
    *joined = slot->session;
    return KAFKA_NONE;
}
