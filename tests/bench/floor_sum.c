/* bench-floor-sum: the least that S3 can cost. It sums the prices of each item in tumbling windows.
 * It relies on the order of the fields and of the times, and on there being no spaces or escapes.
 * It checks nothing, but assumes no length and takes an item for any text. */
#include "tests/bench/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    READ_BYTES = 128 << 10,
    SLOT_BITS = 15,
    SLOTS = 1 << SLOT_BITS,
    ITEM_BYTES = 16
};

struct slot {
    uint64_t item[ITEM_BYTES / 8]; /* Padded with zeros. All zeros in a slot that is free. */
    int64_t total;
};

struct window {
    int64_t size_ms;
    int64_t end_ms;
    FILE *output;
    size_t used;
    struct slot slots[SLOTS];
};

static void close_window(struct window *window)
{
    char start[32];
    struct tm parts;
    gmtime_r(&(time_t){(window->end_ms - window->size_ms) / 1000}, &parts);
    strftime(start, sizeof start, "%FT%TZ", &parts);
    for (const struct slot *slot = window->slots; slot < window->slots + SLOTS; slot++)
        if (slot->item[0] != 0)
            fprintf(window->output, "{\"item\":\"%s\",\"window_start\":\"%s\",\"total\":%lld}\n",
                    (const char *)slot->item, start, (long long)slot->total);
    memset(window->slots, 0, sizeof window->slots);
    window->used = 0;
}

static struct slot *find_slot(struct window *window, const uint64_t *item)
{
    size_t at = (item[0] ^ item[1] * 31) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    for (;; at = (at + 1) % SLOTS) {
        struct slot *slot = &window->slots[at];
        if (slot->item[0] == item[0] && slot->item[1] == item[1])
            return slot;
        if (slot->item[0] == 0) {
            if (++window->used == SLOTS)
                die("a window has too many items");
            memcpy(slot->item, item, ITEM_BYTES);
            return slot;
        }
    }
}

static const char *read_number(const char *at, int64_t *number)
{
    for (*number = 0; *at != ','; at++)
        *number = *number * 10 + (*at - '0');
    return at;
}

/* Takes up to 15 bytes. Words are put together in registers, since a load that follows narrower
 * stores stalls. */
static const char *read_item(const char *at, uint64_t *item)
{
    uint64_t words[2] = {0, 0};
    for (size_t i = 0; i < 8 && *at != '"'; i++)
        words[0] |= (uint64_t)(uint8_t)*at++ << 8 * i;
    for (size_t i = 0; i < 7 && *at != '"'; i++)
        words[1] |= (uint64_t)(uint8_t)*at++ << 8 * i;
    item[0] = htole64(words[0]);
    item[1] = htole64(words[1]);
    return at;
}

/* Returns the start of the next line. */
static const char *add_line(struct window *window, const char *at)
{
    int64_t time_ms;
    int64_t price;
    uint64_t item[ITEM_BYTES / 8];
    at = read_number(at + strlen("{\"ts\":"), &time_ms);
    at = read_item(at + strlen(",\"item\":\""), item);
    at = read_number(at + strlen("\",\"price\":"), &price);
    if (time_ms >= window->end_ms) {
        close_window(window);
        window->end_ms = (time_ms / window->size_ms + 1) * window->size_ms;
    }
    find_slot(window, item)->total += price;
    return strchr(at, '\n') + 1;
}

int main(int count, char **arguments)
{
    (void)count;
    int64_t began_ns = now_ns();
    int input = open(argument_text(arguments, "file"), O_RDONLY);
    struct window *window = NEW(struct window);
    window->size_ms = argument_number(arguments, "size_ms", 1);
    window->output = fopen(argument_text(arguments, "output"), "w");
    check_system(input >= 0 && window->output != NULL, "open a file");

    char *text = mem_zalloc(READ_BYTES + 1, 1);
    size_t size = 0;
    ssize_t got;
    while ((got = read(input, text + size, READ_BYTES - size)) > 0) {
        size += (size_t)got;
        const char *last = memrchr(text, '\n', size);
        const char *at = text;
        while (last != NULL && at < last)
            at = add_line(window, at);
        size -= (size_t)(at - text);
        memmove(text, at, size);
    }
    check_system(got == 0, "read the input");
    close_window(window);
    check_system(fclose(window->output) == 0, "write the results");
    printf("{\"seconds\": %.6f, \"rss_mb\": %.1f}\n", seconds_of(now_ns() - began_ns),
           peak_rss_mb());
    free(text);
    free(window);
    return 0;
}
