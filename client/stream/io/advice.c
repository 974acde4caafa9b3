#include "client/stream/io/advice.h"

#include "common/base/buffer.h"

struct advice advice_of(const char *message)
{
    static const char *const names[][2] = {{"--columns", ".names"},
                                           {"--data-line", ".data_line"},
                                           {"--date-order", ".date_order"},
                                           {"--decimal-mark", ".decimal_mark"},
                                           {"--delimiter", ".delimiter"},
                                           {"--encoding", ".encoding"},
                                           {"--format", ".format"},
                                           {"--header-line", ".header_line"},
                                           {"--keep-blank-lines", ".keep_blank_lines"},
                                           {"--max-row-bytes", ".max_row_bytes"},
                                           {"--no-header", ".no_header"},
                                           {"--no-quotes", ".no_quotes"},
                                           {"--null", ".nulls"},
                                           {"--skip-totals", ".skip_totals"},
                                           {"--time-unit", ".time_unit"},
                                           {"--text", ".text_columns"}};
    /* Flags follow the excerpts, which may hold quotes of their own. */
    const char *last_quote = strrchr(message, '"');
    const char *at = last_quote == NULL ? message : last_quote;
    struct buffer out = {0};
    buffer_put(&out, message, (size_t)(at - message));
    while (*at != '\0') {
        size_t i = *at == '-' ? 0 : COUNT_OF(names);
        while (i < COUNT_OF(names) && strncmp(at, names[i][0], strlen(names[i][0])) != 0)
            i++;
        if (i < COUNT_OF(names)) {
            buffer_text(&out, names[i][1]);
            at += strlen(names[i][0]);
        } else {
            buffer_u8(&out, (uint8_t)*at++);
        }
    }
    struct advice advice = {{0}};
    if (out.size > 0)
        memcpy(advice.text, out.data, MIN(out.size, sizeof advice.text - 1));
    buffer_free(&out);
    return advice;
}
