#include "storage/checkpoint_file.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/layout.h"
#include "storage/store_private.h"

#include <stdlib.h>

enum {
    HEADER_BYTES = 73,
    RECORD_HEADER_BYTES = 25,
    COPIES = 2
};
enum {
    RECORD_LOG = 1,
    RECORD_DELETED_TOPIC = 2,
    RECORD_UNSYNCED_TOPIC = 3
};
enum {
    FLAG_CLEAN = 1,
    FLAG_CRASHED = 2,
    FLAG_DAMAGED = 4
};

static const char *const names[COPIES] = {"checkpoint.0", "checkpoint.1"};
static const char *const new_names[COPIES] = {"checkpoint.0.new", "checkpoint.1.new"};

static void add_record(struct buffer *out, uint8_t kind, struct log_id id, size_t size)
{
    buffer_u8(out, kind);
    buffer_put(out, id.topic.bytes, sizeof id.topic.bytes);
    buffer_i32(out, id.partition);
    buffer_u32(out, (uint32_t)size);
}

void checkpoint_start(struct buffer *out, struct store_past past)
{
    buffer_zeros(out, HEADER_BYTES - 1);
    buffer_u8(out, (past.crashed ? FLAG_CRASHED : 0) | (past.damaged ? FLAG_DAMAGED : 0));
    for (size_t i = 0; i < past.unsynced_count; i++)
        add_record(out, RECORD_UNSYNCED_TOPIC, (struct log_id){past.unsynced_topics[i], -1}, 0);
}

void checkpoint_add_deleted_topic(struct buffer *out, struct uuid topic)
{
    add_record(out, RECORD_DELETED_TOPIC, (struct log_id){topic, -1}, 0);
}

void checkpoint_add_log(struct buffer *out, struct log_id id, leat_bytes state,
                        leat_bytes last_block)
{
    add_record(out, RECORD_LOG, id, state.size + last_block.size);
    buffer_put(out, state.data, state.size);
    buffer_put(out, last_block.data, last_block.size);
}

void checkpoint_finish(struct buffer *out, struct uuid folder_id,
                       const struct checkpoint_header *header)
{
    uint8_t *at = out->data;
    store_u32(at + 4, STORE_FORMAT);
    store_u64(at + 8, header->number);
    store_u64(at + 16, out->size);
    memcpy(at + 24, folder_id.bytes, sizeof folder_id.bytes);
    store_u64(at + 40, header->cut.salt);
    store_u64(at + 48, header->cut.ring_bytes);
    store_u64(at + 56, header->cut.place);
    store_u64(at + 64, header->cut.sequence);
    at[72] |= header->clean ? FLAG_CLEAN : 0;
    store_u32(at, crc32c(0, at + 4, out->size - 4));
    buffer_zeros(out, round_up_to_block(out->size) - out->size);
}

static leat_status write_copies(struct store *store, const char *const *paths, unsigned flags,
                                uint64_t position, leat_bytes checkpoint, leat_error *err)
{
    struct fs_file *files[COPIES] = {0};
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < COPIES && status == LEAT_OK; i++) {
        status = fs_open(store->fs, paths[i], flags, &files[i], err);
        if (status == LEAT_OK)
            status = fs_write(files[i], position, checkpoint, err);
        if (status == LEAT_OK)
            fs_start_sync(files[i]);
    }
    for (size_t i = 0; i < COPIES; i++) {
        if (status == LEAT_OK)
            status = store_sync_file(store, files[i], err);
        fs_close(files[i]);
    }
    return status;
}

leat_status checkpoint_file_replace(struct store *store, leat_bytes checkpoint, leat_error *err)
{
    LEAT_TRY(write_copies(store, new_names, FS_CREATE | FS_EMPTY, 0, checkpoint, err));
    for (size_t i = 0; i < COPIES; i++)
        LEAT_TRY(fs_rename(store->fs, new_names[i], names[i], err));
    return store_sync_folder(store, ".", err);
}

leat_status checkpoint_file_append(struct store *store, uint64_t position, leat_bytes checkpoint,
                                   leat_error *err)
{
    return write_copies(store, names, FS_CREATE, position, checkpoint, err);
}

/* One of the two files, as read. */
struct copy {
    struct buffer file;
    bool missing;
    size_t good_size;     /* Of the unbroken run of checkpoints at its start. */
    uint64_t last_good;   /* The number of the last of those. */
    uint64_t last_intact; /* The greatest number anywhere in it. */
};

/* The size of the intact checkpoint at `at`, or 0. */
static size_t intact_size(const struct buffer *file, size_t at)
{
    const uint8_t *bytes = file->data + at;
    if (file->size - at < HEADER_BYTES)
        return 0;
    uint64_t size = load_u64(bytes + 16);
    bool intact = size >= HEADER_BYTES && size <= file->size - at &&
                  load_u32(bytes) == crc32c(0, bytes + 4, (size_t)size - 4);
    return intact ? (size_t)size : 0;
}

static leat_status check_origin(struct store *store, const uint8_t *checkpoint, leat_error *err)
{
    LEAT_TRY(store_check_format(load_u32(checkpoint + 4), err));
    struct uuid folder_id;
    memcpy(folder_id.bytes, checkpoint + 24, sizeof folder_id.bytes);
    if (uuid_equal(folder_id, store_folder_id(store)))
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "it belongs to another cluster or node, with folder id %s, while the identity "
                     "has %s: restore the folder from one source",
                     uuid_format(folder_id).text, uuid_format(store_folder_id(store)).text);
}

static leat_status read_durably(struct store *store, const char *name, struct buffer *into,
                                leat_error *err)
{
    struct fs_file *file = NULL;
    LEAT_TRY(store_open_durable(store, name, &file, err));
    uint64_t size = 0;
    leat_status status = fs_size(file, &size, err);
    store_align_buffer(into, round_up_to_block(size));
    if (status == LEAT_OK)
        status = fs_read(file, 0, into->data, round_up_to_block(size), false, &into->size, err);
    fs_close(file);
    return status;
}

static leat_status read_copy(struct store *store, const char *name, bool durably, struct copy *copy,
                             leat_error *err)
{
    leat_status status = durably ? read_durably(store, name, &copy->file, err)
                                 : fs_read_all(store->fs, name, &copy->file, err);
    if (store->failed)
        return status;
    copy->missing = status == LEAT_NOT_FOUND;
    if (status != LEAT_OK && !copy->missing)
        LOG_ERROR(store->logger, "%s", err->message);
    for (size_t at = 0; at < copy->file.size;) {
        size_t size = intact_size(&copy->file, at);
        /* A checkpoint holds bytes of users' records, which could pose as the start of another. */
        if (size == 0 ||
            (at > 0 && memcmp(copy->file.data + at + 40, copy->file.data + 40, 8) != 0)) {
            at += FS_BLOCK_BYTES;
            continue;
        }
        if (at == 0 && check_origin(store, copy->file.data, err) != LEAT_OK)
            return error_wrap(err, "%s", name);
        bool unbroken = at == copy->good_size;
        uint64_t number = load_u64(copy->file.data + at + 8);
        at += round_up_to_block(size);
        copy->last_intact = MAX(copy->last_intact, number);
        if (unbroken) {
            copy->good_size = at;
            copy->last_good = number;
        }
    }
    return LEAT_OK;
}

static leat_status index_records(struct checkpoint_contents *contents, uint8_t *checkpoint,
                                 leat_error *err)
{
    contents->header =
        (struct checkpoint_header){.number = load_u64(checkpoint + 8),
                                   .cut = {load_u64(checkpoint + 40), load_u64(checkpoint + 48),
                                           load_u64(checkpoint + 56), load_u64(checkpoint + 64)},
                                   .clean = (checkpoint[72] & FLAG_CLEAN) != 0};
    struct past *past = &contents->past;
    past->crashed = (checkpoint[72] & FLAG_CRASHED) != 0;
    past->damaged = (checkpoint[72] & FLAG_DAMAGED) != 0;
    past->unsynced_topics.count = 0;
    size_t size = (size_t)load_u64(checkpoint + 16);
    for (size_t at = HEADER_BYTES; at < size;) {
        uint8_t *record = checkpoint + at;
        if (size - at < RECORD_HEADER_BYTES ||
            load_u32(record + 21) > size - at - RECORD_HEADER_BYTES || record[0] < RECORD_LOG ||
            record[0] > RECORD_UNSYNCED_TOPIC)
            return error_set(err, LEAT_CORRUPT, "a checkpoint has a malformed record");
        if (record[0] == RECORD_LOG)
            table_put(&contents->logs, bytes_of(record + 1, 20), record);
        else if (record[0] == RECORD_DELETED_TOPIC)
            table_put(&contents->deleted_topics, bytes_of(record + 1, 16), record);
        else
            memcpy(VECTOR_PUSH(&past->unsynced_topics)->bytes, record + 1, 16);
        at += RECORD_HEADER_BYTES + load_u32(record + 21);
    }
    return LEAT_OK;
}

static leat_status choose_copy(struct store *store, bool durably, struct copy *copies,
                               struct checkpoint_contents *contents, leat_error *err)
{
    for (size_t i = 0; i < COPIES; i++)
        LEAT_TRY(read_copy(store, names[i], durably, &copies[i], err));
    if (copies[0].missing && copies[1].missing)
        return error_set(err, LEAT_NOT_FOUND, "%s and %s are both missing: restore one of them",
                         names[0], names[1]);
    size_t best = copies[1].last_good > copies[0].last_good;
    const struct copy *other = &copies[1 - best];
    if (copies[best].good_size == 0 ||
        copies[best].last_good < MAX(copies[0].last_intact, copies[1].last_intact))
        return error_set(err, LEAT_CORRUPT,
                         "%s is damaged at byte %zu, and %s at byte %zu: restore one of them",
                         names[0], copies[0].good_size, names[1], copies[1].good_size);
    /* A crash can leave a copy one behind, and the very first one missing. */
    if (!durably &&
        (other->last_good + 1 < copies[best].last_good || other->last_intact > other->last_good))
        LOG_ERROR(store->logger, "%s/%s is damaged at byte %zu; its twin is whole", store->fs->root,
                  names[1 - best], other->good_size);

    contents->file = copies[best].file;
    copies[best].file = (struct buffer){0};
    for (size_t at = 0; at < copies[best].good_size;) {
        LEAT_TRY(index_records(contents, contents->file.data + at, err));
        at += round_up_to_block((size_t)load_u64(contents->file.data + at + 16));
    }
    return LEAT_OK;
}

static leat_status load(struct store *store, bool durably, struct checkpoint_contents *contents,
                        leat_error *err)
{
    struct copy copies[COPIES] = {0};
    *contents = (struct checkpoint_contents){0};
    leat_status status = choose_copy(store, durably, copies, contents, err);
    for (size_t i = 0; i < COPIES; i++)
        buffer_free(&copies[i].file);
    return status;
}

/* Recovery rewrites blocks of which the checkpoint holds the only copy, so the checkpoint must
 * outlast a power cut first. After a clean stop nothing is rewritten, and those syncs are spared.
 */
leat_status checkpoint_file_load(struct store *store, struct checkpoint_contents *contents,
                                 leat_error *err)
{
    LEAT_TRY(load(store, false, contents, err));
    if (contents->header.clean || store->read_only)
        return LEAT_OK;
    LEAT_TRY(store_sync_folder(store, ".", err));
    checkpoint_contents_free(contents);
    return load(store, true, contents, err);
}

bool checkpoint_next_log(const struct checkpoint_contents *contents, size_t *cursor,
                         struct log_id *id, leat_bytes *state)
{
    for (const uint8_t *record; (record = table_next(&contents->logs, cursor)) != NULL;) {
        const uint8_t *deletion = table_get(&contents->deleted_topics, bytes_of(record + 1, 16));
        if (deletion != NULL && deletion > record)
            continue;
        memcpy(id->topic.bytes, record + 1, sizeof id->topic.bytes);
        id->partition = load_i32(record + 17);
        *state = bytes_of(record + RECORD_HEADER_BYTES, load_u32(record + 21));
        return true;
    }
    return false;
}

void checkpoint_contents_free(struct checkpoint_contents *contents)
{
    table_free(&contents->logs);
    table_free(&contents->deleted_topics);
    free(contents->past.unsynced_topics.items);
    buffer_free(&contents->file);
}
