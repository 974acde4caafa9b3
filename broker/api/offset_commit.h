/* The steps of a commit of offsets, which TxnOffsetCommit takes too. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/group/write.h"

/* Lays out the response, with errors for what does not exist, and sets `*any` if something does.
 * False if it has taken the request to make sure, and will call `handler`. */
MUST_USE bool commit_resolve(struct request *request, const struct offset_commit_request *commit,
                             struct offset_commit_response *response,
                             void (*handler)(struct request *request), bool *any);
/* Finds or makes the group, and asks it. `*group` is set even if it refuses. */
MUST_USE int16_t commit_find_group(struct request *request,
                                   const struct offset_commit_request *commit,
                                   struct group **group);
/* Adds the offsets that have no error yet. */
void commit_fill(struct request *request, const struct offset_commit_request *commit,
                 struct offset_commit_response *response, struct group_write *write);
