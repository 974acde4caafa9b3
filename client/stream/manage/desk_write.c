/* What a desk changes on the brokers. */
#include "client/stream/manage/desk.h"

#include "client/core/client.h"
#include "common/base/error.h"

#include <inttypes.h>

static leat_status take_up_pen(struct desk *desk)
{
    const leat_options *given = &desk->client->options;
    leat_cluster *cluster;
    LEAT_TRY(leat_describe_cluster(desk->client, &cluster, &desk->error));
    struct buffer brokers = {0};
    for (size_t i = 0; i < cluster->broker_count; i++) {
        const leat_broker *broker = cluster->brokers[i];
        bool is_bracketed = strchr(broker->host, ':') != NULL;
        buffer_format(&brokers, "%s%s%s%s:%" PRId32, i == 0 ? "" : ",", is_bracketed ? "[" : "",
                      broker->host, is_bracketed ? "]" : "", broker->port);
    }
    buffer_u8(&brokers, 0);
    leat_free(cluster);

    leat_options options = *given;
    options.size = sizeof options;
    options.transactional_id = NULL;
    options.on_delivery = NULL;
    options.acks = LEAT_ACKS_ALL;
    options.reports_in_step = options.no_idempotence = false;
    options.no_auto_create = true;
    options.delivery_timeout_ms = given->call_timeout_ms;
    options.linger_ms = options.batch_bytes = options.max_request_bytes = options.buffer_bytes = 0;
    leat_status status =
        leat_connect((const char *)brokers.data, &options, &desk->pen, &desk->error);
    buffer_free(&brokers);
    return status;
}

leat_status desk_put(struct desk *desk, const char *topic, int32_t partition, leat_bytes value)
{
    if (desk->pen == NULL)
        LEAT_TRY(take_up_pen(desk));
    leat_record record = {.value = value, .partition = partition, .flags = LEAT_SEND_TO_PARTITION};
    return leat_send(desk->pen, topic, &record, &desk->error);
}

leat_status desk_flush(struct desk *desk)
{
    return desk->pen == NULL ? LEAT_OK : leat_flush(desk->pen, LEAT_FOREVER, &desk->error);
}

leat_status desk_note(struct desk *desk, struct note note)
{
    const struct definition *current = desk_definition(desk);
    if (note.time_ms == 0)
        note.time_ms = clock_wall_ms(desk->client->loop->clock);
    note.lineage = current == NULL ? 0 : current->lineage;
    struct buffer value = {0};
    note_encode(&note, &value);
    leat_status status = desk_put(desk, desk->control.text, 0, buffer_bytes(&value));
    buffer_free(&value);
    return status == LEAT_OK ? desk_flush(desk) : status;
}

/* This also aborts what they have left open, which holds up the readers of the job's output. */
leat_status desk_fence_tasks(struct desk *desk, uint32_t count)
{
    for (size_t i = 0; i < desk->ledger.generations.count; i++)
        count = MAX(count, desk->ledger.generations.items[i]->definition.task_count);
    for (uint32_t task = 0; task < count; task++) {
        leat_status status = leat_fence_producer(
            desk->client, task_transactional_id(desk->name, task).text, &desk->error);
        LEAT_TRY(status == LEAT_NOT_FOUND ? LEAT_OK : status);
    }
    return LEAT_OK;
}

leat_status desk_vacate(struct desk *desk, struct base base)
{
    struct note note = {.kind = NOTE_DEFINE, .definition = *desk_definition(desk)};
    struct definition *next = &note.definition;
    next->generation++;
    next->lineage = clock_random(desk->client->loop->clock);
    next->outline = bytes_of(NULL, 0);
    next->base = base;
    next->after_cut = NO_CUT;
    LEAT_TRY(desk_note(desk, note));
    LEAT_TRY(desk_catch_up(desk));
    const struct ledger *ledger = &desk->ledger;
    if (ledger->generations.count < next->generation ||
        ledger->generations.items[next->generation - 1]->definition.lineage != next->lineage)
        return error_set(&desk->error, LEAT_BUSY, "someone else has changed it meanwhile");
    return desk_fence_tasks(desk, 0);
}

leat_status desk_delete_topic(struct desk *desk, const char *stem, enum job_topic topic)
{
    leat_status status =
        leat_delete_topic(desk->client, stem_topic(stem, topic).text, &desk->error);
    return status == LEAT_NOT_FOUND ? LEAT_OK : status;
}
