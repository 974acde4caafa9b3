#include "client/format/cell.h"

#include "client/format/scan.h"
#include "common/base/text.h"

#define NUMBER_BYTES_MAX 120
#define EXACT_INTEGER_LIMIT "9007199254740992" /* 2^53, from where doubles skip integers. */

/* A number being respelt. */
struct respelling {
    const uint8_t *at;
    const uint8_t *end;
    uint8_t out[NUMBER_BYTES_MAX + 1];
    size_t size;
    const char *separator; /* Between thousands. */
    size_t groups;
};

static bool take(struct respelling *number, const char *text)
{
    size_t size = strlen(text);
    if ((size_t)(number->end - number->at) < size || memcmp(number->at, text, size) != 0)
        return false;
    number->at += size;
    return true;
}

static bool copy_one_of(struct respelling *number, char a, char b)
{
    if (number->at == number->end || (*number->at != (uint8_t)a && *number->at != (uint8_t)b))
        return false;
    number->out[number->size++] = *number->at++;
    return true;
}

static size_t copy_digits(struct respelling *number)
{
    size_t start = number->size;
    while (number->at < number->end && is_digit(*number->at))
        number->out[number->size++] = *number->at++;
    return number->size - start;
}

static bool copy_thousands(struct respelling *number, enum reading mark)
{
    const char *separators[] = {mark == READ_POINT ? "," : ".", " ", "'", "\u00a0", "\u202f", "’"};
    for (size_t i = 0; i < COUNT_OF(separators) && number->groups == 0; i++) {
        for (; take(number, separators[i]); number->groups++) {
            number->separator = separators[i];
            if (copy_digits(number) != 3)
                return false;
        }
    }
    return true;
}

static enum cell_kind judge_integer(const struct respelling *number, leat_bytes digits)
{
    leat_bytes limit = leat_str(EXACT_INTEGER_LIMIT);
    if (digits.size > limit.size ||
        (digits.size == limit.size && bytes_compare(digits, limit) >= 0))
        return CELL_CODE;
    bool like_telephone = number->groups > 0 && number->separator[0] == ' ';
    bool like_address = number->groups == 3 && number->separator[0] == '.';
    return like_telephone || like_address ? CELL_NUMBER_OR_CODE : CELL_NUMBER;
}

static enum cell_kind copy_exponent(struct respelling *number, bool has_fraction)
{
    bool is_signed = copy_one_of(number, '+', '-');
    size_t digits = copy_digits(number);
    int64_t exponent;
    if (number->at != number->end ||
        !text_to_i64(bytes_of(number->out + number->size - digits, digits), &exponent) ||
        exponent > 307)
        return CELL_TEXT;
    return is_signed || has_fraction ? CELL_NUMBER : CELL_NUMBER_OR_CODE;
}

static enum cell_kind respell(leat_bytes text, enum reading mark, struct respelling *number)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *digits = text.data + (text.data[0] == '+');
    if (digits < end && scan_digits(digits, end) == end &&
        (digits > text.data || (*digits == '0' && text.size > 1) || text.size > NUMBER_BYTES_MAX))
        return CELL_CODE;
    if (text.size > NUMBER_BYTES_MAX)
        return CELL_TEXT;
    number->at = text.data;
    number->end = end;
    number->size = number->groups = 0;
    if (take(number, "-") || take(number, "\u2212"))
        number->out[number->size++] = '-';

    size_t first = number->size;
    size_t leading = copy_digits(number);
    bool starts_with_zero = leading > 0 && number->out[first] == '0';
    bool may_group = leading > 0 && leading <= 3 && !starts_with_zero && number->at < end;
    if ((starts_with_zero && leading > 1) || (may_group && !copy_thousands(number, mark)))
        return CELL_TEXT;
    if (number->at == end && leading > 0)
        return judge_integer(number, bytes_of(number->out + first, number->size - first));

    bool has_fraction = take(number, mark == READ_POINT ? "." : ",");
    if (has_fraction && leading == 0)
        number->out[number->size++] = '0';
    if (has_fraction)
        number->out[number->size++] = '.';
    if ((has_fraction ? copy_digits(number) : leading) == 0)
        return CELL_TEXT;
    if (number->at == end)
        return CELL_NUMBER;
    return copy_one_of(number, 'e', 'E') ? copy_exponent(number, has_fraction) : CELL_TEXT;
}

static bool is_number(enum cell_kind kind)
{
    return kind == CELL_NUMBER || kind == CELL_NUMBER_OR_CODE;
}

leat_bytes cell_number(leat_bytes text, enum reading mark, struct arena *arena)
{
    struct respelling number;
    if (!is_number(respell(text, mark, &number)))
        return bytes_of(NULL, 0);
    leat_bytes respelt = bytes_of(number.out, number.size);
    return bytes_equal(respelt, text) ? text : arena_copy(arena, respelt);
}

bool cell_is_null_word(leat_bytes text)
{
    static const char *const words[] = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "\\N"};
    for (size_t i = 0; i < COUNT_OF(words) && text.size <= 4; i++)
        if (bytes_is(text, words[i]))
            return true;
    return false;
}

static struct cell_guess guess_number(leat_bytes text)
{
    struct respelling point;
    struct respelling comma;
    enum cell_kind by_point = respell(text, READ_POINT, &point);
    enum cell_kind by_comma = respell(text, READ_COMMA, &comma);
    if (is_number(by_point) && is_number(by_comma)) {
        bool agree = bytes_equal(bytes_of(point.out, point.size), bytes_of(comma.out, comma.size));
        return (struct cell_guess){by_point, agree ? 0 : READ_EITHER};
    }
    if (by_point != CELL_TEXT)
        return (struct cell_guess){by_point, READ_POINT};
    return (struct cell_guess){by_comma, by_comma == CELL_TEXT ? 0 : READ_COMMA};
}

struct cell_guess cell_guess(leat_bytes text)
{
    if (cell_is_null_word(text))
        return (struct cell_guess){CELL_NULL_WORD, 0};
    if (text_equal_ignoring_case(text, leat_str("true")) ||
        text_equal_ignoring_case(text, leat_str("false")))
        return (struct cell_guess){CELL_BOOLEAN, 0};
    struct cell_guess number = guess_number(text);
    if (number.kind != CELL_TEXT)
        return number;
    struct time_text time;
    enum time_verdict verdict = time_text_read(text, DATE_ORDER_UNKNOWN, &time);
    if (verdict == TIME_VALID)
        return (struct cell_guess){CELL_TIME, time.order};
    if (verdict == TIME_NEEDS_ORDER)
        return (struct cell_guess){CELL_TIME, READ_EITHER};
    return (struct cell_guess){CELL_TEXT, 0};
}
