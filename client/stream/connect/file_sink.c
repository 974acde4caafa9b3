/* Each part is a letter in the outbox, which holds what may not be on the disk yet. The open part
 * is always there, even while it is empty, so that the next number is known. Big-endian:
 *
 *   offset u64 | first row's time i64 | last row's time i64 | closed u8 | bytes from the offset on
 *
 * Where parts end depends on the rows and the logged clock alone, so a replay makes the same.
 * One that does not, under other limits say, fails its checksum before it has written anything. */
#include "client/stream/connect/file_sink.h"

#include "client/format/timestamp.h"
#include "client/stream/connect/outbox.h"
#include "client/stream/connect/part_writer.h"
#include "client/stream/flow/flow.h"
#include "client/stream/io/encoder.h"
#include "common/base/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#define ROLL_BYTES ((int64_t)128 << 20)
#define ROLL_AGE_MS 60000
#define PREFIX_MAX_BYTES 128
#define HEADER_BYTES 25

struct file_sink_config {
    const char *folder;
    struct fs *fs;
    leat_rolling rolling;
    struct encoder encoder;
    const struct column_list *identity;
};

struct part {
    uint64_t offset;
    int64_t first_ms;
    int64_t last_ms;
    bool closed;
};

struct file_sink {
    struct op op;
    const struct file_sink_config *config;
    struct fs *fs;
    struct outbox outbox;
    uint64_t number; /* These three are the open part. */
    struct part part;
    struct buffer letter;
    bool is_unsaved;
    bool is_undelivered;
};

static struct file_sink *sink_of(struct op *op)
{
    return CONTAINER_OF(op, struct file_sink, op);
}

static struct part read_part(leat_bytes letter, leat_bytes *bytes)
{
    struct reader in = reader_of(letter);
    struct part part;
    part.offset = reader_u64(&in, "offset");
    part.first_ms = reader_i64(&in, "first");
    part.last_ms = reader_i64(&in, "last");
    part.closed = reader_u8(&in, "closed");
    *bytes = bytes_of(in.next, in.left);
    return part;
}

static uint64_t open_bytes(const struct file_sink *self)
{
    return self->part.offset + self->letter.size - HEADER_BYTES;
}

static void save(struct file_sink *self)
{
    store_u64(self->letter.data, self->part.offset);
    store_i64(self->letter.data + 8, self->part.first_ms);
    store_i64(self->letter.data + 16, self->part.last_ms);
    self->letter.data[24] = self->part.closed;
    outbox_put(&self->outbox, outbox_id(&self->outbox, self->number), buffer_bytes(&self->letter));
    self->is_unsaved = false;
}

static void set_alarm(struct file_sink *self)
{
    const leat_rolling *rolling = &self->config->rolling;
    int64_t old_ms = rolling->age_ms > 0 ? self->part.first_ms + rolling->age_ms : END_OF_TIME;
    int64_t idle_ms = rolling->idle_ms > 0 ? self->part.last_ms + rolling->idle_ms : END_OF_TIME;
    self->op.wake_ms = open_bytes(self) == 0 ? END_OF_TIME : MIN(old_ms, idle_ms);
}

static void roll(struct op *op)
{
    struct file_sink *self = sink_of(op);
    if (open_bytes(self) == 0)
        return;
    self->part.closed = true;
    save(self);
    self->number++;
    self->part = (struct part){0};
    self->letter.size = HEADER_BYTES;
    self->is_unsaved = self->is_undelivered = true;
    set_alarm(self);
}

static void open_sink(struct op *op)
{
    struct file_sink *self = sink_of(op);
    self->config = op->config;
    buffer_zeros(&self->letter, HEADER_BYTES);
    outbox_open(&self->outbox, op);
    outbox_list(&self->outbox);
    for (size_t i = 0; i < self->outbox.letters.count; i++) {
        const struct letter *letter = &self->outbox.letters.items[i];
        leat_bytes bytes;
        struct part part = read_part(letter->bytes, &bytes);
        self->is_undelivered = true;
        if (!letter->is_adopted && !part.closed) {
            self->number = letter->id.number;
            self->part = part;
            buffer_put(&self->letter, bytes.data, bytes.size);
        }
    }
    set_alarm(self);
    leat_error cause;
    self->fs = self->config->fs;
    if (self->fs == NULL && posix_fs_open(self->config->folder, true, &self->fs, &cause) != LEAT_OK)
        operator_fail_with(op, &cause);
}

static void close_sink(struct op *op)
{
    struct file_sink *self = sink_of(op);
    if (self->fs != NULL && operator_settings(op)->job == NULL)
        part_forget_writer(self->fs,
                           outbox_writer(&self->outbox, outbox_id(&self->outbox, 0)).text);
    if (self->fs != self->config->fs)
        posix_fs_close(self->fs);
    outbox_close(&self->outbox);
    buffer_free(&self->letter);
}

static void add_line(struct file_sink *self, const struct rows *rows, size_t row,
                     leat_row_change change)
{
    const struct file_sink_config *config = self->config;
    self->part.last_ms = operator_now(&self->op);
    if (open_bytes(self) == 0) {
        self->part.first_ms = self->part.last_ms;
        if (encoder_write_header(&config->encoder, &self->letter))
            buffer_u8(&self->letter, '\n');
    }
    (void)encoder_write_value(&config->encoder, rows, row, change, &self->letter);
    buffer_u8(&self->letter, '\n');
    self->op.counts.out++;
    self->is_unsaved = self->is_undelivered = true;
    bool is_full = open_bytes(self) >= (uint64_t)config->rolling.bytes;
    if ((is_full && change != LEAT_UPDATE_BEFORE) || self->letter.size > LETTER_MAX_BYTES)
        roll(&self->op);
}

static void push_rows(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct file_sink *self = sink_of(op);
    for (size_t row = 0; row < rows->count; row++) {
        leat_row_change change = change_of(rows, row, self->config->identity);
        for (int64_t copies = llabs(rows->weights[row]); copies > 0; copies--)
            add_line(self, rows, row, change);
    }
    set_alarm(self);
}

static void flush_sink(struct op *op)
{
    if (op->watermark_ms == END_OF_TIME || operator_is_winding_down(op))
        roll(op);
    if (sink_of(op)->is_unsaved)
        save(sink_of(op));
}

/* It starts with the time, so that the order of names is about that of the rows. */
static char *name_of(const struct file_sink *self, const struct part *part, const char *writer,
                     uint64_t number)
{
    char time[TIMESTAMP_TEXT_BYTES];
    size_t size = 0;
    for (const char *at = timestamp_format(part->first_ms, time); *at != '\0'; at++)
        if (strchr("-:.", *at) == NULL)
            time[size++] = *at;
    leat_format format = self->config->encoder.format;
    return mem_format("%s-%.*s-%s-%06" PRIu64 ".%s", self->config->rolling.prefix, (int)size, time,
                      writer, number,
                      format == LEAT_FORMAT_CSV   ? "csv"
                      : format == LEAT_FORMAT_RAW ? "txt"
                                                  : "jsonl");
}

static void deliver(struct file_sink *self, const struct letter *letter)
{
    struct writer_name writer = outbox_writer(&self->outbox, letter->id);
    struct delivery delivery = {.writer = writer.text, .number = letter->id.number};
    struct part part = read_part(letter->bytes, &delivery.bytes);
    bool is_over = part.closed || letter->is_adopted;
    char *name = is_over ? name_of(self, &part, writer.text, letter->id.number) : NULL;
    delivery.offset = part.offset;
    delivery.name = name;
    leat_error cause;
    if (part.offset + delivery.bytes.size > 0 &&
        part_deliver(self->fs, &delivery, &cause) != LEAT_OK)
        operator_fail_with(&self->op, &cause);
    if (is_over)
        outbox_remove(&self->outbox, letter->id);
    free(name);
}

/* Also in a replay, whose last epoch may have been committed and never delivered. */
static void deliver_all(struct op *op)
{
    struct file_sink *self = sink_of(op);
    if (!self->is_undelivered)
        return;
    self->is_undelivered = false;
    outbox_list(&self->outbox);
    for (size_t i = 0; i < self->outbox.letters.count && !operator_failed(op); i++)
        deliver(self, &self->outbox.letters.items[i]);

    size_t held = self->letter.size - HEADER_BYTES;
    size_t dropped = held - held % FS_BLOCK_BYTES;
    if (dropped == 0)
        return;
    uint8_t *bytes = self->letter.data + HEADER_BYTES;
    memmove(bytes, bytes + dropped, held - dropped);
    self->letter.size -= dropped;
    self->part.offset += dropped;
    self->is_unsaved = true;
}

static const struct operator_type file_sink_type = {
    .kind = "to-files",
    .size = sizeof(struct file_sink),
    .is_sink = true,
    .open = open_sink,
    .close = close_sink,
    .push = push_rows,
    .tick = roll,
    .flush = flush_sink,
    .committed = deliver_all,
};

static bool settle_rolling(struct vertex *vertex, leat_rolling *rolling)
{
    rolling->prefix =
        plan_text(vertex->pipeline, rolling->prefix == NULL ? "part" : rolling->prefix);
    size_t size = strlen(rolling->prefix);
    if (size == 0 || size > PREFIX_MAX_BYTES || strchr(rolling->prefix, '/') != NULL ||
        rolling->prefix[0] == '.') {
        (void)vertex_refuse(vertex, "prefix must have 1 to %d bytes, no / and no . at its start",
                            PREFIX_MAX_BYTES);
        return false;
    }
    if (rolling->bytes < 0) {
        (void)vertex_refuse(vertex, "bytes must not be below 0");
        return false;
    }
    rolling->bytes = rolling->bytes == 0 ? ROLL_BYTES : rolling->bytes;
    rolling->age_ms = rolling->age_ms == 0 ? ROLL_AGE_MS : rolling->age_ms;
    return (rolling->age_ms == LEAT_FOREVER ||
            vertex_check_duration(vertex, "age_ms", rolling->age_ms)) &&
           vertex_check_duration(vertex, "idle_ms", rolling->idle_ms);
}

leat_stream *file_sink_add(leat_stream *input, const char *folder, const leat_sink *options,
                           const leat_rolling *rolling, struct fs *fs)
{
    if (!plan_accepts(input))
        return input;
    leat_pipeline *pipeline = input->pipeline;
    struct vertex *vertex = vertex_add(pipeline, &file_sink_type, sizeof(struct file_sink_config));
    struct file_sink_config *config = vertex->config;
    if (!vertex_take(vertex, input) ||
        !encoder_plan(vertex, input, options, LEAT_FORMAT_JSON, true, &config->encoder) ||
        !vertex_copy_options(vertex, "leat_rolling", rolling, &config->rolling,
                             sizeof config->rolling) ||
        !settle_rolling(vertex, &config->rolling))
        return &pipeline->broken;
    if (folder == NULL || *folder == '\0')
        return vertex_refuse(vertex, "it needs a folder");
    config->folder = plan_text(pipeline, folder);
    config->fs = fs;
    config->identity = input->identified ? &input->identity : NULL;
    vertex_sign(vertex, "format %d", config->encoder.format);
    return vertex_give(vertex, NULL, (struct schema){0});
}

leat_stream *leat_to_files(leat_stream *input, const char *folder, const leat_sink *options,
                           const leat_rolling *rolling)
{
    return file_sink_add(input, folder, options, rolling, NULL);
}
