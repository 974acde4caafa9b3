/* What must hold of the wire code for any bytes at all. The unit tests feed these seeded mutations,
 * and tests/fuzz feeds them whatever libFuzzer finds. A violation aborts. */
#pragma once

#include "common/base/bytes.h"
#include "common/wire/codec.h"

enum {
    PROPERTY_MEMORY_BYTES = 256 * 1024
};

/* Unlike bytes_equal(), tells null from empty. */
static inline bool same_bytes(leat_bytes a, leat_bytes b)
{
    return a.data == NULL || b.data == NULL ? a.data == b.data : bytes_equal(a, b);
}

/* Decoding stays within PROPERTY_MEMORY_BYTES, and what it accepts encodes to bytes that survive
 * another round unchanged. Returns whether it was accepted. */
bool message_properties_hold(const struct wire_schema *schema, struct wire_format format,
                             leat_bytes bytes);
/* Unpacking stays within PROPERTY_MEMORY_BYTES, and each record that is accepted lies inside the
 * input and can be written and read again. Returns whether all were accepted. */
bool batch_properties_hold(leat_bytes bytes);
