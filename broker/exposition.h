/* Prometheus's text format, version 0.0.4. A family's samples follow its heading, with no other
 * family's in between. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/histogram.h"

struct label {
    const char *name;
    leat_bytes value; /* UTF-8. */
};

/* A list of labels: LABELS({"topic", name}, ...). NULL is none. */
#define LABELS(...) ((const struct label[]){__VA_ARGS__, {0}})

struct family {
    struct buffer *out;
    const char *name;
};

/* Writes the heading. `type` is "counter", "gauge" or "histogram". */
struct family family_start(struct buffer *out, const char *name, const char *type,
                           const char *help);
void family_add(struct family family, const struct label *labels, uint64_t value);
void family_add_seconds(struct family family, const struct label *labels, uint64_t value_us);
/* The histogram holds microseconds, and is not being written. */
void family_add_latencies(struct family family, const struct label *labels,
                          const struct histogram *histogram);

/* Whole families of one sample. */
void expose_counter(struct buffer *out, const char *name, uint64_t value, const char *help);
void expose_gauge(struct buffer *out, const char *name, uint64_t value, const char *help);
