/* What a client is told that it may do. With no authorizer, every operation that applies is
 * allowed: a bit for each, by its number. */
#pragma once

#include <stdint.h>

enum {
    TOPIC_OPERATIONS = 0x0df8,
    CLUSTER_OPERATIONS = 0x1fa0,
    NOT_ASKED = INT32_MIN,
};
