/* A member of a classic group: join, sync, heartbeat and leave. With an eager assignor it gives up
 * all its partitions before it joins. With the cooperative one it reads on, gives up afterwards
 * only those that have to move, and then joins again so that they can. */
#include "client/consumer/consumer.h"

#include "client/consumer/assignor.h"
#include "client/core/call.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

#define JOIN_GROUP_VERSION 9
#define SYNC_GROUP_VERSION 5
#define HEARTBEAT_VERSION 4
#define LEAVE_GROUP_VERSION 5
#define PROTOCOL_TYPE "consumer"

static void set_id(struct member *member, leat_bytes id)
{
    bytes_free(member->id);
    member->id = bytes_copy(id);
}

static void lose_partitions(leat_consumer *consumer)
{
    consumer->member.tenure++;
    consumer->target_serial++;
    consumer->target_pending = false;
    consumer->lost = true;
    atomic_store(&consumer->attention, true);
    consumer_wake(consumer);
}

static void drop_out(leat_consumer *consumer, const char *reason)
{
    struct member *member = &consumer->member;
    if (consumer->feeds.count > 0 && !consumer->lost)
        LOG_WARNING(&consumer->client->logger, "lost the partitions of group %s: %s",
                    consumer->options.group, reason);
    if (consumer->feeds.count > 0 || consumer->target_pending)
        lose_partitions(consumer);
    else
        member->tenure++;
    leadership_end(consumer);
    member->state = MEMBER_SETTLED;
    member->generation = -1;
    member->round++;
    member->wants_join = true;
}

bool member_note_error(leat_consumer *consumer, const leat_error *error)
{
    struct member *member = &consumer->member;
    int code = error->kafka_code;
    if (code == KAFKA_REBALANCE_IN_PROGRESS) {
        member->wants_join = true;
        return true;
    }
    if (code != KAFKA_UNKNOWN_MEMBER_ID && code != KAFKA_ILLEGAL_GENERATION &&
        code != KAFKA_FENCED_INSTANCE_ID)
        return false;
    drop_out(consumer, kafka_error_text(code));
    if (code != KAFKA_ILLEGAL_GENERATION)
        set_id(member, bytes_of(NULL, 0));
    if (code == KAFKA_FENCED_INSTANCE_ID) {
        consumer->error.status = LEAT_OK;
        consumer_report(consumer, error);
        member->fenced = true;
    }
    return true;
}

static void note_setback(leat_consumer *consumer, leat_error *error)
{
    struct member *member = &consumer->member;
    member->state = MEMBER_SETTLED;
    member->wants_join = true;
    if (coordinator_is_changing(error))
        client_back_off_briefly(consumer->client, &member->backoff);
    else if (error->kafka_code != KAFKA_REBALANCE_IN_PROGRESS)
        client_back_off(consumer->client, &member->backoff);
    if (member_note_error(consumer, error) || error->retriable)
        return;
    if (error->kafka_code == KAFKA_INVALID_SESSION_TIMEOUT)
        error_wrap(error, "session.timeout.ms=%" PRId64, consumer->options.session_timeout_ms);
    consumer_report(consumer, error);
}

static void send_to(leat_consumer *consumer, struct link *link, struct request request)
{
    const leat_subscription *options = &consumer->options;
    int64_t usual_ms = consumer->client->options.request_timeout_ms;
    bool may_be_parked = link == &consumer->coordinator.parked;
    request.timeout_ms = may_be_parked ? options->max_poll_interval_ms + usual_ms
                                       : MIN(options->session_timeout_ms, usual_ms);
    request.parks_ms = may_be_parked ? request.timeout_ms : 0;
    request.context = consumer;
    request.tag = consumer->member.round;
    link_send(link, &request);
}

static bool follows_all_of(const leat_consumer *consumer, leat_offsets assigned)
{
    size_t at = 0;
    for (size_t i = 0; i < assigned.count; i++) {
        while (at < consumer->topics.count &&
               strcmp(consumer->topics.items[at]->name, assigned.items[i].topic) != 0)
            at++;
        if (at == consumer->topics.count)
            return false;
    }
    return true;
}

static void accept_assignment(leat_consumer *consumer, leat_offsets assigned)
{
    struct member *member = &consumer->member;
    /* A static member that comes back is given its old share, even if it now wants other topics.
     * Only leaving makes the group think again. */
    if (consumer->options.instance_id != NULL && !member->wants_join &&
        !follows_all_of(consumer, assigned)) {
        drop_out(consumer, "its topics have changed");
        member->wants_leave = true;
        client_back_off(consumer->client, &member->backoff);
        return;
    }
    FEED_EACH (feed, consumer)
        member->wants_join |=
            !consumer->lost &&
            offsets_search(assigned, leat_str(feed->topic->name), feed->partition) == NULL;
    member->backoff = (struct backoff){0};
    consumer->client->stats.rebalances++;
    LOG_DEBUG(&consumer->client->logger, "group %s, generation %" PRId32 ": %zu partitions by %s",
              consumer->options.group, member->generation, assigned.count,
              assignor_name(member->assignor));
    if (!consumer->closing)
        assignment_propose(consumer, assigned, true);
}

static void on_synced(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    struct member *member = &consumer->member;
    const struct sync_group_response *response = reply->response;
    if (reply->tag != member->round)
        return;
    struct arena arena = {0};
    leat_offsets assigned;
    leat_error error;
    member->state = MEMBER_SETTLED;
    member->round++;
    member->beat_at_ms = consumer->client->now_ms + consumer->options.heartbeat_interval_ms;
    if (coordinator_judge(consumer, reply, response == NULL ? 0 : response->error,
                          "get the assignment", &error) == LEAT_OK &&
        response != NULL &&
        offsets_from_assignment(&arena, response->assignment, &assigned, &error) == LEAT_OK)
        accept_assignment(consumer, assigned);
    else
        note_setback(consumer, &error);
    arena_free(&arena);
}

static void sync_group(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    struct sync_group_request body = {.group = leat_str(consumer->options.group),
                                      .generation = member->generation,
                                      .member_id = member->id,
                                      .instance_id = leat_str(consumer->options.instance_id),
                                      .protocol_type = leat_str(PROTOCOL_TYPE),
                                      .protocol = leat_str(assignor_name(member->assignor))};
    if (member->leadership != NULL)
        body.assignments = leadership_assign(consumer);
    member->state = MEMBER_SYNCING;
    send_to(consumer, &consumer->coordinator.parked,
            (struct request){API_SYNC_GROUP, SYNC_GROUP_VERSION, &body, .done = on_synced});
}

static void enter_generation(leat_consumer *consumer, const struct join_group_response *response)
{
    struct member *member = &consumer->member;
    set_id(member, response->member_id);
    member->generation = response->generation;
    member->assignor = assignor_named(response->protocol);
    member->state = MEMBER_ASSIGNING;
    /* We read on in the hope of a cooperative round, but a new member has ruled that out. */
    if (member->assignor != LEAT_ASSIGN_COOPERATIVE_STICKY && consumer->feeds.count > 0)
        lose_partitions(consumer);
    if (bytes_equal(response->leader, response->member_id))
        leadership_begin(consumer, response);
}

static void on_joined(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    struct member *member = &consumer->member;
    const struct join_group_response *response = reply->response;
    if (reply->tag != member->round)
        return;
    leat_error error;
    int code = response == NULL ? 0 : response->error;
    if (response != NULL && code == 0 && assignor_named(response->protocol) == LEAT_ASSIGN_DEFAULT)
        code = KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    if (coordinator_judge(consumer, reply, code, "become a member", &error) == LEAT_OK &&
        response != NULL) {
        enter_generation(consumer, response);
    } else if (code == KAFKA_MEMBER_ID_REQUIRED && member->id.size == 0) {
        set_id(member, response->member_id);
        member->state = MEMBER_SETTLED;
        member->wants_join = true;
    } else {
        note_setback(consumer, &error);
    }
}

static leat_bytes describe_subscription(const leat_consumer *consumer, struct arena *arena)
{
    /* Java's leaders before 3.4 look for the generation in the user data. */
    uint8_t generation[sizeof(int32_t)];
    store_i32(generation, consumer->member.generation);
    struct consumer_subscription subscription = {
        .topics = {ARENA_NEW(arena, leat_bytes, consumer->topics.count), consumer->topics.count},
        .user_data = bytes_of(generation, sizeof generation),
        .generation = consumer->member.generation,
        .rack = leat_str(consumer->options.rack)};
    for (size_t i = 0; i < consumer->topics.count; i++)
        subscription.topics.items[i] = leat_str(consumer->topics.items[i]->name);
    leat_offsets owned = {0, ARENA_NEW(arena, leat_offset, consumer->feeds.count)};
    FEED_EACH (feed, consumer)
        owned.items[owned.count++] = feed_place(feed, LEAT_NO_OFFSET);
    subscription.owned = offsets_by_topic(arena, owned);
    return consumer_bytes_encode(&consumer_subscription_schema, &subscription, arena);
}

static void join(leat_consumer *consumer)
{
    const leat_subscription *options = &consumer->options;
    struct member *member = &consumer->member;
    struct arena arena = {0};
    leat_bytes subscription = describe_subscription(consumer, &arena);
    bool is_default = options->assignor == LEAT_ASSIGN_DEFAULT;
    leat_assignor first = is_default ? LEAT_ASSIGN_COOPERATIVE_STICKY : options->assignor;
    struct join_protocol protocols[] = {{leat_str(assignor_name(first)), subscription},
                                        {leat_str(assignor_name(LEAT_ASSIGN_RANGE)), subscription}};
    struct join_group_request body = {.group = leat_str(options->group),
                                      .session_timeout_ms = (int32_t)options->session_timeout_ms,
                                      .rebalance_timeout_ms =
                                          (int32_t)options->max_poll_interval_ms,
                                      .member_id = member->id,
                                      .instance_id = leat_str(options->instance_id),
                                      .protocol_type = leat_str(PROTOCOL_TYPE),
                                      .protocols = {protocols, is_default ? 2 : 1}};
    leadership_end(consumer);
    member->state = MEMBER_JOINING;
    member->wants_join = false;
    member->round++;
    send_to(consumer, &consumer->coordinator.parked,
            (struct request){API_JOIN_GROUP, JOIN_GROUP_VERSION, &body, .done = on_joined});
    arena_free(&arena);
}

/* N2. */
static bool may_join(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    if (consumer->closing || !consumer->knows_topics || member->absent || member->wants_leave ||
        consumer->lost || consumer->target_pending)
        return false;
    if (member->assignor != LEAT_ASSIGN_COOPERATIVE_STICKY && consumer->feeds.count > 0) {
        assignment_propose(consumer, (leat_offsets){0}, false);
        return false;
    }
    if (member->vouched > 0 && !client_due(consumer->client, member->vouched_until_ms))
        return false;
    return !commits_pending_before(consumer, member->commit_barrier) &&
           client_due(consumer->client, member->backoff.until_ms) &&
           coordinator_ready(consumer, &consumer->coordinator.parked);
}

static void on_beat(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    const struct heartbeat_response *response = reply->response;
    leat_error error;
    consumer->member.beating = false;
    if (coordinator_judge(consumer, reply, response == NULL ? 0 : response->error, "stay a member",
                          &error) == LEAT_OK) {
        consumer->member.confirmations++;
        return;
    }
    if (reply->tag != consumer->member.round)
        return;
    /* The search for the next coordinator sets the pace. */
    if (coordinator_has_moved(error.kafka_code) || error.status == LEAT_NETWORK)
        consumer->member.beat_at_ms = 0;
    if (!member_note_error(consumer, &error) && !error.retriable)
        consumer_report(consumer, &error);
}

static void beat(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    if (member->generation < 0 || member->beating ||
        !client_due(consumer->client, member->beat_at_ms) ||
        !coordinator_ready(consumer, &consumer->coordinator.quick))
        return;
    struct heartbeat_request body = {leat_str(consumer->options.group), member->generation,
                                     member->id, leat_str(consumer->options.instance_id)};
    member->beating = true;
    member->beat_at_ms = consumer->client->now_ms + consumer->options.heartbeat_interval_ms;
    send_to(consumer, &consumer->coordinator.quick,
            (struct request){API_HEARTBEAT, HEARTBEAT_VERSION, &body, .done = on_beat});
}

/* It is not tried again: the session's end does the same, only later. */
static void on_left(void *context, const struct reply *reply)
{
    (void)reply;
    struct member *member = &((leat_consumer *)context)->member;
    member->beating = member->wants_leave = false;
    set_id(member, bytes_of(NULL, 0));
}

static void leave(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    if (member->beating)
        return;
    if (member->id.size > 0 && coordinator_ready(consumer, &consumer->coordinator.quick)) {
        struct leaving_member who = {member->id, leat_str(consumer->options.instance_id), {0}};
        struct leave_group_request body = {
            leat_str(consumer->options.group), member->id, {&who, 1}};
        member->beating = true;
        send_to(consumer, &consumer->coordinator.quick,
                (struct request){API_LEAVE_GROUP, LEAVE_GROUP_VERSION, &body, .done = on_left});
    } else if (member->id.size == 0 || coordinator_trouble(consumer) != NULL) {
        on_left(consumer, NULL);
        client_kick(consumer->client);
    }
}

/* A static member keeps its place for the length of its session, so it leaves without a word. */
static void resign(leat_consumer *consumer, const char *reason)
{
    drop_out(consumer, reason);
    consumer->member.wants_leave = consumer->options.instance_id == NULL;
    if (consumer->coordinator.parked.in_flight > 0)
        link_hang_up(&consumer->coordinator.parked);
}

/* The clock runs only while something is waiting for the application, or in its hands. */
static void watch_application(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    uint64_t receives = counter_get(&consumer->receives);
    if (consumer->idle || receives != member->seen_receives)
        member->seen_at_ms = consumer->client->now_ms;
    member->seen_receives = receives;
    if (member->absent || consumer->closing ||
        !client_due(consumer->client, member->seen_at_ms + consumer->options.max_poll_interval_ms))
        return;
    resign(consumer, "no receive for longer than max.poll.interval.ms");
    member->absent = true;
    atomic_store(&consumer->attention, true);
    consumer_wake(consumer);
}

void member_step(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    if (member->fenced)
        return;
    watch_application(consumer);
    if (member->wants_leave)
        leave(consumer);
    if (member->state == MEMBER_ASSIGNING && leadership_is_ready(consumer) &&
        coordinator_ready(consumer, &consumer->coordinator.parked))
        sync_group(consumer);
    if (member->state != MEMBER_SETTLED)
        return;
    member->wants_join |= leadership_is_outdated(consumer);
    if (member->wants_join && may_join(consumer))
        join(consumer);
    else
        beat(consumer);
}

bool member_has_left(leat_consumer *consumer)
{
    struct member *member = &consumer->member;
    if (!member->resigned) {
        member->resigned = true;
        resign(consumer, "the consumer was closed");
    }
    if (member->wants_leave)
        leave(consumer);
    return !member->wants_leave;
}
