/* What one partition gives a Fetch: records, an error, or another node to ask.
 *
 * A consumer that is told that its offset is out of range jumps, and so loses or repeats records.
 * Only a leader that has made sure of its place says that. Any other replica sends it to the
 * leader.
 */
#include "broker/api/fetch.h"
#include "broker/api/leaders.h"
#include "broker/replica/message.h"

void fetch_fail(struct fetch *fetch, struct fetch_response_partition *response, int16_t error)
{
    response->error = error;
    response->high_watermark = response->last_stable = response->log_start = -1;
    response->aborted = (struct aborted_transaction_array){0};
    fetch->must_reply = true;
}

static void fail(struct fetch *fetch, struct source *source, int16_t error)
{
    struct fetch_response *response = fetch->request->response;
    fetch_fail(fetch, source->response, error);
    if (error == KAFKA_NOT_LEADER_OR_FOLLOWER || error == KAFKA_FENCED_LEADER_EPOCH)
        source->response->leader =
            hint_leader(fetch->request, source->partition, &response->endpoints);
}

bool fetch_is_in_clients_rack(const struct request *request)
{
    leat_bytes rack = ((const struct fetch_request *)request->body)->rack;
    return rack.size > 0 && bytes_equal(rack, leat_str(request->broker->settings->rack));
}

static int16_t role_error(struct fetch *fetch, const struct source *source,
                          const struct partition_view *view)
{
    int32_t epoch = source->asked->leader_epoch;
    if (view->role == ROLE_FOLLOWER && view->settled && fetch->has_lease &&
        fetch_is_in_clients_rack(fetch->request) &&
        partition_check_epoch(view, epoch) == KAFKA_NONE)
        return KAFKA_NONE;
    int16_t error = leader_error(view, epoch, fetch->has_lease);
    fetch->may_be_behind |= error == KAFKA_UNKNOWN_LEADER_EPOCH ||
                            (error == KAFKA_NOT_LEADER_OR_FOLLOWER && may_lead_next(view));
    return error;
}

/* For a position that this replica's log does not have. */
static int16_t range_error(struct fetch *fetch, const struct partition_view *view)
{
    if (view->role != ROLE_LEADER || fetch->request->freshness == FRESHNESS_DOUBTED)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    fetch->may_be_behind = true;
    return KAFKA_OFFSET_OUT_OF_RANGE;
}

static int8_t isolation_of(const struct fetch *fetch)
{
    return ((const struct fetch_request *)fetch->request->body)->isolation;
}

/* Also finds whether the client's log has gone another way than ours, which the reply tells it. */
static int16_t position_error(struct fetch *fetch, struct source *source,
                              const struct partition_view *view)
{
    const struct fetch_request_partition *asked = source->asked;
    if (asked->offset < view->bounds.start)
        return range_error(fetch, view);
    if (asked->last_fetched_epoch >= 0) {
        struct epoch_end end = partition_epoch_end(source->partition, asked->last_fetched_epoch);
        if (end.epoch < asked->last_fetched_epoch || end.offset < asked->offset) {
            int16_t error = range_error(fetch, view);
            if (end.epoch < 0 || error != KAFKA_OFFSET_OUT_OF_RANGE)
                return error;
            source->response->divergence = (struct fetch_divergence){end.epoch, end.offset};
            return KAFKA_NONE;
        }
    }
    if (asked->offset > view->bounds.end)
        return range_error(fetch, view);
    if (view->in_doubt && isolation_of(fetch) == READ_COMMITTED &&
        asked->offset >= view->last_stable)
        return damage_error(view);
    return KAFKA_NONE;
}

static int32_t preferred_replica(const struct request *request, const struct source *source,
                                 const struct partition_view *view)
{
    leat_bytes rack = ((const struct fetch_request *)request->body)->rack;
    if (rack.size == 0 || view->role != ROLE_LEADER || !view->replicated ||
        !request->broker->settings->fetch_from_followers ||
        source->asked->offset > view->high_watermark)
        return NO_NODE;
    /* A follower that lacks the offset would send the consumer straight back. */
    struct assignment assignment =
        partition_assignment_for(source->partition, source->asked->offset);
    struct node_list *nodes = catalog_nodes(request->broker->catalog);
    int32_t node = nearest_follower(&assignment, nodes, rack, (uint32_t)source->asked->index);
    node_list_release(nodes);
    return node;
}

static int16_t read_error(struct fetch *fetch, const struct source *source,
                          const struct partition_view *view, const leat_error *err)
{
    if (err->status == LEAT_OUT_OF_RANGE)
        return range_error(fetch, view);
    if (err->status == LEAT_CORRUPT)
        return damage_error(view);
    LOG_ERROR(fetch->request->broker->logger, "read %.*s-%d: %s", BYTES_ARG(source->topic->name),
              source->asked->index, err->message);
    return KAFKA_STORAGE_ERROR;
}

/* `view` is from before the read. */
static void list_aborted(struct fetch *fetch, struct source *source,
                         const struct partition_view *view)
{
    struct batch_header last = {0};
    bool transactional = false;
    for (leat_bytes rest = source->batches.bytes; rest.size > 0;) {
        batches_take(&rest, &last);
        transactional |= (last.attributes & BATCH_TRANSACTIONAL) != 0;
    }
    source->response->aborted.count = 0;
    if (!transactional)
        return;
    if (partition_aborted(source->partition, source->asked->offset, batch_next_offset(&last),
                          &fetch->abort_lists, &source->response->aborted) &&
        partition_view(source->partition).marker_purges == view->marker_purges)
        return;
    /* They were deleted or compacted during the read, so the list may not cover them. */
    log_batches_free(&source->batches);
    source->response->records = leat_str("");
    source->response->aborted.count = 0;
    fetch->must_reply = true;
}

static bool read_records(struct fetch *fetch, struct source *source,
                         const struct partition_view *view, size_t budget, bool cached_only)
{
    struct log_read read = {.offset = source->asked->offset,
                            .limit = readable_end(view, isolation_of(fetch)),
                            .max_bytes = MIN(budget, (size_t)MAX(source->asked->max_bytes, 0)),
                            .at_least_one = fetch->bytes == 0,
                            .cached_only = cached_only};
    struct log_batches batches;
    leat_error err;
    leat_status status = log_read(partition_log(source->partition), &read, &batches, &err);
    if (status == LEAT_AGAIN)
        return false;
    if (status != LEAT_OK)
        fail(fetch, source, read_error(fetch, source, view, &err));
    source->batches = batches;
    source->response->records = batches.bytes;
    if (isolation_of(fetch) == READ_COMMITTED)
        list_aborted(fetch, source, view);
    fetch->bytes += batches.bytes.size;
    fetch->must_reply |= batches.more;
    return true;
}

bool fetch_read_source(struct fetch *fetch, struct source *source, size_t budget, bool cached_only)
{
    struct fetch_response_partition *response = source->response;
    struct partition_view view = partition_view(source->partition);
    int64_t end = readable_end(&view, isolation_of(fetch));
    /* Bytes that await their commit are not in this read, and not to be told from later ones. */
    source->appended_bytes = end == view.bounds.end ? view.bounds.appended_bytes : 0;
    source->leader_epoch = view.leader_epoch;
    source->settled = view.settled;
    response->high_watermark = view.high_watermark;
    response->last_stable = view.last_stable;
    response->log_start = view.bounds.start;
    int16_t error = role_error(fetch, source, &view);
    if (error == KAFKA_NONE)
        error = position_error(fetch, source, &view);
    if (error != KAFKA_NONE) {
        fail(fetch, source, error);
        return true;
    }
    if (response->divergence.epoch < 0)
        response->preferred_replica = preferred_replica(fetch->request, source, &view);
    if (response->divergence.epoch >= 0 || response->preferred_replica != NO_NODE) {
        fetch->must_reply = true;
        return true;
    }
    return source->asked->offset >= end || read_records(fetch, source, &view, budget, cached_only);
}
