#include "broker/quorum/offline.h"
#include "broker/quorum/quorum.h"
#include "broker/replica/partition.h"
#include "common/base/error.h"
#include "tools/cli/log.h"
#include "tools/cli/output.h"

#include <stdlib.h>

#define MAX_OPEN_FILES 16

static void report(void *context, leat_log_level level, const char *line)
{
    struct data_folder *folder = context;
    folder->problems += level == LEAT_LOG_ERROR;
    output_note("%s", line);
}

/* For names alone, so commands that may not have committed count too. */
static leat_status read_metadata(struct data_folder *folder, struct offline_quorum *quorum,
                                 leat_error *err)
{
    LEAT_TRY(offline_quorum_read(folder->store, folder->fs, quorum, err));
    if (quorum->state.data != NULL)
        LEAT_TRY(metadata_restore(&folder->metadata, quorum->state, err));
    for (size_t i = 0; i < quorum->commands.count; i++)
        LEAT_TRY(metadata_apply(&folder->metadata, quorum->commands.items[i].bytes, NULL, err));
    return quorum->damage.status == LEAT_OK ? LEAT_OK : error_copy(err, &quorum->damage);
}

leat_bytes data_folder_topic_name(const struct data_folder *folder, struct uuid topic)
{
    if (uuid_equal(topic, METADATA_TOPIC_ID))
        return leat_str("__cluster_metadata");
    const struct topic_state *state = metadata_topic_by_id(&folder->metadata, topic);
    return state != NULL ? state->name : leat_str(NULL);
}

static int compare_logs(const void *a, const void *b, void *folder)
{
    struct log_id first = log_id(*(struct log *const *)a);
    struct log_id second = log_id(*(struct log *const *)b);
    int order = bytes_compare(data_folder_topic_name(folder, first.topic),
                              data_folder_topic_name(folder, second.topic));
    if (order == 0)
        order = memcmp(first.topic.bytes, second.topic.bytes, sizeof first.topic.bytes);
    return order != 0 ? order : first.partition - second.partition;
}

static leat_status open_store(struct data_folder *folder, const char *path, leat_error *err)
{
    LEAT_TRY(posix_fs_open(path, false, &folder->fs, err));
    struct store_options options = {.fs = folder->fs,
                                    .clock = &system_clock,
                                    .logger = &folder->logger,
                                    .hooks = partition_store_hooks(),
                                    .max_open_files = MAX_OPEN_FILES};
    return store_open_read_only(&options, &folder->store, err);
}

leat_status data_folder_open(struct data_folder *folder, const char *path, leat_error *err)
{
    folder->logger = (struct logger){report, folder, LEAT_LOG_WARNING};
    LEAT_TRY(open_store(folder, path, err));
    folder->logs = store_list_logs(folder->store);

    struct offline_quorum quorum = {0};
    leat_error cause;
    if (read_metadata(folder, &quorum, &cause) != LEAT_OK)
        LOG_ERROR(&folder->logger, "the metadata log: %s", cause.message);
    offline_quorum_free(&quorum);
    if (folder->logs.count > 0)
        qsort_r(folder->logs.items, folder->logs.count, sizeof(struct log *), compare_logs, folder);
    if (store_statistics(folder->store).replayed_entries > 0)
        output_note("note: the broker is running, or did not stop cleanly. After a power cut, the "
                    "ends of the logs are whole only once it has been started again.");
    return LEAT_OK;
}

void data_folder_close(struct data_folder *folder)
{
    log_list_release(&folder->logs);
    metadata_free(&folder->metadata);
    store_free(folder->store);
    if (folder->fs != NULL)
        posix_fs_close(folder->fs);
}

static void say_nothing(void *context, leat_log_level level, const char *line)
{
    (void)context, (void)level, (void)line;
}

int64_t data_folder_find_cut(const char *path, const struct segment_name *name)
{
    struct data_folder folder = {.logger = {say_nothing, NULL, LEAT_LOG_ERROR}};
    int64_t cut = INT64_MAX;
    leat_error ignored;
    if (open_store(&folder, path, &ignored) == LEAT_OK) {
        struct log *log = store_log(folder.store, name->log);
        log_lock(log);
        struct segment_summary segment;
        for (size_t i = 0; log_describe_segment(log, i, &segment); i++)
            if (segment.is_cut && segment.base_offset == name->base_offset &&
                segment.generation == name->generation)
                cut = segment.next_offset;
        log_unlock(log);
        log_release(log);
    }
    data_folder_close(&folder);
    return cut;
}
