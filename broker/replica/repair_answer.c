/* Reads for another replica what it has lost. Each node gets one answer at a time. */
#include "broker/cluster/catalog.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"
#include "broker/replica/repair.h"

#include <stdlib.h>

#define ANSWER_BYTES ((size_t)16 << 20)

struct favour {
    struct job job;
    struct link *link;
    struct message request;
};

int32_t repair_epoch_before(struct partition *partition, int64_t to, struct log_outline *outline)
{
    struct log *log = partition_lock(partition);
    *outline = outline_of(log);
    bool has = !log_bounds(log).deleted && to > outline->start && to <= outline->end;
    int32_t epoch = has ? outline_epoch_at(outline, to - 1).epoch : -1;
    log_unlock(log);
    outline->epochs = NULL;
    return epoch;
}

/* Gives the offset up to which `out` has all there is. */
static int64_t read_range(struct log *log, int64_t from, int64_t to, struct buffer *out)
{
    while (from < to && out->size < ANSWER_BYTES) {
        struct log_read read = {
            .offset = from, .limit = to, .max_bytes = ANSWER_BYTES, .at_least_one = true};
        struct log_batches batches;
        leat_error ignored; /* The store reports damage itself. */
        if (log_read(log, &read, &batches, &ignored) != LEAT_OK)
            break;
        buffer_put(out, batches.bytes.data, batches.bytes.size);
        from = to;
        for (leat_bytes rest = batches.bytes; rest.size > 0;) {
            struct batch_header header;
            batches_take(&rest, &header);
            from = batch_next_offset(&header);
        }
        log_batches_free(&batches);
    }
    return from;
}

static struct message refusal_of(const struct message *request)
{
    return (struct message){.kind = MESSAGE_REPAIR,
                            .id = request->id,
                            .epoch = request->epoch,
                            .attempt = request->attempt,
                            .repair = {request->ask_repair.from, request->ask_repair.from, 0}};
}

static bool can_help(struct partition *partition, const struct message *request,
                     struct log_outline *log)
{
    int64_t to = request->ask_repair.to;
    return request->epoch >= 0 &&
           (repair_epoch_before(partition, to, log) == request->epoch ||
            repair_epoch_before(partition, to + 1, log) == request->epoch) &&
           log->start <= MAX(request->ask_repair.from, request->ask_repair.start);
}

static bool answer(struct job *job)
{
    struct favour *favour = CONTAINER_OF(job, struct favour, job);
    struct link *link = favour->link;
    struct buffer batches = {0};
    const struct message *request = &favour->request;
    struct message reply = refusal_of(request);
    struct topic *topic = catalog_find_id(link->replication->broker->catalog, request->id.topic);
    struct partition *partition = topic_partition(topic, request->id.partition);
    struct log_outline log;
    if (partition != NULL && can_help(partition, request, &log)) {
        int64_t from = MAX(request->ask_repair.from, log.start);
        int64_t to = read_range(partition_log(partition), from, request->ask_repair.to, &batches);
        /* The log may have been cut during the read. */
        if (to > from && can_help(partition, request, &log)) {
            reply.repair.to = to;
            reply.repair.purged_end = log.purged_end;
            reply.batches = buffer_bytes(&batches);
        }
    }
    topic_release(topic);
    link->serving_repair = false;
    data_lane_put(&link->bulk, &reply);
    buffer_free(&batches);
    free(favour);
    return false;
}

void repair_answer(struct link *link, const struct message *request)
{
    if (data_lane_unsent_bytes(&link->bulk) > ANSWER_BYTES ||
        atomic_exchange(&link->serving_repair, true)) {
        struct message refusal = refusal_of(request);
        data_lane_put(&link->bulk, &refusal);
        return;
    }
    struct favour *favour = NEW(struct favour);
    *favour = (struct favour){.job.step = answer, .link = link, .request = *request};
    workers_submit(link->replication->broker->options.read_workers, &favour->job);
}
