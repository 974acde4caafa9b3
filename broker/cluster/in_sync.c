/* Leaders' requests for other in-sync sets. All that have gathered share one command. */
#include "broker/cluster/duties.h"

#include <stdlib.h>

struct wish {
    struct assignment_mark at;
    replica_set in_sync;
    uint64_t incarnations[MAX_REPLICAS];
};

static leat_bytes key_of(const struct assignment_mark *at)
{
    return bytes_of(at, offsetof(struct assignment_mark, version));
}

void wishes_clear(struct controller *controller)
{
    TABLE_EACH (struct wish, wish, &controller->wishes)
        free(wish);
    table_free(&controller->wishes);
    controller->wishes = (struct table){0};
}

/* NULL once the version has moved on, which is all the answer that the leader needs. */
static const struct assignment *assignment_at(const struct metadata *metadata,
                                              struct assignment_mark at)
{
    const struct assignment *assignment = metadata_assignment(metadata, at.topic, at.partition);
    return assignment != NULL && assignment->version == at.version ? assignment : NULL;
}

static void count_outdated(struct controller *controller)
{
    pthread_mutex_lock(&controller->statistics_lock);
    controller->statistics.in_sync_outdated++;
    pthread_mutex_unlock(&controller->statistics_lock);
}

static void note_wish(struct controller *controller, int32_t node, const struct in_sync_wish *asked)
{
    const struct assignment *assignment = assignment_at(controller->metadata, asked->at);
    if (assignment == NULL || assignment->leader != node ||
        assignment->leader_epoch != asked->leader_epoch) {
        count_outdated(controller);
        return;
    }
    struct wish *wish = NEW(struct wish);
    wish->at = asked->at;
    wish->in_sync = (replica_set)asked->in_sync;
    for (size_t i = 0; i < asked->newcomers.count; i++) {
        const struct newcomer *newcomer = &asked->newcomers.items[i];
        if (newcomer->position >= 0 && newcomer->position < MAX_REPLICAS)
            wish->incarnations[newcomer->position] = (uint64_t)newcomer->incarnation;
    }
    free(table_put(&controller->wishes, key_of(&wish->at), wish));
}

static void on_wishes(void *context, int32_t node, void *message)
{
    struct controller *controller = context;
    struct in_sync_wish_array wishes = ((struct in_sync_wishes *)message)->wishes;
    if (controller->term == 0)
        return;
    for (size_t i = 0; i < wishes.count; i++)
        note_wish(controller, node, &wishes.items[i]);
    controller_wake(controller);
}

void wishes_listen(struct controller *controller)
{
    peers_handle(controller->broker->peers, PEER_IN_SYNC, &in_sync_wishes_schema, on_wishes,
                 controller);
}

/* What a newcomer has acknowledged counts only for the run that acknowledged it (R5). */
static bool can_grant(const struct proposal *proposal, const struct assignment *assignment,
                      const struct wish *wish)
{
    if ((wish->in_sync & ~assignment_all(assignment)) != 0 ||
        (wish->in_sync & assignment_bit_of(assignment, assignment->leader)) == 0)
        return false;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        int32_t node = assignment->replicas[i];
        if ((wish->in_sync & ~assignment->in_sync & replica_bit(i)) != 0 &&
            (!proposal_node_is_up(proposal, node) ||
             metadata_node(proposal->metadata, node)->incarnation != wish->incarnations[i]))
            return false;
    }
    return true;
}

/* False if it has to wait. Refusals are spaced out, since a leader may ask again at once. */
static bool decide(struct controller *controller, struct proposal *proposal,
                   const struct wish *wish)
{
    const struct assignment *assignment = assignment_at(controller->metadata, wish->at);
    if (assignment == NULL) {
        count_outdated(controller);
        return true;
    }
    bool granted = can_grant(proposal, assignment, wish);
    if (!granted && !controller_has_reached(controller, controller->refusals_resume_us))
        return false;
    struct in_sync_entry entry = {wish->at, granted ? wish->in_sync : assignment->in_sync};
    proposal_add(proposal, &(struct entry){ENTRY_IN_SYNC, .in_sync = entry});
    controller->proposed.in_sync_granted += granted;
    controller->proposed.in_sync_refused += !granted;
    return true;
}

void plan_in_sync_sets(struct controller *controller, struct proposal *proposal)
{
    TABLE_EACH (struct wish, wish, &controller->wishes) {
        if (!proposal_is_full(proposal) && decide(controller, proposal, wish))
            free(table_remove(&controller->wishes, key_of(&wish->at)));
    }
    if (controller->wishes.count == 0)
        wishes_clear(controller);
    if (controller->proposed.in_sync_refused > 0)
        controller->refusals_resume_us =
            controller->now_us + (int64_t)proposal->settings->heartbeat_ms * 1000;
}
