/* Transactional producers, on the real libleat. A trade writes to any partitions, may carry an
 * offset, and is committed, aborted or left to time out. No call here waits. */
#include "tests/sim/world.h"

#include "common/base/text.h"

#include <stdio.h>

#define POLL_US (200 * MS)

static const char *const accounts[MAX_TRADERS] = {"account-0", "account-1", "account-2"};

static struct world *world_of(const struct trader *trader)
{
    return trader->producer.seat.world;
}

static leat_client *client_of(const struct trader *trader)
{
    return trader->producer.seat.client;
}

static int64_t timeout_us(const struct trader *trader)
{
    return trader->producer.habits.options.transaction_timeout_ms * MS;
}

static void rest(struct trader *trader, int64_t at_most_us)
{
    struct world *world = world_of(trader);
    trader->wake_us = world->schedule.now_us + (int64_t)rng_below(world->rng, (uint64_t)at_most_us);
}

static void ask_for_offset(struct trader *trader)
{
    struct world *world = world_of(trader);
    leat_bytes group = leat_str(accounts[trader->account]);
    struct offset_fetch_request_topic topic = {.name = leat_str(world->history.topics->name),
                                               .partitions = {&(int32_t){0}, 1}};
    trader->probe.node = world_coordinator(world, group, true);
    trader->asked_step = world->schedule.steps;
    probe_close(&trader->probe);
    probe_send(&trader->probe, API_OFFSET_FETCH, 7,
               &(struct offset_fetch_request){
                   .group = group, .topics = {&topic, 1}, .require_stable = true});
}

/* False if the answer has not come, or gives none. */
static bool judge_offset(struct trader *trader, int64_t patience_us, bool all_ended)
{
    struct world *world = world_of(trader);
    const struct offset_fetch_response *response =
        trader->asked_step == 0 ? NULL : probe_reply(&trader->probe, patience_us);
    if (response == NULL)
        return false;
    uint64_t asked_step = trader->asked_step;
    trader->asked_step = 0;
    if (response->error != KAFKA_NONE)
        return false;
    const struct offset_fetch_response_partition *found = response->topics.items->partitions.items;
    world->tally.unstable_offsets += found->error == KAFKA_UNSTABLE_OFFSET_COMMIT;
    if (found->error != KAFKA_NONE)
        return false;
    int64_t number = -1;
    if (found->offset >= 0 && !text_to_i64(found->metadata, &number))
        number = INT64_MAX;
    trades_see_offset(&world->history, trader->account, asked_step, number, all_ended);
    return true;
}

bool trader_audit_offset(struct trader *trader)
{
    ask_for_offset(trader);
    return judge_offset(trader, REPLY_TIMEOUT_US, true);
}

/* Those that had the id before this client was opened are fenced from now on. */
static void note_grant(struct trader *trader)
{
    struct world *world = world_of(trader);
    trader->granted_step = world->schedule.steps;
    for (struct trader *other = world->traders; other < world->traders + MAX_TRADERS; other++)
        other->is_superseded |= other->account == trader->account && other->granted_step != 0 &&
                                other->granted_step < trader->opened_step;
}

static bool is_empty(const struct trade *trade)
{
    return !trade->has_records && !trade->has_offset && !trade->has_originals;
}

static void plan_moves(struct trader *trader)
{
    trader->trades_left -= trader->trades_left > 0;
    trader->moves_left = 1 + rng_below(world_of(trader)->rng, trader->producer.habits.max_burst);
}

/* A copier begins at once, and then waits for something to do. */
static bool begin(struct trader *trader)
{
    struct world *world = world_of(trader);
    leat_error err;
    if ((trader->trades_left == 0 && !trader->copies) ||
        leat_begin_transaction(client_of(trader), 0, &err) != LEAT_OK)
        return false;
    if (trader->granted_step == 0)
        note_grant(trader);
    trader->producer.trade = trade_begin(&world->history, trader->account);
    trader->moves_left = 0;
    if (trader->trades_left > 0)
        plan_moves(trader);
    world_note(world, "%s begins trade %zu of %s", trader->producer.seat.host.name,
               trader->producer.trade->number, accounts[trader->account]);
    return true;
}

/* The offset itself is 0, which `recover` has no cause to set back. */
static void send_offset(struct trader *trader, struct trade *trade)
{
    char label[24];
    snprintf(label, sizeof label, "%zu", trade->number);
    leat_offset offset = {.topic = world_of(trader)->history.topics->name, .metadata = label};
    trade->has_offset =
        leat_send_offsets(client_of(trader), trader->consumer, &offset, 1, NULL) == LEAT_OK;
}

static void add_to_trade(struct trader *trader)
{
    struct sim_producer *producer = &trader->producer;
    struct world *world = world_of(trader);
    struct rng *rng = world->rng;
    struct topic_history *topic =
        &world->history.topics[rng_below(rng, world->history.topic_count)];
    struct partition_history *partition =
        &topic->partitions[rng_below(rng, (uint64_t)topic->rules.partition_count)];
    size_t size = rng_below(rng, producer->habits.max_value_bytes >> rng_below(rng, 6));
    trader->moves_left--;
    if (!trader->copies && !producer->trade->has_offset && rng_one_in(rng, 4))
        send_offset(trader, producer->trade);
    else if (topic->state == TOPIC_PRESENT)
        producer->trade->has_records |= producer_send(producer, partition, size) != NULL;
    if (trader->dawdle_odds != 0 && rng_one_in(rng, trader->dawdle_odds))
        rest(trader, 2 * MIN(timeout_us(trader), SECONDS));
    else if (rng_one_in(rng, 2))
        rest(trader, MIN(producer->habits.max_pause_us, 30 * MS));
}

static void conclude(struct trader *trader, enum outcome outcome)
{
    struct world *world = world_of(trader);
    struct trade *trade = trader->producer.trade;
    world_note(world, "trade %zu is %s", trade->number,
               outcome == COMMITTED ? "committed" : "aborted");
    trade_settle(&world->history, trade, outcome, "its producer's answer");
    *(outcome == COMMITTED ? &world->tally.committed_trades : &world->tally.aborted_trades) += 1;
    world->tally.classic_trades += trader->producer.habits.options.classic_transactions;
    trader->commits += outcome == COMMITTED;
    trader->producer.trade = NULL;
    if (trader->copies && outcome == ABORTED)
        ASSERT(leat_rewind(trader->consumer, NULL) == LEAT_OK);
    if (trade->has_offset)
        ask_for_offset(trader);
    if (rng_one_in(world->rng, 2))
        rest(trader, 2 * trader->producer.habits.max_pause_us);
}

static bool commit(struct trader *trader)
{
    leat_error err;
    leat_status status = leat_commit_transaction(client_of(trader), 0, &err);
    if (status == LEAT_OK)
        conclude(trader, COMMITTED);
    return status != LEAT_TIMEOUT;
}

static bool roll_back(struct trader *trader)
{
    leat_error err;
    leat_status status = leat_abort_transaction(client_of(trader), 0, &err);
    if (status == LEAT_OK)
        conclude(trader, ABORTED);
    return status != LEAT_TIMEOUT;
}

static bool ask_to_commit(struct trader *trader)
{
    struct world *world = world_of(trader);
    const struct trades *trades = &world->history.trades;
    struct trade *trade = trader->producer.trade;
    if (trade->has_originals &&
        leat_send_offsets(client_of(trader), trader->consumer, NULL, 0, NULL) != LEAT_OK) {
        ASSERT(leat_get_transaction_state(client_of(trader)) != LEAT_TRANSACTION_OPEN);
        return true;
    }
    trade->commit_asked = true;
    trade->is_fenced = trader->is_superseded && (trade->has_records || trade->has_offset) &&
                       !trades->ids_expire && !trades->coordinators_lost;
    world->tally.fenced_commits += trade->is_fenced;
    return commit(trader);
}

static bool go_on(struct trader *trader)
{
    struct trade *trade = trader->producer.trade;
    if (trader->copies) {
        bool was_empty = is_empty(trade);
        bool has_work = copier_take_originals(trader) || trader->trades_left > 0;
        if (was_empty && has_work && trader->moves_left == 0)
            plan_moves(trader);
        if (is_empty(trade) && trader->moves_left == 0)
            return false;
    }
    if (trader->moves_left > 0) {
        add_to_trade(trader);
        return true;
    }
    bool aborts = trader->abort_odds != 0 && rng_one_in(world_of(trader)->rng, trader->abort_odds);
    return aborts ? roll_back(trader) : ask_to_commit(trader);
}

/* T6: unless the message says that the outcome is unknown, nothing of the trade may show. */
static void note_failure(struct trader *trader, bool is_fatal)
{
    struct world *world = world_of(trader);
    struct trade *trade = trader->producer.trade;
    leat_error err;
    ASSERT(leat_commit_transaction(client_of(trader), 0, &err) != LEAT_OK);
    world_note(world, "%s: %s", trader->producer.seat.host.name, err.message);
    if (is_fatal && err.status != LEAT_FENCED &&
        err.kafka_code != KAFKA_INVALID_PRODUCER_ID_MAPPING)
        history_fail(&world->history, "a producer that nobody fenced was told: %s", err.message);
    world->tally.fenced_producers += is_fatal;
    if (trade == NULL || strstr(err.message, "nor tell whether") != NULL)
        return;
    trade_settle(&world->history, trade, ABORTED, "its producer's error");
    world->tally.failed_commits += trade->commit_asked;
    world->tally.overdue_trades += world->schedule.now_us - trade->begun_us > timeout_us(trader);
}

/* False if it has to wait for the client. */
static bool act(struct trader *trader)
{
    switch (leat_get_transaction_state(client_of(trader))) {
    case LEAT_TRANSACTION_NONE:
        return begin(trader);
    case LEAT_TRANSACTION_OPEN:
        return go_on(trader);
    case LEAT_TRANSACTION_COMMITTING:
        return commit(trader);
    case LEAT_TRANSACTION_ABORTABLE:
        note_failure(trader, false);
        return roll_back(trader);
    case LEAT_TRANSACTION_ABORTING:
        return roll_back(trader);
    case LEAT_TRANSACTION_FATAL:
        note_failure(trader, true);
        trader_start(trader);
        rest(trader, 8 * trader->producer.habits.max_pause_us);
        break;
    }
    return false;
}

static void trade_on(struct action *tick)
{
    struct trader *trader = CONTAINER_OF(tick, struct trader, producer.seat.tick);
    struct world *world = world_of(trader);
    struct schedule *schedule = &world->schedule;
    judge_offset(trader, 0, false);
    while (schedule->now_us >= trader->wake_us && world_is_sound(world) && act(trader))
        continue;
    int64_t rest_us = trader->wake_us - schedule->now_us;
    schedule_after(schedule, tick, rest_us > 0 ? rest_us : POLL_US);
}

void trader_stop(struct trader *trader, int64_t timeout_ms)
{
    struct trade *trade = trader->producer.trade;
    if (trade != NULL) {
        trade->left_unknown = trade->commit_asked;
        world_of(trader)->tally.abandoned_trades++;
    }
    trader->producer.trade = NULL;
    seat_close(&trader->producer.seat, timeout_ms);
}

void trader_start(struct trader *trader)
{
    struct sim_producer *producer = &trader->producer;
    struct world *world = world_of(trader);
    leat_options options = producer->habits.options;
    options.transactional_id = accounts[trader->account];
    trader_stop(trader, rng_one_in(world->rng, 2) ? 0 : 2000);
    producer->sender.session = ++world->sessions;
    producer->sender.idempotent = producer->sender.waits_for_sync = true;
    seat_open_watched(&producer->seat, options, trade_on);
    trader->opened_step = world->schedule.steps;
    trader->granted_step = 0;
    trader->is_superseded = false;
    leat_error err;
    const leat_subscription *own_group =
        LEAT_SUBSCRIPTION(.group = options.transactional_id, .manual_commit = true);
    if ((trader->copies ? copier_subscribe(trader, &err)
                        : leat_subscribe(client_of(trader), NULL, own_group, &trader->consumer,
                                         &err)) != LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
}

void trader_order(struct trader *trader, size_t trades)
{
    if (client_of(trader) == NULL)
        trader_start(trader);
    trader->trades_left = trades;
    trader->wake_us = 0;
    schedule_after(&world_of(trader)->schedule, &trader->producer.seat.tick, 0);
}

static bool commits_after(struct trader *trader, uint64_t commits)
{
    const struct trade *trade = trader->producer.trade;
    if (trader->commits == commits && trader->trades_left == 0 &&
        (trade == NULL || (trader->copies && is_empty(trade))))
        trader_order(trader, 1);
    return trader->commits > commits;
}

void trader_await_commit(struct trader *trader)
{
    uint64_t commits = trader->commits;
    trader->abort_odds = trader->dawdle_odds = 0;
    trader_order(trader, 1);
    WORLD_AWAIT(world_of(trader), commits_after(trader, commits));
    trader->trades_left = 0;
}
