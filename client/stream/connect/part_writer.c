#include "client/stream/connect/part_writer.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct path {
    char text[96];
};

static struct path home_of(const char *writer)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, ".leat-%s", writer);
    return path;
}

static struct path folder_of(const char *writer, uint64_t number)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, ".leat-%s/%" PRIu64, writer, number);
    return path;
}

static struct path file_of(const char *writer, uint64_t folder, uint64_t number)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, ".leat-%s/%" PRIu64 "/%" PRIu64, writer, folder,
                   number);
    return path;
}

static void note_number(void *context, const char *name, bool is_folder)
{
    int64_t *greatest = context;
    int64_t number;
    if (is_folder && text_to_i64(leat_str(name), &number))
        *greatest = MAX(*greatest, number);
}

/* The number of the writer's folder, or -1. A zombie may leave a lesser one, which means nothing.
 */
static leat_status find_turn(struct fs *fs, const char *writer, int64_t *turn, leat_error *err)
{
    *turn = -1;
    leat_error cause;
    leat_status status = fs_list(fs, home_of(writer).text, note_number, turn, &cause);
    return status == LEAT_OK || status == LEAT_NOT_FOUND ? LEAT_OK : error_copy(err, &cause);
}

static leat_status report_loss(struct fs *fs, const struct delivery *delivery, leat_error *err)
{
    return error_set(err, LEAT_NOT_FOUND,
                     "%s/%s has lost rows that were committed; every process of a job must have "
                     "the same folder, and its hidden files must be left alone",
                     fs->root, file_of(delivery->writer, delivery->number, delivery->number).text);
}

static leat_status write_bytes(struct fs *fs, const struct delivery *delivery, leat_error *err)
{
    const char *writer = delivery->writer;
    uint64_t end = delivery->offset + delivery->bytes.size;
    uint64_t size = 0;
    struct fs_file *file;
    leat_status status = fs_open(fs, file_of(writer, delivery->number, delivery->number).text,
                                 delivery->offset == 0 ? FS_CREATE : 0, &file, err);
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND ? report_loss(fs, delivery, err) : status;
    status = fs_size(file, &size, err);
    if (status == LEAT_OK && size < delivery->offset)
        status = report_loss(fs, delivery, err);
    if (status == LEAT_OK)
        status = fs_write(file, delivery->offset, delivery->bytes, err);
    /* A job that was rewound makes the later rows again. */
    if (status == LEAT_OK && delivery->name != NULL && size > end)
        status = fs_truncate(file, end, err);
    if (status == LEAT_OK)
        status = fs_sync(file, err);
    fs_close(file);
    if (status != LEAT_OK || delivery->offset > 0)
        return status;
    LEAT_TRY(fs_sync_folder(fs, folder_of(writer, delivery->number).text, err));
    LEAT_TRY(fs_sync_folder(fs, home_of(writer).text, err));
    return fs_sync_folder(fs, ".", err);
}

static leat_status publish(struct fs *fs, const struct delivery *delivery, leat_error *err)
{
    const char *writer = delivery->writer;
    uint64_t next = delivery->number + 1;
    LEAT_TRY(fs_sync_folder(fs, home_of(writer).text, err));
    leat_status status =
        fs_rename(fs, file_of(writer, next, delivery->number).text, delivery->name, err);
    if (status != LEAT_OK && status != LEAT_NOT_FOUND)
        return status;
    LEAT_TRY(fs_sync_folder(fs, ".", err));
    return fs_sync_folder(fs, folder_of(writer, next).text, err);
}

static leat_status deliver_in_turn(struct fs *fs, const struct delivery *delivery, int64_t turn,
                                   leat_error *err)
{
    const char *writer = delivery->writer;
    int64_t number = (int64_t)delivery->number;
    if (turn < number) {
        if (delivery->offset > 0)
            return report_loss(fs, delivery, err);
        LEAT_TRY(fs_make_folder(fs, home_of(writer).text, err));
        LEAT_TRY(fs_make_folder(fs, folder_of(writer, delivery->number).text, err));
        return LEAT_AGAIN; /* Another process may have gone further meanwhile. */
    }
    if (turn == number)
        LEAT_TRY(write_bytes(fs, delivery, err));
    if (delivery->name == NULL || turn > number + 1)
        return LEAT_OK;
    if (turn == number)
        LEAT_TRY(fs_rename(fs, folder_of(writer, delivery->number).text,
                           folder_of(writer, delivery->number + 1).text, err));
    return publish(fs, delivery, err);
}

leat_status part_deliver(struct fs *fs, const struct delivery *delivery, leat_error *err)
{
    int64_t turn;
    LEAT_TRY(find_turn(fs, delivery->writer, &turn, err));
    for (;;) {
        leat_status status = deliver_in_turn(fs, delivery, turn, err);
        if (status != LEAT_AGAIN && status != LEAT_NOT_FOUND)
            return status;
        /* A name is missing for good reason if the folder has moved on. */
        int64_t before = turn;
        LEAT_TRY(find_turn(fs, delivery->writer, &turn, err));
        if (turn <= before)
            return status == LEAT_AGAIN ? report_loss(fs, delivery, err) : status;
    }
}

void part_forget_writer(struct fs *fs, const char *writer)
{
    int64_t turn;
    if (find_turn(fs, writer, &turn, NULL) != LEAT_OK || turn < 0)
        return;
    uint64_t number = (uint64_t)turn;
    const struct path paths[] = {file_of(writer, number, number),
                                 file_of(writer, number, number - 1), folder_of(writer, number),
                                 home_of(writer)};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        fs->ops->remove(fs, paths[i].text, NULL);
}
