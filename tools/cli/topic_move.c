#include "tools/cli/topic_move.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/signals.h"

#include <inttypes.h>
#include <stdlib.h>

/* Reads a number up to one of `ends` or the end of the text, and moves to there. */
static bool take_number(const char **text, const char *ends, int32_t *number)
{
    size_t size = strcspn(*text, ends);
    int64_t value;
    if (!text_to_i64(text_trim(bytes_of(*text, size)), &value) || value < 0 || value > INT32_MAX)
        return false;
    *text += size;
    *number = (int32_t)value;
    return true;
}

/* "PARTITION=NODE,..." */
static bool parse_placement(const char *text, struct arena *arena, leat_placement *placement)
{
    int32_t *nodes = ARENA_NEW(arena, int32_t, strlen(text) / 2 + 1);
    placement->replicas = nodes;
    if (!take_number(&text, "=", &placement->partition))
        return false;
    while (*text++ != '\0')
        if (!take_number(&text, ",", &nodes[placement->replica_count++]))
            return false;
    return placement->replica_count > 0;
}

bool rearrangement_is_wanted(const struct rearrangement *plan)
{
    return plan->replicas > 0 || plan->assign.count > 0 || plan->cancel_moves ||
           plan->elect != ELECT_NOT;
}

leat_status rearrangement_parse(struct invocation *call, struct rearrangement *plan,
                                struct arena *arena, leat_error *err)
{
    int moving = (plan->replicas > 0) + (plan->assign.count > 0);
    if (moving + plan->cancel_moves + (plan->elect != ELECT_NOT) > 1)
        return command_misuse(call, err,
                              "give only one of --replicas, --assign, --cancel-moves and --elect");
    if (moving == 0 && (plan->moves.dry_run || plan->moves.no_wait))
        return command_misuse(call, err, "--dry-run and --no-wait go with --replicas or --assign");
    plan->placements = ARENA_NEW(arena, leat_placement, plan->assign.count);
    for (size_t i = 0; i < plan->assign.count; i++) {
        plan->placements[i].topic = call->arguments.items[0];
        if (!parse_placement(plan->assign.items[i], arena, &plan->placements[i]))
            return command_misuse(call, err, "--assign: '%s' is not PARTITION=NODE,NODE...",
                                  plan->assign.items[i]);
    }
    return LEAT_OK;
}

static leat_status print_assignment(const leat_topic *topic, const struct rearrangement *plan,
                                    leat_error *err)
{
    struct arena arena = {0};
    leat_moves moves = {.items = ARENA_NEW(&arena, leat_move *, plan->assign.count)};
    for (; moves.count < plan->assign.count; moves.count++) {
        const leat_placement *wanted = &plan->placements[moves.count];
        const leat_partition *present = topic->partitions[wanted->partition];
        moves.items[moves.count] = ARENA_NEW(&arena, leat_move, 1);
        *moves.items[moves.count] = (leat_move){.topic = topic->name,
                                                .partition = wanted->partition,
                                                .from_count = present->replica_count,
                                                .from = present->replicas,
                                                .to_count = wanted->replica_count,
                                                .to = (int32_t *)wanted->replicas};
    }
    leat_status status = moves_print(&moves, plan->moves.json, err);
    arena_free(&arena);
    return status;
}

static bool has_arrived(const leat_topic *topic, const struct rearrangement *plan)
{
    for (size_t i = 0; plan->replicas > 0 && i < topic->partition_count; i++)
        if (topic->partitions[i]->replica_count != (size_t)plan->replicas)
            return false;
    for (size_t i = 0; i < plan->assign.count; i++) {
        const leat_placement *wanted = &plan->placements[i];
        if ((size_t)wanted->partition >= topic->partition_count)
            return false;
        const leat_partition *present = topic->partitions[wanted->partition];
        if (present->replica_count != wanted->replica_count ||
            memcmp(present->replicas, wanted->replicas, wanted->replica_count * sizeof(int32_t)) !=
                0)
            return false;
    }
    return true;
}

/* Moves also end by being cancelled. A Kafka broker hears of their end after its controller. */
static leat_status check_arrival(leat_client *client, const char *name,
                                 const struct rearrangement *plan, leat_error *err)
{
    enum {
        TRIES = 20,
        PAUSE_MS = 100
    };
    for (int tried = 0; tried < TRIES; tried++) {
        leat_topics *topics;
        LEAT_TRY(lookup_topic(client, name, &topics, err));
        bool is_done = has_arrived(topics->items[0], plan);
        leat_free(topics);
        if (is_done)
            return LEAT_OK;
        (void)signals_wait(PAUSE_MS);
    }
    return error_set(err, LEAT_BUSY, "moves of topic '%s' were cancelled or replaced meanwhile",
                     name);
}

static leat_status assign(leat_client *client, const leat_topic *topic,
                          const struct rearrangement *plan, leat_error *err)
{
    size_t count = plan->assign.count;
    for (size_t i = 0; i < count; i++)
        if ((size_t)plan->placements[i].partition >= topic->partition_count)
            return error_set(err, LEAT_NOT_FOUND,
                             "topic '%s' has no partition %" PRId32 ", only %zu", topic->name,
                             plan->placements[i].partition, topic->partition_count);
    if (plan->moves.dry_run)
        return print_assignment(topic, plan, err);
    LEAT_TRY(leat_start_moves(client, plan->placements, count, err));
    moves_announce(count, &plan->moves);
    if (plan->moves.no_wait)
        return LEAT_OK;
    LEAT_TRY(moves_await(client, (struct move_scope){topic->name, -1}, err));
    LEAT_TRY(check_arrival(client, topic->name, plan, err));
    output_note("moved %zu partition%s of topic %s", count, plural(count), topic->name);
    return LEAT_OK;
}

static leat_status set_replicas(leat_client *client, const char *topic,
                                const struct rearrangement *plan, leat_error *err)
{
    int32_t count = (int32_t)plan->replicas;
    bool finished;
    LEAT_TRY(moves_make_change(
        client, LEAT_CHANGE(.action = LEAT_SET_REPLICAS, .topic = topic, .replicas = count),
        &plan->moves, &finished, err));
    if (!finished)
        return LEAT_OK;
    LEAT_TRY(check_arrival(client, topic, plan, err));
    output_note("topic %s now has %" PRId32 " replica%s", topic, count, plural((uint64_t)count));
    return LEAT_OK;
}

static leat_status cancel(leat_client *client, const char *topic, leat_error *err)
{
    size_t count;
    LEAT_TRY(moves_cancel(client, (struct move_scope){topic, -1}, &count, err));
    output_note("cancelled %zu move%s of topic %s", count, plural(count), topic);
    return LEAT_OK;
}

static leat_status elect(leat_client *client, const leat_topic *topic, leat_election kind,
                         leat_error *err)
{
    leat_offset *places = mem_zalloc(topic->partition_count + 1, sizeof *places);
    for (size_t i = 0; i < topic->partition_count; i++)
        places[i] = (leat_offset){.topic = topic->name, .partition = topic->partitions[i]->index};
    size_t elected;
    leat_status status =
        leat_elect_leaders(client, kind, places, topic->partition_count, &elected, err);
    free(places);
    if (status == LEAT_OK || elected > 0)
        output_note("elected %zu leader%s in topic %s", elected, plural(elected), topic->name);
    return status;
}

leat_status rearrange(leat_client *client, const char *topic, const struct rearrangement *plan,
                      leat_error *err)
{
    if (plan->replicas > 0)
        return set_replicas(client, topic, plan, err);
    if (plan->cancel_moves)
        return cancel(client, topic, err);
    leat_topics *topics;
    LEAT_TRY(lookup_topic(client, topic, &topics, err));
    leat_election kind = plan->elect == ELECT_UNCLEAN ? LEAT_ELECT_UNCLEAN : LEAT_ELECT_PREFERRED;
    leat_status status = plan->assign.count > 0 ? assign(client, topics->items[0], plan, err)
                                                : elect(client, topics->items[0], kind, err);
    leat_free(topics);
    return status;
}
