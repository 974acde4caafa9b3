/* Formats one bounded line and hands it to the logger's owner. */
#include "common/base/logger.h"

#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_LINE_BYTES 1024

void logger_write(const struct logger *logger, leat_log_level level, const char *format, ...)
{
    if (logger == NULL || logger->write == NULL || level > logger->level)
        return;
    char line[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_make_one_line(line, sizeof line, vsnprintf(line, sizeof line, format, arguments));
    va_end(arguments);
    logger->write(logger->context, level, line);
}
