/* The partitions of one incremental fetch session (KIP-227): where the consumer is in each, and
 * what it was last told.
 *
 *   F1  A partition is quiet or due. A request reads those that are due, and no others.
 *   F2  It is quiet only while reading it would give no records, no error and the offsets that were
 *       last sent. A watch on it, which outlasts requests, makes it due when that may have ended.
 *   F3  Partitions are read in the order of their turns, and one that gives records goes last.
 *
 * All calls are made on the connection's loop. fetch_cache.h says which sessions exist. */
#pragma once

#include "broker/replica/partition.h"
#include "common/base/arena.h"
#include "common/wire/messages.h"

struct fetch_session;

/* It names topics either by their ids or by their names, for all its life. */
struct fetch_session *fetch_session_new(bool by_id);
void fetch_session_free(struct fetch_session *session);
bool fetch_session_is_by_id(const struct fetch_session *session);
size_t fetch_session_size(const struct fetch_session *session);

/* The most partitions that the request would add; SIZE_MAX if it has a name that no topic can. */
size_t fetch_session_growth(const struct fetch_session *session, const struct fetch_request *body);
/* Adds or moves the partitions that it names, and then drops those that it forgets. */
void fetch_session_update(struct fetch_session *session, const struct fetch_request *body);

/* Takes in what has changed since the last call, and says whether more partitions are now due. All
 * are when `circumstances` are not as they were: they stand for whatever an answer depends on
 * besides the partition and the consumer's place in it. */
bool fetch_session_gather(struct fetch_session *session, unsigned circumstances);
/* The partitions that are due, as a full request would name them. They lie in `arena`. */
struct fetch_request_topic_array fetch_session_due(struct fetch_session *session,
                                                   struct arena *arena);
/* Wakes the waiter when there is something to gather, which may be at once. NULL ends that. */
void fetch_session_notify(struct fetch_session *session, struct waiter *waiter);

/* Notes the answer for the partition at `place` in the last fetch_session_due(), and says whether
 * the consumer needs it. `settled` is the partition, if it was so when read in `leader_epoch`. */
bool fetch_session_answer(struct fetch_session *session, size_t place,
                          const struct fetch_response_partition *response,
                          struct partition *settled, int32_t leader_epoch);
