/* A pipeline under the test driver, with its results as text. A row reads "[a, 5, null]", with a
 * timestamp as its milliseconds, and a change "+I[a, 5]". Any error fails the test. */
#pragma once

#include <leat/stream.h>

#include "common/base/buffer.h"
#include "common/base/table.h"
#include "tests/unit/harness.h"

/* Lines with signed counts. Zero is empty. */
struct bag {
    struct table lines;
    struct buffer text;
};

PRINTF_LIKE(3, 4) void bag_add(struct bag *bag, int64_t weight, const char *format, ...);
/* The lines in byte order, each as often as its count, with a space between. */
const char *bag_text(struct bag *bag);
void bag_free(struct bag *bag);

/* What reached one stream. It fails the test if a row is taken back that was never given. */
struct capture {
    struct bag folded;
    struct buffer changes;
    struct buffer shown;
};

struct rig {
    leat_pipeline *pipeline;
    leat_driver *driver;
    leat_error err;
    VECTOR(struct capture *) captures;
    struct buffer bad_rows; /* A line for each: "OPERATOR INPUT PARTITION OFFSET: CAUSE". */
    struct buffer scratch;
};

/* `options` may be NULL. */
struct rig *rig_new(const leat_pipeline_options *options);
void rig_free(struct rig *rig);
struct capture *rig_capture(struct rig *rig, leat_stream *stream);
/* Once the pipeline is built. `options` may be NULL. */
void rig_start(struct rig *rig, const leat_driver_options *options);

/* The record's value, with ' for ". */
PRINTF_LIKE(4, 5)
void rig_queue(struct rig *rig, const char *input, int32_t partition, const char *format, ...);
void rig_run(struct rig *rig);
#define rig_send(rig, input, ...) (rig_queue(rig, input, 0, __VA_ARGS__), rig_run(rig))
void rig_wait(struct rig *rig, int64_t duration_ms);
void rig_restart(struct rig *rig, int32_t parallelism);
void rig_finish(struct rig *rig);

leat_counts rig_counts(struct rig *rig, const char *name);
/* The rows that leat_look_up() gives, with a space between. It lasts until the next call. */
const char *rig_look_up(struct rig *rig, const char *name, const leat_value *key, size_t count);
/* That the pipeline is refused, or that running what is queued fails, with `words` in the message.
 */
void rig_expect_refusal(struct rig *rig, const char *words);
void rig_expect_failure(struct rig *rig, leat_status status, const char *words);

/* The changes since this was last asked, with a space between: "-U[a, 1] +U[a, 2]". */
const char *capture_changes(struct capture *capture);
/* The result so far, as bag_text() gives it. */
const char *capture_folded(struct capture *capture);

void row_show(const leat_row *row, struct buffer *out);
