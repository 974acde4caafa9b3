/* Entries, fragments, chunks and their local copies. */
#include "client/stream/job/entry.h"
#include "client/stream/job/fragment.h"
#include "client/stream/job/shelf.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

#define MIB ((uint64_t)1 << 20)

static void given_a_chain(struct chain *chain, uint64_t first_end, uint64_t end)
{
    *chain = (struct chain){.end = {end, 50}, .first_group = 3};
    *VECTOR_PUSH(&chain->runs) = (struct chain_run){0xa, first_end};
    *VECTOR_PUSH(&chain->runs) = (struct chain_run){0xb, end};
    *VECTOR_PUSH(&chain->groups) = (struct chain_group){{4, 40}, 7};
    *VECTOR_PUSH(&chain->groups) = (struct chain_group){0};
    *VECTOR_PUSH(&chain->groups) = (struct chain_group){{2, 30}, 9};
}

START_TEST(a_manifest_comes_back_as_it_was_and_not_at_all_if_it_is_short)
{
    struct manifest manifest = {.epoch = 9, .time_ms = -1, .log_offset = 4, .shuffle = {8, 6}};
    struct manifest read = {0};
    struct buffer bytes = {0};
    struct buffer again = {0};
    buffer_text(&manifest.catalogue, "tables");
    given_a_chain(&manifest.chains[CHAIN_KEYED], 5, UINT64_MAX);
    manifest_encode(&manifest, &bytes);
    ck_assert_int_eq(manifest_decode(buffer_bytes(&bytes), &read, NULL), LEAT_OK);
    manifest_encode(&read, &again);
    ck_assert(bytes_equal(buffer_bytes(&bytes), buffer_bytes(&again)));
    ck_assert(read.epoch == 9 && read.time_ms == -1 && read.shuffle.resume_offset == 6);
    ck_assert_int_eq(chain_start(&read.chains[CHAIN_KEYED]).offset, 30);
    for (size_t size = 0; size < bytes.size; size++) {
        manifest_free(&read);
        ck_assert_int_eq(manifest_decode(bytes_of(bytes.data, size), &read, NULL), LEAT_CORRUPT);
    }
    manifest_free(&read);
    manifest_free(&manifest);
    buffer_free(&bytes);
    buffer_free(&again);
}
END_TEST

START_TEST(an_entry_carries_its_status_and_no_damage_to_it_goes_unseen)
{
    struct operator_status one = {"count", .late = 3, .watermark_ms = INT64_MIN};
    struct input_status input = {"source", "clicks", 2, 10, -1, INT64_MAX, INPUT_IDLE};
    struct buffer status = {0};
    struct buffer bytes = {0};
    struct arena arena = {0};
    struct epoch_entry entry;
    struct task_status read;
    task_status_encode(&(struct task_status){1, 100, &one, 1, &input, 1}, &status);
    epoch_entry_encode(&(struct epoch_entry){5, .output_sum = 77, .status = buffer_bytes(&status)},
                       &bytes);
    ck_assert_int_eq(epoch_entry_decode(buffer_bytes(&bytes), &entry, NULL), LEAT_OK);
    ck_assert(entry.epoch == 5 && entry.output_sum == 77 && entry.manifest.size == 0);
    ck_assert_int_eq(task_status_decode(entry.status, &arena, &read, NULL), LEAT_OK);
    ck_assert(read.operators->late == 3 && read.operators->watermark_ms == INT64_MIN);
    ck_assert_str_eq(read.inputs->input, "clicks");
    ck_assert(read.inputs->end_offset == -1 && read.inputs->watermark_ms == INT64_MAX);
    for (size_t at = 0; at < bytes.size; at++) {
        bytes.data[at] ^= 1;
        ck_assert_int_eq(epoch_entry_decode(buffer_bytes(&bytes), &entry, NULL), LEAT_CORRUPT);
        bytes.data[at] ^= 1;
    }
    arena_free(&arena);
    buffer_free(&status);
    buffer_free(&bytes);
}
END_TEST

/* Gives the assembler the message's nth fragment. */
static struct whole_message pass(struct assembler *assembler, leat_bytes message, uint32_t sender,
                                 size_t nth, int64_t offset)
{
    struct buffer value = {0};
    struct whole_message whole;
    fragment_write(message, nth * FRAGMENT_BYTES, sender, &value);
    leat_record record = {.value = buffer_bytes(&value), .offset = offset};
    ck_assert_int_eq(assembler_add(assembler, &record, &whole, NULL), LEAT_OK);
    buffer_free(&value);
    return whole;
}

START_TEST(large_messages_of_several_senders_may_be_interleaved)
{
    size_t size = 2 * FRAGMENT_BYTES;
    uint8_t *bytes = mem_alloc(size + 1);
    for (size_t i = 0; i <= size; i++)
        bytes[i] = (uint8_t)(i % 251);
    leat_bytes two = bytes_of(bytes + 1, size);
    leat_bytes three = bytes_of(bytes, size + 1);
    struct assembler assembler = {0};
    ck_assert_ptr_null(pass(&assembler, two, 9, 1, 0).bytes.data); /* Its start was not seen. */
    ck_assert_ptr_null(pass(&assembler, three, 1, 0, 1).bytes.data);
    ck_assert_ptr_null(pass(&assembler, two, 2, 0, 2).bytes.data);
    ck_assert_ptr_null(pass(&assembler, three, 1, 1, 3).bytes.data);
    struct whole_message whole = pass(&assembler, two, 2, 1, 4);
    ck_assert(bytes_equal(whole.bytes, two) && whole.offset == 2);
    ck_assert_int_eq(assembler_resume_offset(&assembler, 5), 1);
    ck_assert(bytes_equal(pass(&assembler, three, 1, 2, 5).bytes, three));
    ck_assert_int_eq(assembler_resume_offset(&assembler, 6), 6);
    assembler_free(&assembler);
    free(bytes);
}
END_TEST

static void shelve(struct fs *fs, uint64_t writer, uint64_t position, const char *text)
{
    struct shelf shelf = shelf_of(fs, NULL, JOB_PREFIX "j.1", 0);
    struct buffer value = {0};
    buffer_zeros(&value, CHUNK_HEADER_BYTES);
    buffer_text(&value, text);
    chunk_seal(&value, writer, position);
    shelf_put(&shelf, position, buffer_bytes(&value));
    shelf_close(&shelf);
    buffer_free(&value);
}

static bool has(struct fs *fs, const struct chain *chain, uint64_t position, const char *text)
{
    struct shelf shelf = shelf_of(fs, NULL, JOB_PREFIX "j.1", 0);
    struct chunk_view chunk;
    bool found = shelf_get(&shelf, chain, position, &chunk) && bytes_is(chunk.bytes, text);
    shelf_close(&shelf);
    return found;
}

START_TEST(local_files_give_only_what_the_manifest_admits)
{
    struct fs *fs;
    struct fs_file *file;
    struct chain chain;
    ck_assert_int_eq(posix_fs_open(test_folder().path, false, &fs, NULL), LEAT_OK);
    given_a_chain(&chain, 3, 20 * MIB);
    shelve(fs, 0xa, 0, "one");
    shelve(fs, 0xa, 3, "zombie");
    ck_assert(has(fs, &chain, 0, "one") && !has(fs, &chain, 3, "zombie"));

    uint64_t size;
    ck_assert_int_eq(fs_open(fs, JOB_PREFIX "j.1.0.0", 0, &file, NULL), LEAT_OK);
    ck_assert_int_eq(fs_size(file, &size, NULL), LEAT_OK);
    ck_assert_int_eq(fs_truncate(file, size - 1, NULL), LEAT_OK);
    fs_close(file);
    shelve(fs, 0xb, 3, "two");
    shelve(fs, 0xb, 9 * MIB, "far");
    ck_assert(has(fs, &chain, 0, "one") && has(fs, &chain, 3, "two"));

    struct shelf shelf = shelf_of(fs, NULL, JOB_PREFIX "j.1", 0);
    shelf_trim(&shelf, 9 * MIB);
    shelves_sweep(fs, JOB_PREFIX "j.1");
    ck_assert(!has(fs, &chain, 0, "one") && has(fs, &chain, 9 * MIB, "far"));
    shelves_sweep(fs, JOB_PREFIX "j.2");
    ck_assert(!shelf_exists(fs, JOB_PREFIX "j.1", 0));
    chain_free(&chain);
    posix_fs_close(fs);
}
END_TEST

TEST_SUITE(stored, a_manifest_comes_back_as_it_was_and_not_at_all_if_it_is_short,
           an_entry_carries_its_status_and_no_damage_to_it_goes_unseen,
           large_messages_of_several_senders_may_be_interleaved,
           local_files_give_only_what_the_manifest_admits);
