#include "tests/unit/stream/connect/desk.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct desk desk_new(void)
{
    return (struct desk){test_folder(),
                         .rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP))};
}

struct desk_path desk_path(const struct desk *desk, const char *name)
{
    struct desk_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", desk->folder.path, name);
    return path;
}

void desk_write_bytes(const struct desk *desk, const char *name, const char *mode, leat_bytes bytes)
{
    struct desk_path path = desk_path(desk, name);
    for (char *slash = path.text + strlen(desk->folder.path);
         (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        (void)mkdir(path.text, 0777);
        *slash = '/';
    }
    FILE *file = fopen(path.text, mode);
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    ck_assert_int_eq(fclose(file), 0);
}

void desk_start(struct desk *desk, leat_stream *stream)
{
    desk->rows = rig_capture(desk->rig, stream);
    rig_start(desk->rig, LEAT_DRIVER(.real_inputs = true));
}

void desk_read(struct desk *desk, const char *name, const leat_source *options,
               const leat_files *files)
{
    desk_start(desk, leat_name(leat_from_files(desk->rig->pipeline, AT(desk, name), options, files),
                               "in"));
}

const char *desk_scan(struct desk *desk)
{
    rig_wait(desk->rig, 250);
    return capture_changes(desk->rows);
}

void numbers_note(void *context, leat_row_change change, const leat_row *row, leat_scope *scope)
{
    (void)change;
    struct numbers *numbers = context;
    *VECTOR_PUSH(&numbers->values) = leat_get_at(row, 0).integer;
    *VECTOR_PUSH(&numbers->watermarks_ms) = leat_watermark(scope);
}

void numbers_expect_each_once(struct numbers *numbers, int64_t count)
{
    ck_assert_int_eq((int64_t)numbers->values.count, count);
    qsort(numbers->values.items, numbers->values.count, sizeof(int64_t), compare_i64);
    for (int64_t i = 0; i < count; i++)
        if (numbers->values.items[i] != i)
            ck_abort_msg("row %ld is %ld", (long)i, (long)numbers->values.items[i]);
    free(numbers->values.items);
    free(numbers->watermarks_ms.items);
}
