/* The courier's life, and its enrolments. These need no timer: a coordinator answers in bounded
 * time, and the session with one that is silent ends. */
#include "broker/txn/courier.h"

#include "broker/peer/peers.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

struct guest {
    struct txn_call call;
    struct courier *courier;
    struct list link;
};

static int32_t coordinator_node(struct broker *broker, leat_bytes id)
{
    const struct bucket *bucket = tenure_bucket(&broker->transactions->tenure, id);
    return bucket == NULL ? NO_NODE : partition_view(bucket_partition(bucket)).leader;
}

static leat_bytes key_of(const int64_t *serial)
{
    return bytes_of(serial, sizeof *serial);
}

void courier_enrol(struct courier *courier, struct txn_call *call)
{
    struct broker *broker = courier->broker;
    call->ask.by_leader = true;
    call->node = coordinator_node(broker, call->id);
    if (call->node == broker->settings->node_id) {
        txn_coordinator_call(broker->transactions, call);
        return;
    }
    call->serial = ++courier->last_serial;
    struct enrol_question question = {call->serial,
                                      call->id,
                                      call->ask.producer_id,
                                      call->ask.epoch,
                                      call->ask.verb == TXN_ADD,
                                      call->ask.partitions};
    if (call->node != NO_NODE &&
        peers_send(broker->peers, call->node, PEER_ENROL, &enrol_question_schema, &question))
        table_put(&courier->questions, key_of(&call->serial), call);
    else
        txn_call_fail(call, KAFKA_COORDINATOR_NOT_AVAILABLE);
}

static void on_answer(void *context, int32_t node, void *message)
{
    (void)node;
    struct courier *courier = context;
    const struct enrol_answer *answer = message;
    struct txn_call *call = table_remove(&courier->questions, key_of(&answer->serial));
    if (call == NULL)
        return;
    call->error = answer->error;
    call->coordinator_epoch = answer->coordinator_epoch;
    call->done(call);
}

static void free_guest(struct guest *guest)
{
    list_remove(&guest->link);
    bytes_free(guest->call.id);
    free(guest->call.ask.partitions.items);
    free(guest);
}

static void answer_guest(struct txn_call *call)
{
    struct guest *guest = CONTAINER_OF(call, struct guest, call);
    peers_send(guest->courier->broker->peers, call->node, PEER_ENROL_ANSWER, &enrol_answer_schema,
               &(struct enrol_answer){call->serial, call->error, call->coordinator_epoch});
    free_guest(guest);
}

/* A delivery takes a partition that this node does not know for a deleted one. */
static bool are_known(struct broker *broker, struct txn_partition_array partitions)
{
    bool known = true;
    for (size_t i = 0; i < partitions.count && known; i++) {
        struct topic *topic = catalog_find_id(broker->catalog, partitions.items[i].topic);
        known = topic_partition(topic, partitions.items[i].index) != NULL;
        topic_release(topic);
    }
    return known;
}

static void on_question(void *context, int32_t node, void *message)
{
    struct courier *courier = context;
    const struct enrol_question *question = message;
    struct guest *guest = NEW(struct guest);
    guest->courier = courier;
    guest->call = (struct txn_call){.id = bytes_copy(question->transactional_id),
                                    .ask = {.verb = question->adds ? TXN_ADD : TXN_VERIFY,
                                            .producer_id = question->producer_id,
                                            .epoch = question->epoch,
                                            .partitions = txn_partitions_copy(question->partitions),
                                            .by_leader = true},
                                    .done = answer_guest,
                                    .serial = question->serial,
                                    .node = node};
    list_push(&courier->guests, &guest->link);
    if (are_known(courier->broker, question->partitions))
        txn_coordinator_call(courier->broker->transactions, &guest->call);
    else
        txn_call_fail(&guest->call, KAFKA_COORDINATOR_NOT_AVAILABLE);
}

static void on_closed(void *context, const struct peer_session *session)
{
    struct courier *courier = context;
    int32_t node = session->identity.node;
    TABLE_EACH (struct txn_call, call, &courier->questions) {
        if (call->node == node) {
            table_remove(&courier->questions, key_of(&call->serial));
            txn_call_fail(call, KAFKA_COORDINATOR_NOT_AVAILABLE);
        }
    }
    deliveries_lose(courier, node);
    marker_jobs_lose(courier, node);
}

struct courier *courier_new(struct broker *broker)
{
    struct courier *courier = NEW(struct courier);
    courier->broker = broker;
    /* So that an answer to an earlier run fits nothing of this one's. */
    courier->last_serial = (int64_t)(peers_self(broker->peers)->incarnation >> 2);
    list_init(&courier->guests);
    list_init(&courier->jobs);
    peers_handle(broker->peers, PEER_ENROL, &enrol_question_schema, on_question, courier);
    peers_handle(broker->peers, PEER_ENROL_ANSWER, &enrol_answer_schema, on_answer, courier);
    peers_observe(broker->peers, &(struct peer_observer){.context = courier, .closed = on_closed});
    deliveries_init(courier);
    return courier;
}

void courier_free(struct courier *courier)
{
    if (courier == NULL)
        return;
    LIST_EACH (link, &courier->guests)
        free_guest(CONTAINER_OF(link, struct guest, link));
    marker_jobs_free(courier);
    table_free(&courier->questions);
    table_free(&courier->deliveries);
    free(courier);
}
