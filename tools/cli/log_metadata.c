/* leat log dump, for the metadata log: what an entry says, as JSON. */
#include "broker/cluster/entry.h"
#include "broker/quorum/members.h"
#include "common/base/error.h"
#include "common/wire/field.h"
#include "tools/cli/log.h"

#include <inttypes.h>

static void put_fields(struct buffer *out, const struct wire_schema *schema, const uint8_t *from);
static void put_value(struct buffer *out, enum wire_type type, const struct wire_field *field,
                      const void *place);

static void put_array(struct buffer *out, enum wire_type item_type, const struct wire_field *field,
                      const void *place)
{
    struct wire_array array = field_array(place);
    buffer_text(out, "[");
    for (size_t i = 0; i < array.count; i++) {
        buffer_text(out, i == 0 ? "" : ",");
        put_value(out, item_type, field, (const uint8_t *)array.items + i * field_item_size(field));
    }
    buffer_text(out, "]");
}

static void put_hexadecimal(struct buffer *out, const leat_bytes *bytes)
{
    buffer_text(out, "\"");
    for (size_t i = 0; i < bytes->size; i++)
        buffer_format(out, "%02x", bytes->data[i]);
    buffer_text(out, "\"");
}

static void put_value(struct buffer *out, enum wire_type type, const struct wire_field *field,
                      const void *place)
{
    switch (type) {
    case WIRE_BOOL:
        buffer_text(out, *(const bool *)place ? "true" : "false");
        break;
    case WIRE_INT8:
        buffer_format(out, "%d", *(const int8_t *)place);
        break;
    case WIRE_INT16:
        buffer_format(out, "%d", *(const int16_t *)place);
        break;
    case WIRE_INT32:
        buffer_format(out, "%" PRId32, *(const int32_t *)place);
        break;
    case WIRE_INT64:
        buffer_format(out, "%" PRId64, *(const int64_t *)place);
        break;
    case WIRE_UUID:
        buffer_format(out, "\"%s\"", uuid_format(*(const struct uuid *)place).text);
        break;
    case WIRE_STRING:
        render_json(out, *(const leat_bytes *)place);
        break;
    case WIRE_BYTES:
    case WIRE_RECORDS:
        put_hexadecimal(out, place);
        break;
    case WIRE_INT32S:
        put_array(out, WIRE_INT32, field, place);
        break;
    case WIRE_INT64S:
        put_array(out, WIRE_INT64, field, place);
        break;
    case WIRE_STRINGS:
        put_array(out, WIRE_STRING, field, place);
        break;
    case WIRE_ARRAY:
        put_array(out, WIRE_ONE, field, place);
        break;
    case WIRE_ONE:
        buffer_text(out, "{");
        put_fields(out, field->schema, place);
        buffer_text(out, "}");
        break;
    case WIRE_MAYBE:
        if (field_pointer(place) == NULL)
            buffer_text(out, "null");
        else
            put_value(out, WIRE_ONE, field, field_pointer(place));
        break;
    }
}

static void put_fields(struct buffer *out, const struct wire_schema *schema, const uint8_t *from)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct wire_field *field = &schema->fields[i];
        buffer_format(out, "%s\"%s\":", i == 0 ? "" : ",", field->name);
        put_value(out, field->type, field, from + field->offset);
    }
}

static void put_entry(struct buffer *out, const struct entry *entry)
{
    switch (entry->type) {
#define ENTRY(constant, prefix, number, version)                                  \
    case ENTRY_##constant:                                                        \
        buffer_text(out, "{\"type\":\"" #prefix "\",");                           \
        put_fields(out, &prefix##_entry_schema, (const uint8_t *)&entry->prefix); \
        break;
#include "broker/cluster/entry_types.def"
#undef ENTRY
    }
    buffer_text(out, "}");
}

leat_status log_render_command(struct buffer *out, leat_bytes command, leat_error *err)
{
    struct arena arena = {0};
    struct reader in = reader_of(command);
    leat_status status = LEAT_OK;
    buffer_text(out, "[");
    for (const char *separator = ""; in.left > 0 && status == LEAT_OK; separator = ",") {
        struct entry entry;
        status = entry_decode(&in, &arena, &entry, err);
        buffer_text(out, separator);
        if (status == LEAT_OK)
            put_entry(out, &entry);
    }
    buffer_text(out, "]");
    arena_free(&arena);
    return status;
}

leat_status log_render_members(struct buffer *out, leat_bytes encoded, leat_error *err)
{
    struct raft_members members = {0};
    if (!raft_members_decode(encoded, &members))
        return error_set(err, LEAT_CORRUPT, "it holds a malformed membership");
    buffer_text(out, "[");
    for (size_t i = 0; i < members.count; i++) {
        const struct raft_member *member = &members.items[i];
        buffer_format(out, "%s{\"node\":%" PRId32 ",\"voter\":%s,\"host\":", i == 0 ? "" : ",",
                      member->node, member->voter ? "true" : "false");
        render_json(out, leat_str(member->address.host));
        buffer_format(out, ",\"port\":%d}", member->address.port);
    }
    buffer_text(out, "]");
    raft_members_free(&members);
    return LEAT_OK;
}
