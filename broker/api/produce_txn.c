#include "broker/api/produce.h"

#include "broker/api/txn_enrol.h"

enum {
    FIRST_TOLD_TO_ABORT = 11,
    FIRST_THAT_ENROLS = 12,
    /* A permit lapses when the last transaction's marker comes in between, and seldom twice. */
    MAX_ENROLMENTS = 8,
};

/* Every client tries again on NOT_ENOUGH_REPLICAS, and knows that nothing was written. */
static void on_enrolled(struct request *request)
{
    struct produce *produce = request->state;
    int16_t error =
        enrolment_error(request->enrolment, request->header.version >= FIRST_TOLD_TO_ABORT,
                        KAFKA_NOT_ENOUGH_REPLICAS);
    if (error == KAFKA_NONE && ++produce->enrolments > MAX_ENROLMENTS)
        error = KAFKA_NOT_ENOUGH_REPLICAS;
    for (size_t i = 0; i < produce->part_count; i++) {
        struct part *part = &produce->parts[i];
        if (!part->asked)
            continue;
        part->asked = false;
        part->refusal = error;
        part->permit = (struct txn_permit){error == KAFKA_NONE, part->ticket.last_marker,
                                           request->enrolment->coordinator_epoch};
    }
    produce->retry.run(&produce->retry);
}

bool produce_seek_permits(struct produce *produce)
{
    struct request *request = produce->request;
    struct txn_ask ask = {.verb =
                              request->header.version >= FIRST_THAT_ENROLS ? TXN_ADD : TXN_VERIFY};
    for (size_t i = 0; i < produce->part_count; i++) {
        struct part *part = &produce->parts[i];
        if (!part->ticket.needed)
            continue;
        if (ask.partitions.items == NULL) {
            ask.partitions.items =
                ARENA_NEW(&request->arena, struct txn_partition, produce->part_count);
            ask.producer_id = part->header.producer_id;
            ask.epoch = part->header.producer_epoch;
        }
        /* An id has one producer at a time. */
        if (part->header.producer_id != ask.producer_id ||
            part->header.producer_epoch != ask.epoch) {
            part->refusal = KAFKA_INVALID_PRODUCER_ID_MAPPING;
            continue;
        }
        part->asked = true;
        ask.partitions.items[ask.partitions.count++] =
            (struct txn_partition){part->topic->id, part->response->index};
    }
    if (ask.partitions.count > 0)
        request_enrol(request, produce->transactional_id, ask, on_enrolled);
    return ask.partitions.count > 0;
}
