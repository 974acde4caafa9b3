#include "client/format/name.h"

#include "client/format/utf8.h"

/* Takes the next character. A stray byte stands for itself. */
static uint32_t take_character(leat_bytes *text)
{
    uint32_t character = text->data[0];
    size_t size = utf8_read(text->data, text->data + text->size, &character);
    size = MAX(size, 1);
    *text = bytes_of(text->data + size, text->size - size);
    return character;
}

static bool within(uint32_t character, uint32_t first, uint32_t last)
{
    return character >= first && character <= last;
}

static uint32_t lower(uint32_t c)
{
    if (within(c, 'A', 'Z') || (within(c, 0xc0, 0xde) && c != 0xd7) || within(c, 0x391, 0x3ab) ||
        within(c, 0x410, 0x42f))
        return c + 0x20;
    if (within(c, 0x400, 0x40f))
        return c + 0x50;
    /* In Latin Extended-A each capital is followed by its small letter. */
    if (within(c, 0x100, 0x12f) || within(c, 0x132, 0x137) || within(c, 0x14a, 0x177))
        return c | 1;
    if (within(c, 0x139, 0x148) || within(c, 0x179, 0x17e))
        return c + (c & 1);
    return c;
}

static bool is_space(uint32_t c)
{
    return c <= ' ' || c == 0xa0 || within(c, 0x2000, 0x200b) || c == 0x202f || c == 0x3000 ||
           c == 0xfeff;
}

/* The next character that tells names apart, or 0 at the end. */
static uint32_t take_significant(leat_bytes *name)
{
    while (name->size > 0) {
        uint32_t character = take_character(name);
        if (!is_space(character) && character != '_' && character != '-')
            return lower(character);
    }
    return 0;
}

static bool starts_with_underscore(leat_bytes name)
{
    return name.size > 0 && name.data[0] == '_';
}

bool name_resembles(leat_bytes a, leat_bytes b)
{
    if (starts_with_underscore(a) != starts_with_underscore(b))
        return false; /* "_id" is not "id". */
    for (;;) {
        uint32_t character = take_significant(&a);
        if (character != take_significant(&b))
            return false;
        if (character == 0)
            return true;
    }
}

leat_bytes name_trim(leat_bytes name)
{
    const uint8_t *start = NULL;
    const uint8_t *end = NULL;
    for (leat_bytes rest = name; rest.size > 0;) {
        const uint8_t *at = rest.data;
        if (is_space(take_character(&rest)))
            continue;
        start = start == NULL ? at : start;
        end = rest.data;
    }
    return start == NULL ? bytes_of(name.data, 0) : bytes_of(start, (size_t)(end - start));
}

void name_lower(struct buffer *out, leat_bytes name)
{
    size_t start = out->size;
    bool after_small_letter = false;
    leat_bytes rest = name;
    while (rest.size > 0 && rest.data[0] != '(' && rest.data[0] != '[') {
        uint32_t character = take_character(&rest);
        if (after_small_letter && lower(character) != character) {
            out->size = start;
            rest = name;
            break;
        }
        after_small_letter = within(character, 'a', 'z');
        utf8_put(out, lower(character));
    }
    buffer_put(out, rest.data, rest.size);
}
