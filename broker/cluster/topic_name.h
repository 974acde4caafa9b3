/* What a topic may be called. */
#pragma once

#include "common/base/bytes.h"

#define OFFSETS_TOPIC "__consumer_offsets"
#define TRANSACTIONS_TOPIC "__transaction_state"

enum {
    TOPIC_NAME_MAX = 249
};

/* What is wrong with the name, or NULL. */
const char *topic_name_fault(leat_bytes name);
/* Whether clients are told that a topic of this name is the broker's own. */
bool topic_name_is_internal(leat_bytes name);
/* Whether only the broker may create a topic of this name. */
bool topic_name_is_reserved(leat_bytes name);
/* The name with each '.' as '_', written to `into`. Metrics cannot tell the two apart, so as in
 * Kafka no two topics have the same folded name. `name` is at most TOPIC_NAME_MAX bytes. */
leat_bytes topic_name_fold(leat_bytes name, uint8_t *into);
