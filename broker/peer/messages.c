#include "broker/peer/messages.h"

#define STRUCT WIRE_DEFINE
#include "broker/peer/messages.def"
#undef STRUCT

#define DECODED_MAX_BYTES ((size_t)256 << 20)

void peer_message_write(struct buffer *out, enum peer_type type, const struct wire_schema *schema,
                        int16_t version, const void *message)
{
    size_t start = peer_frame_begin(out, type);
    wire_encode(schema, (struct wire_format){version, true}, message, out, NULL);
    peer_frame_end(out, start);
}

leat_status peer_message_read(leat_bytes body, const struct wire_schema *schema, int16_t version,
                              struct arena *arena, void *message, leat_error *err)
{
    struct reader in = reader_of(body);
    return wire_decode(schema, (struct wire_format){version, true}, &in, arena, DECODED_MAX_BYTES,
                       message, err);
}

struct peer_place peer_place_of(int32_t node, const struct address *address)
{
    return (struct peer_place){node, leat_str(address->host), address->port};
}

bool peer_address_of(leat_bytes host, int32_t port, struct address *address)
{
    if (host.size == 0 || host.size >= sizeof address->host || port <= 0 || port > UINT16_MAX ||
        memchr(host.data, '\0', host.size) != NULL)
        return false;
    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, host.data, host.size);
    return true;
}
