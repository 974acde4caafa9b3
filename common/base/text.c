/* Text handling that does not depend on the locale. */
#include "common/base/text.h"

/* Longer names get no suggestion. */
#define MAX_NAME_BYTES 255

bool text_to_i64(leat_bytes text, int64_t *value)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    size_t at = negative || (text.size > 0 && text.data[0] == '+') ? 1 : 0;
    if (at == text.size)
        return false;
    int64_t total = 0;
    for (; at < text.size; at++) {
        int digit = text.data[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, negative ? -digit : digit, &total))
            return false;
    }
    *value = total;
    return true;
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

leat_bytes text_trim(leat_bytes text)
{
    while (text.size > 0 && is_space(text.data[0]))
        text = bytes_of(text.data + 1, text.size - 1);
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

static int lower(uint8_t byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool text_equal_ignoring_case(leat_bytes a, leat_bytes b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (lower(a.data[i]) != lower(b.data[i]))
            return false;
    return true;
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The size of the character of two or more bytes at `at`, or 0 if it is malformed. */
static size_t wide_character_size(const uint8_t *at, size_t left)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] > 0xf4 || size > left)
        return 0;
    uint32_t point = at[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(at[i]))
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[size] || point > 0x10ffff || surrogate ? 0 : size;
}

bool text_is_utf8(leat_bytes text)
{
    for (size_t at = 0, size; at < text.size; at += size) {
        if (text.size - at >= 8 && (load_u64(text.data + at) & 0x8080808080808080) == 0)
            size = 8;
        else if (text.data[at] < 0x80)
            size = 1;
        else
            size = wide_character_size(text.data + at, text.size - at);
        if (size == 0)
            return false;
    }
    return true;
}

void text_make_one_line(char *line, size_t capacity, int length)
{
    size_t size = length < 0 ? 0 : MIN((size_t)length, capacity - 1);
    line[size] = '\0';
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    if (length > 0 && (size_t)length >= capacity && size >= 3) {
        size -= 3;
        while (size > 0 && is_continuation((uint8_t)line[size]))
            size--;
        memcpy(line + size, "...", sizeof "...");
    }
}

/* Letter case and the choice of separator are not counted as differences. */
static bool alike(uint8_t a, uint8_t b)
{
    bool separators = (a == '.' || a == '-' || a == '_') && (b == '.' || b == '-' || b == '_');
    return separators || lower(a) == lower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours. Three rows of the table suffice. */
static size_t edit_distance(leat_bytes a, leat_bytes b)
{
    size_t rows[3][MAX_NAME_BYTES + 1] = {{0}};
    for (size_t j = 0; j <= b.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            size_t replaced = above[j - 1] + (alike(a.data[i - 1], b.data[j - 1]) ? 0 : 1);
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && alike(a.data[i - 1], b.data[j - 2]) &&
                alike(a.data[i - 2], b.data[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.size % 3][b.size];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    leat_bytes offered = leat_str(name);
    size_t longer = MAX(offered.size, suggestion->wrong.size);
    if (longer > MAX_NAME_BYTES)
        return;
    size_t distance = edit_distance(suggestion->wrong, offered);
    bool near = distance <= MIN((longer + 1) / 3, 4);
    if (near && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
