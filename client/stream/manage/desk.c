#include "client/stream/manage/desk.h"

#include "client/core/offsets.h"
#include "client/core/wait.h"
#include "client/stream/job/scanner.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define FETCH_BYTES ((int64_t)1 << 20)
#define LOOK_AGAIN_MS 25

leat_status desk_open_job(struct desk *desk, leat_client *client, const char *name)
{
    *desk = (struct desk){.client = client};
    LEAT_TRY(job_check_name("job", name, &desk->error));
    desk->name = name;
    desk->control = stem_topic(job_stem(name).text, TOPIC_CONTROL);
    leat_topics *topics;
    leat_status status = leat_describe_topics(client, desk->control.text, &topics, &desk->error);
    if (status == LEAT_NOT_FOUND)
        return error_set(&desk->error, status, "there is no such job");
    LEAT_TRY(status);
    if (topics->count > 0 && topics->items[0]->partition_count > 0)
        desk->replicas = (int32_t)topics->items[0]->partitions[0]->replica_count;
    leat_free(topics);
    return desk_refresh(desk);
}

leat_status desk_open_any_job(struct desk *desk, leat_client *client, const char *name)
{
    leat_status status = desk_open_job(desk, client, name);
    if (status != LEAT_CORRUPT && status != LEAT_UNSUPPORTED && status != LEAT_OUT_OF_RANGE)
        return status;
    desk->unreadable = true;
    return desk_refresh(desk); /* If the fault was not the ledger's, it shows again. */
}

leat_status desk_open_snapshot(struct desk *desk, leat_client *client, const char *name)
{
    *desk = (struct desk){.client = client};
    LEAT_TRY(job_check_name("snapshot", name, &desk->error));
    desk->name = name;
    desk->control = stem_topic(snapshot_stem(name).text, TOPIC_CONTROL);
    return LEAT_OK;
}

leat_status desk_close(struct desk *desk, leat_status status, const char *action, leat_error *err)
{
    leat_close(desk->pen);
    ledger_clear(&desk->ledger);
    leat_free(desk->group);
    arena_free(&desk->arena);
    if (status == LEAT_OK)
        return LEAT_OK;
    if (desk->name != NULL)
        error_wrap(&desk->error, "%s %s", action, desk->name);
    return error_copy(err, &desk->error);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

leat_status desk_list_names(leat_client *client, const char *prefix, struct arena *arena,
                            struct name_list *names, leat_error *err)
{
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(client, NULL, &topics, err));
    struct job_name ending = stem_topic("", TOPIC_CONTROL);
    size_t before = strlen(prefix);
    size_t after = strlen(ending.text);
    *names = (struct name_list){.items = ARENA_NEW(arena, const char *, topics->count)};
    for (size_t i = 0; i < topics->count; i++) {
        const char *topic = topics->items[i]->name;
        size_t size = strlen(topic);
        if (size <= before + after || strncmp(topic, prefix, before) != 0 ||
            strcmp(topic + size - after, ending.text) != 0)
            continue;
        const char *name =
            (const char *)arena_copy(arena, bytes_of(topic + before, size - before - after)).data;
        if (job_check_name("", name, NULL) == LEAT_OK)
            names->items[names->count++] = name;
    }
    leat_free(topics);
    qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    return LEAT_OK;
}

static leat_status find(struct desk *desk, const char *topic, leat_where where, bool stable,
                        leat_offsets **found)
{
    return stable ? leat_find_stable_offsets(desk->client, topic, where, found, &desk->error)
                  : leat_find_offsets(desk->client, topic, where, found, &desk->error);
}

leat_status desk_find(struct desk *desk, const char *topic, leat_where where, bool stable,
                      leat_offsets *offsets)
{
    leat_offsets *found;
    LEAT_TRY(find(desk, topic, where, stable, &found));
    const char *name = (const char *)arena_copy(&desk->arena, leat_str(topic)).data;
    *offsets = (leat_offsets){found->count, ARENA_NEW(&desk->arena, leat_offset, found->count)};
    for (size_t i = 0; i < found->count; i++)
        offsets->items[i] = offset_of(name, found->items[i].partition, found->items[i].offset);
    leat_free(found);
    return LEAT_OK;
}

leat_status desk_find_in(struct desk *desk, const char *topic, int32_t partition, leat_where where,
                         bool stable, int64_t *offset)
{
    leat_offsets *found;
    LEAT_TRY(find(desk, topic, where, stable, &found));
    bool exists = (size_t)partition < found->count;
    *offset = exists ? found->items[partition].offset : LEAT_NO_OFFSET;
    leat_free(found);
    return exists ? LEAT_OK
                  : error_set(&desk->error, LEAT_CORRUPT, "%s has no partition %" PRId32, topic,
                              partition);
}

int64_t desk_deadline_ms(const struct desk *desk, int64_t timeout_ms)
{
    return wait_begin(desk->client, timeout_ms).deadline_ms;
}

/* For LOOK_AGAIN_MS, or unless `seen` is NULL until the client's count of changes is another. */
static leat_status sleep_briefly(struct desk *desk, const unsigned *seen)
{
    leat_client *client = desk->client;
    struct wait wait = wait_begin(client, LOOK_AGAIN_MS);
    leat_status status = LEAT_OK;
    wait.stops = 0;
    client_lock(client);
    while (status == LEAT_OK && (seen == NULL || atomic_load(&client->changes) == *seen))
        status = client_wait(client, &wait, &desk->error);
    client_unlock(client);
    return status == LEAT_TIMEOUT ? LEAT_OK : status;
}

static leat_status await_record(struct desk *desk, struct scanner *scanner, int64_t end_offset,
                                const leat_record **record)
{
    int64_t deadline_ms = desk_deadline_ms(desk, desk->client->options.call_timeout_ms);
    for (;;) {
        unsigned seen = atomic_load(&desk->client->changes);
        leat_status status = scanner_next(scanner, end_offset, record, &desk->error);
        if (status != LEAT_AGAIN)
            return status;
        if (client_read_clock_ms(desk->client) >= deadline_ms)
            return error_set(&desk->error, LEAT_TIMEOUT,
                             "timed out reading offset %" PRId64 " of %s-%" PRId32, scanner->offset,
                             scanner->topic.text, scanner->partition);
        LEAT_TRY(sleep_briefly(desk, &seen));
    }
}

leat_status desk_read(struct desk *desk, leat_offset from, int64_t end_offset,
                      record_visitor *visit, void *context)
{
    if (from.offset >= end_offset)
        return LEAT_OK;
    struct scanner scanner = {0};
    leat_status status = scanner_seek(&scanner, desk->client, from.topic, from.partition,
                                      from.offset, FETCH_BYTES, &desk->error);
    while (status == LEAT_OK) {
        const leat_record *record = NULL;
        status = await_record(desk, &scanner, end_offset, &record);
        if (status == LEAT_OK)
            status = visit(desk, context, record);
    }
    scanner_close(&scanner);
    return status == LEAT_END ? LEAT_OK : status;
}

static leat_status take_note(struct desk *desk, void *context, const leat_record *record)
{
    (void)context;
    if (ledger_apply(&desk->ledger, record, &desk->error) == LEAT_OK)
        return LEAT_OK;
    return error_wrap(&desk->error, "read %s", desk->control.text);
}

leat_status desk_catch_up(struct desk *desk)
{
    const char *topic = desk->control.text;
    int64_t end_offset;
    LEAT_TRY(desk_find_in(desk, topic, 0, leat_at(LEAT_LATEST, 0), false, &end_offset));
    return desk_read(desk, offset_of(topic, 0, desk->ledger.next_offset), end_offset, take_note,
                     NULL);
}

leat_status desk_refresh(struct desk *desk)
{
    leat_free(desk->group);
    desk->group = NULL;
    leat_status status = leat_describe_group(desk->client, desk->name, &desk->group, &desk->error);
    LEAT_TRY(status == LEAT_NOT_FOUND ? LEAT_OK : status);
    return desk->unreadable ? LEAT_OK : desk_catch_up(desk);
}

leat_status desk_wait(struct desk *desk, int64_t deadline_ms)
{
    if (client_read_clock_ms(desk->client) >= deadline_ms)
        return error_set(&desk->error, LEAT_TIMEOUT, "timed out");
    LEAT_TRY(sleep_briefly(desk, NULL));
    return desk_refresh(desk);
}

leat_status desk_await_rest(struct desk *desk, int64_t wait_ms)
{
    int64_t deadline_ms = desk_deadline_ms(desk, wait_ms);
    for (size_t count; (count = desk_process_count(desk)) > 0;) {
        if (client_read_clock_ms(desk->client) >= deadline_ms)
            return error_set(&desk->error, LEAT_BUSY,
                             "it has %zu process%s; stop it first, with `leat job stop %s`", count,
                             count == 1 ? "" : "es", desk->name);
        LEAT_TRY(sleep_briefly(desk, NULL));
        LEAT_TRY(desk_refresh(desk));
    }
    return LEAT_OK;
}

static leat_status await_commit(struct desk *desk, uint32_t task, int64_t deadline_ms)
{
    struct job_name id = task_transactional_id(desk->name, task);
    for (;;) {
        leat_transaction *transaction;
        leat_status status =
            leat_describe_transaction(desk->client, id.text, &transaction, &desk->error);
        if (status != LEAT_OK)
            return status == LEAT_NOT_FOUND ? LEAT_OK : status;
        bool is_committing = strcmp(transaction->state, "PrepareCommit") == 0;
        leat_free(transaction);
        if (!is_committing)
            return LEAT_OK;
        if (client_read_clock_ms(desk->client) >= deadline_ms)
            return error_set(&desk->error, LEAT_TIMEOUT,
                             "the brokers have yet to finish the last commit of %s", id.text);
        LEAT_TRY(sleep_briefly(desk, NULL));
    }
}

leat_status desk_await_commits(struct desk *desk)
{
    const struct definition *current = desk_definition(desk);
    if (current == NULL || desk_process_count(desk) > 0)
        return LEAT_OK;
    int64_t deadline_ms = desk_deadline_ms(desk, desk->client->options.call_timeout_ms);
    for (uint32_t task = 0; task < current->task_count; task++)
        LEAT_TRY(await_commit(desk, task, deadline_ms));
    return LEAT_OK;
}
