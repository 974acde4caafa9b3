/* Gets a transaction's marker to the leader of each of its partitions. */
#include "broker/txn/courier.h"

#include "broker/peer/peers.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define FIRST_PAUSE_MS 2
#define MAX_PAUSE_MS 250

struct target {
    struct txn_partition partition;
    int32_t node; /* That has the latest order, or NO_NODE. */
    int32_t leader_epoch;
    int32_t attempt;
    bool done;
};

struct delivery {
    struct courier *courier;
    int64_t serial;
    struct marker marker;
    bool raised;
    struct timer *timer;
    int64_t pause_ms;
    bool pausing;
    delivery_done *done;
    void *context;
    size_t left;
    size_t count;
    struct target targets[];
};

static void try_again(struct delivery *delivery)
{
    if (delivery->pausing)
        return;
    delivery->pausing = true;
    timer_start(delivery->timer, delivery->pause_ms);
    delivery->pause_ms = MIN(MAX(2 * delivery->pause_ms, FIRST_PAUSE_MS), MAX_PAUSE_MS);
}

static void send_order(struct delivery *delivery, size_t place, const struct partition_view *view)
{
    struct target *target = &delivery->targets[place];
    const struct marker *marker = &delivery->marker;
    struct marker_order order = {
        delivery->serial,   (int32_t)place,      ++target->attempt,      target->partition,
        view->leader_epoch, marker->producer_id, marker->producer_epoch, marker->coordinator_epoch,
        marker->commit,     delivery->raised};
    bool sent =
        view->leader != NO_NODE && peers_send(delivery->courier->broker->peers, view->leader,
                                              PEER_MARKER, &marker_order_schema, &order);
    target->node = sent ? view->leader : NO_NODE;
    target->leader_epoch = view->leader_epoch;
    if (!sent)
        try_again(delivery);
}

static void send_orders(struct delivery *delivery)
{
    for (size_t i = 0; i < delivery->count; i++) {
        struct target *target = &delivery->targets[i];
        if (target->done)
            continue;
        struct topic *topic =
            catalog_find_id(delivery->courier->broker->catalog, target->partition.topic);
        struct partition *partition = topic_partition(topic, target->partition.index);
        if (partition == NULL) {
            target->done = true;
            delivery->left--;
        } else {
            struct partition_view view = partition_view(partition);
            if (target->node == NO_NODE || target->leader_epoch != view.leader_epoch)
                send_order(delivery, i, &view);
        }
        topic_release(topic);
    }
    if (delivery->left == 0)
        timer_start(delivery->timer, 0);
}

static void finish(struct delivery *delivery, bool next_has_begun)
{
    delivery_done *done = delivery->done;
    void *context = delivery->context;
    delivery_cancel(delivery);
    done(context, next_has_begun);
}

static void on_timer(void *context)
{
    struct delivery *delivery = context;
    delivery->pausing = false;
    if (delivery->courier->broker->halted)
        return;
    if (delivery->left == 0)
        finish(delivery, false);
    else
        send_orders(delivery);
}

struct delivery *courier_deliver(struct courier *courier, const struct txn_state *ending,
                                 int32_t coordinator_epoch, delivery_done *done, void *context)
{
    struct txn_partition_array partitions = ending->partitions;
    struct delivery *delivery =
        mem_zalloc(1, sizeof *delivery + partitions.count * sizeof(struct target));
    delivery->courier = courier;
    delivery->serial = ++courier->last_serial;
    delivery->marker = (struct marker){ending->producer_id, ending->epoch, coordinator_epoch,
                                       ending->stage == TXN_PREPARE_COMMIT};
    delivery->raised = txn_leaves_standing(ending);
    delivery->timer = timer_new(courier->broker->control, on_timer, delivery);
    delivery->done = done;
    delivery->context = context;
    delivery->left = delivery->count = partitions.count;
    for (size_t i = 0; i < partitions.count; i++)
        delivery->targets[i] = (struct target){.partition = partitions.items[i], .node = NO_NODE};
    table_put(&courier->deliveries, bytes_of(&delivery->serial, sizeof delivery->serial), delivery);
    send_orders(delivery);
    return delivery;
}

void delivery_cancel(struct delivery *delivery)
{
    if (delivery == NULL)
        return;
    table_remove(&delivery->courier->deliveries,
                 bytes_of(&delivery->serial, sizeof delivery->serial));
    timer_free(delivery->timer);
    free(delivery);
}

void courier_review(struct courier *courier)
{
    TABLE_EACH (struct delivery, delivery, &courier->deliveries)
        timer_start(delivery->timer, 0);
}

void deliveries_lose(struct courier *courier, int32_t node)
{
    TABLE_EACH (struct delivery, delivery, &courier->deliveries) {
        for (size_t i = 0; i < delivery->count; i++) {
            if (delivery->targets[i].node == node && !delivery->targets[i].done) {
                delivery->targets[i].node = NO_NODE;
                try_again(delivery);
            }
        }
    }
}

static void on_receipt(void *context, int32_t node, void *message)
{
    const struct courier *courier = context;
    const struct marker_receipt *receipt = message;
    struct delivery *delivery =
        table_get(&courier->deliveries, bytes_of(&receipt->delivery, sizeof receipt->delivery));
    if (delivery == NULL || receipt->place < 0 || (size_t)receipt->place >= delivery->count)
        return;
    struct target *target = &delivery->targets[receipt->place];
    if (target->done || target->node != node || target->attempt != receipt->attempt)
        return;
    target->node = NO_NODE;
    target->done = receipt->error == KAFKA_NONE || receipt->error == KAFKA_INVALID_PRODUCER_EPOCH;
    if (receipt->error == KAFKA_CONCURRENT_TRANSACTIONS)
        finish(delivery, true);
    else if (!target->done)
        try_again(delivery);
    else if (--delivery->left == 0)
        finish(delivery, false);
}

static void send_receipt(const struct marker_task *task, int16_t error)
{
    const struct courier *courier = task->context;
    const struct marker_order *order = &task->order;
    peers_send(courier->broker->peers, task->sender, PEER_MARKER_RECEIPT, &marker_receipt_schema,
               &(struct marker_receipt){order->delivery, order->place, order->attempt, error});
}

static void on_order(void *context, int32_t node, void *message)
{
    const struct marker_order *order = message;
    courier_write(context, &(struct marker_task){*order, node, send_receipt, context});
}

void deliveries_init(struct courier *courier)
{
    struct peers *peers = courier->broker->peers;
    peers_handle(peers, PEER_MARKER, &marker_order_schema, on_order, courier);
    peers_handle(peers, PEER_MARKER_RECEIPT, &marker_receipt_schema, on_receipt, courier);
}
