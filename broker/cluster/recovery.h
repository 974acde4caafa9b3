/* Reads the metadata log and the vote file back at a start, checks that they are this node's, and
 * tells the store which of its topics are still wanted. */
#pragma once

#include "broker/cluster/metadata.h"
#include "broker/node.h"
#include "broker/replica/partition.h"

/* `metadata` starts empty, and needs freeing whatever the outcome. Blocks. */
MUST_USE leat_status metadata_recover(struct broker *broker, struct partition *log,
                                      struct metadata *metadata, leat_error *err);
