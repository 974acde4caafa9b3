/* MirrorRecords. The topic's limits on sizes, times and keys are not applied, and nothing is
 * stamped or compressed anew: the source accepted these records, and the copy is to be exact. */
#include "broker/api/commit_wait.h"
#include "broker/api/held_topics.h"
#include "broker/replica/partition_mirror.h"
#include "broker/shard.h"
#include "common/base/error.h"

/* As for Produce: after this much decompressing, the loop's other work comes first. */
#define MAX_UNPACKED_AT_ONCE ((size_t)16 << 20)

struct copying {
    struct commit_wait wait;
    struct request *request;
    struct held_topics topics; /* One for each partition that has been begun. */
    size_t next;               /* The partition in hand. Its `records` are those that are left. */
    struct retry retry;
};

static void release(struct request *request)
{
    struct copying *copying = request->state;
    list_remove(&copying->retry.link);
    commit_wait_end(&copying->wait);
    held_topics_release(&copying->topics);
}

/* Takes from `records` what it has dealt with. Sets `*waits` if the rest is for a retry. */
static int16_t append(struct request *request, const struct topic *topic,
                      struct partition *partition, leat_bytes *records, bool *waits,
                      leat_error *err)
{
    struct shard *shard = request->shard;
    struct log_policy policy = partition_policy(&topic->config, false);
    size_t max_plain_bytes = (size_t)request->broker->settings->max_decompressed_bytes;
    int64_t now_ms = timekeeper_read(&request->broker->timekeeper).latest_ms;
    while (records->size > 0) {
        if (shard->intake.unpacked_bytes >= MAX_UNPACKED_AT_ONCE) {
            *waits = true;
            return KAFKA_NONE;
        }
        struct batch_header header;
        int16_t error = intake_check_copy(&shard->intake, *records, max_plain_bytes, &header, err);
        if (error == KAFKA_NONE)
            error = partition_mirror_batch(partition, &policy, (uint8_t *)records->data, &header,
                                           now_ms, waits, err);
        if (error == KAFKA_OFFSET_OUT_OF_RANGE)
            break; /* The reply says where the log ends. */
        if (error != KAFKA_NONE || *waits)
            return error;
        counter_add(&shard->traffic.records_appended, (uint64_t)header.count);
        counter_add(&shard->traffic.bytes_appended, header.size);
        *records = bytes_of(records->data + header.size, records->size - header.size);
    }
    return KAFKA_NONE;
}

/* False if it has to wait. */
static bool copy_partition(struct copying *copying, struct mirror_records_request_partition *asked,
                           struct mirror_records_response_partition *answer)
{
    struct request *request = copying->request;
    if (copying->topics.count == copying->next)
        held_topics_add(&copying->topics, request, leat_str(NULL), asked->topic);
    const struct topic *topic = copying->topics.items[copying->next];
    struct partition *partition = topic_partition(topic, asked->index);
    *answer = (struct mirror_records_response_partition){.start = -1, .end = -1};
    if (partition == NULL || !broker_holds_lease(request->broker)) {
        answer->error = missing_partition_error(request, topic, leat_str(NULL));
        return true;
    }
    bool waits = false;
    leat_error err;
    struct watch_goal goal;
    int16_t error = append(request, topic, partition, &asked->records, &waits, &err);
    if (waits)
        return false;
    if (error == KAFKA_NONE)
        error = partition_mirror_start(partition, asked->start, &goal, &err);
    if (error != KAFKA_NONE) {
        answer->error = error;
        answer->message = arena_copy(&request->arena, leat_str(err.message));
        return true;
    }
    answer->end = goal.high_watermark;
    commit_wait_add(&copying->wait, (struct commit_goal){.partition = partition,
                                                         .goal = goal,
                                                         .error = &answer->error,
                                                         .reached_start = &answer->start});
    return true;
}

static void go_on(struct retry *retry)
{
    struct copying *copying = CONTAINER_OF(retry, struct copying, retry);
    struct request *request = copying->request;
    struct mirror_records_request *body = request->body;
    struct mirror_records_response *response = request->response;
    struct shard *shard = request->shard;
    shard->intake.unpacked_bytes = 0;
    while (copying->next < body->partitions.count &&
           copy_partition(copying, &body->partitions.items[copying->next],
                          &response->partitions.items[copying->next]))
        copying->next++;
    shard_commit_soon(shard);
    if (copying->next == body->partitions.count) {
        commit_wait_start(request, body->timeout_ms);
        return;
    }
    shard_retry_later(shard, retry);
    if (shard->intake.unpacked_bytes >= MAX_UNPACKED_AT_ONCE)
        shard_unblock(shard);
}

void serve_mirror_records(struct request *request)
{
    const struct mirror_records_request *body = request->body;
    struct mirror_records_response *response = request->response;
    size_t count = body->partitions.count;
    struct copying *copying = request->state = ARENA_NEW(&request->arena, struct copying, 1);
    request->release = release;
    copying->request = request;
    copying->retry.run = go_on;
    copying->topics = held_topics_new(request, count);
    copying->wait.goals = ARENA_NEW(&request->arena, struct commit_goal, count);
    response->partitions = (struct mirror_records_response_partition_array){
        ARENA_NEW(&request->arena, struct mirror_records_response_partition, count), count};
    go_on(&copying->retry);
}
