/* Producers and group members, on the real libleat. They tell the history all that they are told.
 */
#include "tests/sim/world.h"

#include "client/core/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define EVERY_HOST "10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4,10.0.0.5,10.0.0.6"
#define POLL_US (200 * MS)
/* Long enough that no stray copy of one commit is still about when the next is made. */
#define COMMIT_PAUSE_US (300 * MS)

static void write_log(void *context, leat_log_level level, const char *line)
{
    (void)level;
    const struct seat *seat = context;
    world_note(seat->world, "%s: %s", seat->host.name, line);
}

static void on_delivery(void *context, const leat_delivery *delivery)
{
    const struct seat *seat = context;
    struct sent *sent = delivery->token;
    world_note(seat->world, "record %" PRIu64 " to %s-%d: offset %" PRId64 " %s", sent->id,
               PARTITION_ARG(sent->partition), delivery->offset,
               delivery->error == NULL ? "" : delivery->error->message);
    history_report(&seat->world->history, sent, delivery);
    if (sent->state == SENT_ACKNOWLEDGED)
        insides_check_committed(seat->world, sent, delivery->offset);
}

static void seat_open(struct seat *seat, leat_options options, const struct client_hooks *hooks)
{
    options.size = sizeof options;
    options.context = seat;
    options.on_log = write_log;
    options.log_debug = seat->world->verbosity > 0;
    options.on_delivery = on_delivery;
    options.no_auto_create = true;
    if (options.request_timeout_ms == 0)
        options.request_timeout_ms = 4000;
    leat_error err;
    if (client_open_on_loop(seat->loop, EVERY_HOST, &options, hooks, &seat->client, &err) !=
        LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
}

static void pump(void *world)
{
    world_step(world);
}

void seat_open_waiting(struct seat *seat, leat_options options)
{
    seat_open(seat, options, &(struct client_hooks){.pump = pump, .context = seat->world});
}

void seat_open_admin(struct seat *seat)
{
    seat_open_waiting(seat, (leat_options){0});
}

static void on_changed(void *context)
{
    struct seat *seat = context;
    struct schedule *schedule = &seat->world->schedule;
    if (seat->client != NULL && seat->tick.due_us > schedule->now_us + MS)
        schedule_after(schedule, &seat->tick, (int64_t)rng_below(&schedule->rng, MS));
}

void seat_open_watched(struct seat *seat, leat_options options, void (*tick)(struct action *tick))
{
    seat_open(seat, options, &(struct client_hooks){.changed = on_changed, .context = seat});
    seat->tick.run = tick;
    schedule_after(&seat->world->schedule, &seat->tick, 0);
}

static void on_closed(void *context)
{
    ((struct world *)context)->closing_clients--;
}

void seat_close(struct seat *seat, int64_t timeout_ms)
{
    leat_client *client = seat->client;
    if (client == NULL)
        return;
    leat_stats stats = {.size = sizeof stats};
    leat_get_stats(client, &stats);
    seat->world->tally.retried_batches += stats.batches_retried;
    seat->world->tally.rebalances += stats.rebalances;
    seat->world->closing_clients++;
    seat->client = NULL;
    schedule_cancel(&seat->world->schedule, &seat->tick);
    client_close_async(client, timeout_ms, on_closed, seat->world);
}

static void vacate(struct seat *seat)
{
    seat_close(seat, rng_one_in(seat->world->rng, 2) ? 0 : 2000);
}

struct sent *producer_send(struct sim_producer *producer, struct partition_history *partition,
                           size_t size)
{
    struct world *world = producer->seat.world;
    struct sent draft = {
        .partition = partition, .sender = producer->sender, .trade = producer->trade, .size = size};
    draft.key = rng_below(world->rng, KEY_COUNT);
    draft.tombstone = partition->topic->rules.compacted && rng_one_in(world->rng, 5);
    leat_record record;
    leat_header header;
    leat_error err;
    struct sent *sent = history_send(&world->history, draft, &record, &header);
    if (sent->trade != NULL)
        world_note(world, "record %" PRIu64 " is in trade %zu", sent->id, sent->trade->number);
    if (leat_send(producer->seat.client, partition->topic->name, &record, &err) == LEAT_OK)
        return sent;
    history_report(&world->history, sent, &(leat_delivery){.error = &err});
    return NULL;
}

static void send_burst(struct action *tick)
{
    struct sim_producer *producer = CONTAINER_OF(tick, struct sim_producer, seat.tick);
    struct world *world = producer->seat.world;
    struct rng *rng = world->rng;
    for (size_t count = 1 + rng_below(rng, producer->habits.max_burst);
         count > 0 && producer->records_left > 0; count--) {
        struct topic_history *topic =
            &world->history.topics[rng_below(rng, world->history.topic_count)];
        struct partition_history *partition =
            &topic->partitions[rng_below(rng, (uint64_t)topic->rules.partition_count)];
        size_t size = rng_below(
            rng, MIN(producer->habits.max_value_bytes >> rng_below(rng, 6), producer->bytes_left));
        if (topic->state != TOPIC_PRESENT || producer_send(producer, partition, size) == NULL)
            break;
        producer->records_left--;
        producer->bytes_left -= size;
    }
    if (producer->records_left > 0)
        schedule_after(&world->schedule, tick,
                       100 + (int64_t)rng_below(rng, (uint64_t)producer->habits.max_pause_us));
}

void producer_start(struct sim_producer *producer)
{
    const leat_options *options = &producer->habits.options;
    vacate(&producer->seat);
    producer->sender.session = ++producer->seat.world->sessions;
    producer->sender.waits_for_sync = options->acks == LEAT_ACKS_ALL;
    producer->sender.idempotent = producer->sender.waits_for_sync && !options->no_idempotence;
    seat_open(&producer->seat, *options, NULL);
    producer->seat.tick.run = send_burst;
    schedule_after(&producer->seat.world->schedule, &producer->seat.tick, 0);
}

void producer_order(struct sim_producer *producer, size_t records, size_t max_bytes)
{
    if (producer->seat.client == NULL)
        producer_start(producer);
    producer->records_left += records;
    producer->bytes_left += max_bytes;
    schedule_after(&producer->seat.world->schedule, &producer->seat.tick, 0);
}

void world_produce(struct world *world, struct partition_history *partition, size_t count,
                   size_t size)
{
    struct sim_producer *producer = &world->producers[0];
    producer_order(producer, 0, 0);
    for (size_t i = 0; i < count && world_is_sound(world); i++) {
        struct sent *sent = NULL;
        WORLD_AWAIT(world, (sent = producer_send(producer, partition, size)) != NULL);
        WORLD_AWAIT(world, sent == NULL || sent->state != SENT_PENDING);
        if (sent != NULL && sent->state == SENT_REFUSED)
            history_fail(&world->history, "record %" PRIu64 " to %s-%d was refused", sent->id,
                         PARTITION_ARG(partition));
    }
}

void world_await_producers(struct world *world)
{
    for (size_t i = 0; i < MAX_PRODUCERS; i++)
        WORLD_AWAIT(world, world->producers[i].records_left == 0);
    WORLD_AWAIT(world, world->history.pending == 0);
}

static size_t topic_number(const struct history *history, const char *name)
{
    size_t number = 0;
    while (strcmp(history->topics[number].name, name) != 0)
        number++;
    return number;
}

struct commit_batch {
    struct sim_consumer *consumer;
    size_t count;
    struct partition_history *partitions[MAX_TOPICS * MAX_PARTITIONS];
    size_t numbers[MAX_TOPICS * MAX_PARTITIONS];
};

static void on_committed(void *context, const leat_error *error)
{
    struct commit_batch *batch = context;
    struct world *world = batch->consumer->seat.world;
    world_note(world, "%s: commit: %s", batch->consumer->seat.host.name,
               error == NULL ? "done" : error->message);
    for (size_t i = 0; i < batch->count && error == NULL; i++)
        batch->partitions[i]->commits.items[batch->numbers[i]].acknowledged_step =
            world->schedule.steps;
    world->history.acknowledged_commits += error == NULL;
    batch->consumer->next_commit_us = world->schedule.now_us + COMMIT_PAUSE_US;
    free(batch);
}

static void commit_what_was_read(struct sim_consumer *consumer)
{
    struct world *world = consumer->seat.world;
    struct commit_batch *batch = NEW(struct commit_batch);
    leat_offset offsets[COUNT_OF(batch->numbers)];
    char labels[COUNT_OF(batch->numbers)][24];
    batch->consumer = consumer;
    for (size_t i = 0; i < COUNT_OF(batch->numbers); i++) {
        size_t topic = i / MAX_PARTITIONS;
        size_t index = i % MAX_PARTITIONS;
        struct partition_history *partition = &world->history.topics[topic].partitions[index];
        if (!consumer->uncommitted[topic][index])
            continue;
        consumer->uncommitted[topic][index] = false;
        size_t at = batch->count++;
        batch->partitions[at] = partition;
        batch->numbers[at] = partition->commits.count;
        snprintf(labels[at], sizeof labels[at], "%zu", partition->commits.count);
        offsets[at] = (leat_offset){.topic = partition->topic->name,
                                    .partition = partition->index,
                                    .offset = consumer->next[topic][index],
                                    .metadata = labels[at]};
        *VECTOR_PUSH(&partition->commits) =
            (struct commit){offsets[at].offset, world->schedule.steps, 0};
    }
    if (batch->count > 0 && leat_commit_async(consumer->consumer, offsets, batch->count,
                                              on_committed, batch, NULL) == LEAT_OK)
        consumer->next_commit_us = INT64_MAX;
    else
        free(batch);
}

static void take_record(struct sim_consumer *consumer, const leat_record *record)
{
    struct history *history = &consumer->seat.world->history;
    size_t topic = topic_number(history, record->topic);
    struct partition_history *partition = &history->topics[topic].partitions[record->partition];
    int64_t *next = &consumer->next[topic][record->partition];
    if (partition->era == 0 && record->offset < *next)
        history_fail(history, "H3: a consumer was given offset %" PRId64 " of %s-%d after %" PRId64,
                     record->offset, PARTITION_ARG(partition), *next - 1);
    history_group_see(history, partition, record);
    if (history_find(history, record) != NULL)
        insides_check_committed(consumer->seat.world, history_find(history, record),
                                record->offset);
    *next = record->offset + 1;
    consumer->uncommitted[topic][record->partition] = true;
}

static void poll_records(struct action *tick)
{
    struct sim_consumer *consumer = CONTAINER_OF(tick, struct sim_consumer, seat.tick);
    struct world *world = consumer->seat.world;
    schedule_after(&world->schedule, tick, POLL_US);
    leat_record record;
    leat_error err;
    leat_status status;
    while ((status = leat_receive(consumer->consumer, 0, &record, &err)) == LEAT_OK)
        take_record(consumer, &record);
    if (status != LEAT_TIMEOUT)
        world_note(world, "%s: receive: %s", consumer->seat.host.name, err.message);
    if (status != LEAT_TIMEOUT && status != LEAT_OUT_OF_RANGE && !world->disk_is_damaged)
        history_fail(&world->history, "a consumer was told: %s", err.message);
    if (world->schedule.now_us >= consumer->next_commit_us)
        commit_what_was_read(consumer);
}

static void on_rebalance(void *context, leat_consumer *handle, leat_rebalance change,
                         const leat_offset *partitions, size_t count)
{
    (void)handle;
    struct sim_consumer *consumer = context;
    struct world *world = consumer->seat.world;
    world_note(world, "%s: %s %zu partitions", consumer->seat.host.name,
               change == LEAT_ASSIGNED ? "gains" : "loses", count);
    for (size_t i = 0; i < count; i++) {
        size_t topic = topic_number(&world->history, partitions[i].topic);
        consumer->next[topic][partitions[i].partition] = 0;
        consumer->uncommitted[topic][partitions[i].partition] = false;
    }
}

void consumer_start(struct sim_consumer *consumer)
{
    struct seat *seat = &consumer->seat;
    const struct history *history = &seat->world->history;
    vacate(seat);
    memset(consumer->next, 0, sizeof consumer->next);
    memset(consumer->uncommitted, 0, sizeof consumer->uncommitted);
    struct buffer topics = {0};
    for (size_t i = 0; i < history->topic_count; i++)
        if (!history->topics[i].rules.transient)
            buffer_format(&topics, "%s%s", topics.size == 0 ? "" : ",", history->topics[i].name);
    leat_subscription subscription = consumer->subscription;
    subscription.size = sizeof subscription;
    subscription.group = GROUP_NAME;
    subscription.manual_commit = true;
    subscription.session_timeout_ms = 3000;
    subscription.max_poll_interval_ms = 6000;
    subscription.on_rebalance = on_rebalance;
    subscription.context = consumer;
    seat_open_watched(seat, (leat_options){0}, poll_records);
    leat_error err;
    if (leat_subscribe(seat->client, (char *)topics.data, &subscription, &consumer->consumer,
                       &err) != LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
    buffer_free(&topics);
}
