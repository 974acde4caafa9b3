/* Runs a row_reader over bytes, and writes down all that it gives. */
#pragma once

#include "client/format/row_reader.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#define BYTES(literal) bytes_of(literal, sizeof(literal) - 1)
#define PICK(rng, array) ((array)[rng_below(rng, COUNT_OF(array))])

struct transcript {
    /* A line each: the record, "bad@LINE" or "stop@LINE". Fields follow a record, after " | ". */
    struct buffer rows;
    struct buffer messages; /* Errors and notices, as "LINE: text". */
    VECTOR(struct row_position) ends;
    VECTOR(size_t) sizes; /* Of `rows` at each of `ends`. */
};

/* Feeds the input whole, or with `chunks` in pieces of random size. */
struct transcript transcribe(struct read_options options, leat_bytes input, struct rng *chunks,
                             struct row_position resume);
void transcript_free(struct transcript *transcript);

#define SAYS(text) .message = (text)
#define SILENT .message = NULL

struct example {
    const char *input;
    const char *rows;    /* With ` for each double quote. */
    const char *message; /* Part of the messages; NULL if there must be none. */
    struct read_options options;
};

/* Reads each in `format`, whole and in pieces. */
void check_examples(enum row_format format, const struct example *examples, size_t count);
#define CHECK_EXAMPLES(format, ...)                           \
    do {                                                      \
        const struct example examples[] = {__VA_ARGS__};      \
        check_examples(format, examples, COUNT_OF(examples)); \
    } while (0)
#define WORDS(...)                                                                         \
    {                                                                                      \
        (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})) \
    }

/* UTF-8 text in another encoding, by the C library. */
struct buffer encode(leat_bytes text, const char *encoding);
