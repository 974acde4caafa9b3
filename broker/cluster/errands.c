/* What the member asks of the controller for others, and what it is asked. */
#include "broker/cluster/member_private.h"

#include "broker/cluster/catalog.h"
#include "broker/replica/replication.h"

#include <stdlib.h>

#define PRODUCER_ID_WAIT_MS 1000

static struct in_sync_wish wish_of(const struct in_sync_request *request, struct arena *arena)
{
    struct in_sync_wish wish = {.at = {request->topic, request->partition, request->version},
                                .leader_epoch = request->leader_epoch,
                                .in_sync = request->in_sync};
    wish.newcomers.items = ARENA_NEW(arena, struct newcomer, replica_set_size(request->in_sync));
    for (size_t i = 0; i < MAX_REPLICAS; i++) {
        if (request->in_sync & replica_bit(i) && request->incarnations[i] != 0)
            wish.newcomers.items[wish.newcomers.count++] =
                (struct newcomer){(int8_t)i, (int64_t)request->incarnations[i]};
    }
    return wish;
}

void member_ask_in_sync(struct member *member, const struct in_sync_request *requests, size_t count)
{
    for (size_t first = 0; first < count; first += MAX_MESSAGE_ROWS) {
        struct arena arena = {0};
        size_t rows = MIN(count - first, MAX_MESSAGE_ROWS);
        struct in_sync_wishes message = {{ARENA_NEW(&arena, struct in_sync_wish, rows), rows}};
        for (size_t i = 0; i < rows; i++)
            message.wishes.items[i] = wish_of(&requests[first + i], &arena);
        member_tell_controller(member, PEER_IN_SYNC, &in_sync_wishes_schema, &message);
        arena_free(&arena);
    }
}

static void ask_for_block(struct member *member)
{
    member_tell_controller(member, PEER_PRODUCER_IDS, &block_request_schema,
                           &(struct block_request){member->end_producer_id});
}

bool member_take_producer_id(struct member *member, int64_t *id)
{
    if (member->next_producer_id == member->end_producer_id) {
        ask_for_block(member);
        return false;
    }
    *id = member->next_producer_id++;
    return true;
}

void member_await_producer_ids(struct member *member, struct producer_id_wait *wait)
{
    if (list_is_empty(&member->producer_id_waits))
        timer_start(member->producer_id_timer, PRODUCER_ID_WAIT_MS);
    list_push(&member->producer_id_waits, &wait->link);
}

/* Those that wait again meanwhile are left for the next time. */
static void end_waits(void *context)
{
    struct member *member = context;
    struct list ended;
    list_init(&ended);
    timer_stop(member->producer_id_timer);
    while (!list_is_empty(&member->producer_id_waits))
        list_push(&ended, list_pop(&member->producer_id_waits));
    while (!list_is_empty(&ended)) {
        struct producer_id_wait *wait =
            CONTAINER_OF(list_pop(&ended), struct producer_id_wait, link);
        wait->done(wait);
    }
}

void errands_review(struct member *member)
{
    const struct node_state *self = member_self(member);
    if (self == NULL)
        return;
    int64_t end = self->first_producer_id + self->producer_id_count;
    if (end > member->end_producer_id) {
        member->next_producer_id = self->first_producer_id;
        member->end_producer_id = end;
        end_waits(member);
    } else if (!list_is_empty(&member->producer_id_waits)) {
        ask_for_block(member); /* The controller may be another by now. */
    }
}

static void send_answers(struct member *member, struct survey_answers *message)
{
    if (message->answers.count > 0)
        member_tell_controller(member, PEER_SURVEY_ANSWERS, &survey_answers_schema, message);
    message->answers.count = 0;
}

/* A replica without a leader acknowledges nothing, so what it says stays true for the epoch. */
static void answer_survey(struct member *member)
{
    struct broker *broker = member->broker;
    struct survey_answers message = {
        {mem_zalloc(MAX_MESSAGE_ROWS, sizeof(struct survey_answer)), 0}};
    TABLE_EACH (const struct topic_state, state, &member->metadata.topics_by_id) {
        struct topic *topic = catalog_find_id(broker->catalog, state->id);
        for (int32_t i = 0; i < state->partition_count; i++) {
            const struct assignment *assignment = &state->partitions[i];
            if (assignment->leader != NO_NODE ||
                assignment_bit_of(assignment, broker->settings->node_id) == 0)
                continue;
            struct log_reach reach = partition_reach(topic->partitions[i]);
            message.answers.items[message.answers.count++] =
                (struct survey_answer){state->id,        i,         assignment->leader_epoch,
                                       reach.last_epoch, reach.end, reach.high_watermark,
                                       reach.start};
            if (message.answers.count == MAX_MESSAGE_ROWS)
                send_answers(member, &message);
        }
        topic_release(topic);
    }
    send_answers(member, &message);
    free(message.answers.items);
}

static void await_survey_index(struct member *member)
{
    member->survey_waiting = true;
    quorum_await_index(member->broker->quorum, &member->survey_wait, member->survey_index,
                       member->broker->settings->session_ms);
}

static void on_survey_index(struct quorum_wait *wait, bool reached)
{
    struct member *member = CONTAINER_OF(wait, struct member, survey_wait);
    member->survey_waiting = false;
    if (!reached || !member->active)
        return;
    if (quorum_status(member->broker->quorum).applied_index < member->survey_index)
        await_survey_index(member);
    else
        answer_survey(member);
}

static void on_question(void *context, int32_t node, void *message)
{
    (void)node;
    struct member *member = context;
    member->survey_index = ((const struct survey_question *)message)->index;
    if (!member->survey_waiting)
        await_survey_index(member);
}

void errands_init(struct member *member)
{
    list_init(&member->producer_id_waits);
    member->producer_id_timer = timer_new(member->broker->control, end_waits, member);
    member->survey_wait.done = on_survey_index;
    peers_handle(member->broker->peers, PEER_SURVEY, &survey_question_schema, on_question, member);
}
