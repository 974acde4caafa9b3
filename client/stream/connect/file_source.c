/* Files and growing folders. With a watermark the turn goes to the file that is furthest behind, so
 * that windows close as the files are read. Otherwise they are read in the order of their names. */
#include "client/stream/connect/file_set.h"

#include <stdlib.h>

/* Long enough to pay for opening a file again, which judges its format anew. */
#define TURN_BYTES ((uint64_t)4 << 20)
#define SCAN_MS 250

struct files_config {
    struct source_config source;
    leat_files files;
    struct read_options reading;
    bool by_extension; /* Each file's name may say that it is CSV. */
};

struct file_source {
    struct source source;
    const struct files_config *config;
    struct file_set set;
    uint64_t turn_end; /* An offset in the current file. */
    size_t next_in_order;
    int64_t scan_at_ms;
    struct text_scratch *scratch;
};

static struct file_source *files_of(struct op *op)
{
    return CONTAINER_OF(op, struct file_source, source.op);
}

static void choose(struct file_source *self)
{
    const struct source *source = &self->source;
    bool by_time = source->config->has_watermark;
    struct input_file *chosen = NULL;
    int64_t least_ms = END_OF_TIME;
    /* None is further behind than one that has no watermark. */
    for (size_t i = 0; i < self->set.files.count && least_ms != NO_TIME; i++) {
        struct input_file *file =
            self->set.files.items[self->next_in_order++ % self->set.files.count];
        if (!file->is_drained &&
            (chosen == NULL || split_watermark(source, file->split) < least_ms)) {
            chosen = file;
            least_ms = split_watermark(source, file->split);
        }
    }
    self->set.has_unread = chosen != NULL;
    if (chosen == NULL)
        return;
    file_set_give_turn(&self->set, chosen);
    /* A first turn is only to learn the file's time. */
    uint64_t turn_bytes = chosen->split->greatest_ms == NO_TIME ? 1 : TURN_BYTES;
    self->turn_end = by_time ? chosen->place.position.offset + turn_bytes
                             : MAX(chosen->seen.size, chosen->place.position.offset) + TURN_BYTES;
}

static void take_turn(struct file_source *self, struct input_file *file)
{
    struct read_options options = self->config->reading;
    enum row_format named = row_format_of(file->split->input);
    if ((named == FORMAT_CSV || named == FORMAT_TSV) &&
        (self->config->by_extension || options.format == FORMAT_CSV))
        options.format = named;
    bool may_grow = self->config->files.follow == LEAT_FOLLOW_LINES;
    uint64_t size = file->fingerprint.size;
    enum file_progress progress =
        input_file_read(&self->source, file, &options, may_grow, self->scratch);
    if (file->fingerprint.size > size)
        file->drained_ms = END_OF_TIME;
    /* With only its end left to find, it is not worth choosing and opening again. */
    uint64_t offset = file->place.position.offset;
    if (file->is_drained || (offset >= self->turn_end && offset != file->seen.size))
        self->set.current = NULL;
    switch (progress) {
    case FILE_HAS_MORE:
        break;
    case FILE_DRAINED:
        file->drained_ms = MIN(file->drained_ms, operator_now(&self->source.op));
        if (!may_grow && file->place.position.offset == 0)
            LOG_WARNING(&self->source.op.vertex->pipeline->logger, "%s: %s has no rows",
                        self->source.op.vertex->name, file->split->input);
        if (!may_grow) {
            file_set_shut(&self->set, file);
            source_end_split(&self->source, file->split);
        }
        source_note_caught_up(&self->source, file->split);
        break;
    case FILE_CHANGED:
        file_set_start_over(&self->set, file);
        break;
    case FILE_GONE:
        file_set_shut(&self->set, file);
        file_set_scan(&self->set);
        break;
    }
}

static enum poll_result poll_files(struct op *op)
{
    struct file_source *self = files_of(op);
    const leat_files *files = &self->config->files;
    if (operator_now(op) >= self->scan_at_ms) {
        file_set_scan(&self->set);
        self->scan_at_ms =
            files->follow == LEAT_FOLLOW_NOTHING ? END_OF_TIME : operator_now(op) + files->scan_ms;
    }
    if (self->set.current == NULL && self->set.has_unread)
        choose(self);
    if (self->set.current == NULL || operator_failed(op))
        return POLL_IDLE;
    take_turn(self, self->set.current);
    return POLL_AGAIN;
}

static void open_files(struct op *op)
{
    struct file_source *self = files_of(op);
    source_open(op);
    self->config = op->config;
    self->scratch = NEW(struct text_scratch);
    self->scan_at_ms = NO_TIME;
    file_set_open(&self->set, &self->source, &self->config->files);
}

static void close_files(struct op *op)
{
    struct file_source *self = files_of(op);
    file_set_close(&self->set);
    free(self->scratch);
    source_close(op);
}

static const struct operator_type file_source_type = {
    .kind = "files",
    .size = sizeof(struct file_source),
    .is_source = true,
    .open = open_files,
    .close = close_files,
    .tick = source_tick,
    .poll = poll_files,
    .flush = source_flush,
};

leat_stream *leat_from_files(leat_pipeline *pipeline, const char *path, const leat_source *options,
                             const leat_files *files)
{
    enum row_format named = path == NULL ? FORMAT_JSON : row_format_of(path);
    leat_format usual =
        named == FORMAT_CSV || named == FORMAT_TSV ? LEAT_FORMAT_CSV : LEAT_FORMAT_JSON;
    leat_stream *stream = source_plan(pipeline, &file_source_type, sizeof(struct files_config),
                                      path, options, usual, false);
    if (stream == NULL)
        return pipeline == NULL ? NULL : &pipeline->broken;
    struct vertex *vertex = stream->vertex;
    struct files_config *config = vertex->config;
    if (!vertex_copy_options(vertex, "leat_files", files, &config->files, sizeof config->files) ||
        !vertex_check_duration(vertex, "scan_ms", config->files.scan_ms) ||
        !text_plan(vertex, config->files.dialect, &config->reading))
        return &pipeline->broken;
    if ((unsigned)config->files.follow > LEAT_FOLLOW_LINES)
        return vertex_refuse(vertex, "follow is not a leat_follow");
    config->files.dialect = NULL;
    if (config->files.scan_ms == 0)
        config->files.scan_ms = SCAN_MS;
    config->by_extension = options != NULL && config->reading.format == FORMAT_JSON &&
                           options->format == LEAT_FORMAT_DEFAULT;
    stream->bounded = config->files.follow == LEAT_FOLLOW_NOTHING;
    /* Tasks would each find new files in their own time, and one could make another's rows late. */
    vertex->solitary = !stream->bounded && config->source.has_watermark;
    vertex->unrepeatable = true;
    return stream;
}
