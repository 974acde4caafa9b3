#include "broker/cluster/entry.h"

#include "common/base/error.h"
#include "common/wire/codec.h"

#define STRUCT WIRE_DEFINE
#include "broker/cluster/entries.def"
#undef STRUCT

#define MAX_DECODED_BYTES ((size_t)64 << 20)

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

void entry_encode(const struct entry *entry, struct buffer *out)
{
    const struct entry_kind *kind = &kinds[entry->type];
    buffer_i16(out, (int16_t)entry->type);
    buffer_i16(out, kind->version);
    size_t size_at = out->size;
    buffer_u32(out, 0);
    /* Every body starts where the first does. */
    size_t size = wire_encode(kind->schema, (struct wire_format){kind->version, true},
                              &entry->roll_call, out, NULL);
    store_u32(out->data + size_at, (uint32_t)size);
}

leat_status entry_decode(struct reader *command, struct arena *arena, struct entry *entry,
                         leat_error *err)
{
    uint16_t type = reader_u16(command, "type");
    uint16_t version = reader_u16(command, "version");
    leat_bytes body = reader_bytes(command, reader_u32(command, "size"), "body");
    if (command->failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "a command ends in the %s of an entry",
                         command->failed_field);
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
    struct reader in = reader_of(body);
    entry->type = (enum entry_type)type;
    return wire_decode(kind->schema, (struct wire_format){(int16_t)version, true}, &in, arena,
                       MAX_DECODED_BYTES, &entry->roll_call, err);
}
