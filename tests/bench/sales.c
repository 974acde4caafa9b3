#include "tests/bench/sales.h"

#include <stdio.h>

struct sales sales_of(char **arguments)
{
    struct sales sales = {.from = argument_number(arguments, "from", 0),
                          .until = argument_number(arguments, "until", 0),
                          .start_ms = argument_number(arguments, "start_ms", 0),
                          .per_s = argument_number(arguments, "per_s", 0),
                          .items = argument_number(arguments, "items", 0),
                          .in_turn = argument_number(arguments, "in_turn", 0) != 0,
                          .fresh_ms = argument_number(arguments, "fresh_ms", 0)};
    if (sales.per_s == 0 || sales.items == 0 || sales.until <= sales.from)
        die("per_s= and items= must be above 0, and until= above from=");
    return sales;
}

/* printf() would make writing the input take longer than the runs that read it. */
static void write_number(int64_t number, struct buffer *out)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_put(out, digits + at, sizeof digits - at);
}

#define WRITE_LITERAL(text, out) buffer_put(out, text, sizeof(text) - 1)

void item_write(int64_t item, struct buffer *out)
{
    WRITE_LITERAL(ITEM_PREFIX, out);
    write_number(item, out);
}

void sale_write(struct sale sale, struct buffer *out)
{
    size_t tag_end = out->size + SALE_BYTES - strlen("\"}\n");
    WRITE_LITERAL("{\"ts\":", out);
    write_number(sale.time_ms, out);
    WRITE_LITERAL(",\"item\":\"", out);
    item_write(sale.item, out);
    WRITE_LITERAL("\",\"price\":", out);
    write_number(sale.price, out);
    WRITE_LITERAL(",\"tag\":\"", out);
    for (char letter = 'a'; out->size < tag_end; letter++)
        buffer_u8(out, (uint8_t)letter);
    WRITE_LITERAL("\"}", out);
}

void digest_add(struct digest *digest, struct result result)
{
    const int64_t fields[] = {result.item, result.start_ms, result.count, result.total,
                              result.most};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        hash = rng_next(&(struct rng){hash ^ (uint64_t)fields[i]});
    digest->checksum += hash;
    digest->results++;
}

void digest_print(const struct digest *digest)
{
    printf("\"results\": %lld, \"checksum\": %llu", (long long)digest->results,
           (unsigned long long)digest->checksum);
}

int64_t leading_number(leat_bytes text)
{
    const char *digits = (const char *)text.data;
    int64_t number = 0;
    for (size_t i = 0; i < text.size && digits[i] >= '0' && digits[i] <= '9'; i++)
        number = number * 10 + (digits[i] - '0');
    return number;
}
