/* Works out, from `peers`, `join` and `peer.listen`, where this node and the others are reached. */
#pragma once

#include "broker/settings.h"

/* The listener for clients is resolved already. It may also settle `node_id` and `advertise`. */
MUST_USE leat_status peer_addresses_resolve(struct settings *settings, leat_error *err);

/* NULL unless `peers` lists that node. */
const struct founder *founder_find(const struct settings *settings, int32_t node);
