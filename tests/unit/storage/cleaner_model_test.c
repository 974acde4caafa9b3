/* Compaction of a log with transactions, against a model: under drawn settings, beside traffic, and
 * with a crash in each operation on the disk. */
#include "storage/cleaner.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

#define KEYS 40
#define PRODUCERS 3
#define MAX_OFFSETS 2048
#define RETENTION_MS 5000
#define OPEN INT64_MAX

/* Check logs every assertion that passes, which is too slow for each offset. */
#define EXPECT(story, offset, claim)                                                         \
    ((claim) ? (void)0                                                                       \
             : ck_abort_msg("seed %llu, offset %lld: %s", (unsigned long long)(story)->seed, \
                            (long long)(offset), #claim))

/* What is known of an offset, beyond its sample. */
struct fact {
    int64_t batch;  /* Its base offset. */
    int64_t marker; /* That ends its transaction; OPEN until then, and -1 outside one. */
    int64_t append_ms;
    int32_t producer; /* Or 0. */
    bool aborted;
    bool present; /* These two are as of the last look. */
    bool has_header;
};

struct story {
    struct rig *rig;
    uint64_t seed;
    struct fact facts[MAX_OFFSETS];
    int64_t last_batch[PRODUCERS + 1]; /* By producer. Each is -1 if it is not remembered. */
    int64_t last_marker[PRODUCERS + 1];
    struct cleaner_policy policy; /* Of the latest round. */
};

/* Stands for the partition's list of aborted transactions, and is saved with the log like that. */
struct owner {
    struct story *story;
    bool forgotten[MAX_OFFSETS];
};

static struct owner *owner_of(struct log *log)
{
    return log_owner(log);
}

static void save(struct log *log, struct buffer *out)
{
    buffer_put(out, owner_of(log)->forgotten, MAX_OFFSETS);
}

static void restore(struct log *log, struct reader *in)
{
    memcpy(owner_of(log)->forgotten, reader_take(in, MAX_OFFSETS, "forgotten"), MAX_OFFSETS);
}

static bool is_listed(struct log *log, int64_t offset)
{
    const struct fact *fact = &owner_of(log)->story->facts[offset];
    return fact->aborted && !owner_of(log)->forgotten[fact->marker];
}

static bool was_aborted(struct log *log, const struct batch_header *header)
{
    return is_listed(log, header->base_offset);
}

static void markers_removed(struct log *log, const int64_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        owner_of(log)->forgotten[offsets[i]] = true;
}

static bool is_remembered(const struct story *story, int64_t offset)
{
    int32_t producer = story->facts[offset].producer;
    return offset == story->last_batch[producer] || offset == story->last_marker[producer];
}

static bool may_be_retried(struct log *log, const struct batch_header *header)
{
    return is_remembered(owner_of(log)->story, header->base_offset);
}

static void restart(struct story *story, enum ending ending)
{
    story->rig->disk->faults.crash_at = 0;
    rig_restart(story->rig, ending);
    owner_of(story->rig->log)->story = story;
}

static void forget_producers(struct story *story)
{
    for (int32_t i = 0; i <= PRODUCERS; i++)
        story->last_batch[i] = story->last_marker[i] = -1;
}

static struct story *story_new(uint64_t seed)
{
    struct story *story = NEW(struct story);
    story->seed = seed;
    story->rig = rig_new(seed);
    story->rig->policy.segment_bytes = 600;
    struct store_hooks *hooks = &story->rig->options.hooks;
    hooks->owner_bytes = sizeof(struct owner);
    hooks->save = save;
    hooks->restore = restore;
    forget_producers(story);
    restart(story, CLEAN_STOP);
    return story;
}

static void story_free(struct story *story)
{
    rig_free(story->rig);
    free(story);
}

/* ---- Writing ---- */

static int64_t end_of(const struct story *story)
{
    return (int64_t)story->rig->model.count;
}

static int64_t draw(struct story *story, int64_t bound)
{
    return (int64_t)rng_below(&story->rig->rng, (uint64_t)bound);
}

static void note_batch(struct story *story, int64_t first, int32_t producer)
{
    EXPECT(story, first, end_of(story) <= MAX_OFFSETS);
    for (int64_t at = first; at < end_of(story); at++)
        story->facts[at] = (struct fact){.batch = first,
                                         .marker = producer == 0 ? -1 : OPEN,
                                         .append_ms = rig_now_ms(story->rig),
                                         .producer = producer,
                                         .present = true};
}

static void write_batch(struct story *story, int32_t producer)
{
    struct rig *rig = story->rig;
    int64_t first = end_of(story);
    rig->transactor = producer;
    rig->codec = (enum compression)draw(story, 5);
    rig->stamps_time = draw(story, 5) == 0;
    rig_append_drawn(rig, draw(story, 10) == 0 ? 40 : 4, 30, KEYS);
    note_batch(story, first, producer);
    if (producer != 0)
        story->last_batch[producer] = first;
}

static void write_marker(struct story *story, int32_t producer, bool commit)
{
    int64_t offset = end_of(story);
    story->rig->transactor = producer;
    rig_append_marker(story->rig, commit);
    note_batch(story, offset, producer);
    for (struct fact *fact = story->facts; fact <= story->facts + offset; fact++)
        if (fact->producer == producer && fact->marker == OPEN) {
            fact->marker = offset;
            fact->aborted = !commit;
        }
    story->last_marker[producer] = offset;
}

static void write_some(struct story *story, int count)
{
    for (; count > 0; count--) {
        int32_t producer = (int32_t)draw(story, PRODUCERS + 1);
        if (producer != 0 && draw(story, 5) < 2)
            write_marker(story, producer, draw(story, 2) == 0);
        else
            write_batch(story, producer);
        story->rig->schedule.now_us += draw(story, 200000);
    }
    rig_settle(story->rig);
}

static int64_t last_stable(const struct story *story)
{
    int64_t offset = 0;
    while (offset < end_of(story) && story->facts[offset].marker != OPEN)
        offset++;
    return offset;
}

/* ---- Checking ---- */

static bool is_replaced(const struct story *story, int64_t offset, int64_t bound)
{
    const struct sample *model = story->rig->model.items;
    for (int64_t at = offset + 1; at < bound; at++)
        if (model[at].key == model[offset].key && !story->facts[at].aborted)
            return true;
    return false;
}

static void check_removal(const struct story *story, int64_t offset)
{
    const struct cleaner_policy *policy = &story->policy;
    const struct sample *sample = &story->rig->model.items[offset];
    const struct fact *fact = &story->facts[offset];
    EXPECT(story, offset, offset < policy->bound);
    if (sample->key != MARKER_KEY && (fact->aborted || is_replaced(story, offset, policy->bound)))
        return;
    EXPECT(story, offset, sample->key == MARKER_KEY || sample->value_bytes < 0);
    EXPECT(story, offset, policy->now_ms >= fact->append_ms + RETENTION_MS);
    EXPECT(story, offset, offset < policy->passed_by_all);
    EXPECT(story, offset, offset < log_purged_end(story->rig->log));
}

static void look_at_headers(struct story *story, int64_t start)
{
    struct log_read read = {.offset = start, .limit = end_of(story), .max_bytes = 1 << 20};
    struct log_batches batches;
    ck_assert_ok(log_read(story->rig->log, &read, &batches, &story->rig->err), &story->rig->err);
    for (int64_t at = 0; at < end_of(story); at++)
        story->facts[at].has_header = false;
    struct batch_header header;
    for (leat_bytes rest = batches.bytes; batch_read_header(rest, &header, NULL) == LEAT_OK;
         rest = bytes_of(rest.data + header.size, rest.size - header.size)) {
        int64_t base = header.base_offset, next = batch_next_offset(&header);
        EXPECT(story, base, story->facts[next - 1].batch == base);
        EXPECT(story, base, next == end_of(story) || story->facts[next].batch == next);
        EXPECT(story, base, MAX(header.producer_id, 0) == story->facts[base].producer);
        EXPECT(story, base,
               header.base_sequence == ((header.attributes & BATCH_CONTROL) ? -1 : base));
        story->facts[base].has_header = true;
    }
    log_batches_free(&batches);
}

static void check_times(struct story *story, const samples *all)
{
    for (int i = 0; i < 4; i++) {
        int64_t time_ms = i == 0 ? LOG_GREATEST_TIME : draw(story, end_of(story) + 300);
        const struct sample *expected = NULL;
        for (const struct sample *at = all->items; at < all->items + all->count; at++)
            if (expected == NULL ? at->time_ms >= time_ms
                                 : i == 0 && at->time_ms > expected->time_ms)
                expected = at;
        struct log_match match;
        ck_assert_ok(log_find_time(story->rig->log, time_ms, INT64_MAX, &match, &story->rig->err),
                     &story->rig->err);
        EXPECT(story, match.offset, match.offset == (expected == NULL ? -1 : expected->offset));
    }
}

static void check(struct story *story)
{
    struct rig *rig = story->rig;
    int64_t start = rig_bounds(rig).start;
    EXPECT(story, start, rig_bounds(rig).durable_end == end_of(story));
    samples all = rig_read_all(rig, NULL);
    look_at_headers(story, start);
    bool shadowed[KEYS] = {0}; /* A later record of the key has gone, and none after it stays. */
    size_t left = all.count;
    for (int64_t at = end_of(story) - 1; at >= start; at--) {
        struct fact *fact = &story->facts[at];
        bool present = left > 0 && all.items[left - 1].offset == at;
        left -= present;
        if (fact->present && !present)
            check_removal(story, at);
        fact->present = present;
        int32_t key = rig->model.items[at].key;
        if (key == MARKER_KEY)
            EXPECT(story, at, is_listed(rig->log, at) == (fact->aborted && present));
        else if (!fact->aborted && present)
            EXPECT(story, at, !shadowed[key]);
        else if (!fact->aborted && !is_replaced(story, at, story->policy.bound))
            shadowed[key] = true;
        if (story->facts[fact->batch].has_header && fact->marker >= 0 && fact->marker != OPEN)
            EXPECT(story, at, story->facts[fact->marker].present);
        EXPECT(story, at, fact->has_header || !is_remembered(story, at));
    }
    check_times(story, &all);
    free(all.items);
}

/* ---- Compacting ---- */

static struct cleaner_policy eager_policy(const struct story *story)
{
    return (struct cleaner_policy){.now_ms = rig_now_ms(story->rig),
                                   .bound = last_stable(story),
                                   .passed_by_all = INT64_MAX,
                                   .delete_retention_ms = RETENTION_MS,
                                   .merge_span_ms = INT64_MAX,
                                   .max_lag_ms = 1,
                                   .memory_bytes = 1 << 16,
                                   .segment_bytes = 600,
                                   .index_interval_bytes = 200,
                                   .may_be_retried = may_be_retried,
                                   .was_aborted = was_aborted,
                                   .markers_removed = markers_removed};
}

/* False if none was needed. */
static bool run_round(struct story *story)
{
    struct rig *rig = story->rig;
    story->policy = eager_policy(story);
    struct cleaner *cleaner = cleaner_new(rig->log, &story->policy);
    bool needed = cleaner != NULL;
    leat_status status = needed ? LEAT_OK : LEAT_END;
    for (int steps = 1; status == LEAT_OK; steps++) {
        status = cleaner_step(cleaner, &rig->err);
        store_tick(rig->store);
        if (steps % 4 == 0)
            rig_settle(rig);
    }
    cleaner_free(cleaner);
    ck_assert_msg(status == LEAT_END || rig->disk->stopped, "%s", rig->err.message);
    return needed;
}

/* With no further traffic, only the live keys and their markers are left. */
static void expect_convergence(struct story *story)
{
    for (int32_t producer = 1; producer <= PRODUCERS; producer++)
        write_marker(story, producer, producer == 1);
    forget_producers(story);
    write_batch(story, 0);
    rig_settle(story->rig);
    /* A tombstone gets its horizon, then goes and gives its marker one, which then goes too. */
    int rounds = 0;
    do {
        EXPECT(story, 0, rounds++ <= 3);
        story->rig->schedule.now_us += (int64_t)RETENTION_MS * 1000;
    } while (run_round(story));
    check(story);
    bool needed[MAX_OFFSETS] = {0};
    for (int64_t at = rig_bounds(story->rig).start; at < end_of(story); at++) {
        const struct sample *sample = &story->rig->model.items[at];
        const struct fact *fact = &story->facts[at];
        needed[at] |= sample->key != MARKER_KEY && sample->value_bytes >= 0 && !fact->aborted &&
                      !is_replaced(story, at, end_of(story));
        if (needed[at] && fact->marker >= 0)
            needed[fact->marker] = true;
        EXPECT(story, at, fact->present == needed[at]);
    }
}

static void trim(struct story *story)
{
    log_lock(story->rig->log);
    log_trim(story->rig->log, draw(story, end_of(story) / 2));
    log_unlock(story->rig->log);
    rig_settle(story->rig);
}

static void run_troubled_round(struct story *story)
{
    struct rig *rig = story->rig;
    struct cleaner_policy policy = eager_policy(story);
    policy.memory_bytes = (size_t)512 << draw(story, 4);
    policy.segment_bytes = 300U << draw(story, 5);
    policy.max_lag_ms = draw(story, 2) == 0 ? INT64_MAX : 1;
    policy.min_dirty_ratio = (double)draw(story, 4) / 4;
    policy.passed_by_all = policy.bound - draw(story, 2) * draw(story, policy.bound);
    story->policy = policy;
    struct cleaner *cleaner = cleaner_new(rig->log, &policy);
    leat_status status = cleaner == NULL ? LEAT_END : LEAT_OK;
    while (status == LEAT_OK && draw(story, 60) > 0) {
        status = cleaner_step(cleaner, &rig->err);
        int64_t trouble = draw(story, 100);
        if (trouble < 10)
            write_some(story, 1);
        else if (trouble < 15)
            rig_checkpoint(rig);
        else if (trouble < 25)
            check(story);
        else if (trouble == 25)
            trim(story);
    }
    ck_assert_msg(status == LEAT_OK || status == LEAT_END, "%s", rig->err.message);
    bool crash = draw(story, 4) == 0;
    rig->disk->stopped = crash;
    cleaner_free(cleaner);
    if (crash)
        restart(story, POWER_CUT);
}

START_TEST(only_what_the_rules_allow_goes_and_in_the_end_all_of_that)
{
    for (uint64_t turn = 0; turn < 8; turn++) {
        struct story *story = story_new(test_seed() * 100 + turn);
        for (int round = 0; round < 12; round++) {
            write_some(story, 8);
            run_troubled_round(story);
            check(story);
            story->rig->schedule.now_us += draw(story, RETENTION_MS) * 1000;
        }
        expect_convergence(story);
        story_free(story);
    }
}
END_TEST

START_TEST(a_crash_in_any_operation_of_two_rounds_loses_nothing)
{
    bool crashed = true;
    uint64_t operation = 0;
    while (crashed) {
        struct story *story = story_new(test_seed());
        struct rig *rig = story->rig;
        write_some(story, 12);
        for (int32_t producer = 1; producer <= PRODUCERS; producer++)
            write_marker(story, producer, producer == 1);
        forget_producers(story);
        write_some(story, 6);
        rig->disk->faults.crash_at = rig->disk->counts.operations + ++operation;
        for (int round = 0; round < 2 && !rig->disk->stopped; round++) {
            rig->schedule.now_us += (int64_t)RETENTION_MS * 1000;
            run_round(story);
            rig_checkpoint(rig);
        }
        crashed = rig->disk->stopped;
        restart(story, operation % 4 == 0 ? PROCESS_KILLED : POWER_CUT);
        check(story);
        ck_assert(crashed || memchr(owner_of(rig->log)->forgotten, true, MAX_OFFSETS) != NULL);
        expect_convergence(story);
        story_free(story);
    }
    ck_assert_uint_gt(operation, 30);
}
END_TEST

START_TEST(a_copied_marker_gets_a_new_horizon_when_its_records_go)
{
    struct story *story = story_new(test_seed());
    write_batch(story, 1);
    int64_t marker = end_of(story);
    story->rig->marker_horizon_ms = 1;
    write_marker(story, 1, false);
    forget_producers(story);
    write_batch(story, 0);
    rig_checkpoint(story->rig);
    ck_assert(run_round(story) && !run_round(story));
    check(story);
    ck_assert(!story->facts[0].has_header && story->facts[marker].present);
    story->rig->schedule.now_us += (int64_t)RETENTION_MS * 1000;
    ck_assert(run_round(story));
    check(story);
    ck_assert(!story->facts[marker].present);
    story_free(story);
}
END_TEST

TEST_SUITE(cleaner_model, only_what_the_rules_allow_goes_and_in_the_end_all_of_that,
           a_crash_in_any_operation_of_two_rounds_loses_nothing,
           a_copied_marker_gets_a_new_horizon_when_its_records_go);
