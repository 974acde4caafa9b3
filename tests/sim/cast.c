/* Sets the stage for a story, and plays a producer with bare requests. */
#include "tests/sim/cast.h"

#include "common/wire/record.h"

static struct cast assemble(struct world *world, struct topic_rules rules, bool controller_leads)
{
    world_set(world, "auto.leader.rebalance.enable", "false");
    world_await_health(world);
    struct sim_node *controller = world_await_controller(world);
    struct sim_node *order[MAX_NODES] = {0};
    for (size_t i = 0; i < world->node_count; i++)
        order[i] = &world->nodes[(controller->number + i + !controller_leads) % world->node_count];
    ASSERT(order[0] != NULL);
    rules.partition_count = 1;
    rules.replicas = MIN(rules.replicas == 0 ? 3 : rules.replicas, (int32_t)world->node_count);
    for (size_t i = 0; i < (size_t)rules.replicas; i++)
        rules.placement[i] = order[i]->id;
    struct cast cast = {world,    world_add_topic(world, rules)->partitions,
                        order[0], order[1],
                        order[2], order[3],
                        order[4], controller};
    world_await_health(world);
    ck_assert_msg(world_is_sound(world), "%s", world->history.violation.message);
    await_leader(&cast, cast.a);
    return cast;
}

struct cast given_a_partition(struct world *world, struct topic_rules rules)
{
    return assemble(world, rules, false);
}

struct cast given_a_partition_led_by_the_controller(struct world *world, struct topic_rules rules)
{
    return assemble(world, rules, true);
}

bool is_in_sync(const struct cast *cast, const struct sim_node *node)
{
    struct assignment assignment = assignment_of(cast->world, cast->partition);
    return assignment.in_sync & assignment_bit_of(&assignment, node->id);
}

const struct replica_facts *replica_on(const struct cast *cast, const struct sim_node *node)
{
    return &facts_of(cast->world, cast->partition)->replicas[node->number];
}

bool leads(const struct cast *cast, const struct sim_node *node)
{
    const struct replica_facts *replica = replica_on(cast, node);
    return replica->assigned && replica->assignment.leader == node->id;
}

int64_t committed_end(const struct cast *cast)
{
    return facts_of(cast->world, cast->partition)->committed_end;
}

void await_leader(const struct cast *cast, struct sim_node *node)
{
    WORLD_AWAIT(cast->world, leader_of(cast->world, cast->partition) == node && leads(cast, node) &&
                                 node_has_lease(node));
}

struct sim_node *await_leader_after(const struct cast *cast, const struct sim_node *old)
{
    struct sim_node *leader = NULL;
    WORLD_AWAIT(cast->world, (leader = leader_of(cast->world, cast->partition)) != NULL &&
                                 leader != old && leads(cast, leader) && node_has_lease(leader));
    return leader == NULL ? cast->a : leader;
}

void start_load(struct world *world, size_t records)
{
    world->producers[0].habits.max_burst = 1;
    world->producers[0].habits.max_value_bytes = 300;
    producer_order(&world->producers[0], records, SIZE_MAX / 4);
}

void expect_full_recovery(struct world *world)
{
    world_mend(world);
    EACH_NODE (node, world) {
        node_pause(node, false);
        node_stall_disk(node, false);
    }
    world_await_health(world);
    world_await_producers(world);
    for (size_t i = 0; i < world->history.topic_count; i++)
        if (world->history.topics[i].state == TOPIC_PRESENT)
            world_produce(world, world->history.topics[i].partitions, 1, 50);
    world_audit(world);
    world_await_health(world);
    world_compare_replicas(world);
}

struct bare_batch bare_batch(const struct cast *cast, int64_t producer, int32_t sequence,
                             struct sent draft)
{
    struct history *history = &cast->world->history;
    draft.partition = cast->partition;
    draft.size = 100;
    draft.sender = (struct sender){.seat = MAX_PRODUCERS - 1,
                                   .session = ++cast->world->sessions,
                                   .idempotent = producer != NO_PRODUCER,
                                   .waits_for_sync = true};
    leat_record record;
    leat_header id;
    struct sent *sent = history_send(history, draft, &record, &id);
    struct buffer headers = {0}, records = {0}, out = {0};
    struct compressor compressor = {0};
    record_write_header(&headers, id.name, id.value);
    record_write(&records, &(struct record){.header_count = 1,
                                            .key = record.key,
                                            .value = record.value,
                                            .headers = buffer_bytes(&headers)});
    struct batch_header header = {.base_time_ms = record.time_ms,
                                  .max_time_ms = record.time_ms,
                                  .producer_id = producer,
                                  .producer_epoch = producer == NO_PRODUCER ? -1 : 0,
                                  .base_sequence = producer == NO_PRODUCER ? -1 : sequence,
                                  .count = 1};
    batch_build(&out, &header, buffer_bytes(&records), &compressor, 0);
    struct bare_batch batch = {.sent = sent,
                               .bytes = arena_copy(&history->arena, buffer_bytes(&out))};
    buffer_free(&headers);
    buffer_free(&records);
    buffer_free(&out);
    history_report(history, sent,
                   &(leat_delivery){.error = &(leat_error){0}, .maybe_stored = true});
    return batch;
}

void bare_send(struct bare_batch *batch, struct sim_node *node, int16_t acks)
{
    if (batch->sent->state == SENT_REFUSED)
        batch->sent->state = SENT_UNKNOWN;
    batch->acks = acks;
    node_send_batch(node, batch->sent->partition, acks, batch->bytes);
}

int bare_reply(struct bare_batch *batch, struct sim_node *node, int64_t timeout_us)
{
    struct world *world = node->world;
    const struct produce_response_partition *answer = node_batch_reply(node, timeout_us);
    int error = answer == NULL ? NO_REPLY : answer->error;
    batch->offset = answer == NULL ? -1 : answer->base_offset;
    batch->may_be_stored |= error == KAFKA_NONE || error == NO_REPLY ||
                            error == KAFKA_REQUEST_TIMED_OUT ||
                            error == KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
    world_note(world, "node %d answers a bare batch: %s", node->id, kafka_error_name(error));
    EXPECT(world, error != KAFKA_NONE || batch->offset >= 0);
    if (batch->may_be_stored && (error != KAFKA_NONE || batch->acks != ACKS_ALL))
        return error;
    batch->sent->state = SENT_PENDING;
    world->history.pending++;
    history_report(&world->history, batch->sent,
                   &(leat_delivery){.offset = batch->offset,
                                    .error = error == KAFKA_NONE ? NULL : &(leat_error){0}});
    if (error == KAFKA_NONE)
        insides_check_committed(world, batch->sent, batch->offset);
    return error;
}

int bare_produce(struct bare_batch *batch, struct sim_node *node, int16_t acks)
{
    bare_send(batch, node, acks);
    return bare_reply(batch, node, REPLY_TIMEOUT_US);
}

void write_to_leader_alone(const struct cast *cast, struct sim_node *node, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct bare_batch batch = bare_batch(cast, NO_PRODUCER, 0, (struct sent){0});
        EXPECT(cast->world, bare_produce(&batch, node, 1) == KAFKA_NONE);
    }
}

int64_t new_producer_id(struct sim_node *node)
{
    struct init_producer_id_request request = {.producer_id = -1, .producer_epoch = -1};
    const struct init_producer_id_response *response = NULL;
    WORLD_POLL(node->world, (response = node_ask(node, API_INIT_PRODUCER_ID, &request)) != NULL &&
                                response->error == KAFKA_NONE);
    return response == NULL ? 0 : response->producer_id;
}
