#include "broker/quorum/sealed.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

enum {
    MAGIC_BYTES = 8,
    BODY_AT = 12,
    CRC_BYTES = 4,
};

leat_status sealed_damaged(const struct fs *fs, const struct sealed_format *format, leat_error *err)
{
    return error_set(err, LEAT_CORRUPT, "%s/%s is damaged", fs->root, format->name);
}

static bool is_intact(const struct sealed_format *format, const struct buffer *file)
{
    if (file->size < BODY_AT + CRC_BYTES || memcmp(file->data, format->magic, MAGIC_BYTES) != 0)
        return false;
    size_t covered = file->size - CRC_BYTES;
    return crc32c(0, file->data, covered) == load_u32(file->data + covered);
}

leat_status sealed_read(struct fs *fs, const struct sealed_format *format, struct buffer *body,
                        leat_error *err)
{
    LEAT_TRY(fs_read_all(fs, format->name, body, err));
    if (!is_intact(format, body))
        return sealed_damaged(fs, format, err);
    uint32_t version = load_u32(body->data + MAGIC_BYTES);
    if (version != format->version)
        return error_set(err, LEAT_UNSUPPORTED,
                         "%s/%s has format version %u, and this build reads %u: run the Leat that "
                         "wrote it",
                         fs->root, format->name, version, format->version);
    body->size -= BODY_AT + CRC_BYTES;
    memmove(body->data, body->data + BODY_AT, body->size);
    return LEAT_OK;
}

leat_status sealed_write(struct fs *fs, const struct sealed_format *format, leat_bytes head,
                         leat_bytes rest, leat_error *err)
{
    struct buffer file = {0};
    buffer_put(&file, format->magic, MAGIC_BYTES);
    buffer_u32(&file, format->version);
    buffer_put(&file, head.data, head.size);
    buffer_put(&file, rest.data, rest.size);
    buffer_u32(&file, crc32c(0, file.data, file.size));
    leat_status status = fs_replace(fs, format->name, buffer_bytes(&file), err);
    buffer_free(&file);
    return status;
}
