#include "tools/cli/moves.h"

#include "common/base/clock.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/progress.h"
#include "tools/cli/render.h"
#include "tools/cli/signals.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FIRST_POLL_MS = 20,
    LONGEST_POLL_MS = 500,
    STALLED_AFTER_MS = 5000,
};

leat_status moves_print(const leat_moves *moves, bool json, leat_error *err)
{
    static const char *const columns[] = {"topic", "partition", "from", "to", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < moves->count; i++) {
        const leat_move *move = moves->items[i];
        listing_text(listing, leat_str(move->topic));
        listing_number(listing, move->partition);
        listing_numbers(listing, move->from, move->from_count);
        listing_numbers(listing, move->to, move->to_count);
    }
    return listing_print_take(listing, err);
}

void moves_announce(size_t count, const struct move_options *options)
{
    if (count > 0)
        output_note("moving %zu partition%s; %s", count, plural(count),
                    options->no_wait ? "'leat cluster status' shows how many are left"
                                     : "the moves go on if this command is stopped");
}

static bool includes(const int32_t *nodes, size_t count, int32_t node)
{
    for (size_t i = 0; i < count; i++)
        if (nodes[i] == node)
            return true;
    return false;
}

static leat_status list_in_scope(leat_client *client, struct move_scope scope, leat_moves **result,
                                 leat_error *err)
{
    LEAT_TRY(leat_list_moves(client, result, err));
    leat_moves *moves = *result;
    size_t kept = 0;
    for (size_t i = 0; i < moves->count; i++) {
        leat_move *move = moves->items[i];
        if ((scope.topic == NULL || strcmp(move->topic, scope.topic) == 0) &&
            (scope.leaving < 0 || (includes(move->from, move->from_count, scope.leaving) &&
                                   !includes(move->to, move->to_count, scope.leaving))))
            moves->items[kept++] = move;
    }
    moves->count = kept;
    return LEAT_OK;
}

/* Returns whether it found a reason to give. */
static bool explain_stall(leat_client *client)
{
    leat_health *health;
    bool has_explained = false;
    if (leat_get_health(client, &health, NULL) != LEAT_OK)
        return false;
    for (size_t i = 0; i < health->node_count; i++) {
        const leat_node *node = health->nodes[i];
        if (node->state != LEAT_NODE_DOWN || node->arriving == 0)
            continue;
        output_note("waiting for node %" PRId32 ", which is down and is to get %" PRId32
                    " replica%s",
                    node->id, node->arriving, plural((uint64_t)node->arriving));
        has_explained = true;
    }
    if (!has_explained && health->offline + health->under_minimum > 0) {
        output_note("the moves may be held up by partitions that lack replicas; see "
                    "'leat cluster status'");
        has_explained = true;
    }
    leat_free(health);
    return has_explained;
}

static leat_status poll_moves(leat_client *client, struct move_scope scope, struct progress *bar,
                              leat_error *err)
{
    int64_t stalled_at_ms = INT64_MAX;
    size_t left = SIZE_MAX;
    for (int pause_ms = FIRST_POLL_MS;; pause_ms = MIN(pause_ms * 3 / 2, LONGEST_POLL_MS)) {
        leat_moves *moves;
        LEAT_TRY(list_in_scope(client, scope, &moves, err));
        int64_t now_ms = clock_now_ms(&system_clock);
        if (moves->count != left)
            stalled_at_ms = now_ms + STALLED_AFTER_MS;
        left = moves->count;
        leat_free(moves);
        if (left == 0)
            return LEAT_OK;
        if (now_ms >= stalled_at_ms)
            stalled_at_ms = explain_stall(client) ? INT64_MAX : now_ms + STALLED_AFTER_MS;
        bar->total = MAX(bar->total, left);
        progress_update(bar, bar->total - left, bar->total - left);
        (void)signals_wait(pause_ms);
    }
}

leat_status moves_await(leat_client *client, struct move_scope scope, leat_error *err)
{
    struct progress bar = progress_start("moving", 0);
    bar.unit = "partition";
    leat_status status = poll_moves(client, scope, &bar, err);
    progress_finish(&bar);
    return status;
}

leat_status moves_cancel(leat_client *client, struct move_scope scope, size_t *cancelled,
                         leat_error *err)
{
    leat_moves *moves;
    LEAT_TRY(list_in_scope(client, scope, &moves, err));
    leat_offset *places = mem_zalloc(moves->count + 1, sizeof *places);
    for (size_t i = 0; i < moves->count; i++)
        places[i] =
            (leat_offset){.topic = moves->items[i]->topic, .partition = moves->items[i]->partition};
    *cancelled = moves->count;
    leat_status status =
        moves->count == 0 ? LEAT_OK : leat_cancel_moves(client, places, moves->count, err);
    free(places);
    leat_free(moves);
    return status;
}

leat_status moves_request(leat_client *client, const leat_change *change, leat_moves **moves,
                          leat_error *err)
{
    leat_status status = leat_change_cluster(client, change, moves, err);
    /* The library begins with what it was doing, which the command's own name has just said. */
    const char *cause = status == LEAT_OK || change->action == LEAT_SET_REPLICAS
                            ? NULL
                            : strstr(err->message, ": ");
    if (cause != NULL)
        memmove(err->message, cause + 2, strlen(cause + 2) + 1);
    return status;
}

static leat_status print_plan(leat_client *client, leat_change *change, bool json, leat_error *err)
{
    leat_moves *moves;
    change->dry_run = true;
    LEAT_TRY(moves_request(client, change, &moves, err));
    leat_status status = moves_print(moves, json, err);
    if (moves->more && change->action != LEAT_REMOVE)
        output_note("more moves would be planned once these were over");
    leat_free(moves);
    return status;
}

leat_status moves_make_change(leat_client *client, leat_change *change,
                              const struct move_options *options, bool *finished, leat_error *err)
{
    bool empties_a_node = change->action == LEAT_DRAIN || change->action == LEAT_REMOVE;
    struct move_scope scope = {change->topic, empties_a_node ? change->node : -1};
    *finished = false;
    if (options->dry_run)
        return print_plan(client, change, options->json, err);
    while (!*finished) {
        leat_moves *moves;
        LEAT_TRY(moves_request(client, change, &moves, err));
        size_t count = moves->count;
        bool more = moves->more;
        leat_free(moves);
        moves_announce(count, options);
        if (options->no_wait) {
            if (more)
                output_note("there is more to do: run this again once they are over");
            *finished = change->action == LEAT_REMOVE && !more;
            return LEAT_OK;
        }
        LEAT_TRY(moves_await(client, scope, err));
        if (more && count == 0) /* Moves that are not ours are in the way. */
            (void)signals_wait(LONGEST_POLL_MS);
        *finished = !more;
    }
    return LEAT_OK;
}
