/* Sets the stage for transactions, and finds the nodes that have a part in them. */
#include "tests/sim/deals.h"

#include "broker/txn/coordinator.h"

#include <stdio.h>
#include <stdlib.h>

void line_send(struct line *line, struct sim_node *node, enum api_key key, int16_t version,
               const void *request)
{
    line->busy = &line->probes[node->number];
    line->busy->node = node;
    line->sent_us = node->world->schedule.now_us;
    probe_send(line->busy, key, version, request);
}

bool line_is_done(const struct line *line)
{
    const struct probe *probe = line->busy;
    return probe->connection == NULL || probe->reply.size > 0 ||
           probe->node->world->schedule.now_us - line->sent_us >= REPLY_TIMEOUT_US;
}

const void *line_reply(struct line *line)
{
    struct probe *probe = line->busy;
    WORLD_AWAIT(probe->node->world, line_is_done(line));
    line->busy = NULL;
    return probe_reply(probe, 0);
}

void line_close(struct line *line)
{
    for (size_t i = 0; i < MAX_NODES; i++)
        probe_close(&line->probes[i]);
    *line = (struct line){0};
}

struct sim_node *deals_leader(struct deals *deals, int32_t partition)
{
    struct cast cast = {.world = deals->world, .partition = &deals->topic->partitions[partition]};
    uint32_t hosts = 0;
    EACH_NODE (node, deals->world)
        if (node_is_running(node) && leads(&cast, node))
            hosts |= node->host.bit;
    return world_one_of(deals->world, hosts);
}

struct sim_node *dealer_coordinator(const struct dealer *dealer)
{
    return world_coordinator(dealer->deals->world, leat_str(dealer->id), false);
}

struct sim_node *dealer_group_coordinator(const struct dealer *dealer)
{
    return world_coordinator(dealer->deals->world, leat_str(dealer->id), true);
}

struct bucket *dealer_bucket(const struct dealer *dealer)
{
    const struct world *world = dealer->deals->world;
    ck_assert_msg(world_is_sound(world), "%s", world->history.violation.message);
    return tenure_bucket(&dealer_coordinator(dealer)->broker->transactions->tenure,
                         leat_str(dealer->id));
}

static bool finds_coordinator(struct world *world, int8_t key_type)
{
    leat_bytes key = leat_str("any");
    const struct find_coordinator_response *response =
        node_ask(world->nodes, API_FIND_COORDINATOR,
                 &(struct find_coordinator_request){.key_type = key_type, .keys = {&key, 1}});
    return response != NULL && response->coordinators.items[0].error == KAFKA_NONE;
}

struct deals *deals_open(struct world *world, struct topic_rules rules)
{
    world_set(world, "transaction.state.log.segment.bytes", "4096");
    world_set(world, "auto.leader.rebalance.enable", "false");
    struct deals *deals = NEW(struct deals);
    deals->world = world;
    deals->reader.deals = deals;
    deals->topic = world_add_topic(world, rules);
    WORLD_POLL(world, finds_coordinator(world, 0) && finds_coordinator(world, 1));
    world_await_health(world);
    for (size_t i = 0; i < MAX_DEALERS; i++) {
        struct dealer *dealer = &deals->dealers[i];
        *dealer = (struct dealer){
            .deals = deals, .timeout_ms = LONG_TIMEOUT_MS, .producer_id = -1, .stable_offset = -1};
        snprintf(dealer->id, sizeof dealer->id, "dealer-%zu", i);
    }
    return deals;
}

void deal_settle(struct deals *deals, struct deal *deal, enum outcome outcome)
{
    if (outcome == COMMITTED && !deal->commit_asked)
        history_fail(&deals->world->history, "M2: deal %d shows, and was never committed",
                     deal->number);
    if (deal->outcome != UNDECIDED && deal->outcome != outcome)
        history_fail(&deals->world->history, "M1: deal %d was %s, and now is not", deal->number,
                     deal->outcome == COMMITTED ? "committed" : "aborted");
    deal->outcome = outcome;
}

void deals_close(struct deals *deals)
{
    struct world *world = deals->world;
    world_mend(world);
    EACH_NODE (node, world)
        node_pause(node, false);
    world_await_health(world);
    for (struct dealer *dealer = deals->dealers; dealer < deals->dealers + MAX_DEALERS; dealer++) {
        if (dealer->deal != NULL)
            EXPECT(world, dealer_do(dealer, FETCH_OFFSET, 0) == KAFKA_NONE);
        line_close(&dealer->line);
    }
    reader_finish(&deals->reader, 1 << 20);
    reader_rewind(&deals->reader);
    reader_finish(&deals->reader, 2000);
    line_close(&deals->reader.line);
    world_audit_trades(world);
    world_compare_replicas(world);
    free(deals);
}
