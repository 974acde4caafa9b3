#include "client/format/excerpt.h"

#include "client/format/utf8.h"

#include <stdio.h>

struct excerpt excerpt_of(leat_bytes value)
{
    const size_t room = 48;
    struct excerpt excerpt = {"\""};
    size_t used = 1;
    size_t read = 0;
    while (read < value.size && used <= room) {
        const uint8_t *at = value.data + read;
        uint32_t character = 0;
        size_t size = utf8_read(at, value.data + value.size, &character);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        if (size == 0 || is_control) {
            const char *named = *at == '\n' ? "\\n" : *at == '\t' ? "\\t" : NULL;
            used += (size_t)(named != NULL ? snprintf(excerpt.text + used, 5, "%s", named)
                                           : snprintf(excerpt.text + used, 5, "\\x%02x", *at));
            read++;
        } else {
            memcpy(excerpt.text + used, at, size);
            used += size;
            read += size;
        }
    }
    (void)snprintf(excerpt.text + used, 5, "%s\"", read < value.size ? "..." : "");
    return excerpt;
}
