#include "broker/cluster/survey.h"

#include <stdlib.h>

struct testimony {
    int32_t node;
    uint64_t incarnation;
    int64_t since_us;
    struct survey_answer answer;
};

struct partition_key {
    struct uuid topic;
    int32_t index;
};

struct surveyed {
    struct partition_key key;
    VECTOR(struct testimony) testimonies; /* The newest of each node. */
};

void survey_clear(struct survey *survey)
{
    TABLE_EACH (struct surveyed, surveyed, &survey->partitions) {
        free(surveyed->testimonies.items);
        free(surveyed);
    }
    table_free(&survey->partitions);
    *survey = (struct survey){0};
}

static struct surveyed *find(const struct survey *survey, struct partition_key key)
{
    return table_get(&survey->partitions, bytes_of(&key, sizeof key));
}

static struct testimony *testimony_of(const struct surveyed *surveyed, int32_t node)
{
    for (size_t i = 0; surveyed != NULL && i < surveyed->testimonies.count; i++) {
        if (surveyed->testimonies.items[i].node == node)
            return &surveyed->testimonies.items[i];
    }
    return NULL;
}

static bool holds(const struct testimony *testimony, uint64_t incarnation, int32_t leader_epoch)
{
    return testimony != NULL && testimony->incarnation == incarnation &&
           testimony->answer.leader_epoch == leader_epoch;
}

void survey_note(struct survey *survey, const struct metadata *metadata, int32_t node,
                 uint64_t incarnation, const struct survey_answer *answer, int64_t now_us)
{
    const struct assignment *assignment =
        metadata_assignment(metadata, answer->topic, answer->partition);
    if (assignment == NULL || assignment->leader != NO_NODE ||
        assignment->leader_epoch != answer->leader_epoch ||
        assignment_bit_of(assignment, node) == 0)
        return;
    struct partition_key key = {answer->topic, answer->partition};
    struct surveyed *surveyed = find(survey, key);
    if (surveyed == NULL) {
        surveyed = NEW(struct surveyed);
        surveyed->key = key;
        table_put(&survey->partitions, bytes_of(&surveyed->key, sizeof key), surveyed);
    }
    struct testimony *testimony = testimony_of(surveyed, node);
    int64_t since_us =
        holds(testimony, incarnation, answer->leader_epoch) ? testimony->since_us : now_us;
    if (testimony == NULL)
        testimony = VECTOR_PUSH(&surveyed->testimonies);
    *testimony = (struct testimony){node, incarnation, since_us, *answer};
}

struct ballot survey_ballot(const struct survey *survey, const struct proposal *proposal,
                            const struct topic_state *topic, int32_t index)
{
    const struct assignment *assignment = &topic->partitions[index];
    const struct surveyed *surveyed =
        survey != NULL ? find(survey, (struct partition_key){topic->id, index}) : NULL;
    struct ballot ballot = {.up = assignment_bits_of(assignment, proposal->up)};
    int64_t first_us = INT64_MAX;
    int64_t first_of_last_set_us = INT64_MAX;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        const struct node_state *node = metadata_node(proposal->metadata, assignment->replicas[i]);
        const struct testimony *testimony = testimony_of(surveyed, node->id);
        if ((ballot.up & replica_bit(i)) == 0 ||
            !holds(testimony, node->incarnation, assignment->leader_epoch))
            continue;
        ballot.answered |= replica_bit(i);
        ballot.answers[i] = testimony->answer;
        first_us = MIN(first_us, testimony->since_us);
        if (assignment_last_set(assignment) & replica_bit(i))
            first_of_last_set_us = MIN(first_of_last_set_us, testimony->since_us);
    }
    ballot.opened_us = first_of_last_set_us != INT64_MAX ? first_of_last_set_us : first_us;
    return ballot;
}

static bool is_longer(const struct survey_answer *a, const struct survey_answer *b)
{
    return a->last_epoch != b->last_epoch ? a->last_epoch > b->last_epoch : a->end > b->end;
}

static size_t longest_of(const struct ballot *ballot, replica_set set)
{
    ASSERT(set != 0);
    size_t best = (size_t)__builtin_ctz(set);
    for (size_t i = best + 1; i < MAX_REPLICAS; i++) {
        if (set & replica_bit(i) && is_longer(&ballot->answers[i], &ballot->answers[best]))
            best = i;
    }
    return best;
}

size_t ballot_longest(const struct ballot *ballot)
{
    return longest_of(ballot, ballot->answered);
}

/* A later epoch says nothing for a replica outside the last set: a deposed leader may end in one
 * and still lack records of an earlier epoch that its successor committed. It wins only if it has
 * all that the best of the set has and more, or has seen records committed that that one lacks;
 * and never if it has missed a deletion, which its election would undo. */
static size_t best_of(const struct ballot *ballot, replica_set last_set)
{
    size_t best = longest_of(ballot, ballot->answered & last_set);
    for (size_t i = 0; i < MAX_REPLICAS; i++) {
        const struct survey_answer *other = &ballot->answers[i];
        const struct survey_answer *held = &ballot->answers[best];
        bool is_fit = (last_set & replica_bit(i)) != 0 || other->start >= held->start;
        if ((ballot->answered & replica_bit(i)) != 0 && is_fit &&
            ((other->last_epoch == held->last_epoch && other->end > held->end) ||
             other->high_watermark > held->end))
            best = i;
    }
    return best;
}

/* Whether a replica whose log was synced when it crashed shows no sign of having lost any. */
static bool has_witness(const struct ballot *ballot, replica_set crashed)
{
    int64_t watermark = 0;
    int64_t end = -1;
    for (size_t i = 0; i < MAX_REPLICAS; i++) {
        if (ballot->answered & replica_bit(i))
            watermark = MAX(watermark, ballot->answers[i].high_watermark);
        if (ballot->answered & crashed & replica_bit(i))
            end = MAX(end, ballot->answers[i].end);
    }
    return end >= watermark;
}

struct verdict ballot_verdict(const struct ballot *ballot, const struct assignment *assignment,
                              bool grace_is_over, bool allow_unclean)
{
    replica_set last_set = assignment_last_set(assignment);
    if (ballot->answered == 0 || (ballot->answered != ballot->up && !grace_is_over))
        return (struct verdict){ELECTION_NONE, 0};
    if ((last_set & ~ballot->answered) == 0) {
        const struct survey_answer *best = &ballot->answers[longest_of(ballot, last_set)];
        bool wiped = assignment->doubted == last_set && best->last_epoch < 0 && best->start == 0;
        if (!wiped)
            return (struct verdict){ELECTION_SURVEYED, best_of(ballot, last_set)};
        if (ballot->answered == assignment_all(assignment))
            return (struct verdict){ELECTION_SURVEYED, ballot_longest(ballot)};
    }
    if (grace_is_over && has_witness(ballot, assignment->crashed))
        return (struct verdict){ELECTION_CRASHED, best_of(ballot, last_set)};
    if (grace_is_over && allow_unclean)
        return (struct verdict){ELECTION_UNCLEAN, ballot_longest(ballot)};
    return (struct verdict){ELECTION_NONE, 0};
}
