/* Runs a pattern. Each round reaches a step at most once, and then takes one character. */
#include "common/base/pattern_private.h"

#define REPLACEMENT_RUNE 0xFFFD

int32_t rune_take(leat_bytes *text)
{
    if (text->size == 0)
        return NO_RUNE;
    int32_t rune = text->data[0];
    size_t size = rune < 0xC0 ? 1 : rune < 0xE0 ? 2 : rune < 0xF0 ? 3 : 4;
    bool valid = rune < 0x80 || (size > 1 && size <= text->size);
    rune &= size == 1 ? 0x7F : 0x7F >> size;
    for (size_t i = 1; valid && i < size; i++) {
        valid = (text->data[i] & 0xC0) == 0x80;
        rune = rune << 6 | (text->data[i] & 0x3F);
    }
    size = valid ? size : 1;
    *text = bytes_of(text->data + size, text->size - size);
    return valid && rune <= LAST_RUNE ? rune : REPLACEMENT_RUNE;
}

static bool is_letter(int32_t rune)
{
    return (rune | 0x20) >= 'a' && (rune | 0x20) <= 'z';
}

static bool is_of_word(int32_t rune)
{
    return is_letter(rune) || (rune >= '0' && rune <= '9') || rune == '_';
}

static bool takes(const struct pattern *pattern, const struct pattern_step *step, int32_t rune)
{
    int32_t twin = step->folds_case && is_letter(rune) ? rune ^ 0x20 : rune;
    for (size_t i = 0; i < step->range_count; i++) {
        struct rune_range range = pattern->ranges.items[step->first_range + i];
        if ((rune >= range.low && rune <= range.high) || (twin >= range.low && twin <= range.high))
            return !step->negated;
    }
    return step->negated;
}

static bool leads_on(const struct pattern_step *step, int32_t before, int32_t after)
{
    switch (step->op) {
    case PATTERN_FORK:
        return true;
    case PATTERN_AT_START:
        return before == NO_RUNE;
    case PATTERN_AT_END:
        return after == NO_RUNE;
    case PATTERN_AT_EDGE:
        return (is_of_word(before) != is_of_word(after)) != step->negated;
    case PATTERN_ONE_OF:
    case PATTERN_JUMP:
        break;
    }
    return false;
}

static void reach(struct pattern *pattern, size_t *count, uint32_t at)
{
    if (pattern->reached_in[at] == pattern->round)
        return;
    pattern->reached_in[at] = pattern->round;
    pattern->reached[(*count)++] = at;
}

/* Goes from the survivors of the last round, and returns how many survive `after`. */
static size_t play_round(struct pattern *pattern, size_t survivors, int32_t before, int32_t after,
                         int64_t *fuel)
{
    size_t count = 0;
    pattern->round++;
    for (size_t i = 0; i < survivors; i++)
        reach(pattern, &count, pattern->survivors[i]);
    survivors = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t at = pattern->reached[i];
        if (at == pattern->steps.count)
            continue;
        const struct pattern_step *step = &pattern->steps.items[at];
        *fuel -= 1 + (int64_t)step->range_count;
        if (step->op == PATTERN_ONE_OF && takes(pattern, step, after))
            pattern->survivors[survivors++] = at + 1;
        if (step->op == PATTERN_FORK || step->op == PATTERN_JUMP)
            reach(pattern, &count, (uint32_t)((int32_t)at + step->jump));
        if (leads_on(step, before, after))
            reach(pattern, &count, at + 1);
    }
    return survivors;
}

bool pattern_matches(struct pattern *pattern, leat_bytes text, int64_t *fuel)
{
    size_t survivors = 1;
    pattern->survivors[0] = 0;
    for (int32_t before = NO_RUNE; survivors > 0 && *fuel >= 0;) {
        int32_t after = rune_take(&text);
        survivors = play_round(pattern, survivors, before, after, fuel);
        if (after == NO_RUNE)
            return *fuel >= 0 && pattern->reached_in[pattern->steps.count] == pattern->round;
        before = after;
    }
    return false;
}
