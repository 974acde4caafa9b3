#include "tests/bench/support.h"

#include "common/base/error.h"
#include "common/base/rng.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void check_system(bool ok, const char *what)
{
    if (ok)
        return;
    leat_error err;
    check_leat(error_system(&err, errno, "%s", what), &err);
}

void check_leat(leat_status status, const leat_error *err)
{
    if (status != LEAT_OK)
        die("%s", err->message);
}

static const char *find_argument(char **arguments, const char *name)
{
    size_t length = strlen(name);
    for (; *arguments != NULL; arguments++) {
        if (strncmp(*arguments, name, length) == 0 && (*arguments)[length] == '=')
            return *arguments + length + 1;
    }
    return NULL;
}

const char *argument_text(char **arguments, const char *name)
{
    const char *text = find_argument(arguments, name);
    if (text == NULL)
        die("%s=VALUE is missing", name);
    return text;
}

int64_t argument_number(char **arguments, const char *name, int64_t fallback)
{
    const char *text = find_argument(arguments, name);
    int64_t number = fallback;
    if (text != NULL && (!text_to_i64(leat_str(text), &number) || number < 0))
        die("%s must be a whole number, not '%s'", name, text);
    return number;
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sleep_until(int64_t time_ns)
{
    struct timespec until = {time_ns / NS_PER_S, time_ns % NS_PER_S};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Not getrusage()'s figure, which starts from that of the process that ran this one. */
double peak_rss_mb(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    check_system(file != NULL && fread(status, 1, sizeof status - 1, file) > 0, "read /proc");
    fclose(file);
    const char *line = strstr(status, "VmHWM:");
    return line == NULL ? 0 : strtod(line + strlen("VmHWM:"), NULL) * 1024 / 1e6;
}

void write_events(uint64_t seed, size_t size, struct buffer *out)
{
    static const char *const actions[] = {"view", "search", "add-to-cart", "checkout", "return"};
    struct rng rng = {seed};
    size_t end = out->size + size;
    while (out->size < end) {
        uint64_t bits = rng_next(&rng);
        buffer_format(out, "{\"user\":%u,\"action\":\"%s\",\"item\":\"%08x\",\"price\":%u.%02u}",
                      (unsigned)(bits % 1000003), actions[bits % COUNT_OF(actions)],
                      (unsigned)(bits >> 32), (unsigned)(bits % 499), (unsigned)(bits % 97));
    }
    out->size = end;
}
