/* Turns any message into bytes and back by walking its table. Both ends use it, and so do the
 * records that the broker keeps for itself. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/reader.h"
#include "common/wire/messages.h"

struct wire_format {
    int16_t version;
    bool flexible;
};

static inline struct wire_format api_format(const struct api *api, int16_t version)
{
    return (struct wire_format){version, version >= api->flexible_since};
}

/* Zeroes `message` and sets its defaults, those inside ONE fields too. A struct that is merely
 * zeroed would send 0 for a tagged field whose default is -1. */
void wire_init(const struct wire_schema *schema, void *message);

/* Strings and bytes in `message` point into the input, and arrays into `arena`. A field that the
 * version lacks gets its default, or null. Unknown tags and bytes after the message are skipped.
 * A malformed message, or one whose arrays would need more than `max_memory_bytes`, is
 * LEAT_CORRUPT with the field named. No count is believed beyond the bytes that are left. */
MUST_USE leat_status wire_decode(const struct wire_schema *schema, struct wire_format format,
                                 struct reader *in, struct arena *arena, size_t max_memory_bytes,
                                 void *message, leat_error *err);

/* Lets large RECORDS fields stay where they are: each of at least `min_bytes` is not copied, but
 * passed to `splice` with the position in the buffer where it belongs. The buffer may still
 * move and change, so note the position and read nothing until the encoding is done. */
struct wire_splicer {
    size_t min_bytes;
    void (*splice)(void *context, size_t position, leat_bytes records);
    void *context;
};

/* Appends to `out`, and returns the message's size with what was spliced. `splicer` may be NULL.
 * A string longer than the format's 32,767 bytes is cut there; callers check names beforehand. */
size_t wire_encode(const struct wire_schema *schema, struct wire_format format, const void *message,
                   struct buffer *out, const struct wire_splicer *splicer);

struct request_header {
    int16_t key;
    int16_t version;
    int32_t correlation_id;
    leat_bytes client_id;
};

/* Leaves `in` at the body. LEAT_CORRUPT if it is malformed. LEAT_UNSUPPORTED for an unknown key or
 * version, with the key, version and correlation id filled in. */
MUST_USE leat_status wire_read_request_header(struct reader *in, struct request_header *header,
                                              leat_error *err);
/* Reads the correlation id and leaves `in` at the body. */
MUST_USE leat_status wire_read_response_header(struct reader *in, const struct api *api,
                                               int16_t version, int32_t *correlation_id,
                                               leat_error *err);

/* Each appends one whole frame: size, header and body. Returns its size with what was spliced. */
size_t wire_write_request(const struct request_header *header, const void *request,
                          struct buffer *out, const struct wire_splicer *splicer);
size_t wire_write_response(const struct request_header *header, const void *response,
                           struct buffer *out, const struct wire_splicer *splicer);
