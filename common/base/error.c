/* Messages are built aside and then copied in, so that an argument may be the old message. */
#include "common/base/error.h"

#include "common/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* A long cause still leaves this much for its context. */
#define MIN_CONTEXT_BYTES ((size_t)80)

/* Writes "CONTEXT: CAUSE". The context is cut first, since the cause says more. */
PRINTF_LIKE(3, 0)
static void compose(leat_error *err, const char *cause, const char *format, va_list arguments)
{
    char line[sizeof err->message];
    size_t reserved = cause == NULL ? 0 : MIN(strlen(cause) + 2, sizeof line - MIN_CONTEXT_BYTES);
    size_t room = sizeof line - reserved;
    text_make_one_line(line, room, vsnprintf(line, room, format, arguments));
    if (cause != NULL) {
        size_t used = strlen(line);
        room = sizeof line - used;
        text_make_one_line(line + used, room, snprintf(line + used, room, ": %s", cause));
    }
    memcpy(err->message, line, strlen(line) + 1);
}

static void classify(leat_error *err, leat_status status)
{
    err->status = status;
    err->kafka_code = 0;
    err->retriable = false;
}

leat_status error_set(leat_error *err, leat_status status, const char *format, ...)
{
    if (err == NULL)
        return status;
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    classify(err, status);
    return status;
}

static leat_status status_of(int number)
{
    switch (number) {
    case ENOENT:
        return LEAT_NOT_FOUND;
    case EEXIST:
        return LEAT_EXISTS;
    case ENOSPC:
    case EDQUOT:
        return LEAT_NO_SPACE;
    default:
        return LEAT_IO;
    }
}

leat_status error_system(leat_error *err, int number, const char *format, ...)
{
    if (err == NULL)
        return status_of(number);
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror_r(number, cause, sizeof cause), format, arguments);
    va_end(arguments);
    classify(err, status_of(number));
    return err->status;
}

leat_status error_wrap(leat_error *err, const char *format, ...)
{
    ASSERT(err != NULL);
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
    return err->status;
}

leat_status error_copy(leat_error *err, const leat_error *cause)
{
    if (err != NULL && err != cause)
        *err = *cause;
    return cause->status;
}
