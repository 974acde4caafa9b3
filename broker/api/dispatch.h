/* From a frame to the handler of its request. */
#pragma once

#include "broker/request.h"

/* Decodes request->frame and starts the handler. After a failure nothing has been started. */
MUST_USE leat_status dispatch(struct request *request, leat_error *err);

/* The steps of that, for a request that does not go straight from a connection to its handler. */
MUST_USE leat_status request_decode(struct request *request, leat_error *err);
bool request_is_for_controller(const struct request *request);
/* Calls the handler on this thread. */
void request_serve(struct request *request);
/* Takes back all that a handler did to a request, so that it can be served again: calls `release`,
 * and decodes the frame afresh. */
void request_rewind(struct request *request);
