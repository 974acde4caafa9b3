/* What the nodes hold: their data folders, and their copies of the metadata log. */
#include "client/admin/admin.h"

#include "client/core/offsets.h"
#include "client/core/result.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define DESCRIBE_LOG_DIRS_VERSION 4
#define DESCRIBE_QUORUM_VERSION 2
#define METADATA_LOG "__cluster_metadata"

static int error_in_log_dirs(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct describe_log_dirs_response *)response)->error;
}

static int compare_replicas(const void *a, const void *b)
{
    const leat_replica_size *first = *(leat_replica_size *const *)a;
    const leat_replica_size *second = *(leat_replica_size *const *)b;
    return offsets_compare(&(leat_offset){.topic = first->topic, .partition = first->partition},
                           &(leat_offset){.topic = second->topic, .partition = second->partition});
}

static leat_log_dir read_dir(void *result, const struct log_dir *said)
{
    size_t total = 0;
    for (size_t i = 0; i < said->topics.count; i++)
        total += said->topics.items[i].partitions.count;
    leat_log_dir dir = {.path = result_text_or_empty(result, said->path),
                        .offline = said->error != KAFKA_NONE,
                        .total_bytes = said->total_bytes,
                        .free_bytes = said->usable_bytes,
                        .replicas = RESULT_LIST(result, leat_replica_size, total)};
    for (size_t i = 0; i < said->topics.count; i++) {
        const char *topic = result_text_or_empty(result, said->topics.items[i].name);
        struct stored_partition_array held = said->topics.items[i].partitions;
        for (size_t j = 0; j < held.count; j++)
            *dir.replicas[dir.replica_count++] = (leat_replica_size){
                topic, held.items[j].index, held.items[j].size_bytes, held.items[j].lag};
    }
    qsort((void *)dir.replicas, total, sizeof(leat_replica_size *), compare_replicas);
    return dir;
}

static leat_status describe_log_dirs(struct errand *errand, int32_t node, leat_log_dirs **result)
{
    static const struct describe_log_dirs_request everything;
    struct call call = {.key = API_DESCRIBE_LOG_DIRS,
                        .max_version = DESCRIBE_LOG_DIRS_VERSION,
                        .request = &everything,
                        .error_in = error_in_log_dirs};
    LEAT_TRY(errand_route_to_node(errand, node, &call));
    LEAT_TRY(errand_ask(errand, &call));
    struct log_dir_array said = ((const struct describe_log_dirs_response *)call.response)->dirs;
    leat_log_dirs *dirs = *result = result_new(sizeof *dirs);
    *dirs = (leat_log_dirs){said.count, RESULT_LIST(dirs, leat_log_dir, said.count)};
    for (size_t i = 0; i < said.count; i++)
        *dirs->items[i] = read_dir(dirs, &said.items[i]);
    return LEAT_OK;
}

leat_status leat_describe_log_dirs(leat_client *client, int32_t node, leat_log_dirs **dirs,
                                   leat_error *err)
{
    *dirs = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, describe_log_dirs(&errand, node, dirs), err,
                      "describe the folders of node %" PRId32, node);
}

static int error_in_quorum(const void *body, leat_bytes *message)
{
    const struct describe_quorum_response *response = body;
    *message = response->message;
    if (response->error != KAFKA_NONE)
        return response->error;
    if (response->topics.count != 1 || response->topics.items->partitions.count != 1)
        return KAFKA_UNKNOWN_SERVER_ERROR;
    *message = response->topics.items->partitions.items->message;
    return response->topics.items->partitions.items->error;
}

static void add_members(leat_quorum *quorum, struct quorum_replica_array said, bool voter)
{
    for (const struct quorum_replica *each = said.items; said.count-- > 0; each++)
        *quorum->members[quorum->member_count++] = (leat_quorum_member){
            each->id, voter, each->end, each->last_fetch_ms, each->last_caught_up_ms};
}

static int compare_quorum_members(const void *a, const void *b)
{
    int32_t first = (*(leat_quorum_member *const *)a)->id;
    int32_t second = (*(leat_quorum_member *const *)b)->id;
    return (first > second) - (first < second);
}

static leat_status describe_quorum(struct errand *errand, leat_quorum **result)
{
    struct asked_quorum_topic topic = {leat_str(METADATA_LOG),
                                       {&(struct asked_quorum_partition){0}, 1}};
    struct describe_quorum_request request = {{&topic, 1}};
    struct call call = {.key = API_DESCRIBE_QUORUM,
                        .max_version = DESCRIBE_QUORUM_VERSION,
                        .request = &request,
                        .error_in = error_in_quorum};
    LEAT_TRY(errand_ask(errand, &call));
    const struct describe_quorum_response *response = call.response;
    const struct quorum_partition *said = response->topics.items->partitions.items;
    size_t count = said->voters.count + said->learners.count;
    leat_quorum *quorum = *result = result_new(sizeof *quorum);
    *quorum = (leat_quorum){said->leader, said->term, said->high_watermark,
                            .members = RESULT_LIST(quorum, leat_quorum_member, count)};
    add_members(quorum, said->voters, true);
    add_members(quorum, said->learners, false);
    qsort((void *)quorum->members, count, sizeof(leat_quorum_member *), compare_quorum_members);
    return LEAT_OK;
}

leat_status leat_describe_quorum(leat_client *client, leat_quorum **quorum, leat_error *err)
{
    *quorum = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, describe_quorum(&errand, quorum), err, "describe the quorum");
}
