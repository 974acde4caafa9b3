/* The journal's reading side, used only by recovery. */
#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/layout.h"
#include "storage/store_private.h"

#define READ_AHEAD_BYTES ((size_t)1 << 20)

struct ring {
    struct fs_file *file;
    struct journal_cut cut;
    size_t max_group_bytes;
    struct buffer window;
    uint64_t window_place;
};

/* Gives `size` bytes from `place`. A file that is too short reads as zeros. */
static leat_status look(struct ring *ring, uint64_t place, size_t size, const uint8_t **bytes,
                        leat_error *err)
{
    struct buffer *window = &ring->window;
    if (place < ring->window_place || place + size > ring->window_place + window->size) {
        size_t wanted =
            (size_t)MIN(MAX(round_up_to_block(size), READ_AHEAD_BYTES), ring->cut.ring_bytes);
        store_align_buffer(window, wanted);
        ring->window_place = place;
        while (window->size < wanted) {
            uint64_t position = (place + window->size) % ring->cut.ring_bytes;
            size_t part = (size_t)MIN(wanted - window->size, ring->cut.ring_bytes - position);
            uint8_t *into = buffer_extend(window, part);
            size_t got = 0;
            LEAT_TRY(fs_read(ring->file, position, into, part, false, &got, err));
            memset(into + got, 0, part - got);
        }
    }
    *bytes = window->data + (place - ring->window_place);
    return LEAT_OK;
}

/* Leaves `group` null unless a whole group of this run and this lap lies at `place`. */
static leat_status read_group(struct ring *ring, uint64_t place, leat_bytes *group, leat_error *err)
{
    const uint8_t *bytes = NULL;
    *group = bytes_of(NULL, 0);
    LEAT_TRY(look(ring, place, JOURNAL_GROUP_HEADER_BYTES, &bytes, err));
    size_t size = load_u32(bytes + 32);
    if (load_u64(bytes + 8) != ring->cut.salt || load_u64(bytes + 16) != place ||
        size < JOURNAL_GROUP_HEADER_BYTES || size > ring->max_group_bytes)
        return LEAT_OK;
    LEAT_TRY(look(ring, place, size, &bytes, err));
    if (load_u32(bytes) == crc32c(0, bytes + 4, size - 4))
        *group = bytes_of(bytes, size);
    return LEAT_OK;
}

static struct journal_entry read_entry(struct reader *in)
{
    struct journal_entry entry = {.kind = reader_u8(in, "kind")};
    const uint8_t *topic = reader_take(in, sizeof entry.log.topic.bytes, "topic");
    if (topic != NULL)
        memcpy(entry.log.topic.bytes, topic, sizeof entry.log.topic.bytes);
    entry.log.partition = reader_i32(in, "partition");
    entry.offset = reader_i64(in, "offset");
    entry.position = reader_u32(in, "position");
    entry.append_ms = reader_i64(in, "append time");
    size_t head_size = reader_u32(in, "head size");
    size_t tail_size = reader_u16(in, "tail size");
    entry.generation = reader_u32(in, "generation");
    entry.head = reader_bytes(in, head_size, "head");
    entry.tail = reader_bytes(in, tail_size, "tail");
    if (entry.kind < JOURNAL_APPEND || entry.kind > JOURNAL_PURGED)
        reader_fail(in, "kind");
    if ((entry.kind == JOURNAL_TRUNCATE || entry.kind == JOURNAL_RESET) && head_size != 4)
        reader_fail(in, "head size");
    return entry;
}

static leat_status replay_group(struct ring *ring, leat_bytes group,
                                const struct journal_reader *reader, leat_error *err)
{
    uint64_t sequence = load_u64(group.data + 24);
    struct reader in = reader_of(
        bytes_of(group.data + JOURNAL_GROUP_HEADER_BYTES, group.size - JOURNAL_GROUP_HEADER_BYTES));
    for (; in.left > 0; sequence++) {
        struct journal_entry entry = read_entry(&in);
        if (in.failed_field != NULL)
            return error_set(err, LEAT_CORRUPT, "a journal entry has a bad %s", in.failed_field);
        if (sequence > ring->cut.sequence)
            LEAT_TRY(reader->entry(reader->context, sequence, &entry, err));
    }
    return LEAT_OK;
}

/* By J2, a good group soon after a bad one shows that the bad one was once durable. */
static leat_status replay_ring(struct ring *ring, const struct journal_reader *reader,
                               leat_error *err)
{
    uint64_t expected = ring->cut.place;
    uint64_t lap_end = ring->cut.place + ring->cut.ring_bytes;
    for (uint64_t place = expected; place < MIN(lap_end, expected + 2 * ring->max_group_bytes);) {
        leat_bytes group;
        LEAT_TRY(read_group(ring, place, &group, err));
        if (group.data == NULL) {
            place += FS_BLOCK_BYTES;
            continue;
        }
        if (place != expected && load_u64(group.data + 24) > ring->cut.sequence + 1)
            reader->damage(reader->context, expected % ring->cut.ring_bytes);
        LEAT_TRY(replay_group(ring, group, reader, err));
        expected = place += round_up_to_block(group.size);
    }
    return LEAT_OK;
}

leat_status journal_replay(struct store *store, struct journal_cut cut,
                           const struct journal_reader *reader, leat_error *err)
{
    struct ring ring = {
        .cut = cut, .max_group_bytes = 2 * journal_group_bytes(cut.ring_bytes) + FS_BLOCK_BYTES};
    leat_status status = store_open_durable(store, JOURNAL_FILE, &ring.file, err);
    if (status == LEAT_NOT_FOUND) {
        reader->damage(reader->context, 0);
        return LEAT_OK;
    }
    LEAT_TRY(status);
    /* The ring had its whole size, durably, before any checkpoint named it. */
    uint64_t size = 0;
    status = fs_size(ring.file, &size, err);
    if (status == LEAT_OK && size < cut.ring_bytes)
        reader->damage(reader->context, size);
    if (status == LEAT_OK)
        status = replay_ring(&ring, reader, err);
    fs_close(ring.file);
    buffer_free(&ring.window);
    return status;
}
