/* TxnOffsetCommit. It is served as the OffsetCommit that says the same, in a transactional write.
 */
#include "broker/api/offset_commit.h"
#include "broker/api/txn_enrol.h"

enum {
    FIRST_TOLD_TO_ABORT = 4,
    FIRST_THAT_ENROLS = 5,
};

struct committing {
    struct offset_commit_request plain;
    struct offset_commit_response response;
    struct txn_partition partition;
    struct txn_ticket ticket;
};

static struct committing *translate(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    struct arena *arena = &request->arena;
    struct offset_commit_request_topic *topics =
        ARENA_NEW(arena, struct offset_commit_request_topic, body->topics.count);
    for (size_t i = 0; i < body->topics.count; i++) {
        struct txn_offset_partition_array given = body->topics.items[i].partitions;
        struct offset_commit_request_partition *rows =
            ARENA_NEW(arena, struct offset_commit_request_partition, given.count);
        for (size_t j = 0; j < given.count; j++)
            rows[j] = (struct offset_commit_request_partition){
                given.items[j].index, given.items[j].offset, given.items[j].leader_epoch,
                given.items[j].metadata};
        topics[i] = (struct offset_commit_request_topic){.name = body->topics.items[i].name,
                                                         .partitions = {rows, given.count}};
    }
    struct committing *committing = ARENA_NEW(arena, struct committing, 1);
    committing->plain = (struct offset_commit_request){body->group,
                                                       body->generation,
                                                       body->member_id,
                                                       body->instance_id,
                                                       -1,
                                                       {topics, body->topics.count}};
    return committing;
}

static void answer(void *context, int16_t error)
{
    struct request *request = context;
    const struct committing *committing = request->state;
    struct offset_commit_response_topic_array said = committing->response.topics;
    struct txn_topic_result *topics =
        ARENA_NEW(&request->arena, struct txn_topic_result, said.count);
    for (size_t i = 0; i < said.count; i++) {
        struct partition_outcome_array outcomes = said.items[i].partitions;
        struct txn_partition_result *rows =
            ARENA_NEW(&request->arena, struct txn_partition_result, outcomes.count);
        for (size_t j = 0; j < outcomes.count; j++) {
            rows[j] =
                (struct txn_partition_result){outcomes.items[j].index, outcomes.items[j].error};
            if (rows[j].error == KAFKA_NONE)
                rows[j].error = error;
        }
        topics[i] = (struct txn_topic_result){said.items[i].name, {rows, outcomes.count}};
    }
    ((struct txn_offset_commit_response *)request->response)->topics =
        (struct txn_topic_result_array){topics, said.count};
    request_reply(request);
}

/* A producer need not name a member. One that does may commit at any stage of a rebalance, since
 * the next owner of a partition waits for the transaction's end. */
static int16_t find_group(struct request *request, const struct offset_commit_request *commit,
                          struct group **group)
{
    int16_t error = commit_find_group(request, commit, group);
    bool anonymous =
        commit->generation < 0 && commit->member_id.size == 0 && commit->instance_id.data == NULL;
    if (*group != NULL && (anonymous || error == KAFKA_REBALANCE_IN_PROGRESS))
        return KAFKA_NONE;
    return error;
}

/* False if it has taken the request to ask the transaction's coordinator. */
static bool is_enrolled(struct request *request, struct committing *committing)
{
    const struct txn_offset_commit_request *body = request->body;
    const struct bucket *bucket = tenure_bucket(&request->broker->coordinator->tenure, body->group);
    if (request->enrolment != NULL || bucket == NULL || bucket->state != BUCKET_READY)
        return true;
    committing->ticket =
        partition_ticket(bucket_partition(bucket), body->producer_id, body->producer_epoch);
    if (!committing->ticket.needed)
        return true;
    committing->partition = (struct txn_partition){bucket->tenure->topic->id, bucket->index};
    request_enrol(request, body->transactional_id,
                  (struct txn_ask){
                      .verb = request->header.version >= FIRST_THAT_ENROLS ? TXN_ADD : TXN_VERIFY,
                      .producer_id = body->producer_id,
                      .epoch = body->producer_epoch,
                      .partitions = {&committing->partition, 1}},
                  serve_txn_offset_commit);
    return false;
}

/* The last transaction's marker often comes while the next is being enrolled. */
static bool has_lapsed(struct request *request, const struct committing *committing)
{
    const struct txn_offset_commit_request *body = request->body;
    const struct bucket *bucket = tenure_bucket(&request->broker->coordinator->tenure, body->group);
    return request->enrolment != NULL && request->enrolment->error == KAFKA_NONE &&
           partition_ticket(bucket_partition(bucket), body->producer_id, body->producer_epoch)
                   .last_marker != committing->ticket.last_marker;
}

void serve_txn_offset_commit(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    if (request->state == NULL)
        request->state = translate(request);
    struct committing *committing = request->state;
    if (has_lapsed(request, committing))
        request->enrolment = NULL;
    bool any = false;
    if (!coordinator_await(request, body->group, serve_txn_offset_commit) ||
        !commit_resolve(request, &committing->plain, &committing->response, serve_txn_offset_commit,
                        &any) ||
        (any && !is_enrolled(request, committing)))
        return;
    struct ledger_txn txn = {.producer = {body->producer_id, body->producer_epoch}};
    int16_t error = KAFKA_NONE;
    if (request->enrolment != NULL) {
        error = enrolment_error(request->enrolment, request->header.version >= FIRST_TOLD_TO_ABORT,
                                KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
        txn.permit = (struct txn_permit){true, committing->ticket.last_marker,
                                         request->enrolment->coordinator_epoch};
    }
    struct group *group = NULL;
    if (any && error == KAFKA_NONE)
        error = find_group(request, &committing->plain, &group);
    if (!any || error != KAFKA_NONE) {
        answer(request, error);
        return;
    }
    struct group_write *write = group_write_new_in(group, txn);
    commit_fill(request, &committing->plain, &committing->response, write);
    group_write_submit(write, answer, request);
}
