/* AddRaftVoter and RemoveRaftVoter. Every node holds the metadata log already, so these only give
 * and take a vote, and the addresses in a request mean nothing. Success is said once the change is
 * committed. What may pass is waited for, as in Kafka. */
#include "broker/api/changes.h"
#include "broker/api/forwarder.h"
#include "broker/cluster/member.h"
#include "broker/quorum/quorum.h"
#include "storage/store.h"

#define RETRY_MS 50
/* Less than a node that forwards the request waits for the answer. */
#define PATIENCE_MS 4000
#define NEVER_REACHED (INT64_MAX - 1)

/* A request's state. */
struct ballot {
    struct request *request;
    leat_bytes cluster_id;
    int32_t node;
    struct uuid folder_id;
    bool votes;
    int16_t *error;
    leat_bytes *message;
    int64_t deadline_ms;
    struct quorum_wait wait;
};

static void answer(struct ballot *ballot, int16_t error, const char *message)
{
    *ballot->error = error;
    *ballot->message = leat_str(message);
    request_reply(ballot->request);
}

/* Another leader may have put something else at that index. */
static void on_written(struct quorum_wait *wait, bool reached)
{
    struct ballot *ballot = CONTAINER_OF(wait, struct ballot, wait);
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(ballot->request->broker->quorum, &members);
    bool votes = false;
    for (size_t i = 0; i < count; i++)
        votes |= members[i].node == ballot->node && members[i].voter;
    if (reached && votes == ballot->votes)
        answer(ballot, KAFKA_NONE, NULL);
    else
        answer(ballot, KAFKA_REQUEST_TIMED_OUT, change_error_text(KAFKA_REQUEST_TIMED_OUT));
}

static void on_retry(struct quorum_wait *wait, bool reached);

static void retry(struct ballot *ballot, const char *hindrance)
{
    struct broker *broker = ballot->request->broker;
    if (clock_now_ms(broker->clock) >= ballot->deadline_ms) {
        answer(ballot, KAFKA_REQUEST_TIMED_OUT, hindrance);
        return;
    }
    ballot->wait.done = on_retry;
    quorum_await_index(broker->quorum, &ballot->wait, NEVER_REACHED, RETRY_MS);
}

static void try_change(struct ballot *ballot)
{
    struct quorum *quorum = ballot->request->broker->quorum;
    int64_t index = 0;
    switch (quorum_change_vote(quorum, ballot->node, ballot->votes, &index)) {
    case VOTE_WRITTEN:
        ballot->wait.done = on_written;
        quorum_await_index(quorum, &ballot->wait, index, PATIENCE_MS);
        break;
    case VOTE_BUSY:
        retry(ballot, "the quorum is in the midst of another change, and nothing was changed");
        break;
    case VOTE_BEHIND:
        retry(ballot, "the node is out of reach or has not caught up, and nothing was changed");
        break;
    case VOTE_NO_MEMBER:
        answer(ballot, KAFKA_VOTER_NOT_FOUND, "the node has not joined the quorum");
        break;
    case VOTE_UNCHANGED:
        answer(ballot, ballot->votes ? KAFKA_DUPLICATE_VOTER : KAFKA_VOTER_NOT_FOUND,
               ballot->votes ? "the node votes already" : "the node does not vote");
        break;
    case VOTE_TOO_MANY:
        answer(ballot, KAFKA_POLICY_VIOLATION, "seven nodes vote already: remove one first");
        break;
    case VOTE_TOO_FEW:
        answer(
            ballot, KAFKA_POLICY_VIOLATION,
            "a cluster keeps two voters, so that no one disk decides: see `leat cluster remove`");
        break;
    case VOTE_NO_MAJORITY:
        answer(
            ballot, KAFKA_POLICY_VIOLATION,
            "too few of the voters would be in reach to go on: remove those that are down first");
        break;
    }
}

static void on_retry(struct quorum_wait *wait, bool reached)
{
    (void)reached;
    struct ballot *ballot = CONTAINER_OF(wait, struct ballot, wait);
    struct broker *broker = ballot->request->broker;
    int32_t leader = quorum_status(broker->quorum).leader;
    if (leader == broker->settings->node_id)
        try_change(ballot);
    else
        forwarder_reroute(ballot->request);
}

static void serve_ballot(struct request *request, struct ballot asked)
{
    struct broker *broker = request->broker;
    struct ballot *ballot = ARENA_NEW(&request->arena, struct ballot, 1);
    *ballot = asked;
    ballot->request = request;
    ballot->deadline_ms = clock_now_ms(broker->clock) + PATIENCE_MS;
    const struct node_state *node = metadata_node(member_metadata(broker->member), asked.node);
    if (request->refusal != KAFKA_NONE)
        answer(ballot, request->refusal, change_error_text(request->refusal));
    else if (asked.cluster_id.data != NULL &&
             !bytes_is(asked.cluster_id, uuid_format(store_cluster_id(broker->store)).text))
        answer(ballot, KAFKA_INCONSISTENT_CLUSTER_ID, "the request names another cluster");
    else if (uuid_is_zero(asked.folder_id))
        answer(ballot, KAFKA_INVALID_REQUEST, "the request lacks the node's directory id");
    else if (node == NULL || !uuid_equal(node->folder_id, asked.folder_id))
        answer(ballot, KAFKA_VOTER_NOT_FOUND,
               "no node has that id and directory id: a new one joins by `leat serve --peers`");
    else
        try_change(ballot);
}

void serve_add_raft_voter(struct request *request)
{
    const struct add_raft_voter_request *body = request->body;
    struct add_raft_voter_response *response = request->response;
    serve_ballot(request, (struct ballot){.cluster_id = body->cluster_id,
                                          .node = body->node,
                                          .folder_id = body->folder_id,
                                          .votes = true,
                                          .error = &response->error,
                                          .message = &response->message});
}

void serve_remove_raft_voter(struct request *request)
{
    const struct remove_raft_voter_request *body = request->body;
    struct remove_raft_voter_response *response = request->response;
    serve_ballot(request, (struct ballot){.cluster_id = body->cluster_id,
                                          .node = body->node,
                                          .folder_id = body->folder_id,
                                          .error = &response->error,
                                          .message = &response->message});
}
