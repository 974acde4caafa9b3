#include "broker/peer/complaints.h"

#include "common/base/buffer.h"
#include "common/base/crc32c.h"

#define QUIET_MS 60000

static bool is_news(struct complaints *complaints, uint32_t checksum)
{
    int64_t now_ms = clock_now_ms(complaints->clock);
    size_t kept = 0;
    bool repeated = false;
    for (size_t i = 0; i < complaints->count; i++) {
        struct complaint each = complaints->recent[i];
        if (each.until_ms > now_ms) {
            complaints->recent[kept++] = each;
            repeated |= each.checksum == checksum;
        }
    }
    complaints->count = kept;
    if (repeated || kept == MAX_COMPLAINTS)
        return false;
    complaints->recent[complaints->count++] = (struct complaint){checksum, now_ms + QUIET_MS};
    return true;
}

void complain(struct complaints *complaints, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    if (is_news(complaints, crc32c(0, line.data, line.size)))
        LOG_WARNING(complaints->logger, "%s", (const char *)line.data);
    buffer_free(&line);
}
