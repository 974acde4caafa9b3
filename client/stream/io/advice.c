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
    struct buffer out = {0};
    bool in_excerpt = false;
    for (const char *at = message; *at != '\0';) {
        size_t i = in_excerpt || *at != '-' ? COUNT_OF(names) : 0;
        while (i < COUNT_OF(names) && strncmp(at, names[i][0], strlen(names[i][0])) != 0)
            i++;
        if (i < COUNT_OF(names)) {
            buffer_text(&out, names[i][1]);
            at += strlen(names[i][0]);
            continue;
        }
        in_excerpt ^= *at == '"';
        size_t size = in_excerpt && at[0] == '\\' && at[1] != '\0' ? 2 : 1;
        buffer_put(&out, at, size);
        at += size;
    }
    struct advice advice = {{0}};
    if (out.size > 0)
        memcpy(advice.text, out.data, MIN(out.size, sizeof advice.text - 1));
    buffer_free(&out);
    return advice;
}
