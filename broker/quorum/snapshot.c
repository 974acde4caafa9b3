#include "broker/quorum/snapshot.h"

#include "broker/quorum/sealed.h"
#include "common/base/reader.h"

static const struct sealed_format format = {SNAPSHOT_FILE, "LEATSNAP", 1};

static bool parse(struct snapshot_file *file)
{
    struct reader in = reader_of(buffer_bytes(&file->body));
    file->token = reader_i64(&in, "token");
    return file->token != 0 && raft_snapshot_decode(bytes_of(in.next, in.left), &file->snapshot);
}

leat_status snapshot_file_read(struct fs *fs, struct snapshot_file *file, leat_error *err)
{
    *file = (struct snapshot_file){0};
    leat_status status = sealed_read(fs, &format, &file->body, err);
    if (status == LEAT_OK && !parse(file))
        status = sealed_damaged(fs, &format, err);
    if (status != LEAT_OK)
        snapshot_file_free(file);
    return status;
}

leat_status snapshot_file_write(struct fs *fs, int64_t token, leat_bytes image, leat_error *err)
{
    uint8_t head[8];
    store_i64(head, token);
    return sealed_write(fs, &format, bytes_of(head, sizeof head), image, err);
}

void snapshot_file_free(struct snapshot_file *file)
{
    buffer_free(&file->body);
    *file = (struct snapshot_file){0};
}
