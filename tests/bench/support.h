/* What the benchmarks' programs share. Each takes a mode and NAME=VALUE arguments, prints one JSON
 * object of numbers, and at the first surprise exits with a line that says what it was. */
#pragma once

#include "common/base/buffer.h"

enum {
    NS_PER_US = 1000,
    NS_PER_MS = 1000 * NS_PER_US,
    NS_PER_S = 1000 * NS_PER_MS
};

/* How long any one step may take before the run counts as hung. */
enum {
    PATIENCE_S = 180
};

_Noreturn PRINTF_LIKE(1, 2) void die(const char *format, ...);
/* Dies with errno's meaning unless `ok`. */
void check_system(bool ok, const char *what);
void check_leat(leat_status status, const leat_error *err);

/* `arguments` ends with NULL, as argv does. A text must be there. */
const char *argument_text(char **arguments, const char *name);
int64_t argument_number(char **arguments, const char *name, int64_t fallback);

/* CLOCK_MONOTONIC, which the harness reads too. */
int64_t now_ns(void);
void sleep_until(int64_t time_ns);

static inline double seconds_of(int64_t duration_ns)
{
    return (double)duration_ns / NS_PER_S;
}

double peak_rss_mb(void);

/* Appends `size` bytes of JSON events that depend only on `seed`. lz4 shrinks them by about 2.7. */
void write_events(uint64_t seed, size_t size, struct buffer *out);
