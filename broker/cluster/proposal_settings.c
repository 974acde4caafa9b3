/* Changes to the broker settings of the cluster, or of one node. Kafka calls whatever is wrong with
 * one an invalid request, where for a topic it would say an invalid config. */
#include "broker/cluster/proposal.h"

#include "broker/settings/live.h"
#include "common/wire/kafka_error.h"

#define MIN_IN_SYNC "min.insync.replicas"

static leat_status as_invalid_request(leat_status status, leat_error *err)
{
    if (status == LEAT_OK)
        return LEAT_OK;
    err->kafka_code = KAFKA_INVALID_REQUEST;
    return err->status = LEAT_REFUSED;
}

/* The controller does not know what other nodes were started with, so its own settings stand in. */
static leat_status check_together(const struct settings *at_start,
                                  struct config_pair_array of_cluster,
                                  struct config_pair_array of_node, leat_error *err)
{
    struct live_settings *trial = live_settings_new(at_start, of_cluster, of_node);
    leat_status status = topic_defaults_check(&trial->in_force.topic_defaults, err);
    live_settings_release(trial);
    return as_invalid_request(status, err);
}

static leat_status edit(struct proposal *proposal, const struct settings *at_start,
                        struct config_pair_array beneath, struct config_edit_array edits,
                        struct config_pair_array *changed, leat_error *err)
{
    struct live_settings *base =
        live_settings_new(at_start, beneath, (struct config_pair_array){0});
    struct broker_draft draft = broker_draft_of(*changed, &proposal->arena);
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < edits.count && status == LEAT_OK; i++)
        status = broker_draft_edit(draft, &base->in_force, &edits.items[i], &proposal->arena, err);
    live_settings_release(base);
    *changed = broker_draft_pairs(draft, &proposal->arena);
    return as_invalid_request(status, err);
}

static void add_if_changed(struct proposal *proposal, int32_t node, struct config_pair_array before,
                           struct config_pair_array after)
{
    if (!overrides_equal(before, after))
        proposal_add(proposal,
                     &(struct entry){ENTRY_BROKER_SETTINGS, .broker_settings = {node, after}});
}

leat_status propose_cluster_settings(struct proposal *proposal, const struct settings *at_start,
                                     struct config_edit_array edits, bool replace, leat_error *err)
{
    const struct metadata *metadata = proposal->metadata;
    const struct config_pair_array none = {0};
    struct config_pair_array after = replace ? none : metadata->settings;
    LEAT_TRY(proposal_check_room(proposal, err));
    LEAT_TRY(edit(proposal, at_start, none, edits, &after, err));
    LEAT_TRY(check_together(at_start, after, none, err));
    for (size_t i = 0; i < metadata->nodes.count; i++)
        LEAT_TRY(check_together(at_start, after, metadata->nodes.items[i].settings, err));
    add_if_changed(proposal, NO_NODE, metadata->settings, after);

    /* In the same command, so that the new minimum holds by the time that it is acknowledged. */
    struct live_settings *result = live_settings_new(at_start, after, none);
    int32_t minimum = result->in_force.topic_defaults.min_in_sync_replicas;
    live_settings_release(result);
    if (minimum != metadata->min_in_sync)
        proposal_add(proposal, &(struct entry){ENTRY_DEFAULTS, .defaults = {minimum}});
    return LEAT_OK;
}

leat_status propose_node_settings(struct proposal *proposal, const struct settings *at_start,
                                  int32_t id, struct config_edit_array edits, bool replace,
                                  leat_error *err)
{
    const struct metadata *metadata = proposal->metadata;
    const struct node_state *node = metadata_node(metadata, id);
    if (node == NULL)
        return refuse(err, KAFKA_INVALID_REQUEST, "node %d is not in the cluster", id);
    struct config_pair_array after = replace ? (struct config_pair_array){0} : node->settings;
    LEAT_TRY(proposal_check_room(proposal, err));
    LEAT_TRY(edit(proposal, at_start, metadata->settings, edits, &after, err));
    LEAT_TRY(check_together(at_start, metadata->settings, after, err));
    for (size_t i = 0; i < after.count; i++) {
        if (bytes_is(after.items[i].name, MIN_IN_SYNC))
            return refuse(err, KAFKA_INVALID_CONFIG,
                          MIN_IN_SYNC " must be the same on every replica: set it for the whole "
                                      "cluster, or for a topic");
    }
    add_if_changed(proposal, id, node->settings, after);
    return LEAT_OK;
}
