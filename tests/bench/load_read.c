/* Reads a topic and holds it to the receipts: each batch is at its offset, with its records.
 * Batches without a receipt, among or after those, are counted as strays. */
#include "tests/bench/load.h"

#include <stdio.h>
#include <stdlib.h>

struct reading {
    struct link link;
    const char *topic;
    int64_t bytes_per_s; /* Or 0 for no limit. */
    int64_t began_ns;
    struct batch_walk walk;
    int64_t records;
    int64_t strays;
    int64_t bytes;
};

static int compare_receipts(const void *left, const void *right)
{
    const struct receipt *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static struct receipt *load_receipts(const char *path, size_t *count)
{
    FILE *file = fopen(path, "rb");
    check_system(file != NULL && fseek(file, 0, SEEK_END) == 0, path);
    *count = (size_t)ftell(file) / sizeof(struct receipt);
    rewind(file);
    struct receipt *receipts = mem_zalloc(*count, sizeof *receipts);
    check_system(fread(receipts, sizeof *receipts, *count, file) == *count, path);
    fclose(file);
    qsort(receipts, *count, sizeof *receipts, compare_receipts);
    return receipts;
}

static void check_batch(struct batch_walk *walk, const struct receipt *receipt)
{
    uint64_t checksum = 0;
    int32_t count = 0;
    for (struct record record; walk_next_record(walk, &record); count++)
        checksum = checksum_add(checksum, &record);
    if (walk->header.base_offset != receipt->offset || count != receipt->count ||
        checksum != receipt->checksum)
        die("partition %d does not hold what was acknowledged at offset %lld", receipt->partition,
            (long long)receipt->offset);
}

/* The receipts in [next, end) are all of one partition. */
static void read_partition(struct reading *reading, const struct receipt *next,
                           const struct receipt *end)
{
    struct place place = {reading->topic, next->partition};
    struct batch_walk *walk = &reading->walk;
    int64_t offset = next->offset, log_end = offset;
    while (next < end) {
        const struct fetch_response_partition *answer = fetch_now(&reading->link, place, offset);
        int64_t asked = offset;
        log_end = answer->high_watermark;
        for (walk->left = answer->records; next < end && walk_next_batch(walk);) {
            offset = batch_next_offset(&walk->header);
            reading->bytes += (int64_t)walk->header.size;
            if (offset <= next->offset) {
                reading->strays += walk->header.count;
            } else {
                reading->records += next->count;
                check_batch(walk, next++);
            }
        }
        if (offset == asked)
            die("partition %d ends at %lld, before the acknowledged offset %lld", place.partition,
                (long long)log_end, (long long)next->offset);
        if (reading->bytes_per_s > 0)
            sleep_until(reading->began_ns + (int64_t)((double)reading->bytes /
                                                      (double)reading->bytes_per_s * NS_PER_S));
    }
    reading->strays += log_end - offset;
}

void run_read(char **arguments)
{
    size_t count;
    struct receipt *receipts = load_receipts(argument_text(arguments, "receipts"), &count);
    struct routes routes = routes_find(arguments);
    struct reading reading = {.link = link_connect(argument_text(arguments, "broker")),
                              .topic = argument_text(arguments, "topic"),
                              .bytes_per_s = argument_number(arguments, "bytes_per_s", 0),
                              .began_ns = now_ns()};
    for (size_t first = 0, end = 0; first < count; first = end) {
        link_turn_to(&reading.link, route_to(&routes, receipts[first].partition));
        while (end < count && receipts[end].partition == receipts[first].partition)
            end++;
        read_partition(&reading, receipts + first, receipts + end);
    }
    printf("{\"records\": %lld, \"strays\": %lld, \"bytes\": %lld, \"seconds\": %.6f}\n",
           (long long)reading.records, (long long)reading.strays, (long long)reading.bytes,
           seconds_of(now_ns() - reading.began_ns));
    walk_free(&reading.walk);
    link_close(&reading.link);
    arena_free(&routes.arena);
    free(receipts);
}
