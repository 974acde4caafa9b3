#include "broker/replica/catch_up.h"

#include "broker/cluster/catalog.h"
#include "broker/replica/agreement.h"
#include "broker/replica/leader.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"

#define MAX_PIECE_BYTES ((size_t)1 << 20)
#define PIECES_IN_LANE 4
/* After this many the job lets consumers have the worker. */
#define PIECES_PER_JOB 256
/* How much of a pause counts towards the rate afterwards. */
#define BURST_US 50000
/* How soon a link that pauses sees that the rate has been raised. */
#define RECHECK_MS 250
#define COMPLAINT_MS 60000

/* A read that is planned under the partition's lock, and made without it. It keeps to one epoch. */
struct piece {
    uint32_t attempt;
    int32_t leader_epoch;
    struct epoch_start epoch;
    int64_t from;
    int64_t limit;
    int64_t log_end;
    struct log_batches batches;
};

static size_t piece_bytes(const struct replication *replication, bool urgent)
{
    size_t size = MIN(MAX_PIECE_BYTES, replication->queue_bytes / PIECES_IN_LANE);
    size_t tenth_of_rate = (size_t)catalog_catch_up_rate(replication->broker->catalog) / 10;
    return urgent ? size : MIN(size, tenth_of_rate);
}

/* False if there is nothing to read. */
static bool plan(struct partition *partition, struct feed *feed, struct piece *piece)
{
    struct log_outline log = outline_of(partition_log(partition));
    int64_t goal = feed->live ? feed->live_from : log.end;
    *piece = (struct piece){.attempt = feed->attempt,
                            .leader_epoch = partition->assignment.leader_epoch,
                            .epoch = outline_epoch_at(&log, feed->next),
                            .from = feed->next,
                            .log_end = log.end};
    piece->limit = MIN(goal, outline_epoch_end(&log, piece->epoch.epoch).offset);
    return piece->from < piece->limit;
}

static void send(struct partition *partition, struct feed *feed, leat_bytes batches, int64_t to,
                 int64_t append_ms)
{
    struct message message = leader_message(partition, feed, MESSAGE_PUSH);
    message.push.from = feed->next;
    message.push.high_watermark = partition->leader->isr.high_watermark;
    message.push.append_ms = MAX(append_ms, 0);
    message.batches = batches;
    data_lane_put(&feed->link->bulk, &message);
    feed->next = to;
}

static void send_filler(struct partition *partition, struct feed *feed, const struct piece *piece,
                        int64_t offset)
{
    const struct log_batches *batches = &piece->batches;
    struct filler filler = filler_at(offset, MAX(piece->epoch.epoch, 0));
    send(partition, feed, bytes_of(filler.bytes, sizeof filler.bytes), offset + 1,
         batches->times.count > 0 ? batches->times.items[0].append_ms
                                  : clock_wall_ms(partition->replication->broker->clock));
}

/* One message for each run of batches that share an append time. */
static void send_batches(struct partition *partition, struct feed *feed,
                         const struct log_batches *batches)
{
    const struct append_mark *mark = batches->times.items;
    const struct append_mark *last = mark + batches->times.count - 1;
    const uint8_t *run = batches->bytes.data;
    for (leat_bytes rest = batches->bytes; rest.size > 0;) {
        struct batch_header header;
        batches_take(&rest, &header);
        int64_t append_ms = mark->append_ms;
        while (rest.size > 0 && mark < last && mark[1].offset <= load_i64(rest.data))
            mark++;
        if (rest.size == 0 || mark->append_ms != append_ms) {
            send(partition, feed, bytes_of(run, (size_t)(rest.data - run)),
                 batch_next_offset(&header), append_ms);
            run = rest.data;
        }
    }
}

/* A copy learns where epochs start, and where the log ends, only from batches. */
static void send_piece(struct partition *partition, struct feed *feed, const struct piece *piece)
{
    leat_bytes bytes = piece->batches.bytes;
    bool starts_in_gap = bytes.size == 0 || load_i64(bytes.data) > piece->from;
    if (starts_in_gap && piece->from == piece->epoch.offset)
        send_filler(partition, feed, piece, piece->from);
    if (bytes.size > 0)
        send_batches(partition, feed, &piece->batches);
    else if (feed->next < piece->limit)
        send_filler(partition, feed, piece, piece->limit - 1);
}

/* Links wait in the order in which they were charged, so none starves. A rise of the rate cancels
 * what was owed, which is at most a piece for each link. */
static void charge(struct catch_up *catch_up, struct partition *partition, struct feed *feed,
                   uint64_t size)
{
    struct replication *replication = catch_up->link->replication;
    uint64_t appended = log_bounds(partition_log(partition)).appended_bytes - feed->appended_bytes;
    uint64_t free_bytes = MIN(size, appended);
    feed->appended_bytes += free_bytes;
    int64_t rate = catch_up->rate = catalog_catch_up_rate(replication->broker->catalog);
    if (atomic_exchange(&replication->throttle_rate, rate) < rate)
        replication->throttle_us = INT64_MIN;
    int64_t cost_us = (int64_t)((size - free_bytes) * 1000000 / (uint64_t)rate);
    int64_t earliest_us = clock_now_us(replication->broker->clock) - BURST_US;
    int64_t paid_us = replication->throttle_us;
    do
        catch_up->resume_us = MAX(paid_us, earliest_us) + cost_us;
    while (!atomic_compare_exchange_weak(&replication->throttle_us, &paid_us, catch_up->resume_us));
}

/* What has been appended since the plan is little, so the follower can keep the live stream in
 * memory until it has that too. */
static void join_if_close(struct partition *partition, struct feed *feed, const struct piece *piece)
{
    if (feed->live || feed->next < piece->log_end)
        return;
    feed->live = true;
    feed->live_from = log_bounds(partition_log(partition)).end;
    leader_review(partition, feed->link);
}

static void stall(struct catch_up *catch_up, struct partition *partition, struct feed *feed,
                  const leat_error *cause)
{
    struct replication *replication = catch_up->link->replication;
    feed->stalled = true;
    replication_tick_soon(partition);
    int64_t now_ms = clock_now_ms(replication->broker->clock);
    if (now_ms - COMPLAINT_MS < catch_up->complained_ms)
        return;
    catch_up->complained_ms = now_ms;
    LOG_WARNING(replication->broker->logger, "node %d cannot catch up with %s for now: %s",
                feed->link->node, replication_name(replication, partition).text, cause->message);
}

/* Anything may have happened during the read. The bytes are this leader's only if it still leads.
 */
static void finish(struct catch_up *catch_up, struct partition *partition,
                   const struct piece *piece, const leat_error *failure, bool urgent)
{
    struct feed *feed = leader_feed(partition, catch_up->link);
    if (feed == NULL || partition->assignment.leader_epoch != piece->leader_epoch)
        return;
    feed->queued = false;
    struct log_outline log = outline_of(partition_log(partition));
    if (!feed->agreed || feed->attempt != piece->attempt || feed->next != piece->from ||
        (feed->live && feed->next >= feed->live_from)) {
        /* The follower has started over. */
    } else if (agreement_has_outrun(&log, feed->next, feed->purged_end)) {
        leader_restart(partition, feed);
    } else if (failure != NULL) {
        stall(catch_up, partition, feed, failure);
    } else {
        size_t size = piece->batches.bytes.size;
        if (piece->from < piece->limit)
            send_piece(partition, feed, piece);
        catch_up->link->replication->figures.caught_up_bytes += size;
        if (!urgent)
            charge(catch_up, partition, feed, size);
        join_if_close(partition, feed, piece);
    }
    leader_queue(partition, feed);
}

static void serve(struct catch_up *catch_up, struct partition *partition, bool urgent)
{
    struct piece piece = {.leader_epoch = -1};
    struct log *log = partition_lock(partition);
    struct feed *feed = leader_feed(partition, catch_up->link);
    bool must_read = feed != NULL && plan(partition, feed, &piece) && feed->agreed;
    log_unlock(log);

    struct log_read read = {.offset = piece.from,
                            .limit = piece.limit,
                            .max_bytes = piece_bytes(catch_up->link->replication, urgent),
                            .at_least_one = true,
                            .with_times = true};
    leat_error err;
    leat_status status = must_read ? log_read(log, &read, &piece.batches, &err) : LEAT_OK;

    log_lock(log);
    finish(catch_up, partition, &piece, status == LEAT_OK ? NULL : &err, urgent);
    log_unlock(log);
    log_batches_free(&piece.batches);
}

static bool lane_has_room(struct link *link)
{
    return data_lane_unsent_bytes(&link->bulk) <
           PIECES_IN_LANE * piece_bytes(link->replication, true);
}

static int64_t throttled_for_us(const struct catch_up *catch_up)
{
    const struct broker *broker = catch_up->link->replication->broker;
    if (catalog_catch_up_rate(broker->catalog) > catch_up->rate)
        return 0;
    return catch_up->resume_us - clock_now_us(broker->clock);
}

static bool step(struct job *job)
{
    struct catch_up *catch_up = CONTAINER_OF(job, struct catch_up, job);
    struct partition *partition = NULL;
    bool urgent = false;
    if (!*catch_up->start.halted && catch_up->pieces++ < PIECES_PER_JOB &&
        lane_has_room(catch_up->link)) {
        partition = agenda_take(&catch_up->urgent);
        urgent = partition != NULL;
        if (!urgent && throttled_for_us(catch_up) <= 0)
            partition = agenda_take(&catch_up->throttled);
    }
    if (partition == NULL) {
        bell_ring(&catch_up->finished);
        return false;
    }
    serve(catch_up, partition, urgent);
    partition_release(partition);
    return true;
}

static void on_timer(void *context)
{
    catch_up_go_on(context);
}

void catch_up_go_on(struct catch_up *catch_up)
{
    struct link *link = catch_up->link;
    if (catch_up->running || *catch_up->start.halted || !lane_has_room(link))
        return;
    bool urgent = agenda_size(&catch_up->urgent) > 0;
    if (!urgent && agenda_size(&catch_up->throttled) == 0)
        return;
    int64_t delay_us = urgent ? 0 : throttled_for_us(catch_up);
    if (delay_us > 0) {
        if (catch_up->timer == NULL)
            catch_up->timer = timer_new(link->shard->loop, on_timer, catch_up);
        timer_start(catch_up->timer, MIN((delay_us + 999) / 1000, RECHECK_MS));
        return;
    }
    catch_up->running = true;
    catch_up->pieces = 0;
    workers_submit(link->replication->broker->options.read_workers, &catch_up->job);
}

static void on_start(struct bell *bell)
{
    catch_up_go_on(CONTAINER_OF(bell, struct catch_up, start));
}

static void on_finished(struct bell *bell)
{
    struct catch_up *catch_up = CONTAINER_OF(bell, struct catch_up, finished);
    catch_up->running = false;
    catch_up_go_on(catch_up);
}

void catch_up_add(struct catch_up *catch_up, struct partition *partition, bool urgent)
{
    if (agenda_add(urgent ? &catch_up->urgent : &catch_up->throttled, partition))
        bell_ring(&catch_up->start);
}

void catch_up_init(struct catch_up *catch_up, struct link *link)
{
    const atomic_bool *halted = &link->replication->broker->halted;
    *catch_up = (struct catch_up){
        .link = link, .job.step = step, .resume_us = INT64_MIN / 2, .complained_ms = INT64_MIN};
    agenda_init(&catch_up->urgent);
    agenda_init(&catch_up->throttled);
    bell_init(&catch_up->start, link->shard->loop, halted, on_start);
    bell_init(&catch_up->finished, link->shard->loop, halted, on_finished);
}

void catch_up_destroy(struct catch_up *catch_up)
{
    agenda_destroy(&catch_up->urgent);
    agenda_destroy(&catch_up->throttled);
    timer_free(catch_up->timer);
}
