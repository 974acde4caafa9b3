#include "broker/quorum/remnant.h"

#include "broker/quorum/sealed.h"
#include "common/base/error.h"
#include "common/wire/codec.h"

#define ENCODING ((struct wire_format){0, true})

static const struct sealed_format format = {REMNANT_FILE, "LEATREMN", 1};

leat_status remnant_write(struct fs *fs, const struct saved_quorum *saved, leat_error *err)
{
    const struct raft_log *log = &saved->log;
    if (raft_log_last(log) == 0)
        return LEAT_OK;
    LEAT_TRY(fs_make_folder(fs, ASIDE_FOLDER, err));
    LEAT_TRY(fs_sync_folder(fs, ".", err));
    struct raft_remnant remnant = {log->base_index,
                                   saved->commit_index,
                                   saved->snapshot.snapshot.state,
                                   {log->entries.items, log->entries.count}};
    struct buffer body = {0};
    wire_encode(&raft_remnant_schema, ENCODING, &remnant, &body, NULL);
    leat_status status = sealed_write(fs, &format, buffer_bytes(&body), bytes_of(NULL, 0), err);
    buffer_free(&body);
    return status;
}

static void take(struct saved_quorum *saved, const struct raft_remnant *remnant)
{
    raft_log_reset(&saved->log, &(struct raft_snapshot){.index = remnant->base_index});
    for (size_t i = 0; i < remnant->entries.count; i++)
        raft_log_append(&saved->log, &remnant->entries.items[i]);
    saved->snapshot.snapshot.state = remnant->state;
    saved->commit_index = remnant->commit_index;
}

leat_status remnant_read(struct fs *fs, struct saved_quorum *saved, leat_error *err)
{
    snapshot_file_free(&saved->snapshot);
    struct buffer *body = &saved->snapshot.body;
    LEAT_TRY(sealed_read(fs, &format, body, err));
    struct reader in = reader_of(buffer_bytes(body));
    struct arena arena = {0};
    struct raft_remnant remnant;
    bool valid = wire_decode(&raft_remnant_schema, ENCODING, &in, &arena,
                             body->size * sizeof(struct raft_entry), &remnant, err) == LEAT_OK &&
                 remnant.base_index >= 0 && remnant.base_index <= INT64_MAX / 2;
    if (valid)
        take(saved, &remnant);
    arena_free(&arena);
    return valid ? LEAT_OK : sealed_damaged(fs, &format, err);
}
