#include "tests/unit/wire/properties.h"

#include "common/wire/record.h"

/* The arena rounds each request up, and every array takes at least one byte of input. */
enum {
    ARENA_SLACK_PER_BYTE = 16
};

static bool reencode(const struct wire_schema *schema, struct wire_format format, leat_bytes bytes,
                     struct buffer *out)
{
    struct arena arena = {0};
    void *message = arena_zalloc(&arena, 1, schema->size);
    size_t used_before = arena.used;
    struct reader in = reader_of(bytes);
    leat_status status =
        wire_decode(schema, format, &in, &arena, PROPERTY_MEMORY_BYTES, message, NULL);
    ASSERT(status == LEAT_OK || status == LEAT_CORRUPT);
    ASSERT(arena.used - used_before <= PROPERTY_MEMORY_BYTES + ARENA_SLACK_PER_BYTE * bytes.size);
    if (status == LEAT_OK)
        wire_encode(schema, format, message, out, NULL);
    arena_free(&arena);
    return status == LEAT_OK;
}

bool message_properties_hold(const struct wire_schema *schema, struct wire_format format,
                             leat_bytes bytes)
{
    struct buffer once = {0}, twice = {0};
    bool accepted = reencode(schema, format, bytes, &once);
    if (accepted) {
        ASSERT(reencode(schema, format, buffer_bytes(&once), &twice));
        ASSERT(same_bytes(buffer_bytes(&once), buffer_bytes(&twice)));
    }
    buffer_free(&once);
    buffer_free(&twice);
    return accepted;
}

static void check_record(const struct record *record, size_t stored_size)
{
    struct buffer out = {0};
    record_write(&out, record);
    ASSERT(out.size == record_size(record) && out.size <= stored_size);

    leat_bytes written = buffer_bytes(&out), key, value;
    struct record again;
    ASSERT(record_read(&written, &again) && written.size == 0);
    ASSERT(again.time_delta_ms == record->time_delta_ms);
    ASSERT(again.offset_delta == record->offset_delta);
    ASSERT(same_bytes(again.key, record->key) && same_bytes(again.value, record->value));
    int32_t headers = 0;
    while (record_read_header(&again.headers, &key, &value))
        headers++;
    ASSERT(headers == record->header_count);
    buffer_free(&out);
}

bool batch_properties_hold(leat_bytes bytes)
{
    struct batch_header header;
    if (batch_read_header(bytes, &header, NULL) != LEAT_OK || header.size > bytes.size)
        return false;

    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_bytes records = {0};
    bool accepted = batch_records(bytes.data, &header, &compressor, PROPERTY_MEMORY_BYTES, &scratch,
                                  &records, NULL) == LEAT_OK;
    ASSERT(records.size <= PROPERTY_MEMORY_BYTES);
    ASSERT(scratch.capacity <= (size_t)4 * PROPERTY_MEMORY_BYTES);
    while (accepted && records.size > 0) {
        size_t before = records.size;
        struct record record;
        accepted = record_read(&records, &record);
        if (accepted)
            check_record(&record, before - records.size);
    }
    buffer_free(&scratch);
    compressor_free(&compressor);
    return accepted;
}
