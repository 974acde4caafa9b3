#include "broker/cluster/controller.h"

#include "broker/cluster/catalog.h"
#include "broker/cluster/proposal.h"
#include "broker/cluster/recovery.h"
#include "broker/cluster/vote.h"
#include "broker/group/coordinator.h"
#include "broker/replica/ledger.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

struct controller {
    struct broker *broker;
    struct metadata metadata; /* What is committed, and no more. */
    struct partition *log;
    struct topic_config log_config;
    int32_t term;

    struct list waiting;      /* Of struct change. */
    struct change *current;   /* Being planned, written or answered. */
    struct proposal proposal; /* The current change's. */

    int64_t next_producer_id;
    int64_t end_producer_id;

    struct change start;
    void (*started)(struct broker *broker, const leat_error *failure);
    struct job save_vote;
};

leat_status controller_open(struct broker *broker, struct controller **controller, leat_error *err)
{
    struct controller *opened = NEW(struct controller);
    opened->broker = broker;
    opened->log = partition_open(broker->store, (struct log_id){METADATA_TOPIC_ID, 0});
    opened->log_config = broker->settings->topic_defaults;
    opened->log_config.segment_bytes = broker->settings->metadata_segment_bytes;
    opened->log_config.segment_ms = INT64_MAX;
    list_init(&opened->waiting);
    leat_status status = metadata_recover(broker, opened->log, &opened->metadata, err);
    if (status != LEAT_OK) {
        controller_free(opened);
        return status;
    }
    /* It is filled when the start commits, since only then do the partitions have their epochs. */
    broker->catalog = catalog_new(broker->store, broker->settings);
    struct listed_node self = {.id = broker->settings->node_id,
                               .address = broker->advertised,
                               .rack = leat_str(broker->settings->rack),
                               .live = true};
    catalog_publish_nodes(broker->catalog, &self, 1, self.id);
    *controller = opened;
    return LEAT_OK;
}

void controller_free(struct controller *controller)
{
    if (controller == NULL)
        return;
    catalog_free(controller->broker->catalog);
    controller->broker->catalog = NULL;
    proposal_free(&controller->proposal);
    metadata_free(&controller->metadata);
    partition_release(controller->log);
    free(controller);
}

static void publish(struct controller *controller, struct uuid id)
{
    const struct metadata *metadata = &controller->metadata;
    catalog_publish(controller->broker->catalog, metadata, metadata_topic_by_id(metadata, id));
}

static void drop_topic(struct broker *broker, struct uuid id)
{
    struct topic *topic = catalog_remove(broker->catalog, id);
    store_delete_topic(broker->store, id, topic->partition_count);
    coordinator_topic_deleted(broker->coordinator, topic->name, id);
    LOG_INFO(broker->logger, "deleted topic %.*s, id %s", BYTES_ARG(topic->name),
             uuid_format(id).text);
    topic_release(topic);
}

/* Makes the rest of the node agree with an entry that the metadata has just taken. */
static void carry_out(struct controller *controller, const struct entry *entry)
{
    struct broker *broker = controller->broker;
    switch (entry->type) {
    case ENTRY_VOTERS:
    case ENTRY_NEW_TERM:
        break;
    case ENTRY_NODE_START:
        TABLE_EACH (const struct topic_state, topic, &controller->metadata.topics_by_id)
            catalog_publish(broker->catalog, &controller->metadata, topic);
        break;
    case ENTRY_CREATE_TOPIC:
        publish(controller, entry->create_topic.id);
        if (!topic_name_is_internal(entry->create_topic.name))
            LOG_INFO(broker->logger, "created topic %.*s, id %s",
                     BYTES_ARG(entry->create_topic.name), uuid_format(entry->create_topic.id).text);
        break;
    case ENTRY_ADD_PARTITIONS:
        publish(controller, entry->add_partitions.id);
        break;
    case ENTRY_TOPIC_SETTINGS:
        publish(controller, entry->topic_settings.id);
        break;
    case ENTRY_DELETE_TOPIC:
        drop_topic(broker, entry->delete_topic.id);
        break;
    case ENTRY_PRODUCER_IDS:
        controller->next_producer_id = entry->producer_ids.first;
        controller->end_producer_id = entry->producer_ids.first + entry->producer_ids.count;
        break;
    }
}

/* What is applied is decoded from the bytes written, so it is what a restart will find. */
static void apply_proposal(struct controller *controller, int64_t first_index)
{
    struct proposal *proposal = &controller->proposal;
    for (size_t i = 0; i < proposal->entries.count; i++) {
        const struct proposed_entry *written = &proposal->entries.items[i];
        struct entry entry;
        leat_error err;
        leat_status status =
            entry_decode(written->key, written->value, &proposal->arena, &entry, &err);
        if (status == LEAT_OK)
            status = metadata_apply(&controller->metadata, first_index + (int64_t)i,
                                    controller->term, &entry, &err);
        if (status != LEAT_OK)
            LOG_ERROR(controller->broker->logger, "cannot apply a new entry: %s", err.message);
        ASSERT(status == LEAT_OK);
        carry_out(controller, &entry);
    }
}

static void finish_change(struct controller *controller, int16_t error)
{
    proposal_free(&controller->proposal);
    controller->current->done(controller->current, error);
    controller->current = NULL;
}

static void run_changes(struct controller *controller);

static void on_written(void *context, int16_t error, int64_t offset)
{
    struct controller *controller = context;
    if (error == KAFKA_NONE)
        apply_proposal(controller, offset);
    finish_change(controller, error);
    run_changes(controller);
}

static void write_proposal(struct controller *controller)
{
    struct proposal *proposal = &controller->proposal;
    size_t count = proposal->entries.count;
    struct ledger_record *records = ARENA_NEW(&proposal->arena, struct ledger_record, count);
    for (size_t i = 0; i < count; i++)
        records[i] = (struct ledger_record){proposal->entries.items[i].key,
                                            proposal->entries.items[i].value};
    ledger_append(controller->broker->ledger, controller->log, &controller->log_config, records,
                  count, on_written, controller);
}

static void run_changes(struct controller *controller)
{
    while (controller->current == NULL && !list_is_empty(&controller->waiting)) {
        controller->current = CONTAINER_OF(list_pop(&controller->waiting), struct change, link);
        controller->proposal = (struct proposal){
            .metadata = &controller->metadata,
            .settings = controller->broker->settings,
            .clock = controller->broker->clock,
        };
        controller->current->plan(controller->current, &controller->proposal);
        if (controller->proposal.entries.count == 0 || controller->proposal.dry_run)
            finish_change(controller, KAFKA_NONE);
        else
            write_proposal(controller);
    }
}

void controller_submit(struct controller *controller, struct change *change)
{
    list_push(&controller->waiting, &change->link);
    run_changes(controller);
}

bool controller_has_producer_id(const struct controller *controller)
{
    return controller->next_producer_id < controller->end_producer_id;
}

int64_t controller_take_producer_id(struct controller *controller)
{
    ASSERT(controller_has_producer_id(controller));
    return controller->next_producer_id++;
}

/* A lone voter tells no one of its term but through the log, which has by now recorded both the
 * term and its leader. So the file may follow, and a start waits for one sync rather than three. */
static bool save_vote(struct job *job)
{
    struct controller *controller = CONTAINER_OF(job, struct controller, save_vote);
    struct broker *broker = controller->broker;
    if (atomic_load(&broker->halted))
        return false;
    leat_error err;
    struct vote vote = {controller->term, broker->settings->node_id};
    leat_status status = vote_write(broker->options.fs, vote, &err);
    if (status == LEAT_NO_SPACE)
        LOG_WARNING(broker->logger, "%s; the next start will try again", err.message);
    else if (status != LEAT_OK)
        broker->options.failed(broker->options.context, &err);
    return false;
}

static void plan_start(struct change *change, struct proposal *proposal)
{
    struct controller *controller = change->context;
    propose_start(proposal, store_cluster_id(controller->broker->store));
}

static void finish_start(struct change *change, int16_t error)
{
    struct controller *controller = change->context;
    struct broker *broker = controller->broker;
    if (error != KAFKA_NONE) {
        leat_error failure;
        kafka_error_set(&failure, error,
                        "cannot write to the metadata log in %s; is its disk full?",
                        broker->options.fs->root);
        controller->started(broker, &failure);
        return;
    }
    controller->save_vote.step = save_vote;
    workers_submit(broker->options.disk_workers, &controller->save_vote);
    controller->started(broker, NULL);
}

void controller_start(struct controller *controller,
                      void (*started)(struct broker *broker, const leat_error *failure))
{
    controller->term = controller->metadata.term + 1;
    partition_lead(controller->log, controller->term);
    controller->started = started;
    controller->start =
        (struct change){.plan = plan_start, .done = finish_start, .context = controller};
    controller_submit(controller, &controller->start);
}
