/* From a frame to the handler of its request. */
#pragma once

#include "broker/request.h"

/* Decodes request->frame and starts the handler. After a failure nothing has been started. */
MUST_USE leat_status dispatch(struct request *request, leat_error *err);
