/* Warnings about peers that would otherwise repeat at every dial. Each line is logged at most once
 * a minute, and only so many different ones. */
#pragma once

#include "common/base/clock.h"
#include "common/base/logger.h"

#define MAX_COMPLAINTS 64

struct complaints {
    const struct logger *logger;
    const struct clock *clock;
    struct complaint {
        uint32_t checksum;
        int64_t until_ms;
    } recent[MAX_COMPLAINTS];
    size_t count;
};

PRINTF_LIKE(2, 3) void complain(struct complaints *complaints, const char *format, ...);
