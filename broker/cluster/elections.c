/* The elections that a roll call could not settle, and the return of preferred leaders. Both look
 * at the partitions only while the tally says that there is something to find. */
#include "broker/cluster/duties.h"

#include "broker/quorum/quorum.h"

#define REPEAT_HEARTBEATS 3

static void forget_displaced(struct controller *controller)
{
    table_free(&controller->displaced);
    controller->displaced = (struct table){0};
    arena_free(&controller->displaced_memory);
}

void elections_clear(struct controller *controller)
{
    survey_clear(&controller->survey);
    forget_displaced(controller);
    controller->preference_due_us = 0;
}

static void on_answers(void *context, int32_t node, void *message)
{
    struct controller *controller = context;
    struct survey_answer_array answers = ((struct survey_answers *)message)->answers;
    if (controller->term == 0)
        return;
    uint64_t incarnation = peers_status(controller->broker->peers, node).identity.incarnation;
    int64_t now_us = clock_now_us(controller->broker->clock);
    for (size_t i = 0; i < answers.count; i++)
        survey_note(&controller->survey, controller->metadata, node, incarnation, &answers.items[i],
                    now_us);
    controller_wake(controller);
}

void elections_listen(struct controller *controller)
{
    peers_handle(controller->broker->peers, PEER_SURVEY_ANSWERS, &survey_answers_schema, on_answers,
                 controller);
}

/* One question covers all of a node's replicas. */
static void ask(struct controller *controller, int32_t node)
{
    struct broker *broker = controller->broker;
    struct attendee *attendee = roster_attendee(controller, node);
    struct survey_question question = {quorum_status(broker->quorum).applied_index};
    int64_t repeat_us = (int64_t)REPEAT_HEARTBEATS * broker->settings->heartbeat_ms * 1000;
    if (attendee->surveyed_index == question.index &&
        !controller_has_reached(controller, attendee->surveyed_us + repeat_us))
        return;
    attendee->surveyed_index = question.index;
    attendee->surveyed_us = controller->now_us;
    controller_wake_at(controller, controller->now_us + repeat_us);
    peers_send(broker->peers, node, PEER_SURVEY, &survey_question_schema, &question);
}

static bool allows_unclean(const struct proposal *proposal, const struct topic_state *topic)
{
    struct topic_draft draft = topic_draft_of(topic->overrides);
    return topic_config_of(proposal->settings, &draft).unclean_election;
}

static void hold_survey(struct controller *controller, struct proposal *proposal,
                        const struct topic_state *topic, int32_t index)
{
    const struct assignment *assignment = &topic->partitions[index];
    struct ballot ballot = survey_ballot(&controller->survey, proposal, topic, index);
    for (size_t i = 0; i < assignment->replica_count; i++) {
        if (ballot.up & ~ballot.answered & replica_bit(i))
            ask(controller, assignment->replicas[i]);
    }
    if (ballot.answered == 0)
        return;
    int64_t grace_us = (int64_t)proposal->settings->session_ms * 1000;
    bool grace_is_over = controller_has_reached(controller, ballot.opened_us + grace_us);
    struct verdict verdict = ballot_verdict(&ballot, assignment, grace_is_over,
                                            grace_is_over && allows_unclean(proposal, topic));
    if (verdict.grounds != ELECTION_NONE)
        proposal_elect(proposal, topic, index, assignment->replicas[verdict.position],
                       verdict.grounds);
}

void plan_elections(struct controller *controller, struct proposal *proposal)
{
    const struct metadata *metadata = controller->metadata;
    if (metadata->tally.offline == 0) {
        survey_clear(&controller->survey);
        return;
    }
    bool needs_roll_call = false;
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        for (int32_t i = 0; i < topic->partition_count && !proposal_is_full(proposal); i++) {
            const struct assignment *assignment = &topic->partitions[i];
            if (assignment->leader != NO_NODE)
                continue;
            replica_set up = assignment_bits_of(assignment, proposal->up);
            if (up & assignment_candidates(assignment))
                needs_roll_call = true;
            else if (up != 0 && assignment->in_sync == 0)
                hold_survey(controller, proposal, topic, i);
        }
    }
    if (needs_roll_call)
        proposal_add(proposal,
                     &(struct entry){ENTRY_ROLL_CALL, .roll_call = {.electable = proposal->up}});
}

static bool could_lead_again(const struct proposal *proposal, const struct assignment *assignment)
{
    return assignment_is_displaced(assignment) && !assignment_is_moving(assignment) &&
           proposal_node_is_up(proposal, assignment->replicas[0]);
}

/* A partition goes back once two looks in a row have found it at the same version, which shows that
 * its preferred replica has stayed in sync between them. */
void plan_preferred_leaders(struct controller *controller, struct proposal *proposal)
{
    const struct metadata *metadata = controller->metadata;
    if (!proposal->settings->prefer_leaders || metadata->tally.displaced == 0 ||
        !controller_has_reached(controller, controller->preference_due_us))
        return;
    controller->preference_due_us =
        controller->now_us + proposal->settings->prefer_leaders_ms * 1000;
    controller_wake_at(controller, controller->preference_due_us);
    struct table seen = {0};
    struct arena memory = {0};
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        for (int32_t i = 0; i < topic->partition_count; i++) {
            const struct assignment *assignment = &topic->partitions[i];
            if (!could_lead_again(proposal, assignment))
                continue;
            struct assignment_mark mark = {topic->id, i, assignment->version};
            leat_bytes key = bytes_of(&mark, sizeof mark);
            if (table_get(&controller->displaced, key) != NULL && !proposal_is_full(proposal))
                proposal_elect(proposal, topic, i, assignment->replicas[0], ELECTION_PREFERRED);
            else
                table_put(&seen, arena_copy(&memory, key), controller);
        }
    }
    forget_displaced(controller);
    controller->displaced = seen;
    controller->displaced_memory = memory;
}
