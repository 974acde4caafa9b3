#include "tests/unit/cluster/sandbox.h"

#include <stdio.h>

static void begin(struct sandbox *sandbox)
{
    struct wire_int32s up = {sandbox->up, 0};
    for (int32_t id = 1; id <= SANDBOX_NODES; id++) {
        if (metadata_node_is_live(&sandbox->metadata, id))
            up.items[up.count++] = id;
    }
    struct wire_int32s voters = {sandbox->voters,
                                 MIN(sandbox->metadata.nodes.count, QUORUM_MAX_VOTERS)};
    for (size_t i = 0; i < voters.count; i++)
        voters.items[i] = sandbox->metadata.nodes.items[i].id;
    proposal_free(&sandbox->proposal);
    sandbox->proposal = (struct proposal){.metadata = &sandbox->metadata,
                                          .settings = &sandbox->settings,
                                          .clock = &system_clock,
                                          .up = up,
                                          .voters = voters};
}

void sandbox_commit(struct sandbox *sandbox)
{
    leat_bytes command = buffer_bytes(&sandbox->proposal.command);
    leat_error err;
    ck_assert_ok(metadata_apply(&sandbox->metadata, command, NULL, &err), &err);
    sandbox->last_command.size = 0;
    buffer_put(&sandbox->last_command, command.data, command.size);
    begin(sandbox);
}

leat_status sandbox_apply(struct sandbox *sandbox, struct entry entry)
{
    struct buffer command = {0};
    entry_encode(&entry, &command);
    leat_status status =
        metadata_apply(&sandbox->metadata, buffer_bytes(&command), NULL, &sandbox->err);
    buffer_free(&command);
    return status;
}

int sandbox_code(const struct sandbox *sandbox, leat_status status)
{
    return status == LEAT_OK ? KAFKA_NONE : sandbox->err.kafka_code;
}

struct registration sandbox_next_run(const struct sandbox *sandbox, int32_t node)
{
    const struct node_state *known = metadata_node(&sandbox->metadata, node);
    return (struct registration){
        .node = node,
        .folder_id = known != NULL ? known->folder_id : uuid_from_random((uint64_t)node, 1),
        .incarnation = known != NULL ? (int64_t)known->incarnation + 1 : 1,
        .host = leat_str("host"),
        .port = 9000 + node,
    };
}

void sandbox_roll_call(struct sandbox *sandbox, struct wire_int32s fenced,
                       struct registration *runs, size_t run_count)
{
    int32_t all[SANDBOX_NODES];
    for (int32_t i = 0; i < SANDBOX_NODES; i++)
        all[i] = i + 1;
    struct roll_call_entry roll = {
        .fenced = fenced, .registered = {runs, run_count}, .electable = {all, SANDBOX_NODES}};
    proposal_add(&sandbox->proposal, &(struct entry){ENTRY_ROLL_CALL, .roll_call = roll});
    sandbox_commit(sandbox);
}

void sandbox_fence(struct sandbox *sandbox, struct wire_int32s nodes)
{
    sandbox_roll_call(sandbox, nodes, NULL, 0);
}

void sandbox_register(struct sandbox *sandbox, struct registration run)
{
    sandbox_roll_call(sandbox, (struct wire_int32s){0}, &run, 1);
}

void sandbox_found(struct sandbox *sandbox, int32_t nodes)
{
    *sandbox = (struct sandbox){0};
    settings_init(&sandbox->settings);
    begin(sandbox);
    for (int32_t id = 1; id <= nodes; id++)
        sandbox_register(sandbox, sandbox_next_run(sandbox, id));
    ck_assert_ok(propose_offsets_topic(&sandbox->proposal, &sandbox->err), &sandbox->err);
    sandbox_commit(sandbox);
}

void sandbox_free(struct sandbox *sandbox)
{
    buffer_free(&sandbox->last_command);
    proposal_free(&sandbox->proposal);
    metadata_free(&sandbox->metadata);
    settings_free(&sandbox->settings);
}

const struct topic_state *sandbox_topic(const struct sandbox *sandbox, const char *name)
{
    return metadata_topic(&sandbox->metadata, leat_str(name));
}

void sandbox_create(struct sandbox *sandbox, const char *name, struct wire_int32s replicas)
{
    struct create_topic_entry topic = {
        .id = uuid_from_random(clock_random(&system_clock), 1),
        .name = leat_str(name),
        .replica_count = (int16_t)replicas.count,
        .replicas = replicas,
    };
    proposal_add(&sandbox->proposal, &(struct entry){ENTRY_CREATE_TOPIC, .create_topic = topic});
    sandbox_commit(sandbox);
}

void sandbox_set_in_sync(struct sandbox *sandbox, const char *name, struct wire_int32s nodes)
{
    const struct topic_state *topic = sandbox_topic(sandbox, name);
    struct in_sync_entry entry = {{topic->id, 0, topic->partitions[0].version},
                                  assignment_bits_of(topic->partitions, nodes)};
    proposal_add(&sandbox->proposal, &(struct entry){ENTRY_IN_SYNC, .in_sync = entry});
    sandbox_commit(sandbox);
}

static int commit_outcome(struct sandbox *sandbox, leat_status status)
{
    sandbox_commit(sandbox);
    return sandbox_code(sandbox, status);
}

int sandbox_set(struct sandbox *sandbox, const char *name, const char *setting, const char *value)
{
    struct config_edit edit = {leat_str(setting), value != NULL ? EDIT_SET : EDIT_DELETE,
                               leat_str(value)};
    return commit_outcome(sandbox, propose_settings(&sandbox->proposal, leat_str(name),
                                                    (struct config_edit_array){&edit, 1}, false,
                                                    &sandbox->err));
}

int sandbox_move(struct sandbox *sandbox, const char *name, struct wire_int32s target)
{
    return commit_outcome(sandbox, propose_move(&sandbox->proposal, sandbox_topic(sandbox, name), 0,
                                                target, &sandbox->err));
}

struct picture sandbox_picture(const struct sandbox *sandbox, const char *name)
{
    const struct assignment *a = sandbox_topic(sandbox, name)->partitions;
    const replica_set sets[] = {a->in_sync, a->eligible, a->crashed,
                                a->doubted, a->adding,   a->removing};
    struct buffer out = {0};
    if (a->leader == NO_NODE)
        buffer_format(&out, "none leads");
    else
        buffer_format(&out, "%d leads", a->leader);
    for (size_t i = 0; i < a->replica_count; i++) {
        buffer_format(&out, " %d", a->replicas[i]);
        for (size_t set = 0; set < COUNT_OF(sets); set++) {
            if (sets[set] & replica_bit(i))
                buffer_format(&out, "%c", "*ecd+-"[set]);
        }
    }
    struct picture picture;
    snprintf(picture.text, sizeof picture.text, "%s", (const char *)out.data);
    buffer_free(&out);
    return picture;
}
