/* The file sink's protocol, on a disk that tears and forgets. */
#include "client/stream/connect/part_writer.h"
#include "tests/sim/disk.h"
#include "tests/unit/harness.h"

#include <stdio.h>

#define PARTS 3
#define STEPS_PER_PART 3
#define STEPS (PARTS * STEPS_PER_PART)
#define STEP_BYTES 5000

struct world {
    struct disk *disk;
    uint8_t bytes[PARTS][STEPS_PER_PART * STEP_BYTES];
    bool was_taken[PARTS];
    /* While a zombie makes its delivery, the successor runs ahead at one of its operations. */
    int countdown;
    int zombie_step;
};

static const char *const names[PARTS] = {"part-0", "part-1", "part-2"};

static void world_init(struct world *world, uint64_t seed)
{
    struct rng rng = {seed};
    *world = (struct world){.disk = disk_new(seed)};
    for (size_t part = 0; part < PARTS; part++)
        for (size_t i = 0; i < sizeof world->bytes[0]; i++)
            world->bytes[part][i] = (uint8_t)rng_next(&rng);
}

static leat_status make_step(struct world *world, struct fs *fs, int step, leat_error *err)
{
    int part = step / STEPS_PER_PART;
    size_t end = (size_t)(step % STEPS_PER_PART + 1) * STEP_BYTES;
    size_t offset = (end - STEP_BYTES) / FS_BLOCK_BYTES * FS_BLOCK_BYTES;
    struct delivery delivery = {"w", (uint64_t)part, offset,
                                bytes_of(world->bytes[part] + offset, end - offset),
                                end == sizeof world->bytes[0] ? names[part] : NULL};
    return part_deliver(fs, &delivery, err);
}

/* As a reader does, that deletes each file when it has read it. */
static void take_published(struct world *world)
{
    struct fs *fs = &world->disk->fs;
    for (size_t part = 0; part < PARTS; part++) {
        struct buffer text = {0};
        leat_error err;
        if (fs_read_all(fs, names[part], &text, &err) == LEAT_OK) {
            ck_assert_msg(!world->was_taken[part], "%s has appeared twice", names[part]);
            ck_assert(bytes_equal(buffer_bytes(&text),
                                  bytes_of(world->bytes[part], sizeof world->bytes[0])));
            world->was_taken[part] = true;
            ck_assert_ok(fs_remove(fs, names[part], &err), &err);
            ck_assert_ok(fs_sync_folder(fs, ".", &err), &err);
        }
        buffer_free(&text);
    }
}

static void world_finish(struct world *world)
{
    disk_cut_power(world->disk);
    take_published(world);
    for (size_t part = 0; part < PARTS; part++)
        ck_assert_msg(world->was_taken[part], "%s never appeared", names[part]);
    disk_free(world->disk);
}

/* Returns whether the first crash came about. Recovery starts at or before the step that failed. */
static bool crash_at(uint64_t operation, uint64_t seed)
{
    struct world world;
    struct rng rng = {seed};
    world_init(&world, seed);
    struct disk *disk = world.disk;
    disk->faults.crash_at = operation;
    int crashes = 0;
    for (int step = 0, snapshot = 0; step < STEPS;) {
        leat_error err;
        if (make_step(&world, &disk->fs, step, &err) == LEAT_OK) {
            step++;
            snapshot = rng_one_in(&rng, 2) ? step : snapshot;
            continue;
        }
        ck_assert_msg(disk->stopped, "%s", err.message);
        disk->faults.crash_at = 0;
        (rng_one_in(&rng, 3) ? disk_restart_process : disk_cut_power)(disk);
        take_published(&world);
        if (crashes++ < 2)
            disk->faults.crash_at = disk->counts.operations + 1 + rng_below(&rng, 12);
        step = snapshot;
    }
    disk->faults.crash_at = 0;
    world_finish(&world);
    return crashes > 0;
}

START_TEST(each_file_appears_once_and_whole_after_a_crash_at_any_call)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 5; round++) {
        uint64_t operation = 1;
        while (crash_at(operation, rng_next(&rng)))
            operation++;
        ck_assert_uint_gt(operation, (uint64_t)STEPS * 2);
    }
}
END_TEST

/* The disk's own operations, each of which first lets the successor run if its moment has come. */
static struct {
    struct world *world;
    struct fs_ops ops;
    const struct fs_ops *real;
} haunting;

static void let_successor_run(void)
{
    struct world *world = haunting.world;
    if (world->countdown-- != 0)
        return;
    for (int step = world->zombie_step; step < STEPS; step++) {
        leat_error err;
        ck_assert_ok(make_step(world, &world->disk->fs, step, &err), &err);
    }
    take_published(world);
}

static leat_status slow_open(struct fs *fs, const char *path, unsigned flags, struct fs_file **file,
                             leat_error *err)
{
    let_successor_run();
    leat_status status = haunting.real->open(fs, path, flags, file, err);
    let_successor_run();
    return status;
}

static leat_status slow_rename(struct fs *fs, const char *from, const char *to, leat_error *err)
{
    let_successor_run();
    return haunting.real->rename(fs, from, to, err);
}

static leat_status slow_make_folder(struct fs *fs, const char *path, leat_error *err)
{
    let_successor_run();
    return haunting.real->make_folder(fs, path, err);
}

static leat_status slow_sync_folder(struct fs *fs, const char *path, leat_error *err)
{
    let_successor_run();
    return haunting.real->sync_folder(fs, path, err);
}

START_TEST(a_zombie_that_stalls_anywhere_does_no_harm)
{
    for (int i = 0; i < STEPS * 12; i++) {
        struct world world;
        world_init(&world, test_seed());
        struct fs *fs = &world.disk->fs;
        leat_error err;
        world.zombie_step = i / 12;
        for (int step = 0; step < world.zombie_step; step++)
            ck_assert_ok(make_step(&world, fs, step, &err), &err);
        haunting.world = &world;
        haunting.ops = *(haunting.real = fs->ops);
        haunting.ops.open = slow_open;
        haunting.ops.rename = slow_rename;
        haunting.ops.make_folder = slow_make_folder;
        haunting.ops.sync_folder = slow_sync_folder;
        fs->ops = &haunting.ops;
        world.countdown = i % 12;
        ck_assert_ok(make_step(&world, fs, world.zombie_step, &err), &err);
        world.countdown = MIN(world.countdown, 0);
        let_successor_run();
        ck_assert_ok(make_step(&world, fs, world.zombie_step, &err), &err);
        fs->ops = haunting.real;
        world_finish(&world);
    }
}
END_TEST

START_TEST(a_folder_that_lacks_the_start_of_a_part_is_an_error)
{
    struct world world;
    world_init(&world, test_seed());
    leat_error err;
    ck_assert_int_eq(make_step(&world, &world.disk->fs, 1, &err), LEAT_NOT_FOUND);
    ck_assert_ptr_nonnull(strstr(err.message, "must have the same folder"));
    ck_assert_ok(make_step(&world, &world.disk->fs, 0, &err), &err);
    ck_assert_int_eq(make_step(&world, &world.disk->fs, 2, &err), LEAT_NOT_FOUND);
    disk_free(world.disk);
}
END_TEST

TEST_SUITE(parts, each_file_appears_once_and_whole_after_a_crash_at_any_call,
           a_zombie_that_stalls_anywhere_does_no_harm,
           a_folder_that_lacks_the_start_of_a_part_is_an_error);
