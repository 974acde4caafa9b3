#include "client/producer/lane.h"

#include "client/core/options.h"
#include "common/wire/kafka_error.h"

static struct parcel *parcel_at(const struct list *node)
{
    return CONTAINER_OF(node, struct parcel, in_lane);
}

static bool is_numbered(const struct parcel *parcel)
{
    return parcel->header.base_sequence != NO_SEQUENCE;
}

void lane_init(struct lane *lane, struct outlet *outlet, int32_t partition)
{
    *lane = (struct lane){.outlet = outlet, .partition = partition, .producer_id = -1};
    list_init(&lane->parcels);
}

struct parcel *lane_head(const struct lane *lane)
{
    LIST_EACH (node, &lane->parcels)
        if (parcel_at(node)->state != PARCEL_SETTLED)
            return parcel_at(node);
    return NULL;
}

static void drop_numbers(struct lane *lane)
{
    const struct parcel *head = lane_head(lane);
    bool reuses = lane->transactional && head != NULL && is_numbered(head);
    if (reuses)
        lane->next_sequence = head->header.base_sequence;
    LIST_EACH (node, &lane->parcels) {
        struct parcel *parcel = parcel_at(node);
        reuses &= parcel->state == PARCEL_SETTLED || !parcel->maybe_stored;
        parcel->header.base_sequence = NO_SEQUENCE;
    }
    lane->renumber = false;
    lane->has_gap |= !reuses;
}

struct parcel *lane_next(struct lane *lane)
{
    if (lane->in_flight > 0 && (lane->set_back || !lane->proven))
        return NULL;
    lane->set_back = false;
    if (lane->renumber)
        drop_numbers(lane);
    struct parcel *head = lane_head(lane);
    if (head == NULL)
        return NULL;
    /* The broker remembers only so many batches, and the head may have to be among them. */
    const struct list *node = &head->in_lane;
    for (int i = 0; i < MAX_IN_FLIGHT && node != &lane->parcels; i++, node = node->next) {
        struct parcel *parcel = parcel_at(node);
        if (parcel->state == PARCEL_WAITING)
            return lane->has_gap && !is_numbered(parcel) && parcel != head ? NULL : parcel;
    }
    return NULL;
}

static bool start_epoch(struct lane *lane, int64_t producer_id, int16_t epoch)
{
    if (lane->transactional) {
        if (producer_id == lane->producer_id && epoch == lane->epoch)
            return false;
        lane->producer_id = producer_id;
        lane->epoch = epoch;
    } else if (lane->producer_id >= 0 && lane->epoch < INT16_MAX - 1) {
        /* Outside transactions a producer may raise its own epoch, which fences its old requests.
         */
        lane->epoch++;
    } else if (producer_id >= 0 && producer_id != lane->producer_id) {
        lane->producer_id = producer_id;
        lane->epoch = epoch;
    } else {
        return false;
    }
    lane->next_sequence = 0;
    lane->proven = lane->has_gap = false;
    return true;
}

bool lane_number(struct lane *lane, struct parcel *parcel, int64_t producer_id, int16_t epoch)
{
    if (is_numbered(parcel))
        return true;
    bool is_outdated =
        lane->transactional && (producer_id != lane->producer_id || epoch != lane->epoch);
    if ((lane->producer_id < 0 || lane->has_gap || is_outdated) &&
        !start_epoch(lane, producer_id, epoch))
        return false;
    parcel->header.producer_id = lane->producer_id;
    parcel->header.producer_epoch = lane->epoch;
    parcel->header.base_sequence = lane->next_sequence;
    parcel->stamped = false;
    lane->next_sequence =
        (int32_t)(((uint32_t)lane->next_sequence + (uint32_t)parcel->header.count) & INT32_MAX);
    return true;
}

void lane_note_sent(struct lane *lane, struct parcel *parcel)
{
    if (lane->open == parcel)
        lane->open = NULL;
    parcel->state = PARCEL_IN_FLIGHT;
    parcel->was_sent = true;
    lane->in_flight++;
}

/* Whether the batch may be in the log in spite of the error. A Kafka leader that is deposed while
 * it waits for its followers says "not the leader" of a batch they may have; Leat does not. */
static bool is_ambiguous(int error, bool from_leat)
{
    if (from_leat && (error == KAFKA_NOT_LEADER_OR_FOLLOWER || error == KAFKA_LEADER_NOT_AVAILABLE))
        return false;
    if (error == KAFKA_NOT_ENOUGH_REPLICAS || error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION ||
        error == KAFKA_CORRUPT_MESSAGE || error == KAFKA_CONCURRENT_TRANSACTIONS)
        return false;
    return kafka_error_is_retriable(error) || error == KAFKA_UNKNOWN_SERVER_ERROR;
}

static bool rejects_number(int error)
{
    return error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER || error == KAFKA_UNKNOWN_PRODUCER_ID ||
           error == KAFKA_INVALID_PRODUCER_EPOCH;
}

enum verdict lane_note_answer(struct lane *lane, struct parcel *parcel, int error, bool from_leat)
{
    lane->in_flight--;
    if (error == KAFKA_NONE || error == KAFKA_DUPLICATE_SEQUENCE_NUMBER) {
        parcel->state = PARCEL_SETTLED;
        lane->proven = is_numbered(parcel);
        return VERDICT_STORED;
    }
    parcel->state = PARCEL_WAITING;
    parcel->maybe_stored |= is_ambiguous(error, from_leat);
    lane->proven = false;
    bool in_doubt = lane->set_back || parcel != lane_head(lane);
    lane->set_back = true;
    if (in_doubt || kafka_error_is_retriable(error))
        return VERDICT_RETRY;

    /* An earlier copy may still be on its way, behind the very batches that were given up. Under a
     * new number it would then be stored twice. */
    if (error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && lane->has_gap && parcel->maybe_stored)
        return VERDICT_FAIL;

    bool is_too_large = error == KAFKA_MESSAGE_TOO_LARGE || error == KAFKA_RECORD_LIST_TOO_LARGE;
    parcel->too_large = is_too_large && parcel->header.count > 1 && !parcel->maybe_stored;
    bool needs_epoch = rejects_number(error) && is_numbered(parcel) && !lane->transactional;
    if (!parcel->too_large && !needs_epoch)
        return VERDICT_FAIL;
    lane->renumber = is_numbered(parcel);
    return VERDICT_RETRY;
}

void lane_note_failed(struct lane *lane, struct parcel *parcel)
{
    if (lane->open == parcel)
        lane->open = NULL;
    parcel->state = PARCEL_SETTLED;
    if (is_numbered(parcel)) {
        lane->has_gap = true;
        lane->proven = false;
    }
}
