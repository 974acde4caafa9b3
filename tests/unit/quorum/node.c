/* One member of the model: a driver as raft.h asks for, over a disk that takes its time. */
#include "broker/quorum/plan.h"
#include "tests/unit/quorum/cluster.h"

#define MAX_VOTERS 5

struct raft *node_event(struct node *node)
{
    node->wake_ms = 0;
    raft_set_time(node->raft, node->cluster->now_ms);
    return node->raft;
}

static void restore(struct node *node, struct raft_snapshot *snapshot)
{
    struct cluster *cluster = node->cluster;
    REQUIRE(cluster, raft_snapshot_decode(buffer_bytes(&node->disk.image), snapshot));
    node->applied_index = snapshot->index;
    node->digest = load_u64(snapshot->state.data);
    REQUIRE(cluster, snapshot->index <= cluster->commit_index &&
                         cluster->committed[snapshot->index]->digest == node->digest);
}

static void reset_log(struct model_log *log, const struct raft_snapshot *snapshot)
{
    log->last = snapshot->index;
    log->terms[log->last] = (int16_t)snapshot->term;
}

void node_start(struct node *node)
{
    struct cluster *cluster = node->cluster;
    struct model_disk *disk = &node->disk;
    struct raft_log log = {0};
    struct raft_snapshot snapshot = {0};
    node->applied_index = 0;
    if (disk->image.size > 0) {
        restore(node, &snapshot);
        raft_log_reset(&log, &snapshot);
    }
    if (disk->synced.last < snapshot.index || disk->synced.terms[snapshot.index] != snapshot.term)
        reset_log(&disk->synced, &snapshot);
    disk->written = disk->synced;
    int64_t commit_index = 0;
    for (int64_t index = snapshot.index + 1; index <= disk->synced.last; index++) {
        const struct known_entry *known = cluster_entry(cluster, index, disk->synced.terms[index]);
        raft_log_append(&log, &known->entry);
        commit_index = MAX(commit_index, known->entry.committed);
    }
    struct raft_options options = cluster->options.raft;
    options.token = node->token;
    options.seed = rng_next(&cluster->rng);
    node->raft = raft_new_take(&options, disk->vote, &log, commit_index, cluster->now_ms);
    node->state = raft_state(node->raft);
    node->wake_ms = 0;
    for (size_t i = 0; i < cluster->node_count; i++)
        if (cluster->nodes[i].raft != NULL && !cluster->nodes[i].frozen)
            raft_member_back(node_event(&cluster->nodes[i]), node->token);
}

static void add_counts(struct raft_counts *sum, const struct raft_counts *more)
{
    sum->elections_started += more->elections_started;
    sum->elections_won += more->elections_won;
    sum->step_downs += more->step_downs;
    sum->truncations += more->truncations;
    sum->membership_changes += more->membership_changes;
    sum->membership_rollbacks += more->membership_rollbacks;
}

static void store_image(struct node *node, leat_bytes image)
{
    node->disk.image.size = 0;
    buffer_put(&node->disk.image, image.data, image.size);
}

/* The journal keeps order, so what survives is what was synced, or a prefix of what was written. */
static void lose_unsynced(struct node *node)
{
    struct model_disk *disk = &node->disk;
    struct rng *rng = &node->cluster->rng;
    if (disk->vote_done_ms != 0 && rng_one_in(rng, 2))
        disk->vote = disk->writing_vote;
    if (disk->image_done_ms != 0 && rng_one_in(rng, 2))
        store_image(node, raft_received_image(node->raft));
    int64_t unsynced = disk->written.last - node->state->stored_index;
    node->cluster->counts.lost_tails += unsynced > 0;
    if (unsynced > 0 && rng_one_in(rng, 2)) {
        disk->synced = disk->written;
        disk->synced.last -= (int64_t)rng_below(rng, (uint64_t)unsynced + 1);
    }
    disk->vote_done_ms = disk->sync_done_ms = disk->image_done_ms = 0;
}

/* An entry that no disk holds and no message carries may be made again, and differently. */
static void forget_untold(struct node *node)
{
    struct cluster *cluster = node->cluster;
    const struct raft_state *state = node->state;
    if (state->role != RAFT_LEADER || raft_vote_is_stored(node->raft) ||
        node->disk.synced.terms[node->disk.synced.last] == state->vote.term)
        return;
    for (int64_t index = state->term_start; index <= state->written_index; index++)
        for (struct known_entry *known = cluster->known[index]; known != NULL; known = known->next)
            if (known->entry.term == state->vote.term)
                known->entry.term = -1;
}

void node_crash(struct node *node)
{
    if (node->raft == NULL)
        return;
    lose_unsynced(node);
    forget_untold(node);
    add_counts(&node->cluster->counts.raft, &node->state->counts);
    raft_free(node->raft);
    node->raft = NULL;
    node->frozen = false;
    node->read_ticket = 0;
}

void node_kill(struct node *node)
{
    node_crash(node);
    for (size_t i = 0; i < node->cluster->packets.count; i++) {
        struct packet *packet = &node->cluster->packets.items[i];
        packet->lost |= packet->from == node->token;
    }
    for (size_t i = 0; i < node->cluster->node_count; i++) {
        struct node *other = &node->cluster->nodes[i];
        if (other->raft != NULL && !other->frozen)
            raft_member_gone(node_event(other), node->token);
    }
}

void node_wipe(struct node *node)
{
    node_crash(node);
    buffer_free(&node->disk.image);
    node->disk = (struct model_disk){0};
    node->token = (int64_t)(rng_next(&node->cluster->rng) | 1);
}

void node_isolate(struct node *node)
{
    for (size_t i = 0; i < node->cluster->node_count; i++)
        node->cut_to[i] = node->cluster->nodes[i].cut_to[node->id] = true;
}

int64_t node_propose(struct node *node)
{
    uint8_t command[8];
    store_u64(command, ++node->cluster->commands);
    return raft_propose(node_event(node), bytes_of(command, sizeof command));
}

void node_read(struct node *node)
{
    node->read_ticket = raft_read(node_event(node));
    node->read_floor = node->cluster->commit_index;
}

/* ---- A turn ---- */

static bool has_ended(const struct node *node, int64_t *done_ms)
{
    if (*done_ms == 0 || *done_ms > node->cluster->now_ms || node->disk.stalled)
        return false;
    *done_ms = 0;
    return true;
}

static void begin(struct node *node, int64_t *done_ms)
{
    struct cluster *cluster = node->cluster;
    if (*done_ms == 0)
        *done_ms = cluster->now_ms + 1 +
                   (int64_t)rng_below(&cluster->rng, (uint64_t)cluster->options.max_disk_ms);
}

static void end_writes(struct node *node)
{
    struct model_disk *disk = &node->disk;
    if (has_ended(node, &disk->vote_done_ms)) {
        disk->vote = disk->writing_vote;
        raft_vote_stored(node_event(node), disk->vote);
    }
    if (has_ended(node, &disk->sync_done_ms)) {
        disk->synced = disk->written;
        raft_log_stored(node_event(node), MIN(disk->synced.last, node->state->written_index));
    }
    if (has_ended(node, &disk->image_done_ms)) {
        struct raft_snapshot snapshot;
        buffer_free(&disk->image);
        disk->image = raft_image_stored(node_event(node));
        restore(node, &snapshot);
        reset_log(&disk->written, &snapshot);
        node->cluster->counts.installs++;
    }
}

static void write_log(struct node *node)
{
    const struct raft_state *state = node->state;
    struct model_log *written = &node->disk.written;
    written->last = state->written_index;
    if (node->disk.full && written->last < raft_log_last(&state->log))
        node->cluster->counts.dropped_commands += raft_log_failed(node->raft) != 0;
    while (!node->disk.full && written->last < raft_log_last(&state->log)) {
        cluster_note_entry(node->cluster, &state->log, ++written->last);
        written->terms[written->last] = (int16_t)raft_log_term(&state->log, written->last);
        raft_log_written(node->raft, written->last);
        begin(node, &node->disk.sync_done_ms);
    }
}

static void make_image(const struct node *node, struct buffer *image)
{
    uint8_t state[8];
    store_u64(state, node->digest);
    image->size = 0;
    raft_make_image(node->raft, node->applied_index, bytes_of(state, sizeof state), image);
}

static void apply(struct node *node)
{
    struct cluster *cluster = node->cluster;
    while (node->applied_index < MIN(node->state->commit_index, node->state->stored_index)) {
        node->digest = cluster->committed[++node->applied_index]->digest;
        if (cluster->options.snapshot_odds != 0 && node->disk.image_done_ms == 0 &&
            rng_one_in(&cluster->rng, cluster->options.snapshot_odds))
            make_image(node, &node->disk.image);
    }
    raft_forget(node->raft, node->applied_index, cluster->options.keep_bytes);
}

static void follow_plan(struct node *leader)
{
    struct cluster *cluster = leader->cluster;
    const struct raft_members *members = &leader->state->members;
    struct plan_node nodes[MAX_NODES];
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        const struct raft_member *member = raft_members_on_node(members, node->id);
        nodes[i] = (struct plan_node){
            .node = node->id,
            .token = node->raft == NULL ? 0 : node->token,
            .expelled = node->expelled && node != leader,
            .standing = raft_standing(leader->raft, member == NULL ? 0 : member->token)};
    }
    struct plan plan =
        plan_members(&(struct plan_input){members, leader->token, leader->state->commit_index,
                                          MAX_VOTERS, nodes, cluster->node_count});
    if (plan.step != PLAN_NOTHING)
        raft_change_members(leader->raft, &plan.members);
    raft_members_free(&plan.members);
}

static void begin_writes(struct node *node)
{
    struct model_disk *disk = &node->disk;
    if (!raft_vote_is_stored(node->raft) && disk->vote_done_ms == 0) {
        disk->writing_vote = node->state->vote;
        begin(node, &disk->vote_done_ms);
    }
    if (raft_received_image(node->raft).size > 0)
        begin(node, &disk->image_done_ms);
}

void node_step(struct node *node)
{
    struct cluster *cluster = node->cluster;
    if (node->raft == NULL || node->frozen)
        return;
    end_writes(node);
    if (node->wake_ms > cluster->now_ms)
        return;
    write_log(node);
    if (raft_wants_image(node_event(node))) {
        struct buffer image = {0};
        make_image(node, &image);
        raft_offer_image_take(node->raft, &image);
    }
    raft_emit(node->raft, cluster_send, node);
    cluster_check(cluster, node);
    apply(node);
    if (cluster->options.planning && raft_may_change_members(node->raft))
        follow_plan(node);
    begin_writes(node);
    int64_t delay_ms = raft_delay_ms(node->raft);
    if (node->state->written_index == raft_log_last(&node->state->log))
        node->wake_ms = delay_ms < 0 ? INT64_MAX : cluster->now_ms + delay_ms;
}
