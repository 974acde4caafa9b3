/* A replica's log against a model: copies, cuts, resets, trims, compaction and repairs, with jobs
 * left half done and a crash in any disk operation. Each batch has a serial number in its producer
 * id, so a record that comes back after a cut is told from the one that took its offset. */
#include "common/wire/record.h"
#include "storage/cleaner.h"
#include "storage/segment.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

#define NONE (-1)
#define KEYS 12

struct made {
    struct buffer bytes;
    struct batch_header header;
    int64_t previous; /* The batch that it followed, by serial number. */
    int32_t key;
};

/* What the log held after some step. */
struct state {
    int64_t start;
    int64_t end;
    int64_t last; /* A serial number. It may have been trimmed. */
    bool is_cut;
};

/* The log's owner keeps the serial numbers that the hooks have told it of. */
struct noted {
    int64_t serial;
    int64_t end;
};
typedef VECTOR(struct noted) notes;

struct story {
    struct rig *rig;
    VECTOR(struct made) batches;
    VECTOR(struct state) states; /* A crash may go back to the first, and no further. */
    struct cleaner *cleaner;
    bool compacts;
    int64_t watermark; /* Compaction stays below it, and cuts above. */
    bool may_be_damaged;
    uint64_t seed;
};

#define EXPECT(story, condition)                                                            \
    ((condition)                                                                            \
         ? (void)0                                                                          \
         : (void)ck_abort_msg("LEAT_SEED=%llu: %s (%s)", (unsigned long long)(story)->seed, \
                              #condition, (story)->rig->err.message))

static void on_replay(struct log *log, const uint8_t *batch, const struct batch_header *header,
                      int64_t append_ms)
{
    (void)batch;
    (void)append_ms;
    *VECTOR_PUSH((notes *)log_owner(log)) =
        (struct noted){header->producer_id, batch_next_offset(header)};
}

static void on_truncated(struct log *log, int64_t end, bool wholly)
{
    notes *owner = log_owner(log);
    while (owner->count > 0 && (wholly || owner->items[owner->count - 1].end > end))
        owner->count--;
}

static void on_save(struct log *log, struct buffer *out)
{
    const notes *owner = log_owner(log);
    for (size_t i = 0; i < owner->count; i++) {
        buffer_i64(out, owner->items[i].serial);
        buffer_i64(out, owner->items[i].end);
    }
}

static void on_restore(struct log *log, struct reader *in)
{
    while (in->left > 0) {
        struct noted *noted = VECTOR_PUSH((notes *)log_owner(log));
        noted->serial = reader_i64(in, "serial");
        noted->end = reader_i64(in, "end");
    }
}

static void on_release(struct log *log)
{
    free(((notes *)log_owner(log))->items);
}

static int64_t draw(struct story *story, int64_t from, int64_t up_to)
{
    return from + (int64_t)rng_below(&story->rig->rng, (uint64_t)(up_to - from) + 1);
}

static struct state now(const struct story *story)
{
    return story->states.items[story->states.count - 1];
}

static int64_t end_of(const struct story *story, int64_t serial)
{
    return serial == NONE ? 0 : batch_next_offset(&story->batches.items[serial].header);
}

static int64_t last_within(const struct story *story, int64_t serial, int64_t end)
{
    while (end_of(story, serial) > end)
        serial = story->batches.items[serial].previous;
    return serial;
}

static bool crashed(const struct story *story)
{
    return story->rig->disk->stopped;
}

static void make_batch(struct story *story, int64_t offset, int32_t count)
{
    struct made made = {.header = {.base_offset = offset,
                                   .leader_epoch = story->rig->epoch,
                                   .last_offset_delta = count - 1,
                                   .producer_id = (int64_t)story->batches.count,
                                   .count = count},
                        .previous = now(story).last,
                        .key = (int32_t)draw(story, 0, KEYS - 1)};
    struct buffer value = {0};
    buffer_zeros(&value, (size_t)draw(story, 1, draw(story, 0, 25) == 0 ? 20000 : 100));
    memset(value.data, (int)story->batches.count, value.size);
    struct buffer records = {0};
    for (int32_t i = 0; i < count; i++)
        record_write(&records, &(struct record){.offset_delta = i,
                                                .key = bytes_of(&made.key, sizeof made.key),
                                                .value = buffer_bytes(&value)});
    batch_build(&made.bytes, &made.header, buffer_bytes(&records), &(struct compressor){0}, 0);
    buffer_free(&records);
    buffer_free(&value);
    *VECTOR_PUSH(&story->batches) = made;
}

static void copy(struct story *story)
{
    struct rig *rig = story->rig;
    struct state state = now(story);
    int64_t offset = state.end + (draw(story, 0, 12) == 0 ? draw(story, 1, 40) : 0);
    int32_t count = (int32_t)draw(story, 1, 3);
    if (state.is_cut && state.last == NONE && state.end > 0 && draw(story, 0, 1) == 0)
        offset = state.end - 1, count = 3;
    make_batch(story, offset, count);
    const struct made *made = &story->batches.items[story->batches.count - 1];
    log_lock(rig->log);
    leat_status status = log_append_copy(rig->log, &rig->policy, made->bytes.data, &made->header,
                                         rig_now_ms(rig) + draw(story, -300, 300), &rig->err);
    if (status == LEAT_OK)
        on_replay(rig->log, NULL, &made->header, 0);
    log_unlock(rig->log);
    EXPECT(story, status == LEAT_OK || status == LEAT_AGAIN || crashed(story));
    if (status != LEAT_AGAIN)
        *VECTOR_PUSH(&story->states) =
            (struct state){state.start, offset + count, made->header.producer_id, false};
}

static void truncate_log(struct story *story)
{
    struct rig *rig = story->rig;
    struct state state = now(story);
    int64_t lowest = story->compacts ? story->watermark : 0;
    int64_t depth = draw(story, 0, 5) == 0 ? state.end : 12;
    int64_t end = draw(story, MAX(lowest, state.end - depth), state.end);
    leat_status status = LEAT_AGAIN;
    for (int steps = 0; status == LEAT_AGAIN && !crashed(story); steps++) {
        EXPECT(story, steps == 0 || sim_workers_step(rig->workers));
        log_lock(rig->log);
        status = log_truncate(rig->log, end, &rig->err);
        log_unlock(rig->log);
    }
    EXPECT(story, status == LEAT_OK || crashed(story));
    if (status != LEAT_OK || end == state.end)
        return;
    state.start = MIN(state.start, end);
    state.end = MAX(state.start, end_of(story, last_within(story, state.last, end)));
    state.last = last_within(story, state.last, state.end);
    state.is_cut = true;
    *VECTOR_PUSH(&story->states) = state;
    story->watermark = MIN(story->watermark, state.end);
    rig->epoch++;
    struct log_bounds bounds = rig_bounds(rig);
    EXPECT(story, bounds.end == state.end && bounds.cutting);
}

static void reset(struct story *story, int64_t offset)
{
    struct rig *rig = story->rig;
    log_lock(rig->log);
    EXPECT(story, log_reset(rig->log, offset, &rig->err) == LEAT_OK);
    EXPECT(story, log_last_epoch(rig->log) == -1 && log_size_bytes(rig->log) == 0);
    log_unlock(rig->log);
    *VECTOR_PUSH(&story->states) = (struct state){offset, offset, NONE, true};
    story->watermark = offset;
}

static void trim(struct story *story)
{
    struct state state = now(story);
    state.start = draw(story, state.start, MAX(state.start, rig_bounds(story->rig).durable_end));
    state.is_cut = false;
    log_lock(story->rig->log);
    log_trim(story->rig->log, state.start);
    log_unlock(story->rig->log);
    *VECTOR_PUSH(&story->states) = state;
}

static void end_cleaning(struct story *story)
{
    cleaner_free(story->cleaner);
    story->cleaner = NULL;
}

static void clean(struct story *story)
{
    struct rig *rig = story->rig;
    int64_t durable_end = rig_bounds(rig).durable_end;
    int64_t last =
        last_within(story, now(story).last, durable_end - draw(story, 0, MIN(durable_end, 20)));
    story->watermark = MAX(story->watermark, end_of(story, last));
    if (story->cleaner == NULL)
        story->cleaner =
            cleaner_new(rig->log, &(struct cleaner_policy){.now_ms = rig_now_ms(rig),
                                                           .bound = story->watermark,
                                                           .max_lag_ms = 2000,
                                                           .merge_span_ms = INT64_MAX,
                                                           .memory_bytes = 1 << 20,
                                                           .segment_bytes = 8000,
                                                           .index_interval_bytes = 400,
                                                           .may_be_retried = rig_no_producers});
    for (int64_t steps = draw(story, 1, 8); steps > 0 && story->cleaner != NULL; steps--) {
        leat_status status = cleaner_step(story->cleaner, &rig->err);
        EXPECT(story, status == LEAT_OK || status == LEAT_END || crashed(story));
        if (status != LEAT_OK)
            end_cleaning(story);
    }
}

static void put_batches(const struct story *story, int64_t serial, struct offsets range,
                        struct buffer *out)
{
    if (end_of(story, serial) <= range.from)
        return;
    const struct made *made = &story->batches.items[serial];
    put_batches(story, made->previous, range, out);
    if (made->header.base_offset < range.to)
        buffer_put(out, made->bytes.data, made->bytes.size);
}

/* Repairs all that the scrub finds, at times only a part of it at once. */
static void heal(struct story *story)
{
    struct rig *rig = story->rig;
    for (int repairs = 0; !crashed(story); repairs++) {
        int64_t offset = rig_bounds(rig).start;
        rig->damaged = (struct offsets){0};
        leat_status status = LEAT_OK;
        while (rig->damaged.to == 0 && (status == LEAT_OK || status == LEAT_CORRUPT))
            status = log_scrub(rig->log, &offset, &(int64_t){INT64_MAX}, &rig->err);
        if (status == LEAT_END || crashed(story))
            return;
        EXPECT(story, status == LEAT_CORRUPT && repairs < 100);
        struct offsets range = rig->damaged;
        if (draw(story, 0, 2) == 0) {
            range.from = draw(story, range.from, range.to - 1);
            range.to = draw(story, range.from + 1, range.to);
        }
        struct buffer batches = {0};
        put_batches(story, now(story).last, range, &batches);
        status = log_repair(rig->log, range.from, range.to, buffer_bytes(&batches), &rig->err);
        buffer_free(&batches);
        EXPECT(story, status == LEAT_OK || crashed(story));
    }
}

static void damage(struct story *story)
{
    struct rig *rig = story->rig;
    disk_files files = disk_find(rig->disk, ".log");
    for (int64_t flips = draw(story, 1, 3); flips > 0 && files.count > 0; flips--) {
        const struct disk_file *file = &files.items[draw(story, 0, (int64_t)files.count - 1)];
        if (file->size > SEGMENT_HEADER_BYTES)
            disk_flip_bit(rig->disk, file->path,
                          (uint64_t)draw(story, SEGMENT_HEADER_BYTES, (int64_t)file->size - 1),
                          (unsigned)draw(story, 0, 7));
    }
    disk_files_free(&files);
    story->may_be_damaged = true;
    heal(story);
}

typedef VECTOR(struct batch_header) headers;

static void read_headers(struct story *story, int64_t start, headers *found)
{
    struct rig *rig = story->rig;
    struct log_read read = {.offset = start, .limit = INT64_MAX, .at_least_one = true};
    while (read.offset < now(story).end) {
        read.max_bytes = (size_t)draw(story, 0, 30000);
        struct log_batches batches;
        EXPECT(story, log_read(rig->log, &read, &batches, &rig->err) == LEAT_OK);
        EXPECT(story, batches.bytes.size > 0);
        for (leat_bytes left = batches.bytes; left.size > 0;) {
            struct batch_header *header = VECTOR_PUSH(found);
            EXPECT(story, batch_read_header(left, header, NULL) == LEAT_OK);
            EXPECT(story, batch_crc_matches(left.data, header));
            read.offset = batch_next_offset(header);
            left = bytes_of(left.data + header->size, left.size - header->size);
        }
        log_batches_free(&batches);
    }
}

/* From the end back. Only compaction may have changed a batch, or removed one whose key recurs. */
static void compare(struct story *story)
{
    int64_t start = now(story).start;
    headers found = {0};
    read_headers(story, start, &found);
    bool recurs[KEYS] = {0};
    for (int64_t serial = now(story).last; end_of(story, serial) > start;) {
        const struct made *made = &story->batches.items[serial];
        const struct batch_header *got = found.count > 0 ? &found.items[found.count - 1] : NULL;
        bool replaced = story->compacts && recurs[made->key];
        if (got != NULL && got->producer_id == serial) {
            EXPECT(story, got->base_offset == made->header.base_offset &&
                              got->leader_epoch == made->header.leader_epoch);
            EXPECT(story,
                   story->compacts ? got->count > 0 || replaced : got->crc == made->header.crc);
            found.count--;
        } else {
            EXPECT(story, replaced);
        }
        recurs[made->key] = true;
        serial = made->previous;
    }
    EXPECT(story, found.count == 0);
    free(found.items);
}

static void compare_epochs(struct story *story)
{
    const struct epoch_start *epochs = NULL;
    size_t count = log_epochs(story->rig->log, &epochs);
    for (int64_t serial = now(story).last; end_of(story, serial) > now(story).start;) {
        const struct made *made = &story->batches.items[serial];
        while (count > 0 && epochs[count - 1].offset >= end_of(story, serial))
            count--;
        EXPECT(story, count > 0 && epochs[count - 1].epoch == made->header.leader_epoch);
        serial = made->previous;
    }
}

/* Forgets the states that the bounds say a crash can no longer go back to. */
static void note_durable(struct story *story)
{
    struct log_bounds bounds = rig_bounds(story->rig);
    EXPECT(story, bounds.end == now(story).end && bounds.durable_end <= bounds.end);
    size_t at = story->states.count - 1;
    for (; at > 0 && !story->states.items[at].is_cut; at--)
        if (story->rig->policy.durable && story->states.items[at].end <= bounds.durable_end &&
            story->states.items[at].start <= bounds.start)
            break;
    if (bounds.cutting)
        return;
    story->states.count -= at;
    memmove(story->states.items, story->states.items + at,
            story->states.count * sizeof(struct state));
}

/* An unjournalled log may also have lost its end, or a trim that came before appends which it has.
 */
static bool is_as(const struct story *story, struct state got, struct state state)
{
    if (story->rig->policy.durable)
        return got.start == state.start && got.end == state.end && got.last == state.last;
    return got.start <= state.start && got.end <= state.end &&
           (got.end == got.start || got.last == last_within(story, state.last, got.end));
}

static void arm_crash(struct story *story, int64_t most_operations)
{
    struct disk *disk = story->rig->disk;
    disk->faults.crash_at = disk->counts.operations + (uint64_t)draw(story, 1, most_operations);
}

static void recover(struct story *story)
{
    struct rig *rig = story->rig;
    end_cleaning(story);
    rig_stop(rig, draw(story, 0, 3) == 0 ? PROCESS_KILLED : POWER_CUT);
    for (arm_crash(story, 60); rig_start(rig) != LEAT_OK || crashed(story); arm_crash(story, 200)) {
        EXPECT(story, crashed(story));
        if (rig->store != NULL)
            rig_stop(rig, POWER_CUT);
        else
            disk_cut_power(rig->disk);
    }
    rig->disk->faults.crash_at = 0;

    struct log_bounds bounds = rig_bounds(rig);
    const notes *owner = log_owner(rig->log);
    struct state got = {bounds.start, bounds.end,
                        owner->count == 0 ? NONE : owner->items[owner->count - 1].serial, false};
    bool known = false;
    for (size_t i = 0; i < story->states.count; i++)
        known |= is_as(story, got, story->states.items[i]);
    EXPECT(story, known);
    story->states.count = 0;
    *VECTOR_PUSH(&story->states) = got;
    story->watermark = got.end;
    if (story->may_be_damaged)
        heal(story);
    compare(story);
    compare_epochs(story);
}

static void take_a_step(struct story *story)
{
    struct rig *rig = story->rig;
    int64_t choice = draw(story, 0, 199);
    if (choice < 110) {
        copy(story);
    } else if (choice < 155) {
        store_commit(rig->store);
        for (int64_t steps = draw(story, 0, 12); steps > 0; steps--)
            sim_workers_step(rig->workers);
    } else if (choice < 165) {
        rig->schedule.now_us += 600000;
        store_tick(rig->store);
    } else if (choice < 177) {
        truncate_log(story);
    } else if (choice < 178) {
        reset(story, draw(story, 0, 3) == 0 ? 0 : draw(story, 0, now(story).end + 50));
    } else if (choice < 180) {
        trim(story);
    } else if (choice < 182) {
        damage(story);
    } else if (choice < 184) {
        compare(story);
    } else if (choice < 188) {
        arm_crash(story, 25);
    } else if (story->compacts) {
        clean(story);
    }
    if (crashed(story))
        recover(story);
    note_durable(story);
}

static void tell_a_story(uint64_t seed)
{
    struct rig *rig = rig_new(seed);
    struct story story = {.rig = rig, .compacts = seed % 2 == 0, .seed = seed};
    rig_stop(rig, CLEAN_STOP);
    struct store_hooks *hooks = &rig->options.hooks;
    hooks->owner_bytes = sizeof(notes);
    hooks->save = on_save;
    hooks->restore = on_restore;
    hooks->replay = on_replay;
    hooks->release = on_release;
    hooks->truncated = on_truncated;
    EXPECT(&story, rig_start(rig) == LEAT_OK);
    rig->policy.durable = seed % 3 != 0;
    rig->policy.segment_bytes = 512U << draw(&story, 0, 10);
    rig->policy.index_interval_bytes = (uint32_t)draw(&story, 0, 2) * 700;
    *VECTOR_PUSH(&story.states) = (struct state){.last = NONE};
    for (int step = 0; step < 500; step++)
        take_a_step(&story);
    recover(&story);

    /* Nothing that a cut, a repair or a crash left over takes up space for good. */
    reset(&story, 1);
    rig_settle(rig);
    recover(&story);
    disk_files files = disk_find(rig->disk, "logs/");
    EXPECT(&story, files.count == 0);
    disk_files_free(&files);
    rig_free(rig);
    for (size_t i = 0; i < story.batches.count; i++)
        buffer_free(&story.batches.items[i].bytes);
    free(story.batches.items);
    free(story.states.items);
}

START_TEST(a_replica_agrees_with_its_model_through_cuts_repairs_and_crashes)
{
    for (uint64_t round = 0; round < 24; round++)
        tell_a_story(test_seed() + round);
}
END_TEST

TEST_SUITE(history, a_replica_agrees_with_its_model_through_cuts_repairs_and_crashes);
