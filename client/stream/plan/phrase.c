#include "client/stream/plan/phrase.h"

#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "client/format/scan.h"
#include "common/base/text.h"

struct phrase phrase_of(struct vertex *vertex, const char *text)
{
    text = text == NULL ? "" : text;
    return (struct phrase){vertex, text, text};
}

bool phrase_failed(const struct phrase *phrase)
{
    return phrase->vertex->pipeline->mistake.status != LEAT_OK;
}

static void skip_space(struct phrase *phrase)
{
    while (json_is_space((uint8_t)*phrase->at))
        phrase->at++;
}

static bool is_in_word(char byte)
{
    return is_letter((uint8_t)byte) || is_digit((uint8_t)byte) || byte == '_' ||
           (uint8_t)byte >= 0x80;
}

void phrase_expected(struct phrase *phrase, const char *what)
{
    skip_space(phrase);
    if (*phrase->at == '\0')
        vertex_refuse(phrase->vertex, "expected %s at the end of %s", what,
                      EXCERPT(leat_str(phrase->text)));
    else
        vertex_refuse(phrase->vertex, "expected %s at %s", what, EXCERPT(leat_str(phrase->at)));
}

bool phrase_accept(struct phrase *phrase, const char *token)
{
    skip_space(phrase);
    size_t size = strlen(token);
    if (phrase_failed(phrase) ||
        !text_equal_ignoring_case(bytes_of(phrase->at, strnlen(phrase->at, size)),
                                  leat_str(token)) ||
        (is_in_word(token[0]) && is_in_word(phrase->at[size])))
        return false;
    phrase->at += size;
    return true;
}

void phrase_require(struct phrase *phrase, const char *token)
{
    if (!phrase_accept(phrase, token))
        phrase_expected(phrase, EXCERPT(leat_str(token)));
}

/* Inside quotes, a quote is written twice. */
static const char *quoted_name(struct phrase *phrase)
{
    char quote = *phrase->at++;
    char *name = arena_zalloc(&phrase->vertex->pipeline->arena, strlen(phrase->at) + 1, 1);
    for (char *out = name; *phrase->at != '\0'; *out++ = *phrase->at++)
        if (*phrase->at == quote && *++phrase->at != quote)
            return name;
    phrase_expected(phrase, "a closing quote");
    return "";
}

static const char *word(struct phrase *phrase, const char *also, const char *what)
{
    skip_space(phrase);
    if (phrase_failed(phrase))
        return "";
    if (*phrase->at == '"' || *phrase->at == '`')
        return quoted_name(phrase);
    const char *start = phrase->at;
    while (*phrase->at != '\0' && (is_in_word(*phrase->at) || strchr(also, *phrase->at) != NULL))
        phrase->at++;
    if (phrase->at == start)
        phrase_expected(phrase, what);
    leat_bytes name = bytes_of(start, (size_t)(phrase->at - start));
    return (const char *)arena_copy(&phrase->vertex->pipeline->arena, name).data;
}

const char *phrase_name(struct phrase *phrase, const char *what)
{
    return word(phrase, "", what);
}

double phrase_number(struct phrase *phrase, const char *what)
{
    skip_space(phrase);
    size_t size = strspn(phrase->at, "0123456789+-.eE");
    struct decimal number;
    if (!decimal_read(bytes_of(phrase->at, size), &number)) {
        phrase_expected(phrase, what);
        return 0;
    }
    phrase->at += size;
    return decimal_to_double(&number);
}

uint32_t phrase_column(struct phrase *phrase, struct schema schema)
{
    const char *name = phrase_name(phrase, "a column");
    uint32_t column = 0;
    return schema_find(phrase->vertex, schema, name, &column) ? column : 0;
}

/* "(SCALE)", or SQL's "(PRECISION, SCALE)". */
static int read_scale(struct phrase *phrase)
{
    phrase_require(phrase, "(");
    double scale = phrase_number(phrase, "the digits after the point");
    if (phrase_accept(phrase, ","))
        scale = phrase_number(phrase, "the digits after the point");
    phrase_require(phrase, ")");
    if (scale >= 0 && scale <= DECIMAL_DIGITS_MAX && scale == (int)scale)
        return (int)scale;
    vertex_refuse(phrase->vertex, "a decimal has from 0 to %d digits after the point",
                  DECIMAL_DIGITS_MAX);
    return 0;
}

void phrase_type(struct phrase *phrase, struct column_spec *spec)
{
    static const struct {
        const char *name;
        leat_type type;
    } types[] = {
        {"boolean", LEAT_BOOLEAN}, {"integer", LEAT_INTEGER},     {"int", LEAT_INTEGER},
        {"bigint", LEAT_INTEGER},  {"decimal", LEAT_DECIMAL},     {"double", LEAT_DOUBLE},
        {"text", LEAT_TEXT},       {"string", LEAT_TEXT},         {"binary", LEAT_BINARY},
        {"bytes", LEAT_BINARY},    {"timestamp", LEAT_TIMESTAMP}, {"json", LEAT_JSON},
    };
    spec->type = LEAT_INTEGER;
    spec->scale = 0;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (phrase_accept(phrase, types[i].name)) {
            spec->type = types[i].type;
            spec->scale = spec->type == LEAT_DECIMAL ? read_scale(phrase) : 0;
            return;
        }
    }
    phrase_expected(phrase, "a type (boolean, integer, decimal(SCALE), double, timestamp, text, "
                            "binary or json)");
}

bool phrase_more(struct phrase *phrase)
{
    if (phrase_accept(phrase, ","))
        return true;
    if (*phrase->at != '\0')
        phrase_expected(phrase, "a comma");
    return false;
}

size_t phrase_most_items(const struct phrase *phrase)
{
    size_t count = 1;
    for (const char *at = phrase->text; *at != '\0'; at++)
        count += *at == ',';
    return count;
}

bool schema_find(struct vertex *vertex, struct schema schema, const char *name, uint32_t *column)
{
    struct suggestion suggestion = {.wrong = leat_str(name)};
    struct buffer names = {0};
    for (uint32_t i = 0; i < schema.count; i++) {
        if (strcmp(schema.columns[i].name, name) == 0) {
            *column = i;
            buffer_free(&names);
            return true;
        }
        suggestion_offer(&suggestion, schema.columns[i].name);
        buffer_format(&names, "%s%s", i == 0 ? "" : ", ", schema.columns[i].name);
    }
    if (suggestion.best != NULL)
        vertex_refuse(vertex, "there is no column %s; did you mean %s?", EXCERPT(suggestion.wrong),
                      suggestion.best);
    else
        vertex_refuse(vertex, "there is no column %s among %.*s", EXCERPT(suggestion.wrong),
                      BYTES_ARG(buffer_bytes(&names)));
    buffer_free(&names);
    return false;
}

bool schema_parse(struct vertex *vertex, const char *text, struct schema *schema,
                  const char *const **places)
{
    struct phrase phrase = phrase_of(vertex, text);
    size_t most = phrase_most_items(&phrase);
    struct column_spec *columns = PLAN_NEW(vertex->pipeline, struct column_spec, most);
    const char **wheres = PLAN_NEW(vertex->pipeline, const char *, most);
    size_t count = 0;
    do {
        wheres[count] = columns[count].name = phrase_name(&phrase, "a column's name");
        phrase_type(&phrase, &columns[count]);
        if (places != NULL && phrase_accept(&phrase, "from"))
            wheres[count] = word(&phrase, "$.-", "where the column comes from");
        count++;
    } while (phrase_more(&phrase));
    *schema = (struct schema){columns, count};
    if (places != NULL)
        *places = wheres;
    return schema_check_names(vertex, *schema);
}

bool schema_pick(struct vertex *vertex, struct schema schema, const char *text,
                 struct column_list *columns)
{
    struct phrase phrase = phrase_of(vertex, text);
    uint32_t *items = PLAN_NEW(vertex->pipeline, uint32_t, phrase_most_items(&phrase));
    *columns = (struct column_list){items, 0};
    skip_space(&phrase);
    for (bool more = *phrase.at != '\0'; more; more = phrase_more(&phrase))
        items[columns->count++] = phrase_column(&phrase, schema);
    if (phrase_failed(&phrase))
        return false;
    struct column_spec *picked = schema_select(vertex->pipeline, schema, *columns, 0);
    return schema_check_names(vertex, (struct schema){picked, columns->count});
}

bool schema_check_names(struct vertex *vertex, struct schema schema)
{
    if (schema.count > COLUMNS_MAX)
        vertex_refuse(vertex, "it has %zu columns, and the limit is %d", schema.count, COLUMNS_MAX);
    for (size_t i = 0; i < schema.count && plan_is_open(vertex->pipeline); i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(schema.columns[i].name, schema.columns[j].name) == 0)
                vertex_refuse(vertex, "two columns are named %s",
                              EXCERPT(leat_str(schema.columns[i].name)));
    return plan_is_open(vertex->pipeline);
}

bool schema_check_alike(struct vertex *vertex, const char *what, struct schema first,
                        const struct column_list *first_columns, struct schema second,
                        const struct column_list *second_columns)
{
    size_t count = first_columns == NULL ? first.count : first_columns->count;
    size_t second_count = second_columns == NULL ? second.count : second_columns->count;
    if (count != second_count)
        vertex_refuse(vertex, "%s differ: one has %zu columns and the other %zu", what, count,
                      second_count);
    for (size_t i = 0; i < MIN(count, second_count); i++) {
        const struct column_spec *a = &first.columns[first_columns ? first_columns->items[i] : i];
        const struct column_spec *b =
            &second.columns[second_columns ? second_columns->items[i] : i];
        if (a->type != b->type || a->scale != b->scale)
            vertex_refuse(vertex, "%s differ: %s is %s, and %s is %s", what, a->name, TYPE_NAME(a),
                          b->name, TYPE_NAME(b));
    }
    return plan_is_open(vertex->pipeline);
}

struct column_spec *schema_select(leat_pipeline *pipeline, struct schema schema,
                                  struct column_list columns, size_t more)
{
    struct column_spec *specs = PLAN_NEW(pipeline, struct column_spec, columns.count + more);
    for (size_t i = 0; i < columns.count; i++)
        specs[i] = schema.columns[columns.items[i]];
    return specs;
}

bool columns_include(struct column_list all, struct column_list some)
{
    for (size_t i = 0; i < some.count; i++) {
        size_t at = 0;
        while (at < all.count && all.items[at] != some.items[i])
            at++;
        if (at == all.count)
            return false;
    }
    return true;
}

struct column_list columns_up_to(leat_pipeline *pipeline, size_t count)
{
    uint32_t *items = PLAN_NEW(pipeline, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        items[i] = i;
    return (struct column_list){items, count};
}
