/* Encodes the records of the offsets topic through the wire codec. */
#include "broker/group/records.h"

#include "common/base/error.h"

#define STRUCT WIRE_DEFINE
#include "broker/group/records.def"
#undef STRUCT

#define DECODED_MAX_BYTES ((size_t)64 << 20)

struct layout {
    const struct wire_schema *key;
    const struct wire_schema *value;
    struct wire_format value_format;
};

static const struct layout layouts[] = {
    [GROUP_RECORD_OFFSET] = {&offset_key_schema, &offset_value_schema, {4, true}},
    [GROUP_RECORD_MEMBERSHIP] = {&group_key_schema, &group_value_schema, {3, false}},
};

_Static_assert(offsetof(struct offset_key, group) == offsetof(struct group_key, group),
               "an offset key can stand in for a group key");

void group_record_write_key(const struct group_record *record, struct buffer *out)
{
    buffer_i16(out, (int16_t)record->type);
    wire_encode(layouts[record->type].key, (struct wire_format){0}, &record->key, out, NULL);
}

void group_record_write_value(const struct group_record *record, struct buffer *out)
{
    const struct layout *layout = &layouts[record->type];
    buffer_i16(out, layout->value_format.version);
    wire_encode(layout->value, layout->value_format, &record->offset, out, NULL);
}

static leat_status read_number(struct reader *in, const char *what, int16_t lowest, int16_t highest,
                               int16_t *number, leat_error *err)
{
    *number = reader_i16(in, what);
    if (in->failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "the record has no %s", what);
    if (*number < lowest || *number > highest)
        return error_set(
            err, LEAT_UNSUPPORTED,
            "record %s %d is unknown to this release of Leat; run the one that wrote it", what,
            *number);
    return LEAT_OK;
}

leat_status group_record_read(leat_bytes key, leat_bytes value, struct arena *arena,
                              struct group_record *record, leat_error *err)
{
    struct reader in = reader_of(key);
    int16_t type;
    LEAT_TRY(read_number(&in, "type", GROUP_RECORD_OFFSET, GROUP_RECORD_MEMBERSHIP, &type, err));
    const struct layout *layout = &layouts[type];
    *record = (struct group_record){.type = (enum group_record_type)type,
                                    .is_tombstone = value.data == NULL};
    LEAT_TRY(wire_decode(layout->key, (struct wire_format){0}, &in, arena, DECODED_MAX_BYTES,
                         &record->key, err));
    if (record->is_tombstone)
        return LEAT_OK;
    in = reader_of(value);
    int16_t version = layout->value_format.version;
    LEAT_TRY(read_number(&in, "version", version, version, &version, err));
    return wire_decode(layout->value, layout->value_format, &in, arena, DECODED_MAX_BYTES,
                       &record->offset, err);
}

/* Takes a character off the front of `text`, which is not empty. Like Java, it gives one
 * replacement character for as much as could have begun a sequence. */
static uint32_t take_character(leat_bytes *text)
{
    uint8_t first = text->data[0];
    size_t size = first < 0xc2 || first > 0xf4 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t character = size > 1 ? first & (0xffU >> (size + 1)) : first < 0x80 ? first : 0xfffd;
    uint8_t lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t highest = first == 0xf4 ? 0x8f : 0xbf;
    size_t taken = 1;
    for (; taken < size && taken < text->size; taken++, lowest = 0x80, highest = 0xbf) {
        if (text->data[taken] < lowest || text->data[taken] > highest)
            break;
        character = character << 6 | (text->data[taken] & 0x3fU);
    }
    *text = bytes_of(text->data + taken, text->size - taken);
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    return taken < size || is_surrogate ? 0xfffd : character;
}

int32_t group_partition(leat_bytes group, int32_t partition_count)
{
    /* String.hashCode(), which runs over UTF-16 units. */
    uint32_t hash = 0;
    while (group.size > 0) {
        uint32_t character = take_character(&group);
        if (character > 0xffff) {
            hash = hash * 31 + 0xd800 + ((character - 0x10000) >> 10);
            character = 0xdc00 + (character & 0x3ff);
        }
        hash = hash * 31 + character;
    }
    /* The most negative number has no opposite, and counts as 0. */
    uint32_t magnitude = (hash >> 31 ? 0 - hash : hash) & INT32_MAX;
    return (int32_t)magnitude % partition_count;
}

size_t java_string_length(leat_bytes text)
{
    size_t length = 0;
    while (text.size > 0)
        length += take_character(&text) > 0xffff ? 2 : 1;
    return length;
}
