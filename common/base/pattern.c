/* Compiles a pattern, by recursive descent. The first fault sticks, and ends the input. Since only
 * whole matches count, groups capture nothing and lazy repetition is the same as greedy. */
#include "common/base/error.h"
#include "common/base/pattern_private.h"

#include <stdlib.h>

#define MAX_DEPTH 100
#define MAX_REPEATS 1000
#define UNBOUNDED (-1)
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

struct parser {
    struct pattern *pattern;
    leat_bytes rest;
    int depth;
    bool folds_case;
    bool dot_takes_newline;
    const char *fault;
    size_t left_at_fault;
};

/* `bounds` are pairs of characters, in rising order. */
static const struct named_class {
    const char *name;
    const char *bounds;
} named_classes[] = {
    {"d", "09"},           {"s", "\t\n\f\r  "},    {"w", "09AZ__az"},      {"alnum:]", "09AZaz"},
    {"alpha:]", "AZaz"},   {"blank:]", "\t\t  "},  {"digit:]", "09"},      {"graph:]", "!~"},
    {"lower:]", "az"},     {"print:]", " ~"},      {"upper:]", "AZ"},      {"punct:]", "!/:@[`{~"},
    {"space:]", "\t\r  "}, {"word:]", "09AZ__az"}, {"xdigit:]", "09AFaf"},
};
#define LETTERED_CLASSES 3

static void fail(struct parser *in, const char *fault)
{
    if (in->fault == NULL) {
        in->fault = fault;
        in->left_at_fault = in->rest.size;
    }
    in->rest.size = 0;
}

static bool skip(struct parser *in, const char *text)
{
    size_t size = strlen(text);
    if (size > in->rest.size || memcmp(in->rest.data, text, size) != 0)
        return false;
    in->rest = bytes_of(in->rest.data + size, in->rest.size - size);
    return true;
}

/* The place in `set` of the next character, or -1. */
static int peek(const struct parser *in, const char *set)
{
    const char *found = in->rest.size == 0 ? NULL : strchr(set, in->rest.data[0]);
    return found == NULL || *found == '\0' ? -1 : (int)(found - set);
}

static int take_one_of(struct parser *in, const char *set)
{
    int place = peek(in, set);
    if (place >= 0)
        rune_take(&in->rest);
    return place;
}

static int32_t here(const struct parser *in)
{
    return (int32_t)in->pattern->steps.count;
}

static void insert(struct parser *in, int32_t at, struct pattern_step step)
{
    if (here(in) == PATTERN_MAX_STEPS)
        fail(in, "too large, once its repetitions are written out");
    if (in->fault != NULL)
        return;
    struct pattern_step *last = VECTOR_PUSH(&in->pattern->steps);
    struct pattern_step *place = &in->pattern->steps.items[at];
    memmove(place + 1, place, (size_t)(last - place) * sizeof step);
    *place = step;
}

static void insert_branch(struct parser *in, int32_t at, enum pattern_op op, int32_t jump)
{
    insert(in, at, (struct pattern_step){.op = op, .jump = jump});
}

static void add_range(struct parser *in, int32_t low, int32_t high)
{
    *VECTOR_PUSH(&in->pattern->ranges) = (struct rune_range){low, high};
}

/* Makes a step of the ranges from `first` on. */
static void add_set(struct parser *in, size_t first, bool negated)
{
    insert(in, here(in),
           (struct pattern_step){PATTERN_ONE_OF, 0, negated, in->folds_case, first,
                                 in->pattern->ranges.count - first});
}

static void add_rune(struct parser *in, int32_t rune)
{
    add_range(in, rune, rune);
    add_set(in, in->pattern->ranges.count - 1, false);
}

static void add_class(struct parser *in, const char *bounds, bool negated)
{
    int32_t next = 0;
    for (; *bounds != '\0'; bounds += 2) {
        add_range(in, negated ? next : bounds[0], negated ? bounds[0] - 1 : bounds[1]);
        next = bounds[1] + 1;
    }
    if (negated)
        add_range(in, next, LAST_RUNE);
}

/* \d, \D and their like. */
static bool parse_lettered_class(struct parser *in)
{
    leat_bytes start = in->rest;
    int place = skip(in, "\\") ? take_one_of(in, "dswDSW") : -1;
    if (place < 0)
        in->rest = start;
    else
        add_class(in, named_classes[place % LETTERED_CLASSES].bounds, place >= LETTERED_CLASSES);
    return place >= 0;
}

static bool parse_posix_class(struct parser *in)
{
    if (!skip(in, "[:"))
        return false;
    bool negated = skip(in, "^");
    for (size_t i = LETTERED_CLASSES; i < COUNT_OF(named_classes); i++) {
        if (skip(in, named_classes[i].name)) {
            add_class(in, named_classes[i].bounds, negated);
            return true;
        }
    }
    fail(in, "an unknown class");
    return true;
}

static int32_t parse_hexadecimal(struct parser *in)
{
    bool braced = skip(in, "{");
    int32_t rune = 0;
    int count = 0;
    for (int digit;
         count < (braced ? 6 : 2) && (digit = take_one_of(in, DIGITS "abcdefABCDEF")) >= 0; count++)
        rune = rune * 16 + (digit < 16 ? digit : digit - 6);
    if (count < (braced ? 1 : 2) || rune > LAST_RUNE || (braced && !skip(in, "}")))
        fail(in, "a malformed \\x");
    return rune;
}

static int32_t parse_rune(struct parser *in)
{
    if (!skip(in, "\\"))
        return rune_take(&in->rest);
    if (skip(in, "x"))
        return parse_hexadecimal(in);
    int control = take_one_of(in, "afnrtv");
    if (control >= 0)
        return "\a\f\n\r\t\v"[control];
    if (in->rest.size == 0 || peek(in, LETTERS DIGITS) >= 0)
        fail(in, "an escape that is unknown or not supported");
    return rune_take(&in->rest);
}

static void parse_brackets(struct parser *in)
{
    size_t first = in->pattern->ranges.count;
    bool negated = skip(in, "^");
    do {
        if (in->rest.size == 0) {
            fail(in, "a [ without its ]");
            return;
        }
        if (parse_lettered_class(in) || parse_posix_class(in))
            continue;
        int32_t low = parse_rune(in);
        bool spans = in->rest.size > 1 && in->rest.data[1] != ']' && skip(in, "-");
        int32_t high = spans ? parse_rune(in) : low;
        if (high < low)
            fail(in, "a range that runs backwards");
        add_range(in, low, high);
    } while (!skip(in, "]"));
    add_set(in, first, negated);
}

static void parse_choice(struct parser *in);

/* After "(?". False for flags that stand alone, and hold for the rest of the group around them. */
static bool parse_group_options(struct parser *in)
{
    if (skip(in, "P<") || skip(in, "<")) {
        size_t size = 0;
        while (take_one_of(in, LETTERS DIGITS "_") >= 0)
            size++;
        if (size == 0 || !skip(in, ">"))
            fail(in, "a malformed name of a group");
        return true;
    }
    for (bool on = true;;) {
        if (skip(in, "i"))
            in->folds_case = on;
        else if (skip(in, "s"))
            in->dot_takes_newline = on;
        else if (on && skip(in, "-"))
            on = false;
        else if (!skip(in, "U"))
            break;
    }
    bool opens = skip(in, ":");
    if (!opens && !skip(in, ")"))
        fail(in, "a kind of group that is unknown or not supported");
    return opens;
}

static void parse_group(struct parser *in)
{
    struct parser outer = *in;
    if (skip(in, "?") && !parse_group_options(in))
        return;
    if (++in->depth > MAX_DEPTH)
        fail(in, "groups nested too deeply");
    parse_choice(in);
    if (!skip(in, ")"))
        fail(in, "a ( without its )");
    in->depth--;
    in->folds_case = outer.folds_case;
    in->dot_takes_newline = outer.dot_takes_newline;
}

static int32_t parse_count(struct parser *in)
{
    int32_t count = UNBOUNDED;
    for (int digit; (digit = take_one_of(in, DIGITS)) >= 0;)
        count = MIN(MAX(count, 0) * 10 + digit, MAX_REPEATS + 1);
    return count;
}

/* A brace that starts no count is an ordinary character. */
static bool parse_repeats(struct parser *in, int32_t *least, int32_t *most)
{
    int sign = take_one_of(in, "*+?");
    *least = sign == 1;
    *most = sign == 2 ? 1 : UNBOUNDED;
    leat_bytes start = in->rest;
    if (sign >= 0 || !skip(in, "{"))
        return sign >= 0;
    *least = parse_count(in);
    *most = skip(in, ",") ? parse_count(in) : *least;
    if (*least == UNBOUNDED || !skip(in, "}")) {
        in->rest = start;
        return false;
    }
    if (MAX(*least, *most) > MAX_REPEATS || (*most != UNBOUNDED && *most < *least))
        fail(in, "a count that runs backwards, or is over 1000");
    return true;
}

/* Repeats the steps from `start` on. */
static void repeat(struct parser *in, int32_t start, int32_t least, int32_t most)
{
    int32_t size = here(in) - start;
    int32_t copies = most == UNBOUNDED ? MAX(least, 1) : most;
    if (copies == 0 || size == 0) {
        in->pattern->steps.count = (size_t)start;
        return;
    }
    for (int32_t copy = 1; copy < copies && in->fault == NULL; copy++) {
        if (copy >= least)
            insert_branch(in, here(in), PATTERN_FORK, size + 1);
        for (int32_t i = 0; i < size; i++)
            insert(in, here(in), in->pattern->steps.items[start + i]);
    }
    if (most == UNBOUNDED)
        insert_branch(in, here(in), PATTERN_FORK, -size);
    if (least == 0)
        insert_branch(in, start, PATTERN_FORK, here(in) - start + 1);
}

static void add_assertion(struct parser *in, enum pattern_op op, bool negated)
{
    insert(in, here(in), (struct pattern_step){.op = op, .negated = negated});
}

/* Returns where the part that a repetition would apply to starts. */
static int32_t parse_atom(struct parser *in)
{
    int32_t start = here(in);
    size_t first = in->pattern->ranges.count;
    int32_t least;
    int32_t most;
    if (parse_repeats(in, &least, &most)) {
        fail(in, "a repetition of nothing");
    } else if (skip(in, "(")) {
        parse_group(in);
    } else if (skip(in, "[")) {
        parse_brackets(in);
    } else if (skip(in, ".")) {
        if (!in->dot_takes_newline)
            add_range(in, '\n', '\n');
        add_set(in, first, true);
    } else if (skip(in, "^") || skip(in, "\\A")) {
        add_assertion(in, PATTERN_AT_START, false);
    } else if (skip(in, "$") || skip(in, "\\z")) {
        add_assertion(in, PATTERN_AT_END, false);
    } else if (skip(in, "\\b") || skip(in, "\\B")) {
        add_assertion(in, PATTERN_AT_EDGE, in->rest.data[-1] == 'B');
    } else if (skip(in, "\\Q")) {
        while (in->rest.size > 0 && !skip(in, "\\E")) {
            start = here(in);
            add_rune(in, rune_take(&in->rest));
        }
    } else if (parse_lettered_class(in)) {
        add_set(in, first, false);
    } else {
        add_rune(in, parse_rune(in));
    }
    return start;
}

static void parse_sequence(struct parser *in)
{
    while (in->rest.size > 0 && peek(in, "|)") < 0) {
        int32_t start = parse_atom(in);
        int32_t least;
        int32_t most;
        if (parse_repeats(in, &least, &most)) {
            skip(in, "?");
            repeat(in, start, least, most);
        }
    }
}

static void parse_choice(struct parser *in)
{
    int32_t start = here(in);
    parse_sequence(in);
    while (skip(in, "|")) {
        insert_branch(in, start, PATTERN_FORK, here(in) - start + 2);
        int32_t second = here(in);
        parse_sequence(in);
        insert_branch(in, second, PATTERN_JUMP, here(in) - second + 1);
    }
}

leat_status pattern_compile(leat_bytes source, struct pattern **pattern, leat_error *err)
{
    *pattern = NULL;
    if (source.size > PATTERN_MAX_BYTES)
        return error_set(err, LEAT_INVALID, "the pattern is over %d bytes long", PATTERN_MAX_BYTES);
    struct parser in = {.pattern = NEW(struct pattern), .rest = source};
    parse_choice(&in);
    if (in.rest.size > 0)
        fail(&in, "a ) without its (");
    if (in.fault != NULL) {
        pattern_free(in.pattern);
        return error_set(err, LEAT_INVALID, "after %zu bytes of the pattern: %s",
                         source.size - in.left_at_fault, in.fault);
    }
    size_t places = in.pattern->steps.count + 1;
    in.pattern->reached = mem_zalloc(places, sizeof(uint32_t));
    in.pattern->survivors = mem_zalloc(places, sizeof(uint32_t));
    in.pattern->reached_in = mem_zalloc(places, sizeof(uint64_t));
    *pattern = in.pattern;
    return LEAT_OK;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern == NULL)
        return;
    free(pattern->steps.items);
    free(pattern->ranges.items);
    free(pattern->reached);
    free(pattern->survivors);
    free(pattern->reached_in);
    free(pattern);
}
