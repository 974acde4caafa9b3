/* Every figure is written from integers, so none depends on the locale or loses a digit. */
#include "broker/exposition.h"

#include <inttypes.h>

/* Powers of two are edges of our own buckets, which makes the counts exact. */
#define FIRST_BOUND_US ((uint64_t)1 << 5)
#define LAST_BOUND_US ((uint64_t)1 << 26)

struct family family_start(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return (struct family){out, name};
}

static void write_label(struct buffer *out, const struct label *label)
{
    buffer_text(out, label->name);
    buffer_text(out, "=\"");
    for (size_t i = 0; i < label->value.size; i++) {
        uint8_t byte = label->value.data[i];
        if (byte == '\\' || byte == '"' || byte == '\n')
            buffer_u8(out, '\\');
        buffer_u8(out, byte == '\n' ? 'n' : byte);
    }
    buffer_u8(out, '"');
}

/* `last`, which may be NULL, follows `labels`. */
static void write_series(struct family family, const char *suffix, const struct label *labels,
                         const struct label *last)
{
    buffer_text(family.out, family.name);
    buffer_text(family.out, suffix);
    size_t count = 0;
    for (; labels != NULL && labels[count].name != NULL; count++) {
        buffer_u8(family.out, count == 0 ? '{' : ',');
        write_label(family.out, &labels[count]);
    }
    if (last != NULL) {
        buffer_u8(family.out, count++ == 0 ? '{' : ',');
        write_label(family.out, last);
    }
    buffer_text(family.out, count == 0 ? " " : "} ");
}

static void write_seconds(struct buffer *out, uint64_t value_us)
{
    buffer_format(out, "%" PRIu64 ".%06" PRIu64, value_us / 1000000, value_us % 1000000);
    while (out->data[out->size - 1] == '0')
        out->size--;
    if (out->data[out->size - 1] == '.')
        out->size--;
}

static void add_count(struct family family, const char *suffix, const struct label *labels,
                      const struct label *last, uint64_t value)
{
    write_series(family, suffix, labels, last);
    buffer_format(family.out, "%" PRIu64 "\n", value);
}

static void add_seconds(struct family family, const char *suffix, const struct label *labels,
                        uint64_t value_us)
{
    write_series(family, suffix, labels, NULL);
    write_seconds(family.out, value_us);
    buffer_u8(family.out, '\n');
}

void family_add(struct family family, const struct label *labels, uint64_t value)
{
    add_count(family, "", labels, NULL, value);
}

void family_add_seconds(struct family family, const struct label *labels, uint64_t value_us)
{
    add_seconds(family, "", labels, value_us);
}

void family_add_latencies(struct family family, const struct label *labels,
                          const struct histogram *histogram)
{
    struct buffer bound = {0};
    for (uint64_t bound_us = FIRST_BOUND_US; bound_us <= LAST_BOUND_US; bound_us *= 2) {
        bound.size = 0;
        write_seconds(&bound, bound_us);
        add_count(family, "_bucket", labels, &(struct label){"le", buffer_bytes(&bound)},
                  histogram_count_up_to(histogram, bound_us));
    }
    buffer_free(&bound);
    uint64_t count = counter_get(&histogram->count);
    add_count(family, "_bucket", labels, &(struct label){"le", leat_str("+Inf")}, count);
    add_seconds(family, "_sum", labels, counter_get(&histogram->sum));
    add_count(family, "_count", labels, NULL, count);
}

void expose_counter(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    family_add(family_start(out, name, "counter", help), NULL, value);
}

void expose_gauge(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    family_add(family_start(out, name, "gauge", help), NULL, value);
}
