/* WHERE: how a user names a place in each partition of a topic. */
#pragma once

#include "tools/cli/command.h"

#include <leat/leat.h>

#define WHERE_HELP                                                                       \
    "WHERE is one of:\n"                                                                 \
    "  earliest           the first record that is kept\n"                               \
    "  latest             just after the last record\n"                                  \
    "  end                the same, as it was when the command started\n"                \
    "  1500               that offset in each partition, or the nearest that there is\n" \
    "  -10                10 offsets before the end of each partition\n"                 \
    "  2024-01-31T09:30Z  the first record timed then or later (ISO 8601)\n"             \
    "  2h                 the same, that long ago (ms, s, m, h, d, w; 1h30m)\n"

struct where {
    leat_where place;
    bool moves; /* `latest` rather than `end`. */
};

/* An age is counted back from `now_ms`. */
MUST_USE bool where_parse(const char *text, int64_t now_ms, struct where *where);
/* The same for the value of `flag`, failing as wrong usage. */
MUST_USE leat_status where_from_flag(struct invocation *call, const char *flag, const char *text,
                                     struct where *where, leat_error *err);
