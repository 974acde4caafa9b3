/* The file system seam. Each claim is checked on the real one and on the simulator's, which keeps
 * the fake honest. */
#include "common/base/fs.h"
#include "common/base/rng.h"
#include "tests/sim/disk.h"
#include "tests/unit/harness.h"

#include <stdalign.h>
#include <stdlib.h>

static void on_both(void (*check)(struct fs *fs))
{
    leat_error err;
    struct fs *real;
    char *root = mem_format("%s/made/on/demand/", test_folder().path);
    ck_assert_int_eq(posix_fs_open(root, false, &real, &err), LEAT_NOT_FOUND);
    ck_assert_ok(posix_fs_open(root, true, &real, &err), &err);
    free(root);
    check(real);
    posix_fs_close(real);
    struct disk *fake = disk_new(test_seed());
    check(&fake->fs);
    disk_free(fake);
}

static struct fs_file *create(struct fs *fs, const char *path, unsigned flags)
{
    leat_error err;
    struct fs_file *file;
    ck_assert_ok(fs_open(fs, path, FS_CREATE | flags, &file, &err), &err);
    return file;
}

static void check_content(struct fs *fs, const char *path, leat_bytes expected)
{
    leat_error err;
    struct buffer content = {0};
    ck_assert_ok(fs_read_all(fs, path, &content, &err), &err);
    ck_assert(bytes_equal(buffer_bytes(&content), expected));
    buffer_free(&content);
}

static void change_at_random(struct fs *fs)
{
    leat_error err;
    struct rng rng = {test_seed()};
    struct fs_file *file = create(fs, "file", 0);
    uint8_t model[30000] = {0};
    size_t size = 0;
    for (int step = 0; step < 300; step++) {
        size_t at = rng_below(&rng, sizeof model);
        size_t count = 1 + rng_below(&rng, MIN(sizeof model - at, 9000));
        uint64_t choice = rng_below(&rng, 4);
        if (choice == 0) {
            ck_assert_ok(fs_truncate(file, at, &err), &err);
            memset(model + at, 0, sizeof model - at);
            size = at;
        } else if (choice == 1) {
            ck_assert_ok(fs_allocate(file, at, &err), &err);
            size = MAX(size, at);
        } else {
            ck_assert_ok(fs_write(file, at, bytes_of(memset(model + at, step, count), count), &err),
                         &err);
            size = MAX(size, at + count);
        }
        if (step % 50 == 0)
            ck_assert_ok(fs_sync(file, &err), &err);
        check_content(fs, "file", bytes_of(model, size));
    }
    fs_close(file);
}

START_TEST(a_file_holds_what_was_written_and_zeros_elsewhere)
{
    on_both(change_at_random);
}
END_TEST

static void read_past_the_end(struct fs *fs)
{
    leat_error err;
    char into[16];
    size_t got = 0;
    struct fs_file *file = create(fs, "file", 0);
    ck_assert_ok(fs_write(file, 0, leat_str("abcdef"), &err), &err);
    for (int cached_only = 0; cached_only < 2; cached_only++) {
        ck_assert_ok(fs_read(file, 2, into, sizeof into, cached_only, &got, &err), &err);
        ck_assert(bytes_is(bytes_of(into, got), "cdef"));
        ck_assert_ok(fs_read(file, 9000, into, sizeof into, cached_only, &got, &err), &err);
        ck_assert_uint_eq(got, 0);
    }
    fs_close(file);
}

START_TEST(a_read_is_short_at_the_end_of_the_file)
{
    on_both(read_past_the_end);
}
END_TEST

static void go_around_the_cache(struct fs *fs)
{
    leat_error err;
    alignas(FS_BLOCK_BYTES) uint8_t blocks[2 * FS_BLOCK_BYTES];
    size_t got = 0;
    struct fs_file *file = create(fs, "file", FS_DIRECT);
    ck_assert_ok(
        fs_write(file, 0, bytes_of(memset(blocks, 'x', sizeof blocks), sizeof blocks), &err), &err);
    check_content(fs, "file", bytes_of(blocks, sizeof blocks));
    ck_assert_ok(fs_truncate(file, 5000, &err), &err);
    ck_assert_ok(fs_read(file, 0, blocks, sizeof blocks, false, &got, &err), &err);
    ck_assert_uint_eq(got, 5000);
    fs_close(file);
}

START_TEST(direct_and_cached_handles_see_the_same_file)
{
    on_both(go_around_the_cache);
}
END_TEST

static void lock_twice(struct fs *fs)
{
    leat_error err;
    struct fs_file *first = create(fs, "lock", 0);
    struct fs_file *second = create(fs, "lock", 0);
    ck_assert_ok(fs_lock(first, &err), &err);
    ck_assert_int_eq(fs_lock(second, &err), LEAT_BUSY);
    fs_close(first);
    ck_assert_ok(fs_lock(second, &err), &err);
    fs_close(second);
}

START_TEST(a_lock_lasts_until_its_handle_is_closed)
{
    on_both(lock_twice);
}
END_TEST

static void note_name(void *context, const char *name, bool is_folder)
{
    buffer_format(context, "%s%s", name, is_folder ? "/" : "");
}

static void check_listing(struct fs *fs, const char *path, const char *expected)
{
    leat_error err;
    struct buffer names = {0};
    ck_assert_ok(fs_list(fs, path, note_name, &names, &err), &err);
    ck_assert(bytes_is(buffer_bytes(&names), expected));
    buffer_free(&names);
}

static void move_names(struct fs *fs)
{
    leat_error err;
    ck_assert_ok(fs_make_folder(fs, "a", &err), &err);
    ck_assert_ok(fs_make_folder(fs, "a", &err), &err);
    ck_assert_ok(fs_replace(fs, "a/file", leat_str("the old text"), &err), &err);
    ck_assert_ok(fs_replace(fs, "a/file", leat_str("new"), &err), &err);
    ck_assert_int_eq(fs_make_folder(fs, "a/file", &err), LEAT_EXISTS);
    ck_assert_ok(fs_rename(fs, "a", "b", &err), &err);
    check_listing(fs, ".", "b/");
    check_listing(fs, "b", "file");
    check_content(fs, "b/file", leat_str("new"));
    ck_assert_int_eq(fs_remove(fs, "b", &err), LEAT_IO);
    ck_assert_ok(fs_remove(fs, "b/file", &err), &err);
    ck_assert_ok(fs_remove(fs, "b", &err), &err);
    ck_assert_int_eq(fs_remove(fs, "b", &err), LEAT_NOT_FOUND);
    char *message = mem_format("remove %s/b: No such file or directory", fs->root);
    ck_assert_str_eq(err.message, message);
    free(message);
}

START_TEST(files_and_folders_are_replaced_moved_and_removed)
{
    on_both(move_names);
}
END_TEST

START_TEST(a_replaced_file_is_wholly_old_or_wholly_new_wherever_the_power_goes)
{
    for (uint64_t run = 0; run < 300; run++) {
        leat_error err;
        struct disk *disk = disk_new(test_seed() + run);
        ck_assert_ok(fs_replace(&disk->fs, "file", leat_str("the old text"), &err), &err);
        disk->faults.crash_at = disk->counts.operations + 1 + run % 6;
        bool done = fs_replace(&disk->fs, "file", leat_str("new"), &err) == LEAT_OK;
        disk_cut_power(disk);
        struct buffer content = {0};
        ck_assert_ok(fs_read_all(&disk->fs, "file", &content, &err), &err);
        ck_assert(bytes_is(buffer_bytes(&content), "new") ||
                  (!done && bytes_is(buffer_bytes(&content), "the old text")));
        buffer_free(&content);
        disk_free(disk);
    }
}
END_TEST

TEST_SUITE(fs, a_file_holds_what_was_written_and_zeros_elsewhere,
           a_read_is_short_at_the_end_of_the_file, direct_and_cached_handles_see_the_same_file,
           a_lock_lasts_until_its_handle_is_closed,
           files_and_folders_are_replaced_moved_and_removed,
           a_replaced_file_is_wholly_old_or_wholly_new_wherever_the_power_goes);
