#include "broker/cluster/vote.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

#define MAGIC "LEATVOTE"

enum {
    VOTE_VERSION = 1,
    VERSION_AT = 8,
    TERM_AT = 12,
    VOTED_FOR_AT = 16,
    FILE_BYTES = 24,
    CRC_BYTES = 4,
};

/* Every version starts with the magic and ends with the checksum, so that damage to the version is
 * not taken for a newer format. */
static bool is_intact(leat_bytes file)
{
    if (file.size < FILE_BYTES || memcmp(file.data, MAGIC, VERSION_AT) != 0)
        return false;
    size_t covered = file.size - CRC_BYTES;
    return crc32c(0, file.data, covered) == load_u32(file.data + covered);
}

static leat_status parse(const struct fs *fs, leat_bytes file, struct vote *vote, leat_error *err)
{
    if (!is_intact(file))
        return error_set(err, LEAT_CORRUPT,
                         "%s/" VOTE_FILE " is damaged: on a lone node it is safe to remove it",
                         fs->root);
    uint32_t version = load_u32(file.data + VERSION_AT);
    if (version != VOTE_VERSION)
        return error_set(err, LEAT_UNSUPPORTED,
                         "%s/" VOTE_FILE " has format version %u, and this build reads %d: run the "
                         "newer Leat that wrote it",
                         fs->root, version, VOTE_VERSION);
    *vote = (struct vote){load_i32(file.data + TERM_AT), load_i32(file.data + VOTED_FOR_AT)};
    return LEAT_OK;
}

leat_status vote_read(struct fs *fs, struct vote *vote, leat_error *err)
{
    *vote = (struct vote){0, -1};
    struct buffer file = {0};
    leat_error cause;
    leat_status status = fs_read_all(fs, VOTE_FILE, &file, &cause);
    if (status == LEAT_OK)
        status = parse(fs, buffer_bytes(&file), vote, err);
    else
        status = status == LEAT_NOT_FOUND ? LEAT_OK : error_copy(err, &cause);
    buffer_free(&file);
    return status;
}

leat_status vote_write(struct fs *fs, struct vote vote, leat_error *err)
{
    uint8_t file[FILE_BYTES] = MAGIC;
    store_u32(file + VERSION_AT, VOTE_VERSION);
    store_i32(file + TERM_AT, vote.term);
    store_i32(file + VOTED_FOR_AT, vote.voted_for);
    store_u32(file + FILE_BYTES - CRC_BYTES, crc32c(0, file, FILE_BYTES - CRC_BYTES));
    return fs_replace(fs, VOTE_FILE, bytes_of(file, sizeof file), err);
}
