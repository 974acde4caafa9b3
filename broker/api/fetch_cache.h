/* Which fetch sessions exist.
 *   C1  A session belongs to the connection that opened it, which has at most one, and ends with
 *       it. So it stays on one loop, and serves one request at a time.
 *   C2  The sessions of a node, and the partitions in them all, are bounded by its settings. A
 *       consumer that does not fit is served without one, and asks again with each request.
 *   C3  A session is evicted only if it had long been idle when another did not fit. */
#pragma once

#include "broker/session.h"

struct fetch_session;

/* Opens, continues or closes a session as the Fetch asks, and puts its id in the response. Gives
 * the error for the whole request. `*joined` is NULL if that is to be served as it stands. */
int16_t fetch_cache_join(struct request *request, struct fetch_session **joined);
/* For each tick in which the connection has no request. */
void fetch_cache_tick(struct session *connection);
void fetch_cache_leave(struct session *connection);
