#include "broker/cluster/entry.h"

#include "common/base/error.h"
#include "common/wire/codec.h"

#define STRUCT WIRE_DEFINE
#include "broker/cluster/entries.def"
#undef STRUCT

enum {
    KEY_BYTES = 4,
    MAX_DECODED_BYTES = 64 << 20,
};

struct entry_kind {
    const char *name;
    const struct wire_schema *schema;
    int16_t version;
};

static const struct entry_kind kinds[] = {
#define ENTRY(constant, prefix, number, version) \
    [number] = {#prefix, &prefix##_entry_schema, (version)},
#include "broker/cluster/entry_types.def"
#undef ENTRY
};

void entry_encode(const struct entry *entry, struct arena *arena, leat_bytes *key,
                  leat_bytes *value)
{
    const struct entry_kind *kind = &kinds[entry->type];
    struct buffer out = {0};
    buffer_i16(&out, (int16_t)entry->type);
    buffer_i16(&out, kind->version);
    /* Every body starts where the first does. */
    wire_encode(kind->schema, (struct wire_format){kind->version, true}, &entry->voters, &out,
                NULL);
    leat_bytes both = arena_copy(arena, buffer_bytes(&out));
    *key = bytes_of(both.data, KEY_BYTES);
    *value = bytes_of(both.data + KEY_BYTES, both.size - KEY_BYTES);
    buffer_free(&out);
}

leat_status entry_decode(leat_bytes key, leat_bytes value, struct arena *arena, struct entry *entry,
                         leat_error *err)
{
    if (key.size != KEY_BYTES)
        return error_set(err, LEAT_CORRUPT, "its key has %zu bytes, not %d", key.size, KEY_BYTES);
    uint16_t type = load_u16(key.data);
    uint16_t version = load_u16(key.data + 2);
    if (type >= COUNT_OF(kinds) || kinds[type].schema == NULL)
        return error_set(err, LEAT_UNSUPPORTED,
                         "entry type %u is unknown to this build: run the newer Leat that wrote it",
                         type);
    const struct entry_kind *kind = &kinds[type];
    if (version > kind->version)
        return error_set(err, LEAT_UNSUPPORTED,
                         "a %s entry has version %u, and this build reads up to %d: run the newer "
                         "Leat that wrote it",
                         kind->name, version, kind->version);
    struct reader in = reader_of(value);
    entry->type = (enum entry_type)type;
    return wire_decode(kind->schema, (struct wire_format){(int16_t)version, true}, &in, arena,
                       MAX_DECODED_BYTES, &entry->voters, err);
}
