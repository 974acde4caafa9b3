/* How a reader tells of a guess that it made, or of something that it left out. Each kind of notice
 * comes at most once for an input, or for one of its columns. */
#pragma once

#include "common/base/base.h"

struct notices {
    void (*tell)(void *context, uint64_t line, const char *text); /* May be NULL. */
    void *context;
};

PRINTF_LIKE(3, 4)
void notice(const struct notices *notices, uint64_t line, const char *format, ...);

/* True the first time only. */
static inline bool first_time(bool *happened)
{
    bool first = !*happened;
    *happened = true;
    return first;
}
