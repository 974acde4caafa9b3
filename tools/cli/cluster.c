/* `leat cluster`, and its subcommands that move replicas between nodes. */
#include "tools/cli/cluster.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/moves.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"
#include "tools/cli/signals.h"

#include <inttypes.h>

enum {
    DEPARTURE_POLL_MS = 50,
    DEPARTURE_TIMEOUT_MS = 30000,
};

struct cluster_options {
    struct move_options moves;
    bool cancel;
    int32_t node; /* From the argument. */
};

static leat_status run_on_node(struct invocation *call, session_work *work, leat_error *err)
{
    struct cluster_options *options = call->options;
    int64_t id;
    if (!text_to_i64(leat_str(call->arguments.items[0]), &id) || id < 0 || id > INT32_MAX)
        return command_misuse(call, err,
                              "'%s' is not a node's id; 'leat cluster status' lists them",
                              call->arguments.items[0]);
    if (options->cancel && (options->moves.dry_run || options->moves.no_wait))
        return command_misuse(call, err, "--cancel goes with neither --dry-run nor --no-wait");
    options->node = (int32_t)id;
    return session_run(call, work, err);
}

static leat_status cancel_drain(leat_client *client, int32_t node, leat_error *err)
{
    leat_moves *none;
    size_t cancelled;
    LEAT_TRY(moves_request(client, LEAT_CHANGE(.action = LEAT_UNDRAIN, .node = node), &none, err));
    leat_free(none);
    LEAT_TRY(moves_cancel(client, (struct move_scope){.leaving = node}, &cancelled, err));
    output_note("node %" PRId32 " is not draining, and %zu move%s cancelled; 'leat cluster "
                "balance' gives it its share again",
                node, cancelled, cancelled == 1 ? " was" : "s were");
    return LEAT_OK;
}

/* Moves also end by being cancelled, and then the node must not be taken for empty. */
static leat_status check_drained(leat_client *client, int32_t node, leat_error *err)
{
    leat_topics *topics;
    size_t held = 0;
    LEAT_TRY(leat_describe_topics(client, NULL, &topics, err));
    for (size_t i = 0; i < topics->count; i++) {
        for (size_t j = 0; j < topics->items[i]->partition_count; j++) {
            const leat_partition *partition = topics->items[i]->partitions[j];
            for (size_t k = 0; k < partition->replica_count; k++)
                held += partition->replicas[k] == node;
        }
    }
    leat_free(topics);
    if (held == 0)
        return LEAT_OK;
    return error_set(err, LEAT_BUSY,
                     "node %" PRId32 " still has %zu replica%s, since moves were cancelled or "
                     "replaced meanwhile; run this again",
                     node, held, plural(held));
}

static leat_status drain(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct cluster_options *options = call->options;
    int32_t node = options->node;
    bool finished;
    if (options->cancel)
        return cancel_drain(client, node, err);
    LEAT_TRY(moves_make_change(client, LEAT_CHANGE(.action = LEAT_DRAIN, .node = node),
                               &options->moves, &finished, err));
    if (!finished)
        return LEAT_OK;
    LEAT_TRY(check_drained(client, node, err));
    output_note("node %" PRId32 " is drained; 'leat cluster remove %" PRId32 "' takes it out", node,
                node);
    return LEAT_OK;
}

static leat_status run_drain(struct invocation *call, leat_error *err)
{
    return run_on_node(call, drain, err);
}

static const struct command drain_command = {
    .name = "drain",
    .summary = "Move every replica off a node",
    .arguments = "ID",
    .description = "Moves a node's replicas to the others, while clients carry on, and gives it no "
                   "new ones. Each replica is dropped only once its successor is in sync. It is "
                   "refused if too few other nodes are left for some topic's replicas.",
    .examples = "leat cluster drain 4 --dry-run\n"
                "leat cluster drain 4 && leat cluster remove 4\n"
                "leat cluster drain 4 --cancel\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            MOVE_FLAGS(struct cluster_options, moves),
            {FLAG("cancel", 0, FLAG_SWITCH, struct cluster_options, cancel),
             .help = "End the drain, and cancel the moves that are not finished."},
            {0},
        },
    .options_size = sizeof(struct cluster_options),
    .connects = true,
    .run = run_drain,
};

/* Only a node with a quorum can tell, and it lists a removed one until that change is committed. */
static bool has_left(leat_client *client, int32_t node)
{
    leat_health *health;
    if (leat_get_health(client, &health, NULL) != LEAT_OK)
        return false;
    bool left = health->has_quorum;
    for (size_t i = 0; i < health->node_count; i++)
        left &= health->nodes[i]->id != node;
    leat_free(health);
    return left;
}

/* The quorum drops a node after the metadata has, and may need its vote to do so. */
static leat_status await_departure(leat_client *client, int32_t node, leat_error *err)
{
    int64_t deadline_ms = clock_now_ms(&system_clock) + DEPARTURE_TIMEOUT_MS;
    while (!has_left(client, node)) {
        if (clock_now_ms(&system_clock) >= deadline_ms)
            return error_set(err, LEAT_TIMEOUT,
                             "node %" PRId32 " is being removed, but has not left the quorum yet; "
                             "do not stop it while 'leat cluster status' lists it",
                             node);
        (void)signals_wait(DEPARTURE_POLL_MS);
    }
    return LEAT_OK;
}

static leat_status remove_node(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct cluster_options *options = call->options;
    bool finished;
    LEAT_TRY(moves_make_change(client, LEAT_CHANGE(.action = LEAT_REMOVE, .node = options->node),
                               &options->moves, &finished, err));
    if (!finished)
        return LEAT_OK;
    LEAT_TRY(await_departure(client, options->node, err));
    output_note("removed node %" PRId32 "; its data folder cannot join again", options->node);
    return LEAT_OK;
}

static leat_status run_remove(struct invocation *call, leat_error *err)
{
    return run_on_node(call, remove_node, err);
}

static const struct command remove_command = {
    .name = "remove",
    .summary = "Take a node out of the cluster for good",
    .arguments = "ID",
    .description = "Takes a node out of the cluster and its quorum. A running node must be drained "
                   "first. The replicas of a node that is down are made anew on the others; that "
                   "is refused if it has the only in-sync copy of a partition. Once it says "
                   "that the node is removed, the node may be stopped.",
    .examples = "leat cluster remove 4\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags = (const struct flag[]){MOVE_FLAGS(struct cluster_options, moves), {0}},
    .options_size = sizeof(struct cluster_options),
    .connects = true,
    .run = run_remove,
};

static leat_status balance(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct cluster_options *options = call->options;
    bool finished;
    LEAT_TRY(moves_make_change(client, LEAT_CHANGE(.action = LEAT_BALANCE), &options->moves,
                               &finished, err));
    if (!finished)
        return LEAT_OK;
    size_t elected;
    leat_error cause;
    if (leat_elect_leaders(client, LEAT_ELECT_PREFERRED, NULL, 0, &elected, &cause) == LEAT_OK)
        output_note("the cluster is balanced");
    else
        output_note("replicas are balanced, and leaders follow once they can: %s", cause.message);
    return LEAT_OK;
}

static leat_status run_balance(struct invocation *call, leat_error *err)
{
    return session_run(call, balance, err);
}

static const struct command balance_command = {
    .name = "balance",
    .summary = "Even out replicas and leaders over the nodes",
    .description = "Moves replicas until each node has its share, and its share of leaders, while "
                   "clients carry on. Run it after a node has joined. It counts partitions, not "
                   "bytes.",
    .examples = "leat cluster balance --dry-run\n"
                "leat cluster balance\n",
    .flags = (const struct flag[]){MOVE_FLAGS(struct cluster_options, moves), {0}},
    .options_size = sizeof(struct cluster_options),
    .connects = true,
    .run = run_balance,
};

const struct command cluster_command = {
    .name = "cluster",
    .summary = "Check, balance, shrink and recover a cluster",
    .examples = "leat cluster status\n"
                "leat cluster balance\n"
                "leat cluster drain 4 && leat cluster remove 4\n",
    .subcommands =
        (const struct command *const[]){&cluster_status_command, &balance_command, &drain_command,
                                        &remove_command, &cluster_recover_command, NULL},
};
