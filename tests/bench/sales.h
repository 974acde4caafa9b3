/* The input of the stream workloads, and the digest by which their results are checked.
 *
 *     {"ts":1700000000000,"item":"sku-1234","price":5678,"tag":"abc"}
 *
 * A sale depends only on its number. The tag pads its line to 64 bytes, the newline included. */
#pragma once

#include "common/base/rng.h"
#include "tests/bench/support.h"

#define SALE_COLUMNS "ts timestamp, item text, price integer"
#define ITEM_PREFIX "sku-"

enum {
    SALE_BYTES = 64,
    PRICE_LIMIT = 10000
};

struct sales {
    int64_t from; /* The numbers of those that are meant. */
    int64_t until;
    int64_t start_ms; /* The time of number 0. */
    int64_t per_s;    /* Of event time, which never goes back. */
    int64_t items;    /* Each sale is of one of them, at random. */
    bool in_turn;     /* The first sales are of each item in turn. */
    int64_t fresh_ms; /* Unless it is 0, all items are replaced by new ones this often. */
};

struct sale {
    int64_t time_ms;
    int64_t item;
    int64_t price;
};

/* From arguments that are named as the fields are. */
struct sales sales_of(char **arguments);

static inline struct sale sale_at(const struct sales *sales, int64_t number)
{
    uint64_t bits = rng_next(&(struct rng){(uint64_t)number});
    /* Exact at these sizes, and on some processors several times as fast as dividing integers. */
    int64_t elapsed_ms = (int64_t)((double)(number * 1000) / (double)sales->per_s);
    int64_t item = (int64_t)((bits >> 32) * (uint64_t)sales->items >> 32);
    if (sales->in_turn && number < sales->items)
        item = number;
    if (sales->fresh_ms > 0)
        item += elapsed_ms / sales->fresh_ms * sales->items;
    return (struct sale){sales->start_ms + elapsed_ms, item, (uint32_t)bits % PRICE_LIMIT};
}

void item_write(int64_t item, struct buffer *out);
/* Without the newline. */
void sale_write(struct sale sale, struct buffer *out);

/* One item's aggregates in one window. What a workload does not compute is 0. */
struct result {
    int64_t item;
    int64_t start_ms;
    int64_t count;
    int64_t total;
    int64_t most;
};

/* Of results, in any order. */
struct digest {
    int64_t results;
    uint64_t checksum;
};

void digest_add(struct digest *digest, struct result result);
/* As fields of a JSON object. */
void digest_print(const struct digest *digest);
/* Reads the number that `text` starts with. */
int64_t leading_number(leat_bytes text);

/* sales_model.c: prints the digest that a job must give. It shares no code with the library. */
void run_model(char **arguments);
