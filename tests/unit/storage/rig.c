#include "tests/unit/storage/rig.h"

#include "common/wire/marker.h"
#include "common/wire/record.h"

#include <stdlib.h>

static const struct log_id id = {{{1, 2, 3}}, 7};

static void keep_message(void *context, leat_log_level level, const char *line)
{
    (void)level;
    buffer_format(context, "%s\n", line);
}

bool rig_has_logged(const struct rig *rig, const char *text)
{
    return rig->messages.size > 0 && strstr((const char *)rig->messages.data, text) != NULL;
}

static void save_nothing(struct log *log, struct buffer *out)
{
    (void)log, (void)out;
}

static void restore_nothing(struct log *log, struct reader *in)
{
    (void)log, (void)in;
}

static void replay_nothing(struct log *log, const uint8_t *batch, const struct batch_header *header,
                           int64_t append_ms)
{
    (void)batch;
    (void)log, (void)header, (void)append_ms;
}

static void ignore_log(struct log *log)
{
    (void)log;
}

static void ignore_cut(struct log *log, int64_t end, bool wholly)
{
    (void)log, (void)end, (void)wholly;
}

static void keep_damage(void *context, struct log *log, int64_t from, int64_t to)
{
    (void)log;
    ((struct rig *)context)->damaged = (struct offsets){from, to};
}

bool rig_no_producers(struct log *log, const struct batch_header *header)
{
    (void)log, (void)header;
    return false;
}

static void ignore(void *context)
{
    (void)context;
}

static void fail_test(void *context, const leat_error *cause)
{
    const struct rig *rig = context;
    if (!rig->disk->stopped)
        ck_abort_msg("the store failed: %s", cause->message);
}

static enum topic_fate all_live(void *context, struct uuid topic)
{
    (void)context, (void)topic;
    return TOPIC_LIVE;
}

leat_status rig_start(struct rig *rig)
{
    LEAT_TRY(store_open(&rig->options, &rig->store, &rig->err));
    rig->log = store_log(rig->store, id);
    rig->epoch++;
    return store_reconcile(rig->store, all_live, NULL, &rig->err);
}

struct rig *rig_new(uint64_t seed)
{
    struct rig *rig = NEW(struct rig);
    schedule_init(&rig->schedule, seed);
    rig->rng.state = ~seed;
    rig->disk = disk_new(seed);
    rig->workers = sim_workers_new(&rig->schedule, 4, 100);
    rig->logger = (struct logger){keep_message, &rig->messages, LEAT_LOG_INFO};
    rig->options = (struct store_options){.fs = &rig->disk->fs,
                                          .clock = &rig->schedule.clock,
                                          .workers = rig->workers,
                                          .logger = &rig->logger,
                                          .hooks = {.context = rig,
                                                    .save = save_nothing,
                                                    .restore = restore_nothing,
                                                    .replay = replay_nothing,
                                                    .advanced = ignore_log,
                                                    .release = ignore_log,
                                                    .truncated = ignore_cut,
                                                    .damaged = keep_damage,
                                                    .unblocked = ignore,
                                                    .failed = fail_test},
                                          .journal_bytes = 256 << 10,
                                          .bypass_bytes = 16 << 10,
                                          .unsynced_bytes = 1 << 20,
                                          .checkpoint_interval_ms = 1000,
                                          .reserve_bytes = 64 << 10,
                                          .max_open_files = 3};
    rig->policy = (struct log_policy){.segment_ms = INT64_MAX,
                                      .segment_bytes = 1 << 20,
                                      .index_interval_bytes = 4096,
                                      .durable = true};
    ck_assert_ok(rig_start(rig), &rig->err);
    return rig;
}

void rig_stop(struct rig *rig, enum ending ending)
{
    store_halt(rig->store);
    workers_drain(rig->workers);
    if (ending == CLEAN_STOP)
        ck_assert_ok(store_flush(rig->store, &rig->err), &rig->err);
    log_release(rig->log);
    store_free(rig->store);
    rig->store = NULL;
    if (ending == POWER_CUT)
        disk_cut_power(rig->disk);
    else
        disk_restart_process(rig->disk);
}

void rig_restart(struct rig *rig, enum ending ending)
{
    rig_stop(rig, ending);
    ck_assert_ok(rig_start(rig), &rig->err);
}

void rig_free(struct rig *rig)
{
    if (rig->store != NULL)
        rig_stop(rig, PROCESS_KILLED);
    sim_workers_free(rig->workers);
    disk_free(rig->disk);
    schedule_free(&rig->schedule);
    buffer_free(&rig->messages);
    free(rig->model.items);
    free(rig);
}

void rig_settle(struct rig *rig)
{
    store_commit(rig->store);
    workers_drain(rig->workers);
}

void rig_checkpoint(struct rig *rig)
{
    rig_settle(rig);
    rig->schedule.now_us += rig->options.checkpoint_interval_ms * 1000;
    store_tick(rig->store);
    rig_settle(rig);
}

struct log_bounds rig_bounds(struct rig *rig)
{
    log_lock(rig->log);
    struct log_bounds bounds = log_bounds(rig->log);
    log_unlock(rig->log);
    return bounds;
}

int64_t rig_now_ms(const struct rig *rig)
{
    return clock_wall_ms(&rig->schedule.clock);
}

static leat_bytes value_of(const struct sample *sample, struct buffer *out)
{
    if (sample->value_bytes < 0)
        return leat_str(NULL);
    out->size = 0;
    uint8_t *bytes = buffer_extend(out, (size_t)sample->value_bytes);
    struct rng rng = {(uint64_t)sample->offset};
    for (size_t i = 0; i < out->size; i++)
        bytes[i] = (uint8_t)rng_next(&rng);
    return buffer_bytes(out);
}

static leat_bytes key_of(const struct sample *sample)
{
    return sample->key == NO_KEY ? leat_str(NULL) : bytes_of(&sample->key, sizeof sample->key);
}

static void encode(struct rig *rig, struct sample *batch, size_t count, struct batch_header *header,
                   struct buffer *out)
{
    *header = (struct batch_header){
        .leader_epoch = rig->epoch,
        .attributes = (uint16_t)(rig->codec | (rig->stamps_time ? BATCH_APPEND_TIME : 0) |
                                 (rig->transactor != 0 ? BATCH_TRANSACTIONAL : 0)),
        .last_offset_delta = (int32_t)count - 1,
        .base_time_ms = batch[0].time_ms,
        .max_time_ms = -1,
        .producer_id = rig->transactor != 0 ? rig->transactor : -1,
        .base_sequence = (int32_t)rig->model.count,
        .count = (int32_t)count};
    struct buffer records = {0};
    struct buffer value = {0};
    for (size_t i = 0; i < count; i++) {
        batch[i].offset = (int64_t)rig->model.count;
        *VECTOR_PUSH(&rig->model) = batch[i];
        header->max_time_ms = MAX(header->max_time_ms, batch[i].time_ms);
        record_write(&records,
                     &(struct record){.time_delta_ms = batch[i].time_ms - header->base_time_ms,
                                      .offset_delta = (int32_t)i,
                                      .key = key_of(&batch[i]),
                                      .value = value_of(&batch[i], &value)});
    }
    for (size_t i = 0; i < count && rig->stamps_time; i++)
        rig->model.items[batch[i].offset].time_ms = header->max_time_ms;
    struct compressor compressor = {0};
    batch_build(out, header, buffer_bytes(&records), &compressor, COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&compressor);
    buffer_free(&records);
    buffer_free(&value);
}

static leat_status append(struct rig *rig, uint8_t *batch, struct batch_header *header)
{
    leat_status status = LEAT_AGAIN;
    for (int attempt = 0; status == LEAT_AGAIN && attempt < 3; attempt++) {
        if (attempt > 0)
            rig_settle(rig);
        log_lock(rig->log);
        status = log_append(rig->log, &rig->policy, batch, header, rig_now_ms(rig), &rig->err);
        log_unlock(rig->log);
    }
    return status;
}

void rig_append_marker(struct rig *rig, bool commit)
{
    struct sample sample = {(int64_t)rig->model.count, (int64_t)rig->model.count, MARKER_KEY, 0};
    struct buffer bytes = {0};
    struct marker marker = {.producer_id = rig->transactor, .commit = commit};
    if (rig->marker_horizon_ms != 0)
        sample.time_ms = rig->marker_horizon_ms;
    struct batch_header header = marker_build(&marker, sample.time_ms, &bytes);
    header.leader_epoch = rig->epoch;
    header.attributes |= rig->marker_horizon_ms != 0 ? BATCH_DELETE_HORIZON : 0;
    batch_write_header(bytes.data, &header);
    *VECTOR_PUSH(&rig->model) = sample;
    ck_assert_ok(append(rig, bytes.data, &header), &rig->err);
    buffer_free(&bytes);
}

leat_status rig_try_append(struct rig *rig, struct sample *batch, size_t count)
{
    struct buffer bytes = {0};
    struct batch_header header;
    encode(rig, batch, count, &header, &bytes);
    leat_status status = append(rig, bytes.data, &header);
    buffer_free(&bytes);
    if (status == LEAT_OK)
        ck_assert_int_eq(header.base_offset, batch[0].offset);
    else
        rig->model.count -= count;
    return status;
}

void rig_append(struct rig *rig, struct sample *batch, size_t count)
{
    ck_assert_ok(rig_try_append(rig, batch, count), &rig->err);
}

void rig_append_drawn(struct rig *rig, size_t max_count, int32_t max_bytes, int32_t keys)
{
    struct sample batch[64];
    size_t count = 1 + rng_below(&rig->rng, MIN(max_count, COUNT_OF(batch)));
    for (size_t i = 0; i < count; i++) {
        batch[i].time_ms = (int64_t)(rig->model.count + rng_below(&rig->rng, 300));
        batch[i].key = keys == 0 ? NO_KEY : (int32_t)rng_below(&rig->rng, (uint64_t)keys);
        batch[i].value_bytes =
            rng_one_in(&rig->rng, 8) ? -1 : (int32_t)rng_below(&rig->rng, (uint64_t)max_bytes);
    }
    rig_append(rig, batch, count);
}

static bool same(leat_bytes a, leat_bytes b)
{
    return (a.data == NULL) == (b.data == NULL) && bytes_equal(a, b);
}

void rig_decode(struct rig *rig, leat_bytes batches, samples *out)
{
    struct compressor compressor = {0};
    struct buffer plain = {0};
    struct buffer value = {0};
    while (batches.size > 0) {
        struct batch_header header;
        leat_bytes records;
        ck_assert_ok(batch_read_header(batches, &header, &rig->err), &rig->err);
        ck_assert(header.size <= batches.size && batch_crc_matches(batches.data, &header));
        ck_assert_ok(batch_records(batches.data, &header, &compressor, INT32_MAX, &plain, &records,
                                   &rig->err),
                     &rig->err);
        for (int32_t i = 0; i < header.count; i++) {
            struct record record;
            bool whole = record_read(&records, &record);
            size_t offset = whole ? (size_t)(header.base_offset + record.offset_delta) : SIZE_MAX;
            const struct sample *sample =
                offset < rig->model.count ? &rig->model.items[offset] : NULL;
            struct marker marker;
            /* Check logs every assertion that passes, which is too slow for each record. */
            if (sample == NULL || record_time_ms(&header, &record) != sample->time_ms ||
                (sample->key == MARKER_KEY ? !marker_read(batches.data, &header, &marker)
                                           : !same(record.key, key_of(sample)) ||
                                                 !same(record.value, value_of(sample, &value))))
                ck_abort_msg("the record at offset %zu is not the one that was appended", offset);
            *VECTOR_PUSH(out) = *sample;
        }
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    compressor_free(&compressor);
    buffer_free(&plain);
    buffer_free(&value);
}

static int64_t end_of(struct rig *rig, leat_bytes batches)
{
    struct batch_header header = {0};
    for (size_t at = 0; at < batches.size; at += header.size)
        ck_assert_ok(
            batch_read_header(bytes_of(batches.data + at, batches.size - at), &header, &rig->err),
            &rig->err);
    return batch_next_offset(&header);
}

samples rig_read_all(struct rig *rig, size_t *unreadable)
{
    struct log_bounds bounds = rig_bounds(rig);
    struct log_read read = {
        .offset = bounds.start, .limit = bounds.durable_end, .at_least_one = true};
    samples all = {0};
    while (read.offset < read.limit) {
        read.max_bytes = rng_below(&rig->rng, 100000);
        struct log_batches batches;
        leat_status status = log_read(rig->log, &read, &batches, &rig->err);
        if (status == LEAT_CORRUPT && unreadable != NULL) {
            ++*unreadable;
            read.offset++;
            continue;
        }
        ck_assert_ok(status, &rig->err);
        ck_assert_msg(batches.bytes.size > 0, "a consumer would be stuck at %lld",
                      (long long)read.offset);
        rig_decode(rig, batches.bytes, &all);
        read.offset = end_of(rig, batches.bytes);
        log_batches_free(&batches);
    }
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (kept > 0 && all.items[i].offset <= all.items[kept - 1].offset)
            ck_abort_msg("offset %lld is out of order", (long long)all.items[i].offset);
        if (all.items[i].offset >= bounds.start)
            all.items[kept++] = all.items[i];
    }
    all.count = kept;
    return all;
}

void rig_assert_holds_all_from(struct rig *rig, int64_t start)
{
    ck_assert_int_eq(rig_bounds(rig).start, start);
    samples all = rig_read_all(rig, NULL);
    ck_assert_uint_eq(all.count, rig->model.count - (size_t)start);
    free(all.items);
}
