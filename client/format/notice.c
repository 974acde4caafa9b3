#include "client/format/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notice(const struct notices *notices, uint64_t line, const char *format, ...)
{
    if (notices->tell == NULL)
        return;
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notices->tell(notices->context, line, text);
}
