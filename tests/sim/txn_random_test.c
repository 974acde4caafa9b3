/* Three producers and a reader go on at once, each on its own connections, while faults strike at
 * random steps. deals.h has the rules that are checked. */
#include "tests/sim/deals.h"

#define FAULTS 6
#define MAX_PLAN 16

struct planned {
    enum move move;
    int32_t partition;
};

struct player {
    struct dealer *dealer;
    struct planned plan[MAX_PLAN];
    size_t planned;
    size_t done;
    int64_t wake_us;
    bool has_strays; /* Requests of this epoch that may still arrive. */
};

struct game {
    struct world *world;
    struct deals *deals;
    struct player players[MAX_DEALERS];
    int64_t reader_wake_us;
    int64_t max_rest_us; /* Between two transactions. */
    bool closing;
    size_t commits;
};

static bool one_in(struct world *world, uint64_t odds)
{
    return rng_below(world->rng, odds) == 0;
}

static void plan(struct player *player, enum move move, int32_t partition)
{
    ASSERT(player->planned < MAX_PLAN);
    player->plan[player->planned++] = (struct planned){move, partition};
}

static void plan_new_start(struct player *player)
{
    player->planned = player->done = 0;
    player->has_strays = false;
    plan(player, INIT, 0);
    plan(player, FETCH_OFFSET, 0);
}

static void plan_deal(struct game *game, struct player *player)
{
    struct world *world = game->world;
    struct dealer *dealer = player->dealer;
    struct deal *deal = dealer_begin(dealer);
    player->planned = player->done = 0;
    for (uint64_t left = 1 + rng_below(world->rng, 4); left > 0; left--) {
        int32_t partition = (int32_t)rng_below(world->rng, MAX_PARTITIONS);
        if (dealer->classic)
            plan(player, ADD_PARTITION, partition);
        plan(player, WRITE, partition);
    }
    if (!one_in(world, 4)) {
        if (dealer->classic)
            plan(player, ADD_OFFSETS, 0);
        plan(player, SEND_OFFSETS, 0);
    }
    if (one_in(world, 3)) {
        deal->key = 1 + (int32_t)rng_below(world->rng, (uint64_t)deal->number);
        plan(player, one_in(world, 4) ? INIT : ABORT, 0);
    } else {
        plan(player, COMMIT, 0);
    }
    plan(player, FETCH_OFFSET, 0);
}

static void take_reply(struct game *game, struct player *player)
{
    struct world *world = game->world;
    struct dealer *dealer = player->dealer;
    const struct sim_node *asked = dealer->line.busy->node;
    int error = dealer_reply(dealer);
    /* A leader that has been replaced has missed batches. Real clients do not go back to one. */
    if (error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER &&
        asked != leader_of(world, &game->deals->topic->partitions[dealer->partition]))
        error = KAFKA_NOT_LEADER_OR_FOLLOWER;
    bool is_write = dealer->move == WRITE || dealer->move == SEND_OFFSETS;
    player->has_strays |= error == NO_REPLY && dealer->move != INIT;
    if (error == KAFKA_NONE) {
        game->commits += dealer->move == COMMIT;
        if (++player->done == player->planned)
            player->wake_us = world->schedule.now_us +
                              (int64_t)rng_below(world->rng, (uint64_t)game->max_rest_us);
    } else if (!error_may_pass(error)) {
        if (dealer->timeout_ms == LONG_TIMEOUT_MS && !dealer->init_is_astray)
            history_fail(&world->history, "%s lost deal %d before its timeout: %s", dealer->id,
                         dealer->deal == NULL ? 0 : dealer->deal->number, kafka_error_name(error));
        plan_new_start(player);
    } else if (is_write && !dealer->classic && one_in(world, 8)) {
        player->planned = player->done = 0;
        plan(player, ABORT, 0);
        plan(player, FETCH_OFFSET, 0);
    } else if (dealer->move != INIT && one_in(world, 30)) {
        plan_new_start(player);
    } else {
        player->wake_us = world->schedule.now_us + (int64_t)rng_below(world->rng, 150 * MS);
    }
}

/* Returns whether it has anything left to do. */
static bool play(struct game *game, struct player *player)
{
    struct dealer *dealer = player->dealer;
    if (dealer->line.busy != NULL && line_is_done(&dealer->line))
        take_reply(game, player);
    if (dealer->line.busy != NULL || game->world->schedule.now_us < player->wake_us)
        return true;
    if (player->done == player->planned) {
        /* Only a new epoch keeps a classic producer's strays out of its next transaction. */
        if (dealer->classic && player->has_strays)
            plan_new_start(player);
        else if (game->closing)
            return false;
        else
            plan_deal(game, player);
    }
    dealer_send(dealer, player->plan[player->done].move, player->plan[player->done].partition);
    return true;
}

static void read_on(struct game *game)
{
    struct world *world = game->world;
    struct deal_reader *reader = &game->deals->reader;
    if (reader->line.busy != NULL && line_is_done(&reader->line)) {
        reader_take_reply(reader);
        game->reader_wake_us =
            world->schedule.now_us + (int64_t)rng_below(world->rng, (uint64_t)game->max_rest_us);
    }
    if (reader->line.busy == NULL && world->schedule.now_us >= game->reader_wake_us)
        reader_send_fetch(reader, (int32_t)rng_below(world->rng, MAX_PARTITIONS),
                          1 << rng_below(world->rng, 14));
}

/* Gives every client its turn. Returns whether a producer is still at work. */
static bool turn(struct game *game)
{
    bool busy = false;
    for (size_t i = 0; i < MAX_DEALERS; i++)
        busy |= play(game, &game->players[i]);
    read_on(game);
    return busy;
}

static struct sim_node *choose_victim(struct game *game)
{
    struct world *world = game->world;
    const struct dealer *dealer = &game->deals->dealers[rng_below(world->rng, MAX_DEALERS)];
    if (one_in(world, 2))
        return dealer_coordinator(dealer);
    return one_in(world, 2) ? dealer_group_coordinator(dealer)
                            : deals_leader(game->deals, dealer->partition);
}

static void strike(struct game *game)
{
    struct world *world = game->world;
    struct sim_node *victim = choose_victim(game);
    switch (rng_below(world->rng, 9)) {
    case 0:
        node_take_down(victim, END_BY_KILL);
        break;
    case 1:
        node_take_down(victim, END_BY_POWER_CUT);
        break;
    case 2:
        node_end(victim, one_in(world, 2) ? END_BY_KILL : END_BY_POWER_CUT);
        break;
    case 3:
        world_end_all(world, one_in(world, 3) ? END_BY_KILL : END_BY_POWER_CUT);
        break;
    case 4:
        node_pause(victim, true);
        break;
    case 5:
        world_isolate(victim);
        break;
    case 6:
        world_cut(world, victim->host.bit, choose_victim(game)->host.bit);
        break;
    case 7:
        world_cut_one_way(world, one_in(world, 2) ? ALL_CLIENTS : ALL_NODES, victim->host.bit);
        break;
    default:
        node_stop(victim);
    }
}

static void play_steps(struct game *game, uint64_t limit)
{
    uint64_t left = rng_below(game->world->rng, limit);
    WORLD_AWAIT(game->world, !turn(game) || left-- == 0);
}

static void play_through_a_fault(struct game *game)
{
    struct world *world = game->world;
    size_t commits = game->commits;
    game->max_rest_us = 5 * MS;
    WORLD_AWAIT(world, !turn(game) || game->commits > commits);
    play_steps(game, 1000);
    strike(game);
    game->max_rest_us = SECONDS;
    if (one_in(world, 4)) {
        play_steps(game, 2000);
        strike(game);
    }
    int64_t until_us = world->schedule.now_us + (int64_t)rng_below(world->rng, 5 * SECONDS);
    WORLD_AWAIT(world, !turn(game) || world->schedule.now_us >= until_us);
    world_mend(world);
    EACH_NODE (node, world) {
        node_pause(node, false);
        node_bring_up(node);
    }
}

START_TEST(t1_each_transaction_is_all_or_nothing_whatever_strikes_at_whichever_step)
{
    for (struct runs runs = runs_of("txn_random", "133", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct game game = {.world = world};
        game.deals = deals_open(world, (struct topic_rules){.partition_count = MAX_PARTITIONS,
                                                            .compacted = one_in(world, 2),
                                                            .segment_bytes = 1024});
        game.deals->dealers[2].timeout_ms = 1500;
        for (size_t i = 0; i < MAX_DEALERS; i++) {
            game.players[i].dealer = &game.deals->dealers[i];
            game.players[i].dealer->classic = one_in(world, 2);
            plan_new_start(&game.players[i]);
        }
        for (int i = 0; i < FAULTS; i++)
            play_through_a_fault(&game);
        game.closing = true;
        WORLD_AWAIT(world, !turn(&game));
        EXPECT(world, game.commits >= FAULTS);
        deals_close(game.deals);
    }
}
END_TEST

TEST_SUITE(txn_random, t1_each_transaction_is_all_or_nothing_whatever_strikes_at_whichever_step);
