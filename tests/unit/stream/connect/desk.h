/* Files in a temporary folder, and a rig that reads real inputs. */
#pragma once

#include "tests/unit/stream/rig.h"

struct desk {
    struct test_folder folder;
    struct rig *rig;
    struct capture *rows;
};

struct desk_path {
    char text[TEST_PATH_MAX * 2];
};

/* Bad rows are skipped. */
struct desk desk_new(void);
struct desk_path desk_path(const struct desk *desk, const char *name);
#define AT(desk, name) (desk_path(desk, name).text)

/* These make the folders that `name` needs. */
void desk_write_bytes(const struct desk *desk, const char *name, const char *mode,
                      leat_bytes bytes);
#define desk_write(desk, name, text) desk_write_bytes(desk, name, "w", leat_str(text))
#define desk_append(desk, name, text) desk_write_bytes(desk, name, "a", leat_str(text))

/* Captures the stream, and starts the driver. */
void desk_start(struct desk *desk, leat_stream *stream);
/* Starts on the files at `name`, as the operator "in". */
void desk_read(struct desk *desk, const char *name, const leat_source *options,
               const leat_files *files);
/* Lets a scan fall due, and gives the new rows. */
const char *desk_scan(struct desk *desk);

/* The rows of a stream whose one column is an integer, with the watermark as each arrived. */
struct numbers {
    VECTOR(int64_t) values;
    VECTOR(int64_t) watermarks_ms;
};
void numbers_note(void *numbers, leat_row_change change, const leat_row *row, leat_scope *scope);
/* That they are 0 to count - 1, once each, in any order. Frees them. */
void numbers_expect_each_once(struct numbers *numbers, int64_t count);
