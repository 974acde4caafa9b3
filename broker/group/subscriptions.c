/* The one look that the broker takes inside members' metadata: which topics consumers read, so
 * that those offsets neither expire nor are deleted from under them. */
#include "broker/group/membership.h"

bool membership_is_of_consumers(const struct membership *group)
{
    return bytes_is(group->protocol_type, "consumer");
}

static bool add_topics(struct table *topics, struct group_member *member, leat_bytes protocol,
                       struct arena *scratch)
{
    struct reader in = reader_of(group_member_metadata(member, protocol));
    /* Later versions only add fields, so all can be read as the first. */
    struct consumer_subscription subscription;
    if (reader_i16(&in, "version") < 0 ||
        wire_decode(&consumer_subscription_schema, (struct wire_format){0}, &in, scratch,
                    GROUP_MAX_BYTES, &subscription, NULL) != LEAT_OK)
        return false;
    for (size_t i = 0; i < subscription.topics.count; i++)
        table_put(topics, subscription.topics.items[i], member);
    return true;
}

struct subscriptions membership_subscriptions(const struct membership *group)
{
    struct subscriptions subscriptions = {0};
    if (!membership_is_of_consumers(group))
        return subscriptions;
    struct arena scratch = {0};
    TABLE_EACH (struct group_member, member, &group->members) {
        if (!add_topics(&subscriptions.topics, member, group->protocol, &scratch))
            subscriptions.unreadable = true;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return subscriptions;
}

bool subscriptions_include(const struct subscriptions *subscriptions, leat_bytes topic)
{
    return subscriptions->unreadable || table_get(&subscriptions->topics, topic) != NULL;
}

void subscriptions_free(struct subscriptions *subscriptions)
{
    table_free(&subscriptions->topics);
}
