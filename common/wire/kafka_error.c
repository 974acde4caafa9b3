#include "common/wire/kafka_error.h"

#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

enum remedy {
    REMEDY_FINAL,
    REMEDY_RETRY,
    REMEDY_REFRESH
};

struct description {
    const char *name;
    const char *text;
    enum remedy remedy;
    leat_status status;
};

static const struct description descriptions[] = {
#define KAFKA_ERROR(name, code, remedy, status, text) \
    [(code)-KAFKA_UNKNOWN_SERVER_ERROR] = {#name, text, REMEDY_##remedy, LEAT_##status},
#include "common/wire/kafka_errors.def"
#undef KAFKA_ERROR
};

static const struct description *describe(int code)
{
    static const struct description unknown = {"UNKNOWN", "an error that this build does not know",
                                               REMEDY_FINAL, LEAT_REFUSED};
    int64_t index = (int64_t)code - KAFKA_UNKNOWN_SERVER_ERROR;
    return index >= 0 && (size_t)index < COUNT_OF(descriptions) ? &descriptions[index] : &unknown;
}

const char *kafka_error_name(int code)
{
    return code == KAFKA_STORAGE_ERROR ? "KAFKA_STORAGE_ERROR" : describe(code)->name;
}

const char *kafka_error_text(int code)
{
    return describe(code)->text;
}

bool kafka_error_is_retriable(int code)
{
    return describe(code)->remedy != REMEDY_FINAL;
}

bool kafka_error_needs_metadata(int code)
{
    return describe(code)->remedy == REMEDY_REFRESH;
}

leat_status kafka_error_set(leat_error *err, int code, const char *format, ...)
{
    leat_status status = describe(code)->status;
    if (err == NULL || code == KAFKA_NONE)
        return status;

    /* Short enough that a long name in the context cannot push the cause out of the message. */
    char context[sizeof err->message - 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    error_set(err, status, "%s: %s (%s)", context, kafka_error_text(code), kafka_error_name(code));
    err->kafka_code = (int16_t)code;
    err->retriable = kafka_error_is_retriable(code);
    return status;
}
