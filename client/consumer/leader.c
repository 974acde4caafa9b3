/* The member that leads a generation: it reads everyone's subscription, whichever client wrote it,
 * shares out the partitions, and watches the topics for a reason to do so again. */
#include "client/consumer/consumer.h"

#include "client/consumer/assignor.h"
#include "client/core/topic_name.h"

#include <stdlib.h>

struct follower {
    leat_bytes id;
    leat_bytes instance_id;
    struct consumer_subscription subscription;
};

struct led_topic {
    struct topic *topic;
    int32_t partition_count; /* When it was shared out. */
    size_t subscriber_count;
    struct plan_topic *planned;
};

struct leadership {
    struct arena arena;
    struct follower *followers;
    size_t follower_count;
    struct table topics;
    uint64_t ticket;
    bool skip_assignment; /* A static leader has come back to a group that is already settled. */
    bool assigned;
};

/* Java's order: static members first, by a name that outlasts a restart. */
static int compare_followers(const void *a, const void *b)
{
    const struct follower *first = a;
    const struct follower *second = b;
    if ((first->instance_id.data == NULL) != (second->instance_id.data == NULL))
        return first->instance_id.data == NULL ? 1 : -1;
    int order = bytes_compare(first->instance_id, second->instance_id);
    return order != 0 ? order : bytes_compare(first->id, second->id);
}

static void admit(leat_consumer *consumer, const struct joined_member *joined)
{
    struct leadership *leadership = consumer->member.leadership;
    struct arena *arena = &leadership->arena;
    struct follower *follower = &leadership->followers[leadership->follower_count++];
    struct consumer_subscription *subscription = &follower->subscription;
    leat_error error;
    follower->id = arena_copy(arena, joined->member_id);
    follower->instance_id = arena_copy(arena, joined->instance_id);
    if (consumer_bytes_decode(&consumer_subscription_schema, arena_copy(arena, joined->metadata),
                              arena, subscription, &error) != LEAT_OK) {
        LOG_WARNING(&consumer->client->logger, "member %.*s of group %s gets no partitions: %s",
                    BYTES_ARG(follower->id), consumer->options.group, error.message);
        *subscription = (struct consumer_subscription){0};
    }
    if (subscription->generation < 0 && subscription->user_data.size == sizeof(int32_t))
        subscription->generation = load_i32(subscription->user_data.data);

    for (size_t i = 0; i < subscription->topics.count; i++) {
        leat_bytes name = subscription->topics.items[i];
        struct led_topic *led = table_get(&leadership->topics, name);
        if (led == NULL && topic_check_name(name, NULL) != LEAT_OK)
            continue;
        if (led == NULL) {
            led = ARENA_NEW(arena, struct led_topic, 1);
            led->topic = metadata_get_topic(&consumer->client->metadata, name);
            led->topic->watchers++;
            table_put(&leadership->topics, name, led);
        }
        led->subscriber_count++;
    }
}

void leadership_begin(leat_consumer *consumer, const struct join_group_response *response)
{
    struct leadership *leadership = consumer->member.leadership = NEW(struct leadership);
    leadership->skip_assignment = response->skip_assignment;
    leadership->followers = ARENA_NEW(&leadership->arena, struct follower, response->members.count);
    for (size_t i = 0; i < response->members.count; i++)
        admit(consumer, &response->members.items[i]);
    qsort(leadership->followers, leadership->follower_count, sizeof *leadership->followers,
          compare_followers);
    leadership->ticket = metadata_ask_now(&consumer->client->metadata);
}

void leadership_end(leat_consumer *consumer)
{
    struct leadership *leadership = consumer->member.leadership;
    if (leadership == NULL)
        return;
    TABLE_EACH (struct led_topic, led, &leadership->topics)
        led->topic->watchers--;
    table_free(&leadership->topics);
    arena_free(&leadership->arena);
    free(leadership);
    consumer->member.leadership = NULL;
}

bool leadership_is_ready(const leat_consumer *consumer)
{
    const struct leadership *leadership = consumer->member.leadership;
    return leadership == NULL || metadata_answered(&consumer->client->metadata, leadership->ticket);
}

bool leadership_is_outdated(const leat_consumer *consumer)
{
    const struct leadership *leadership = consumer->member.leadership;
    if (leadership == NULL || !leadership->assigned)
        return false;
    TABLE_EACH (struct led_topic, led, &leadership->topics)
        if (led->partition_count != led->topic->partition_count)
            return true;
    return false;
}

static int compare_led(const void *a, const void *b)
{
    return strcmp((*(struct led_topic *const *)a)->topic->name,
                  (*(struct led_topic *const *)b)->topic->name);
}

/* Fills in the plan's topics, and returns ours in the same order. */
static struct led_topic **lay_out(struct leadership *leadership, struct plan *plan)
{
    struct arena *arena = &leadership->arena;
    struct led_topic **sorted = ARENA_NEW(arena, struct led_topic *, leadership->topics.count);
    TABLE_EACH (struct led_topic, led, &leadership->topics)
        sorted[plan->topic_count++] = led;
    qsort((void *)sorted, plan->topic_count, sizeof(struct led_topic *), compare_led);
    plan->topics = ARENA_NEW(arena, struct plan_topic, plan->topic_count);
    for (size_t i = 0; i < plan->topic_count; i++) {
        struct led_topic *led = sorted[i];
        led->partition_count = led->topic->partition_count;
        led->planned = &plan->topics[i];
        *led->planned = (struct plan_topic){plan->partition_count, (size_t)led->partition_count,
                                            ARENA_NEW(arena, int32_t, led->subscriber_count), 0};
        plan->partition_count += (size_t)led->partition_count;
    }
    plan->owners = ARENA_NEW(arena, int32_t, plan->partition_count);
    plan->assignees = ARENA_NEW(arena, int32_t, plan->partition_count);
    for (size_t i = 0; i < plan->partition_count; i++)
        plan->owners[i] = NOBODY;
    return sorted;
}

static void note_interest(const struct leadership *leadership, int32_t member)
{
    struct wire_strings topics = leadership->followers[member].subscription.topics;
    for (size_t i = 0; i < topics.count; i++) {
        const struct led_topic *led = table_get(&leadership->topics, topics.items[i]);
        struct plan_topic *topic = led == NULL ? NULL : led->planned;
        if (topic != NULL && (topic->subscriber_count == 0 ||
                              topic->subscribers[topic->subscriber_count - 1] != member))
            topic->subscribers[topic->subscriber_count++] = member;
    }
}

/* Of two claims to a partition, the one from the later generation stands. */
static void note_claims(const struct leadership *leadership, struct plan *plan, int32_t member,
                        int32_t *claimed_in)
{
    const struct consumer_subscription *subscription = &leadership->followers[member].subscription;
    for (size_t i = 0; i < subscription->owned.count; i++) {
        const struct consumer_topic *owned = &subscription->owned.items[i];
        const struct led_topic *led = table_get(&leadership->topics, owned->name);
        for (size_t j = 0; led != NULL && j < owned->partitions.count; j++) {
            int32_t partition = owned->partitions.items[j];
            if (partition < 0 || partition >= led->partition_count)
                continue;
            size_t at = led->planned->first + (size_t)partition;
            if (plan->owners[at] == NOBODY || subscription->generation > claimed_in[at]) {
                plan->owners[at] = member;
                claimed_in[at] = subscription->generation;
            } else if (subscription->generation == claimed_in[at] && plan->owners[at] != member) {
                plan->owners[at] = DISPUTED;
            }
        }
    }
}

static struct sync_assignment_array write_out(struct leadership *leadership,
                                              const struct plan *plan, struct led_topic **topics)
{
    struct arena *arena = &leadership->arena;
    leat_offsets *shares = ARENA_NEW(arena, leat_offsets, plan->member_count);
    for (size_t at = 0; at < plan->partition_count; at++)
        if (plan->assignees[at] != NOBODY)
            shares[plan->assignees[at]].count++;
    for (size_t i = 0; i < plan->member_count; i++)
        shares[i] = (leat_offsets){0, ARENA_NEW(arena, leat_offset, shares[i].count)};
    for (size_t t = 0; t < plan->topic_count; t++) {
        for (int32_t partition = 0; partition < topics[t]->partition_count; partition++) {
            int32_t member = plan->assignees[plan->topics[t].first + (size_t)partition];
            if (member != NOBODY)
                shares[member].items[shares[member].count++] =
                    (leat_offset){.topic = topics[t]->topic->name, .partition = partition};
        }
    }
    struct sync_assignment_array all = {
        ARENA_NEW(arena, struct sync_assignment, plan->member_count), plan->member_count};
    for (size_t i = 0; i < plan->member_count; i++) {
        struct consumer_assignment assignment = {.topics = offsets_by_topic(arena, shares[i])};
        all.items[i] = (struct sync_assignment){
            leadership->followers[i].id,
            consumer_bytes_encode(&consumer_assignment_schema, &assignment, arena)};
    }
    return all;
}

struct sync_assignment_array leadership_assign(leat_consumer *consumer)
{
    struct leadership *leadership = consumer->member.leadership;
    struct plan plan = {.member_count = leadership->follower_count};
    struct led_topic **topics = lay_out(leadership, &plan);
    leadership->assigned = true;
    if (leadership->skip_assignment)
        return (struct sync_assignment_array){0};
    int32_t *claimed_in = ARENA_NEW(&leadership->arena, int32_t, plan.partition_count);
    for (int32_t member = 0; (size_t)member < plan.member_count; member++) {
        note_interest(leadership, member);
        note_claims(leadership, &plan, member, claimed_in);
    }
    const struct dealer *dealer = &consumer->member.dealer;
    if (dealer->deal != NULL)
        dealer->deal(dealer->context, &plan);
    else
        assignor_run(consumer->member.assignor, &plan);
    return write_out(leadership, &plan, topics);
}
