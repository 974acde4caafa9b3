/* The few types that every part of Leat shares. Programs get them through <leat/leat.h>. */
#ifndef LEAT_TYPES_H
#define LEAT_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define LEAT_MUST_USE __attribute__((warn_unused_result))
#define LEAT_API __attribute__((visibility("default")))
#else
#define LEAT_MUST_USE
#define LEAT_API
#endif

/* What a call came to. The numbers never change, and later releases may add to them. */
typedef enum leat_status {
    LEAT_OK = 0,
    LEAT_AGAIN = 1,         /* It would have had to wait. Nothing changed. */
    LEAT_TIMEOUT = 2,       /* The time allowed ran out. */
    LEAT_END = 3,           /* There is no more input. */
    LEAT_STOPPED = 4,       /* A stop was asked for. */
    LEAT_INVALID = 5,       /* A bad argument, setting or input. */
    LEAT_NOT_FOUND = 6,     /* No such topic, group or file. */
    LEAT_EXISTS = 7,        /* The name is taken. */
    LEAT_BUSY = 8,          /* In use by someone else. */
    LEAT_FULL = 9,          /* A stated limit was reached. */
    LEAT_NO_SPACE = 10,     /* A disk is full. */
    LEAT_CORRUPT = 11,      /* Bytes are damaged or malformed. */
    LEAT_IO = 12,           /* A file operation failed. */
    LEAT_NETWORK = 13,      /* A peer cannot be reached, or hung up. */
    LEAT_REFUSED = 14,      /* A broker said no; `kafka_code` says why. */
    LEAT_UNSUPPORTED = 15,  /* A format or a version that this build does not know. */
    LEAT_OUT_OF_RANGE = 16, /* The offset is not in the log. */
    LEAT_FENCED = 17,       /* Another process has taken this one's place. */
} leat_status;

/* Filled in by a call that fails, and left alone by one that succeeds. May be NULL in any call. */
typedef struct leat_error {
    leat_status status;
    int16_t kafka_code; /* The protocol's error number, or 0. */
    bool retriable;     /* The same call may succeed later. */
    char message[505];  /* One line that names the cause. */
} leat_error;

/* Borrowed bytes. `data` is NULL for a null value, which differs from an empty one. */
typedef struct leat_bytes {
    const uint8_t *data;
    size_t size;
} leat_bytes;

/* The bytes of a C string, without its terminator. NULL gives null. */
static inline leat_bytes leat_str(const char *text)
{
    leat_bytes bytes = {(const uint8_t *)text, text == NULL ? 0 : strlen(text)};
    return bytes;
}

/* Whether they are the bytes of that C string. Null bytes are NULL alone, and not "". */
static inline bool leat_bytes_is(leat_bytes bytes, const char *text)
{
    if (bytes.data == NULL || text == NULL)
        return bytes.data == NULL && text == NULL;
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

typedef enum leat_log_level {
    LEAT_LOG_ERROR = 0,
    LEAT_LOG_WARNING = 1,
    LEAT_LOG_INFO = 2,
    LEAT_LOG_DEBUG = 3,
} leat_log_level;

/* Returns from the calling function unless `call` gives LEAT_OK. */
#define LEAT_TRY(call)                        \
    do {                                      \
        leat_status leat_try_status = (call); \
        if (leat_try_status != LEAT_OK)       \
            return leat_try_status;           \
    } while (0)

#endif
