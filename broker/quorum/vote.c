#include "broker/quorum/vote.h"

#include "broker/quorum/sealed.h"
#include "common/base/reader.h"

static const struct sealed_format format = {VOTE_FILE, "LEATVOTE", 2};

static bool parse(leat_bytes body, struct vote_file *file)
{
    struct reader in = reader_of(body);
    file->token = reader_i64(&in, "token");
    file->vote.term = reader_i32(&in, "term");
    file->vote.voted_for = reader_i64(&in, "voted for");
    file->committed_index = reader_i64(&in, "committed index");
    file->alone = reader_u8(&in, "alone") != 0;
    return in.failed_field == NULL && file->token != 0 && file->vote.term >= 0;
}

leat_status vote_file_read(struct fs *fs, struct vote_file *file, leat_error *err)
{
    struct buffer body = {0};
    leat_status status = sealed_read(fs, &format, &body, err);
    if (status == LEAT_OK && !parse(buffer_bytes(&body), file))
        status = sealed_damaged(fs, &format, err);
    if (status != LEAT_OK)
        *file = (struct vote_file){0};
    buffer_free(&body);
    return status;
}

leat_status vote_file_write(struct fs *fs, const struct vote_file *file, leat_error *err)
{
    struct buffer body = {0};
    buffer_i64(&body, file->token);
    buffer_i32(&body, file->vote.term);
    buffer_i64(&body, file->vote.voted_for);
    buffer_i64(&body, file->committed_index);
    buffer_u8(&body, file->alone);
    leat_status status = sealed_write(fs, &format, buffer_bytes(&body), bytes_of(NULL, 0), err);
    buffer_free(&body);
    return status;
}
