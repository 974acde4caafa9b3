/* leat log dump, for one segment file: a line for each batch, or for each record. It needs nothing
 * but the file, so it also reads what has been set aside or copied out of a damaged folder. Only
 * the folder, though, knows where a truncation has cut the file's batches off. */
#include "broker/quorum/entry_batch.h"
#include "broker/quorum/quorum.h"
#include "client/format/timestamp.h"
#include "common/base/error.h"
#include "common/wire/record.h"
#include "storage/scanner.h"
#include "storage/segment.h"
#include "tools/cli/log.h"
#include "tools/cli/output.h"

#include <inttypes.h>
#include <stdlib.h>

#define FLUSH_BYTES 65536

struct dump {
    const char *path;
    char *data_folder; /* Where that would be, if the file lies in one. */
    const struct log_dump_options *options;
    struct scanner scanner;
    struct compressor compressor;
    struct buffer plain;
    struct buffer out;
    bool line_started;
    size_t damaged;
};

/* A line is `name=value` pairs, or a JSON object. */
static struct buffer *field(struct dump *dump, const char *name)
{
    if (dump->options->json)
        buffer_format(&dump->out, "%s\"%s\":", dump->line_started ? "," : "{", name);
    else
        buffer_format(&dump->out, "%s%s=", dump->line_started ? " " : "", name);
    dump->line_started = true;
    return &dump->out;
}

static void put_number(struct dump *dump, const char *name, int64_t number)
{
    buffer_format(field(dump, name), "%" PRId64, number);
}

static void put_word(struct dump *dump, const char *name, const char *word)
{
    buffer_format(field(dump, name), dump->options->json ? "\"%s\"" : "%s", word);
}

static void put_time(struct dump *dump, const char *name, int64_t time_ms)
{
    char text[TIMESTAMP_TEXT_BYTES];
    put_word(dump, name, timestamp_format(time_ms, text));
}

static leat_status flush(struct dump *dump, leat_error *err)
{
    leat_bytes text = buffer_bytes(&dump->out);
    dump->out.size = 0;
    return output_write(text, NULL, err);
}

static leat_status end_line(struct dump *dump, leat_error *err)
{
    buffer_text(&dump->out, dump->options->json ? "}\n" : "\n");
    dump->line_started = false;
    return dump->out.size >= FLUSH_BYTES ? flush(dump, err) : LEAT_OK;
}

static leat_status show_batch(struct dump *dump, const struct batch_header *header, leat_error *err)
{
    put_number(dump, "offset", header->base_offset);
    put_number(dump, "last_offset", batch_next_offset(header) - 1);
    put_number(dump, "records", header->count);
    put_number(dump, "position", (int64_t)dump->scanner.position);
    put_number(dump, "bytes", (int64_t)header->size);
    put_word(dump, "compression", compression_name(batch_compression(header)));
    put_time(dump, "max_time", header->max_time_ms);
    put_number(dump, "leader_epoch", header->leader_epoch);
    if (header->producer_id >= 0) {
        put_number(dump, "producer_id", header->producer_id);
        put_number(dump, "producer_epoch", header->producer_epoch);
        put_number(dump, "sequence", header->base_sequence);
    }
    if ((header->attributes & BATCH_DELETE_HORIZON) != 0)
        put_time(dump, "tombstones_until", header->base_time_ms);
    return end_line(dump, err);
}

static void put_headers(struct dump *dump, leat_bytes headers)
{
    struct buffer *out = field(dump, "headers");
    const char *separator = "[";
    for (leat_bytes key, value; record_read_header(&headers, &key, &value); separator = ",") {
        buffer_format(out, "%s{\"key\":", separator);
        render_json(out, key);
        buffer_text(out, ",\"value\":");
        render_json(out, value);
        buffer_text(out, "}");
    }
    buffer_text(out, "]");
}

static leat_status show_records(struct dump *dump, const uint8_t *batch,
                                const struct batch_header *header, leat_error *err)
{
    leat_bytes records;
    LEAT_TRY(
        batch_records(batch, header, &dump->compressor, INT32_MAX, &dump->plain, &records, err));
    for (int32_t i = 0; i < header->count; i++) {
        struct record record;
        if (!record_read(&records, &record))
            return error_set(err, LEAT_CORRUPT,
                             "the batch at offset %" PRId64 " has a malformed record",
                             header->base_offset);
        put_number(dump, "offset", header->base_offset + record.offset_delta);
        put_time(dump, "time", record_time_ms(header, &record));
        render_json(field(dump, "key"), record.key);
        render_json(field(dump, "value"), record.value);
        if (record.header_count > 0)
            put_headers(dump, record.headers);
        LEAT_TRY(end_line(dump, err));
    }
    return LEAT_OK;
}

static leat_status show_entry(struct dump *dump, const uint8_t *batch,
                              const struct batch_header *header, leat_error *err)
{
    struct raft_entry entry;
    LEAT_TRY(entry_batch_parse(batch, header, &entry, err));
    put_number(dump, "index", batch_next_offset(header));
    put_number(dump, "term", entry.term);
    put_time(dump, "time", header->max_time_ms);
    put_number(dump, "committed", entry.committed);
    if (entry.kind == RAFT_ENTRY_MEMBERS)
        LEAT_TRY(log_render_members(field(dump, "members"), entry.data, err));
    if (entry.kind == RAFT_ENTRY_COMMAND)
        LEAT_TRY(log_render_command(field(dump, "command"), entry.data, err));
    return end_line(dump, err);
}

static leat_status show(struct dump *dump, const struct segment_name *name, const uint8_t *batch,
                        const struct batch_header *header, leat_error *err)
{
    if (!dump->options->records)
        return show_batch(dump, header, err);
    return uuid_equal(name->log.topic, METADATA_TOPIC_ID) ? show_entry(dump, batch, header, err)
                                                          : show_records(dump, batch, header, err);
}

static leat_status pass_damage(struct dump *dump, int64_t next_offset, const leat_error *cause,
                               leat_error *err)
{
    uint64_t from = dump->scanner.position;
    LEAT_TRY(flush(dump, err));
    LEAT_TRY(scanner_skip_damage(&dump->scanner, next_offset, err));
    output_note("%s: bytes %" PRIu64 " to %" PRIu64 ", from offset %" PRId64 ", are damaged: %s",
                dump->path, from, dump->scanner.position - 1, next_offset, cause->message);
    dump->damaged++;
    return LEAT_OK;
}

static leat_status read_name(struct dump *dump, struct segment_name *name, leat_error *err)
{
    uint8_t header[SEGMENT_HEADER_BYTES];
    size_t got = 0;
    LEAT_TRY(fs_size(dump->scanner.file, &dump->scanner.end, err));
    LEAT_TRY(fs_read(dump->scanner.file, 0, header, sizeof header, false, &got, err));
    if (segment_read_header(bytes_of(header, got), name, err) == LEAT_OK)
        return LEAT_OK;
    size_t length = strlen(dump->path);
    if (err->status != LEAT_CORRUPT || length < 4 || strcmp(dump->path + length - 4, ".log") != 0)
        return error_wrap(err, "cannot dump %s", dump->path);
    output_note("%s: %s", dump->path, err->message);
    dump->damaged++;
    return LEAT_OK;
}

static leat_status dump_file(struct dump *dump, leat_error *err)
{
    struct segment_name name = {0};
    LEAT_TRY(read_name(dump, &name, err));
    int64_t cut = data_folder_find_cut(dump->data_folder, &name);
    for (int64_t next_offset = name.base_offset; next_offset < cut;) {
        struct batch_header header;
        const uint8_t *batch = NULL;
        leat_error cause;
        leat_status status = scanner_peek(&dump->scanner, &header, &batch, &cause);
        if (status == LEAT_END)
            return flush(dump, err);
        if (status == LEAT_CORRUPT) {
            LEAT_TRY(pass_damage(dump, next_offset, &cause, err));
            continue;
        }
        if (status != LEAT_OK)
            return error_copy(err, &cause);
        if (header.base_offset >= cut)
            break;
        LEAT_TRY(show(dump, &name, batch, &header, err));
        next_offset = batch_next_offset(&header);
        dump->scanner.position += header.size;
    }
    LEAT_TRY(flush(dump, err));
    output_note(
        "note: the log was cut at offset %" PRId64 ", so the rest of this file is not in it", cut);
    return LEAT_OK;
}

leat_status log_dump_segment(const char *path, const struct log_dump_options *options,
                             leat_error *err)
{
    const char *slash = strrchr(path, '/');
    char *parent =
        slash == NULL ? mem_strdup(".") : mem_format("%.*s", (int)MAX(slash - path, 1), path);
    struct dump dump = {.path = path,
                        .data_folder = mem_format("%s/../..", parent),
                        .options = options,
                        .scanner.position = SEGMENT_HEADER_BYTES};
    struct fs *fs = NULL;
    leat_status status = posix_fs_open(parent, false, &fs, err);
    if (status == LEAT_OK)
        status =
            fs_open(fs, slash == NULL ? path : slash + 1, FS_READ_ONLY, &dump.scanner.file, err);
    if (status == LEAT_OK)
        status = dump_file(&dump, err);
    if (status == LEAT_OK && dump.damaged > 0)
        status = error_set(err, LEAT_CORRUPT, "%s is damaged in %zu place%s", path, dump.damaged,
                           plural(dump.damaged));
    fs_close(dump.scanner.file);
    if (fs != NULL)
        posix_fs_close(fs);
    scanner_free(&dump.scanner);
    compressor_free(&dump.compressor);
    buffer_free(&dump.plain);
    buffer_free(&dump.out);
    free(dump.data_folder);
    free(parent);
    return status == LEAT_END ? LEAT_OK : status;
}
