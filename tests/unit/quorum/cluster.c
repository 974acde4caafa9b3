#include "tests/unit/quorum/cluster.h"

#include "common/base/crc32c.h"
#include "common/wire/codec.h"
#include "tests/unit/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FORMAT ((struct wire_format){0, true})
#define PATIENCE_ELECTIONS 400

static void describe(const struct node *node)
{
    const struct raft_state *state = node->state;
    fprintf(stderr,
            "node %d: role %d, term %d, entries %" PRId64 " to %" PRId64
            " of term %d, applied %" PRId64 ", members since %" PRId64 ":",
            node->id, state->role, state->vote.term, state->log.base_index,
            raft_log_last(&state->log), raft_log_term(&state->log, raft_log_last(&state->log)),
            node->applied_index, state->members_index);
    for (size_t i = 0; i < state->members.count; i++) {
        const struct raft_member *member = &state->members.items[i];
        fprintf(stderr, " %d%s%s", member->node, member->voter ? "" : " (learner)",
                member->token == node->cluster->nodes[member->node].token ? "" : " (wiped)");
    }
    fputc('\n', stderr);
}

void cluster_fail(const struct cluster *cluster, const char *file, int line, const char *condition)
{
    for (size_t i = 0; i < cluster->node_count; i++)
        if (cluster->nodes[i].raft != NULL)
            describe(&cluster->nodes[i]);
    ck_abort_msg("LEAT_SEED=%" PRIu64 ", at %" PRId64 " ms: %s:%d: %s", cluster->seed,
                 cluster->now_ms, file, line, condition);
    abort();
}

struct cluster_options usual_options(size_t voters)
{
    return (struct cluster_options){.raft = {.heartbeat_ms = 100,
                                             .election_ms = 1000,
                                             .chunk_bytes = 4096,
                                             .window_bytes = 16384},
                                    .voters = voters,
                                    .keep_bytes = 1 << 20,
                                    .max_delay_ms = 1,
                                    .max_disk_ms = 2};
}

struct cluster *cluster_new(struct cluster_options options, size_t node_count, uint64_t seed)
{
    struct cluster *cluster = NEW(struct cluster);
    cluster->options = options;
    cluster->seed = cluster->rng.state = seed;
    cluster->now_ms = 1;
    cluster->node_count = node_count;
    struct raft_members members = {0};
    for (size_t i = 0; i < node_count; i++) {
        struct node *node = &cluster->nodes[i];
        node->cluster = cluster;
        node->id = (int32_t)i;
        node_wipe(node);
        node_start(node);
        if (i < options.voters)
            *VECTOR_PUSH(&members) =
                (struct raft_member){.token = node->token, .voter = true, .node = node->id};
    }
    cluster->known[1] = NEW(struct known_entry);
    cluster->known[1]->entry.term = 1;
    cluster->committed[1] = cluster->known[1];
    cluster->commit_index = 1;
    raft_found(node_event(&cluster->nodes[0]), &members, bytes_of((uint8_t[8]){0}, 8));
    raft_members_free(&members);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_count; i++)
        node_wipe(&cluster->nodes[i]);
    for (size_t i = 0; i < cluster->packets.count; i++)
        buffer_free(&cluster->packets.items[i].body);
    free(cluster->packets.items);
    for (size_t i = 0; i < MAX_INDEX; i++) {
        for (struct known_entry *known; (known = cluster->known[i]) != NULL; free(known)) {
            cluster->known[i] = known->next;
            bytes_free(known->entry.data);
        }
    }
    free(cluster);
}

/* ---- The network ---- */

static bool happens(struct cluster *cluster, uint64_t odds)
{
    return odds != 0 && rng_one_in(&cluster->rng, odds);
}

static void post(struct cluster *cluster, int32_t to, const struct raft_message *message,
                 int64_t max_delay_ms)
{
    int64_t delay_ms = 1 + (int64_t)rng_below(&cluster->rng, (uint64_t)max_delay_ms);
    struct packet packet = {cluster->now_ms + delay_ms, message->header.from, to,
                            .kind = message->kind};
    wire_encode(raft_message_schema(message->kind), FORMAT, &message->header, &packet.body, NULL);
    *VECTOR_PUSH(&cluster->packets) = packet;
}

void cluster_send(void *sender, struct raft_message *message)
{
    const struct node *node = sender;
    struct cluster *cluster = node->cluster;
    REQUIRE(cluster, node->disk.vote.term == node->state->vote.term &&
                         node->disk.vote.voted_for == node->state->vote.voted_for);
    REQUIRE(cluster,
            message->kind != RAFT_REPORT ||
                message->report.stored_index <= MAX(node->disk.synced.last, node->applied_index));
    cluster->counts.sent[message->kind]++;
    for (int32_t to = 0; to < (int32_t)cluster->node_count; to++) {
        if (cluster->nodes[to].token != message->header.to || node->cut_to[to] ||
            happens(cluster, cluster->options.loss_odds) ||
            (cluster->admit != NULL && !cluster->admit(cluster, message)))
            continue;
        post(cluster, to, message, cluster->options.max_delay_ms);
        if (happens(cluster, cluster->options.copy_odds))
            post(cluster, to, message, 5 * (int64_t)cluster->options.raft.election_ms);
    }
}

static void deliver(struct cluster *cluster, struct packet *packet)
{
    struct node *node = &cluster->nodes[packet->to];
    struct raft_message message = {.kind = packet->kind};
    struct reader in = reader_of(buffer_bytes(&packet->body));
    struct arena arena = {0};
    leat_error err;
    REQUIRE(cluster, wire_decode(raft_message_schema(packet->kind), FORMAT, &in, &arena, 1 << 20,
                                 &message.header, &err) == LEAT_OK);
    if (node->raft != NULL && !packet->lost)
        raft_receive(node_event(node), &message);
    arena_free(&arena);
    buffer_free(&packet->body);
}

void cluster_run(struct cluster *cluster, int64_t duration_ms)
{
    for (int64_t end_ms = cluster->now_ms + duration_ms; cluster->now_ms < end_ms;) {
        cluster->now_ms++;
        size_t kept = 0;
        for (size_t i = 0; i < cluster->packets.count; i++) {
            struct packet *packet = &cluster->packets.items[i];
            if (packet->due_ms <= cluster->now_ms && !cluster->nodes[packet->to].frozen)
                deliver(cluster, packet);
            else
                cluster->packets.items[kept++] = *packet;
        }
        cluster->packets.count = kept;
        for (size_t i = 0; i < cluster->node_count; i++)
            node_step(&cluster->nodes[i]);
    }
}

void cluster_heal(struct cluster *cluster)
{
    cluster->admit = NULL;
    for (size_t i = 0; i < cluster->node_count; i++)
        memset(cluster->nodes[i].cut_to, 0, sizeof cluster->nodes[i].cut_to);
}

/* ---- The checks ---- */

const struct known_entry *cluster_entry(const struct cluster *cluster, int64_t index, int32_t term)
{
    const struct known_entry *known = cluster->known[index];
    while (known != NULL && known->entry.term != term)
        known = known->next;
    return known;
}

void cluster_note_entry(struct cluster *cluster, const struct raft_log *log, int64_t index)
{
    REQUIRE(cluster, index < MAX_INDEX);
    const struct raft_entry *entry = raft_log_entry(log, index);
    const struct known_entry *before =
        cluster_entry(cluster, index - 1, raft_log_term(log, index - 1));
    REQUIRE(cluster, before != NULL);
    struct rng mixer = {before->digest + (uint64_t)entry->term};
    uint64_t digest = rng_next(&mixer) + crc32c(0, entry->data.data, entry->data.size);
    const struct known_entry *known = cluster_entry(cluster, index, entry->term);
    if (known != NULL) {
        REQUIRE(cluster, known->digest == digest);
        return;
    }
    struct known_entry *added = NEW(struct known_entry);
    *added = (struct known_entry){*entry, digest, cluster->known[index]};
    added->entry.data = bytes_copy(entry->data);
    cluster->known[index] = added;
}

static void check_new_leader(struct cluster *cluster, const struct node *node)
{
    const struct raft_state *state = node->state;
    REQUIRE(cluster, cluster->leaders[state->vote.term] == 0);
    cluster->leaders[state->vote.term] = node->token;
    for (int64_t index = state->log.base_index + 1; index <= cluster->commit_index; index++)
        REQUIRE(cluster,
                cluster->committed_by[index] >= state->vote.term ||
                    raft_log_term(&state->log, index) == cluster->committed[index]->entry.term);
}

void cluster_check(struct cluster *cluster, struct node *node)
{
    const struct raft_state *state = node->state;
    REQUIRE(cluster, state->vote.term < MAX_TERM);
    /* A sole voter may lead in a term that it then forgets, having told no one of it. */
    if (state->role == RAFT_LEADER && cluster->leaders[state->vote.term] != node->token &&
        (raft_vote_is_stored(node->raft) || state->stored_index >= state->term_start))
        check_new_leader(cluster, node);
    for (int64_t index = node->applied_index + 1;
         index <= MIN(state->commit_index, state->written_index); index++) {
        const struct known_entry *known =
            cluster_entry(cluster, index, raft_log_term(&state->log, index));
        if (index > cluster->commit_index) {
            cluster->committed[++cluster->commit_index] = known;
            cluster->committed_by[index] = state->vote.term;
        }
        REQUIRE(cluster, cluster->committed[index] == known);
    }
    if (node->read_ticket != 0 && state->read_ticket >= node->read_ticket) {
        REQUIRE(cluster, state->read_index >= node->read_floor);
        node->read_ticket = 0;
        cluster->counts.reads++;
    }
}

/* ---- Waiting ---- */

struct node *cluster_leader(struct cluster *cluster)
{
    struct node *leader = NULL;
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++)
        if (node->raft != NULL && !node->frozen && node->state->role == RAFT_LEADER &&
            (leader == NULL || node->state->vote.term > leader->state->vote.term))
            leader = node;
    return leader;
}

static bool has_settled_leader(struct cluster *cluster)
{
    const struct node *leader = cluster_leader(cluster);
    return leader != NULL && leader->applied_index == raft_log_last(&leader->state->log) &&
           raft_may_propose(leader->raft);
}

static bool all_agree(struct cluster *cluster)
{
    if (!has_settled_leader(cluster))
        return false;
    const struct node *leader = cluster_leader(cluster);
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        bool member = raft_members_find(&leader->state->members, node->token) != NULL ||
                      (cluster->options.planning && !node->expelled);
        if (member && node->raft != NULL &&
            (node->applied_index != leader->applied_index || node->read_ticket != 0))
            return false;
    }
    return true;
}

static void await(struct cluster *cluster, bool (*condition)(struct cluster *cluster))
{
    int64_t patience_ms = PATIENCE_ELECTIONS * (int64_t)cluster->options.raft.election_ms;
    for (int64_t since_ms = cluster->now_ms; !condition(cluster); cluster_run(cluster, 1))
        REQUIRE(cluster, cluster->now_ms - since_ms < patience_ms);
}

struct node *cluster_await_leader(struct cluster *cluster)
{
    await(cluster, has_settled_leader);
    return cluster_leader(cluster);
}

void cluster_await_agreement(struct cluster *cluster)
{
    await(cluster, all_agree);
}
