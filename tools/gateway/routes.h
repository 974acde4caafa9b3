/* What each path answers. */
#pragma once

#include "tools/gateway/gateway.h"
#include "tools/gateway/visitors.h"

void routes_answer(const struct gateway_options *options, const struct visitors *visitors,
                   struct evhttp_request *request);
