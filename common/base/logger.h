/* Where messages for the operator go. A zeroed or NULL logger drops them. Any thread may log. */
#pragma once

#include "common/base/base.h"

struct logger {
    void (*write)(void *context, leat_log_level level, const char *line);
    void *context;
    leat_log_level level; /* The least important level that is written. */
};

/* Control characters in the line are replaced, so that a peer's text cannot forge another line. */
PRINTF_LIKE(3, 4)
void logger_write(const struct logger *logger, leat_log_level level, const char *format, ...);

#define LOG_ERROR(logger, ...) logger_write(logger, LEAT_LOG_ERROR, __VA_ARGS__)
#define LOG_WARNING(logger, ...) logger_write(logger, LEAT_LOG_WARNING, __VA_ARGS__)
#define LOG_INFO(logger, ...) logger_write(logger, LEAT_LOG_INFO, __VA_ARGS__)
#define LOG_DEBUG(logger, ...) logger_write(logger, LEAT_LOG_DEBUG, __VA_ARGS__)
