/* Starting from what the folder holds: as the member that it was, as a new one, or not at all. */
#include "broker/quorum/quorum_private.h"
#include "broker/quorum/remnant.h"
#include "common/base/error.h"
#include "storage/folders.h"
#include "storage/layout.h"

#include <inttypes.h>
#include <stdlib.h>

#define CHUNK_BYTES ((size_t)256 << 10)
#define WINDOW_BYTES ((size_t)1 << 20)

static int64_t draw_token(const struct broker *broker)
{
    return (int64_t)(clock_random(broker->clock) >> 1 | 1);
}

static bool names_others(const struct settings *settings)
{
    return settings->founder_count > 1 || settings->join.host[0] != '\0';
}

/* Whether a node with damaged files has other voters to learn from, by the best evidence left. */
static bool has_other_voters(const struct broker *broker, const struct saved_quorum *saved)
{
    if (saved->has_vote_file)
        return !saved->vote.alone;
    const struct raft_member *self =
        raft_members_on_node(&saved->members, broker->settings->node_id);
    if (saved->members.count > 0)
        return self == NULL || !raft_members_votes_alone(&saved->members, self->token);
    return names_others(broker->settings);
}

/* For whoever looks into it afterwards, so a failure is no reason to stop. */
static void copy_aside(const struct broker *broker, const char *prefix, const char *folder,
                       const char *name)
{
    struct fs *fs = broker->options.fs;
    struct buffer bytes = {0};
    leat_error err;
    leat_status status = fs_read_all(fs, path_format("%s%s", folder, name).text, &bytes, &err);
    if (status == LEAT_OK)
        status = fs_make_folder(fs, ASIDE_FOLDER, &err);
    if (status == LEAT_OK)
        status =
            fs_replace(fs, path_format("%s.%s", prefix, name).text, buffer_bytes(&bytes), &err);
    if (status != LEAT_OK && status != LEAT_NOT_FOUND)
        LOG_WARNING(broker->logger, "%s", err.message);
    buffer_free(&bytes);
}

static void copy_all_aside(const struct broker *broker, const char *prefix)
{
    copy_aside(broker, prefix, "", VOTE_FILE);
    copy_aside(broker, prefix, "", SNAPSHOT_FILE);
    struct path folder = topic_folder(METADATA_TOPIC_ID);
    struct name_list names = {0};
    leat_error err;
    if (folder_list(broker->options.fs, folder.text, &names, &err) != LEAT_OK)
        LOG_WARNING(broker->logger, "%s", err.message);
    for (size_t i = 0; i < names.count; i++)
        copy_aside(broker, prefix, path_format("%s/", folder.text).text, names.items[i]);
    name_list_free(&names);
}

/* The new token comes first. What a crash leaves of the rest is then plainly another member's, and
 * is set aside again. The term is kept above the old snapshot's, or that would pass for a recovery.
 */
static leat_status start_afresh(const struct broker *broker, struct saved_quorum *saved,
                                leat_error *err)
{
    struct fs *fs = broker->options.fs;
    struct path prefix =
        path_format(ASIDE_FOLDER "/metadata.%" PRId64, clock_wall_ms(broker->clock));
    LOG_ERROR(broker->logger,
              "%s. This node's metadata is moved to %s/%s.*, and it gets a new copy from the "
              "others; its partitions are kept",
              saved->damage.message, fs->root, prefix.text);
    copy_all_aside(broker, prefix.text);
    leat_error cause;
    if (remnant_write(fs, saved, &cause) != LEAT_OK)
        LOG_WARNING(broker->logger, "%s", cause.message);
    bool attached = !uuid_is_zero(store_cluster_id(broker->store));
    int32_t term = MAX(saved->snapshot.snapshot.term, 1);
    saved_quorum_free(saved);
    *saved = (struct saved_quorum){.vote = {draw_token(broker), {.term = attached ? term : 0}},
                                   .disk_is_stale = true};
    LEAT_TRY(vote_file_write(fs, &saved->vote, err));
    leat_status status = fs_remove(fs, SNAPSHOT_FILE, err);
    if (status != LEAT_OK && status != LEAT_NOT_FOUND)
        return status;
    return fs_sync_folder(fs, ".", err);
}

static leat_status deal_with_damage(const struct broker *broker, struct saved_quorum *saved,
                                    leat_error *err)
{
    bool shared =
        saved->members.count > 0 && !raft_members_votes_alone(&saved->members, saved->vote.token);
    if (saved->damage.status == LEAT_OK && shared && store_past(broker->store).damaged) {
        error_set(&saved->damage, LEAT_CORRUPT,
                  "the journal was damaged, so the metadata log may have lost its end");
        return start_afresh(broker, saved, err);
    }
    if (saved->damage.status == LEAT_OK)
        return LEAT_OK;
    if (has_other_voters(broker, saved))
        return start_afresh(broker, saved, err);
    /* Going on would forget topics, and issue epochs and producer ids a second time. */
    return error_set(err, LEAT_CORRUPT,
                     "%s; no other node has a copy, so restore the folder from a backup",
                     saved->damage.message);
}

/* A crash may have come between a snapshot that begins a cluster and the folder's identity. */
static leat_status check_cluster(const struct broker *broker, const struct saved_quorum *saved,
                                 leat_error *err)
{
    struct uuid of_folder = store_cluster_id(broker->store);
    struct uuid of_log = saved->members.cluster_id;
    if (saved->members.count == 0 || uuid_equal(of_folder, of_log))
        return LEAT_OK;
    if (!uuid_is_zero(of_folder) && !saved->recovered)
        return error_set(err, LEAT_INVALID,
                         "the metadata log in %s belongs to cluster %s, and the folder to %s: "
                         "restore the folder from one backup",
                         broker->options.fs->root, uuid_format(of_log).text,
                         uuid_format(of_folder).text);
    LEAT_TRY(store_adopt_cluster(broker->store, of_log, err));
    peers_cluster_adopted(broker->peers);
    return LEAT_OK;
}

static leat_status check_place(const struct broker *broker, const struct saved_quorum *saved,
                               leat_error *err)
{
    const char *root = broker->options.fs->root;
    const struct raft_member *self = raft_members_find(&saved->members, saved->vote.token);
    if (self != NULL && self->node != broker->settings->node_id)
        return error_set(err, LEAT_INVALID,
                         "the metadata log in %s belongs to node %d: set node.id to that", root,
                         self->node);
    if (broker->settings->peer_listen.host[0] == '\0' &&
        !raft_members_votes_alone(&saved->members, saved->vote.token))
        return error_set(err, LEAT_INVALID,
                         "%s belongs to a cluster of several nodes: give the --peers or "
                         "--peer-listen that it had; or if the others are gone for good, run "
                         "'leat cluster recover'",
                         root);
    return LEAT_OK;
}

/* Nothing is stored here: the membership becomes the first entry, with the start's one sync. */
static void found_alone(const struct broker *broker, struct saved_quorum *saved)
{
    if (saved->vote.token == 0)
        saved->vote.token = draw_token(broker);
    saved->members.cluster_id = store_cluster_id(broker->store);
    saved->members.founder = saved->vote.token;
    *VECTOR_PUSH(&saved->members) =
        (struct raft_member){saved->vote.token, true, broker->settings->node_id,
                             peers_self(broker->peers)->address, false};
    struct buffer encoded = {0};
    raft_members_encode(&saved->members, &encoded);
    raft_log_reset(&saved->log, &(struct raft_snapshot){.members = buffer_bytes(&encoded)});
    buffer_free(&encoded);
}

static leat_status settle_identity(const struct broker *broker, struct saved_quorum *saved,
                                   leat_error *err)
{
    LEAT_TRY(deal_with_damage(broker, saved, err));
    LEAT_TRY(check_cluster(broker, saved, err));
    if (saved->members.count == 0 && saved->vote.vote.term == 0 &&
        !names_others(broker->settings) && !uuid_is_zero(store_cluster_id(broker->store)))
        found_alone(broker, saved);
    LEAT_TRY(check_place(broker, saved, err));
    if (saved->vote.token != 0)
        return LEAT_OK;
    /* Others may make this token a voter as soon as they hear of it. */
    saved->vote.token = draw_token(broker);
    return vote_file_write(broker->options.fs, &saved->vote, err);
}

static void on_timer(void *context)
{
    quorum_wake(context);
}

static leat_status resume(struct quorum *quorum, struct saved_quorum *saved, leat_error *err)
{
    struct broker *broker = quorum->broker;
    LEAT_TRY(saved_quorum_read(broker->store, broker->options.fs, saved, err));
    LEAT_TRY(settle_identity(broker, saved, err));
    quorum->token = saved->vote.token;
    quorum->cluster_id = store_cluster_id(broker->store);
    struct raft_options options = {.token = quorum->token,
                                   .heartbeat_ms = broker->settings->heartbeat_ms,
                                   .election_ms = broker->settings->election_ms,
                                   .chunk_bytes = CHUNK_BYTES,
                                   .window_bytes = WINDOW_BYTES,
                                   .seed = clock_random(broker->clock)};
    quorum->raft = raft_new_take(&options, saved->vote.vote, &saved->log, saved->commit_index,
                                 clock_now_ms(broker->clock));
    quorum->state = raft_state(quorum->raft);
    keeping_init(quorum, saved);
    if (saved->snapshot.token != 0)
        LEAT_TRY(quorum_restore(quorum, &saved->snapshot.snapshot, err));
    return quorum_apply(quorum, err);
}

leat_status quorum_open(struct broker *broker, const struct quorum_machine *machine,
                        struct quorum **quorum, leat_error *err)
{
    struct quorum *opened = NEW(struct quorum);
    opened->broker = broker;
    opened->machine = *machine;
    opened->waiter.task.run = quorum_turn;
    opened->waiter.loop = broker->control;
    opened->timer = timer_new(broker->control, on_timer, opened);
    opened->announced.leader = -1;
    list_init(&opened->waits);
    *quorum = opened; /* The machine may need it while it applies. */
    struct saved_quorum saved;
    leat_error cause;
    leat_status status = resume(opened, &saved, &cause);
    saved_quorum_free(&saved);
    if (status != LEAT_OK) {
        quorum_free(opened);
        *quorum = NULL;
        return error_copy(err, &cause);
    }
    gathering_init(opened);
    return LEAT_OK;
}

void quorum_start(struct quorum *quorum)
{
    quorum->started = true;
    quorum_wake(quorum);
}

void quorum_free(struct quorum *quorum)
{
    if (quorum == NULL)
        return;
    keeping_free(quorum);
    timer_free(quorum->timer);
    raft_free(quorum->raft);
    raft_members_free(&quorum->expected);
    free(quorum->acquaintances.items);
    free(quorum->listed.items);
    free(quorum);
}
