/* The member as the quorum's state machine, and as the judge of who may have a session. */
#include "broker/cluster/member_private.h"

#include "broker/cluster/catalog.h"
#include "broker/cluster/controller.h"
#include "common/base/error.h"

#include <stdlib.h>

/* A roll call is a few bytes of log and a pass over every partition. This many take about 50 ms. */
#define MAX_UNSAVED_VISITS 1000000

const struct metadata *member_metadata(const struct member *member)
{
    return &member->metadata;
}

struct partition_tally member_tally(struct member *member)
{
    pthread_mutex_lock(&member->tally_lock);
    struct partition_tally tally = member->tally;
    pthread_mutex_unlock(&member->tally_lock);
    return tally;
}

const struct node_state *member_self(const struct member *member)
{
    const struct peer_identity *self = peers_self(member->broker->peers);
    const struct node_state *node = metadata_node(&member->metadata, self->node);
    return node != NULL && node->incarnation == self->incarnation ? node : NULL;
}

void member_tell_controller(struct member *member, enum peer_type type,
                            const struct wire_schema *schema, const void *message)
{
    int32_t controller = quorum_status(member->broker->quorum).leader;
    if (controller != NO_NODE)
        peers_send(member->broker->peers, controller, type, schema, message);
}

static bool is_in_quorum(const struct member *member, int32_t node)
{
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(member->broker->quorum, &members);
    for (size_t i = 0; i < count; i++) {
        if (members[i].node == node)
            return true;
    }
    return false;
}

/* A removed node keeps its sessions until it is out of the quorum, which may need its vote. */
static bool is_cast_out(const struct member *member, const struct peer_identity *identity)
{
    return metadata_folder_was_removed(&member->metadata, identity->folder_id) &&
           (metadata_node(&member->metadata, identity->node) != NULL ||
            !is_in_quorum(member, identity->node));
}

static leat_status admit(void *context, const struct peer_identity *identity, leat_error *err)
{
    const struct member *member = context;
    if (metadata_was_cluster(&member->metadata, identity->cluster_id))
        return error_set(err, LEAT_REFUSED,
                         "node %d belongs to this cluster as it was before 'leat cluster recover', "
                         "and its data is out of date: give it an empty data folder and --join",
                         identity->node);
    /* A refusal for good may end its process, and a crash may yet undo the change. */
    if (is_cast_out(member, identity) && quorum_status(member->broker->quorum).changing)
        return error_set(err, LEAT_AGAIN, "node %d was removed from the cluster", identity->node);
    if (is_cast_out(member, identity))
        return error_set(err, LEAT_REFUSED,
                         "node %d was removed from the cluster: to bring it back, give it an empty "
                         "data folder and --join",
                         identity->node);
    return LEAT_OK;
}

static void forget_removed_nodes(struct member *member)
{
    struct peers *peers = member->broker->peers;
    for (size_t i = 0; i < member->metadata.removed_nodes.count; i++) {
        int32_t id = member->metadata.removed_nodes.items[i].id;
        if (id == peers_self(peers)->node || !metadata_node_was_removed(&member->metadata, id) ||
            is_in_quorum(member, id))
            continue;
        struct peer_status status = peers_status(peers, id);
        if (status.state == PEER_DOWN || is_cast_out(member, &status.identity))
            peers_forget(peers, id);
    }
}

static leat_status activate(struct member *member, leat_error *err)
{
    LEAT_TRY(mirror_reconcile_store(member, err));
    store_forget_past(member->broker->store);
    member->active = true;
    mirror_everything(member);
    return LEAT_OK;
}

static void announce_if_ready(struct member *member)
{
    bool serves = member->active && metadata_topic(&member->metadata, leat_str(OFFSETS_TOPIC));
    if (member->ready == NULL || (!serves && quorum_status(member->broker->quorum).alone))
        return;
    void (*ready)(struct broker *) = member->ready;
    member->ready = NULL;
    ready(member->broker);
}

static void review(struct member *member)
{
    lease_review(member);
    errands_review(member);
    hand_over_review(member);
    forget_removed_nodes(member);
    controller_review(member->broker->controller);
    announce_if_ready(member);
}

bool member_is_replaced(const struct member *member)
{
    return member->active && member_self(member) == NULL &&
           metadata_node(&member->metadata, member->broker->settings->node_id) != NULL;
}

static leat_status check_not_replaced(const struct member *member, leat_error *err)
{
    if (!member_is_replaced(member))
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "another process has registered as node %d: give each node its own id",
                     member->broker->settings->node_id);
}

static leat_status follow_change(struct member *member, leat_error *err)
{
    pthread_mutex_lock(&member->tally_lock);
    member->tally = member->metadata.tally;
    pthread_mutex_unlock(&member->tally_lock);
    if (!member->started)
        return LEAT_OK;
    LEAT_TRY(check_not_replaced(member, err));
    if (!member->active && member_self(member) != NULL)
        LEAT_TRY(activate(member, err));
    if (member->active) {
        mirror_finish(member);
    } else {
        mirror_nodes(member);
        mirror_settings(member);
    }
    if (member->unsaved_visits >= MAX_UNSAVED_VISITS)
        quorum_snapshot_soon(member->broker->quorum);
    review(member);
    return LEAT_OK;
}

static leat_status on_apply(void *context, leat_bytes command, leat_error *err)
{
    struct member *member = context;
    struct metadata_observer observer = mirror_observer(member);
    LEAT_TRY(metadata_apply(&member->metadata, command, member->active ? &observer : NULL, err));
    member->unsaved_visits += member->metadata.last.visited;
    return follow_change(member, err);
}

static void on_save(void *context, struct buffer *out)
{
    struct member *member = context;
    metadata_save(&member->metadata, out);
    member->unsaved_visits = 0;
}

static leat_status on_restore(void *context, leat_bytes snapshot, leat_error *err)
{
    struct member *member = context;
    LEAT_TRY(metadata_restore(&member->metadata, snapshot, err));
    LEAT_TRY(check_not_replaced(member, err));
    member->unsaved_visits = 0;
    if (member->active)
        mirror_everything(member);
    return follow_change(member, err);
}

static void on_quorum_changed(void *context)
{
    struct member *member = context;
    if (!member->started)
        return;
    mirror_nodes(member);
    review(member);
    lease_renew(member);
}

struct quorum_machine member_machine(struct member *member)
{
    return (struct quorum_machine){.context = member,
                                   .apply = on_apply,
                                   .save = on_save,
                                   .restore = on_restore,
                                   .changed = on_quorum_changed};
}

static void on_begin(struct task *task)
{
    struct member *member = CONTAINER_OF(task, struct member, begin);
    if (!member->broker->halted)
        on_quorum_changed(member);
}

void member_start(struct member *member, void (*ready)(struct broker *broker))
{
    member->started = true;
    mirror_settings(member);
    member->ready = ready;
    member->begin.run = on_begin;
    loop_post(member->broker->control, &member->begin);
}

struct member *member_new(struct broker *broker)
{
    struct member *member = NEW(struct member);
    member->broker = broker;
    member->narrator = (struct narrator){.broker = broker};
    pthread_mutex_init(&member->tally_lock, NULL);
    lease_init(member);
    errands_init(member);
    hand_over_init(member);
    peers_observe(broker->peers, &(struct peer_observer){.context = member, .admit = admit});
    return member;
}

void member_free(struct member *member)
{
    if (member == NULL)
        return;
    timer_free(member->renewal_timer);
    timer_free(member->producer_id_timer);
    timer_free(member->hand_over.timer);
    narrator_free(&member->narrator);
    metadata_free(&member->metadata);
    pthread_mutex_destroy(&member->tally_lock);
    free(member);
}
