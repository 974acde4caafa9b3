/* Named snapshots. Creating the control topic takes the name, and the one note in it, which is
 * written last, makes the snapshot exist. That is a definition of generation 1, timed as the state
 * is, with the name of the job that it was taken of in place of an outline. */
#include "client/core/offsets.h"
#include "client/core/result.h"
#include "client/stream/job/fragment.h"
#include "client/stream/manage/steer.h"
#include "common/base/error.h"

#include <inttypes.h>

struct chain_copy {
    const struct chain *chain;
    const char *topic;
    int32_t partition;
    uint64_t position;
    int64_t chunk_count;
};

static leat_status copy_chunk(struct desk *desk, void *context, const leat_record *record)
{
    struct chain_copy *copy = context;
    struct chunk_view chunk;
    leat_status status = chunk_decode(record->value, &chunk, &desk->error);
    if (status != LEAT_OK || chunk.position != copy->position || !chain_admits(copy->chain, &chunk))
        return status == LEAT_UNSUPPORTED ? status : LEAT_OK;
    copy->position += chunk.bytes.size;
    copy->chunk_count++;
    return desk_put(desk, copy->topic, copy->partition, record->value);
}

/* Changes the chain's offsets to those of the copy. */
static leat_status copy_chain(struct desk *desk, const char *from_stem, int32_t partition,
                              struct chain *chain)
{
    struct job_name from = stem_topic(from_stem, TOPIC_STATE);
    struct job_name to = stem_topic(snapshot_stem(desk->name).text, TOPIC_STATE);
    struct chain_place start = chain_start(chain);
    struct chain_copy copy = {chain, to.text, partition, start.position, 0};
    LEAT_TRY(desk_read(desk, offset_of(from.text, partition, start.offset), chain->end.offset,
                       copy_chunk, &copy));
    if (copy.position != chain->end.position)
        return error_set(&desk->error, LEAT_CORRUPT,
                         "the chunk at byte %" PRIu64 " in %s-%" PRId32 " is missing or damaged",
                         copy.position, from.text, partition);
    chain->end.offset = copy.chunk_count;
    for (size_t i = 0; i < chain->groups.count; i++)
        chain->groups.items[i].base.offset = 0;
    return LEAT_OK;
}

static leat_status put_entry(struct desk *desk, uint32_t task, const struct manifest *manifest,
                             const struct task_status *task_status)
{
    struct job_name topic = stem_topic(snapshot_stem(desk->name).text, TOPIC_EPOCHS);
    struct buffer encoded = {0};
    struct buffer description = {0};
    struct buffer message = {0};
    manifest_encode(manifest, &encoded);
    task_status_encode(task_status, &description);
    epoch_entry_encode(&(struct epoch_entry){.epoch = manifest->epoch,
                                             .time_ms = manifest->time_ms,
                                             .manifest = buffer_bytes(&encoded),
                                             .status = buffer_bytes(&description)},
                       &message);
    leat_status status = LEAT_OK;
    for (size_t at = 0; status == LEAT_OK && at < message.size;) {
        at = fragment_write(buffer_bytes(&message), at, task, &encoded);
        status = desk_put(desk, topic.text, (int32_t)task, buffer_bytes(&encoded));
    }
    buffer_free(&encoded);
    buffer_free(&description);
    buffer_free(&message);
    return status;
}

static leat_status copy_task(struct desk *desk, const struct point *point, uint32_t task)
{
    struct manifest manifest = {0};
    leat_status status = manifest_decode(point->manifests[task], &manifest, &desk->error);
    for (enum chain_kind kind = 0; status == LEAT_OK && kind < CHAIN_COUNT; kind++)
        status =
            copy_chain(desk, point->base.stem, chain_partition(task, kind), &manifest.chains[kind]);
    manifest.log_offset = 0;
    if (status == LEAT_OK)
        status = put_entry(desk, task, &manifest, &point->statuses[task]);
    manifest_free(&manifest);
    return status;
}

static leat_status create_topic(struct desk *desk, enum job_topic topic, size_t partitions)
{
    leat_setting settings[JOB_TOPIC_SETTING_COUNT];
    for (size_t i = 0; i < JOB_TOPIC_SETTING_COUNT; i++)
        settings[i] = (leat_setting){job_topic_settings[i][0], job_topic_settings[i][1]};
    return leat_create_topic(desk->client, stem_topic(snapshot_stem(desk->name).text, topic).text,
                             LEAT_NEW_TOPIC(.partitions = (int32_t)partitions,
                                            .replicas = desk->replicas, .settings = settings,
                                            .setting_count = JOB_TOPIC_SETTING_COUNT),
                             &desk->error);
}

static leat_status copy_point(struct desk *desk, const struct desk *job, const struct point *point)
{
    size_t count = point->base.count;
    LEAT_TRY(create_topic(desk, TOPIC_EPOCHS, count));
    LEAT_TRY(create_topic(desk, TOPIC_STATE, count * CHAIN_COUNT));
    for (uint32_t task = 0; task < count; task++)
        LEAT_TRY(copy_task(desk, point, task));
    LEAT_TRY(desk_flush(desk));

    struct job_name stem = snapshot_stem(desk->name);
    struct note note = {
        .kind = NOTE_DEFINE, .time_ms = point->time_ms, .definition = *desk_definition(job)};
    note.definition.generation = 1;
    note.definition.outline = leat_str(job->name);
    note.definition.after_cut = NO_CUT;
    note.definition.base = (struct base){stem.text, point->base.outline, count,
                                         ARENA_NEW(&desk->arena, int64_t, count)};
    return desk_note(desk, note);
}

/* The control topic goes last, so that the snapshot is listed while any part of it is left. */
static leat_status delete_topics(struct desk *desk)
{
    struct job_name stem = snapshot_stem(desk->name);
    LEAT_TRY(desk_delete_topic(desk, stem.text, TOPIC_EPOCHS));
    LEAT_TRY(desk_delete_topic(desk, stem.text, TOPIC_STATE));
    return desk_delete_topic(desk, stem.text, TOPIC_CONTROL);
}

static leat_status take_point(struct desk *job, int64_t timeout_ms, struct point *point)
{
    const struct generation *current = ledger_current(&job->ledger);
    if (current != NULL && definition_is_vacant(&current->definition)) {
        *point = point_of(job, current, NULL);
        return point->base.count > 0
                   ? point_load(job, point)
                   : error_set(&job->error, LEAT_OUT_OF_RANGE, "it has been reset to no state");
    }
    leat_status status =
        desk_ask_for_cut(job, CUT_MARK, 0, desk_deadline_ms(job, timeout_ms), point);
    if (status == LEAT_END)
        return point_find(job, leat_at(LEAT_LATEST, 0), point);
    return status == LEAT_OK ? point_load(job, point) : status;
}

static leat_status measure(struct desk *desk, const struct point *point, leat_snapshot *snapshot)
{
    leat_status status = LEAT_OK;
    for (size_t task = 0; status == LEAT_OK && task < point->base.count; task++) {
        struct manifest manifest = {0};
        status = manifest_decode(point->manifests[task], &manifest, &desk->error);
        for (const struct chain *chain = manifest.chains; chain < manifest.chains + CHAIN_COUNT;
             chain++)
            snapshot->stored_bytes += chain->end.position - chain_start(chain).position;
        manifest_free(&manifest);
    }
    return status;
}

static leat_status describe(struct desk *desk, void *result, leat_snapshot *snapshot)
{
    *snapshot = (leat_snapshot){.name = result_text(result, leat_str(desk->name))};
    LEAT_TRY(desk_catch_up(desk));
    const struct generation *generation = ledger_current(&desk->ledger);
    if (generation == NULL)
        return LEAT_OK;
    struct point point = point_of(desk, generation, NULL);
    leat_status status = point_load(desk, &point);
    if (status != LEAT_OK)
        return status == LEAT_OUT_OF_RANGE ? LEAT_OK : status;
    snapshot->complete = true;
    snapshot->job = result_text(result, generation->definition.outline);
    snapshot->time_ms = point.time_ms;
    return measure(desk, &point, snapshot);
}

static leat_status create(struct desk *desk, struct desk *job, int64_t timeout_ms)
{
    desk->replicas = job->replicas;
    leat_status status = create_topic(desk, TOPIC_CONTROL, 1);
    if (status == LEAT_EXISTS)
        return error_set(&desk->error, status, "there is one of that name already");
    LEAT_TRY(status);
    struct point point = {0};
    status = take_point(job, timeout_ms, &point);
    if (status == LEAT_OK) {
        status = copy_point(desk, job, &point);
    } else {
        error_wrap(&job->error, "job %s", job->name);
        desk->error = job->error;
    }
    if (status == LEAT_OK)
        return LEAT_OK;
    leat_error cause = desk->error;
    if (delete_topics(desk) != LEAT_OK)
        error_wrap(&cause, "what is left of it must be deleted");
    return error_copy(&desk->error, &cause);
}

leat_status leat_create_snapshot(leat_client *client, const char *job_name, const char *name,
                                 int64_t timeout_ms, leat_snapshot **result, leat_error *err)
{
    struct desk job;
    struct desk desk;
    *result = NULL;
    leat_status status = desk_open_job(&job, client, job_name);
    if (status != LEAT_OK)
        return desk_close(&job, status, "take a snapshot of job", err);
    leat_snapshot *snapshot = result_new(sizeof *snapshot);
    status = desk_open_snapshot(&desk, client, name);
    if (status == LEAT_OK)
        status = create(&desk, &job, timeout_ms);
    if (status == LEAT_OK)
        status = describe(&desk, snapshot, snapshot);
    *result = status == LEAT_OK ? snapshot : NULL;
    if (status != LEAT_OK)
        leat_free(snapshot);
    desk_close(&job, LEAT_OK, NULL, NULL);
    return desk_close(&desk, status, "create snapshot", err);
}

static leat_status list_snapshot(leat_client *client, const char *name, leat_snapshots *snapshots,
                                 leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_snapshot(&desk, client, name);
    if (status == LEAT_OK)
        status = describe(&desk, snapshots, snapshots->items[snapshots->count]);
    snapshots->count += status == LEAT_OK;
    /* It may have been deleted since it was listed. */
    return desk_close(&desk, status == LEAT_NOT_FOUND ? LEAT_OK : status, "read snapshot", err);
}

leat_status leat_list_snapshots(leat_client *client, leat_snapshots **result, leat_error *err)
{
    leat_snapshots *snapshots = result_new(sizeof *snapshots);
    struct name_list names = {0};
    leat_status status =
        desk_list_names(client, SNAPSHOT_PREFIX, result_arena(snapshots), &names, err);
    snapshots->items = RESULT_LIST(snapshots, leat_snapshot, names.count);
    for (size_t i = 0; i < names.count && status == LEAT_OK; i++)
        status = list_snapshot(client, names.items[i], snapshots, err);
    *result = status == LEAT_OK ? snapshots : NULL;
    if (status != LEAT_OK)
        leat_free(snapshots);
    return status;
}

static leat_status delete_snapshot(struct desk *desk)
{
    leat_topics *topics = NULL;
    leat_status status =
        leat_describe_topics(desk->client, desk->control.text, &topics, &desk->error);
    leat_free(topics);
    if (status == LEAT_NOT_FOUND)
        return error_set(&desk->error, status, "there is no such snapshot");
    return status == LEAT_OK ? delete_topics(desk) : status;
}

leat_status leat_delete_snapshot(leat_client *client, const char *name, leat_error *err)
{
    struct desk desk;
    leat_status status = desk_open_snapshot(&desk, client, name);
    if (status == LEAT_OK)
        status = delete_snapshot(&desk);
    return desk_close(&desk, status, "delete snapshot", err);
}
