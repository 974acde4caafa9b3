/* Checks the public options structs and fills in their defaults. Text is still borrowed. */
#pragma once

#include <leat/leat.h>

#include "common/base/base.h"

#define MAX_IN_FLIGHT 5 /* As many batches as a broker remembers for each producer. */

/* Copies a struct that starts with its size, from a program built against any release. */
MUST_USE leat_status options_copy(const char *type, const void *given, void *into, size_t size,
                                  leat_error *err);
MUST_USE leat_status options_settle(const leat_options *given, leat_options *settled,
                                    leat_error *err);
MUST_USE leat_status subscription_settle(const leat_subscription *given, leat_subscription *settled,
                                         leat_error *err);
MUST_USE leat_status where_check(leat_where where, leat_error *err);
