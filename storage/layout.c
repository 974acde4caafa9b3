#include "storage/layout.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char hex_digits[] = "0123456789abcdef";

struct path path_format(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    ASSERT(length >= 0 && (size_t)length < sizeof path.text);
    return path;
}

struct path topic_folder(struct uuid topic)
{
    char hex[2 * sizeof topic.bytes + 1] = "";
    for (size_t i = 0; i < sizeof topic.bytes; i++) {
        hex[2 * i] = hex_digits[topic.bytes[i] >> 4];
        hex[2 * i + 1] = hex_digits[topic.bytes[i] & 15];
    }
    return path_format(LOGS_FOLDER "/%s", hex);
}

static struct path file_name(const struct segment_name *name, enum segment_part part)
{
    return path_format("%" PRId32 "-%020" PRId64 ".%" PRIu32 ".%s", name->log.partition,
                       name->base_offset, name->generation, part == SEGMENT_DATA ? "log" : "index");
}

struct path segment_path(const struct segment_name *name, enum segment_part part)
{
    return path_format("%s/%s", topic_folder(name->log.topic).text, file_name(name, part).text);
}

bool topic_folder_parse(const char *folder, struct uuid *topic)
{
    size_t digits = 2 * sizeof topic->bytes;
    if (strlen(folder) != digits || strspn(folder, hex_digits) != digits)
        return false;
    for (size_t i = 0; i < sizeof topic->bytes; i++)
        topic->bytes[i] = (uint8_t)((strchr(hex_digits, folder[2 * i]) - hex_digits) << 4 |
                                    (strchr(hex_digits, folder[2 * i + 1]) - hex_digits));
    return true;
}

bool segment_path_parse(struct uuid topic, const char *file, struct segment_name *name,
                        enum segment_part *part)
{
    char *end = NULL;
    name->log = (struct log_id){topic, (int32_t)strtol(file, &end, 10)};
    if (*end != '-')
        return false;
    name->base_offset = strtoll(end + 1, &end, 10);
    if (*end != '.')
        return false;
    name->generation = (uint32_t)strtoul(end + 1, &end, 10);
    *part = strcmp(end, ".log") == 0 ? SEGMENT_DATA : SEGMENT_INDEX;
    return strcmp(file, file_name(name, *part).text) == 0;
}
