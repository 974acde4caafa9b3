/* serve_produce(), serve_fetch() and the rest: one function for each request served. */
#pragma once

#include "broker/node.h"
#include "common/wire/kafka_error.h"

#define HANDLER(constant, prefix, where) void serve_##prefix(struct request *request);
#include "broker/api/handlers.def"
#undef HANDLER
