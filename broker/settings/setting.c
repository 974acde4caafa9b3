#include "broker/settings/setting.h"

#include "common/base/error.h"
#include "common/base/table.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool comma_list_next(leat_bytes *rest, leat_bytes *item)
{
    if (rest->data == NULL)
        return false;
    const uint8_t *comma = memchr(rest->data, ',', rest->size);
    size_t size = comma == NULL ? rest->size : (size_t)(comma - rest->data);
    *item = text_trim(bytes_of(rest->data, size));
    *rest = comma == NULL ? bytes_of(NULL, 0) : bytes_of(comma + 1, rest->size - size - 1);
    return true;
}

bool comma_list_has(leat_bytes list, leat_bytes item)
{
    for (leat_bytes each; comma_list_next(&list, &each);) {
        if (bytes_equal(each, item))
            return true;
    }
    return false;
}

static bool parse_boolean(leat_bytes text, struct buffer *out)
{
    bool value = text_equal_ignoring_case(text, leat_str("true"));
    buffer_text(out, value ? "true" : "false");
    return value || text_equal_ignoring_case(text, leat_str("false"));
}

static bool parse_integer(const struct setting *setting, leat_bytes text, struct buffer *out)
{
    int64_t value = 0;
    if (!text_to_i64(text, &value) || value < setting->min || value > setting->max)
        return false;
    buffer_format(out, "%" PRId64, value);
    return true;
}

/* The fewest digits that read back the same, laid out as Kafka reports a double. */
static void format_ratio(double value, struct buffer *out)
{
    char text[32];
    int decimals = 0;
    do {
        snprintf(text, sizeof text, "%.*e", decimals, value);
    } while (strtod(text, NULL) != value && ++decimals < 17);
    char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent >= -3)
        buffer_format(out, "%.*f", MAX(1, decimals - exponent), value);
    else
        buffer_format(out, "%.*s%sE%d", (int)(mark - text), text, decimals == 0 ? ".0" : "",
                      exponent);
}

static bool parse_ratio(leat_bytes text, struct buffer *out)
{
    char copy[64] = {0};
    if (text.size == 0 || text.size >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.size);
    char *end = NULL;
    double value = strtod(copy, &end);
    if (end != copy + text.size || !(value >= 0 && value <= 1))
        return false;
    format_ratio(value == 0 ? 0 : value, out); /* Not -0. */
    return true;
}

static bool is_allowed(const struct setting *setting, leat_bytes text)
{
    if (setting->choices != NULL && !comma_list_has(leat_str(setting->choices), text))
        return false;
    return setting->check == NULL || setting->check(text);
}

static bool parse_list(const struct setting *setting, leat_bytes text, struct buffer *out)
{
    if (text.size == 0)
        return true;
    struct table seen = {0};
    bool valid = true;
    for (leat_bytes item; valid && comma_list_next(&text, &item);) {
        valid = item.size > 0 && is_allowed(setting, item);
        if (!valid || table_put(&seen, item, out) != NULL)
            continue;
        if (out->size > 0)
            buffer_u8(out, ',');
        buffer_put(out, item.data, item.size);
    }
    table_free(&seen);
    return valid;
}

static bool parse(const struct setting *setting, leat_bytes text, struct buffer *out)
{
    switch (setting->type) {
    case SETTING_BOOLEAN:
        return parse_boolean(text, out) && is_allowed(setting, buffer_bytes(out));
    case SETTING_INT:
    case SETTING_LONG:
        return parse_integer(setting, text, out) && is_allowed(setting, buffer_bytes(out));
    case SETTING_RATIO:
        return parse_ratio(text, out);
    case SETTING_LIST:
        return parse_list(setting, text, out);
    case SETTING_STRING:
        break;
    }
    buffer_put(out, text.data, text.size);
    return is_allowed(setting, text);
}

leat_status setting_parse(const struct setting *setting, leat_bytes text, struct arena *arena,
                          leat_bytes *value, leat_error *err)
{
    if (text.size > SETTING_MAX_BYTES)
        return error_set(err, LEAT_INVALID, "the value of %s is longer than %zu bytes",
                         setting->name, SETTING_MAX_BYTES);
    text = text_trim(text);
    struct buffer out = {0};
    leat_status status = LEAT_OK;
    if (parse(setting, text, &out)) {
        *value = arena_copy(arena, out.size == 0 ? leat_str("") : buffer_bytes(&out));
    } else {
        out.size = 0;
        setting_describe_range(setting, &out);
        text.size = MIN(text.size, 200);
        status = error_set(err, LEAT_INVALID, "%s cannot be '%.*s': it takes %.*s", setting->name,
                           BYTES_ARG(text), BYTES_ARG(buffer_bytes(&out)));
    }
    buffer_free(&out);
    return status;
}

static void describe_choices(const char *choices, struct buffer *out)
{
    leat_bytes rest = leat_str(choices);
    const char *separator = "";
    for (leat_bytes item; comma_list_next(&rest, &item); separator = ", ")
        buffer_format(out, "%s%.*s", separator, BYTES_ARG(item));
}

static void describe_integer(const struct setting *setting, struct buffer *out)
{
    buffer_text(out, setting->type == SETTING_INT ? "an int32" : "an int64");
    if (setting->min > INT64_MIN)
        buffer_format(out, " from %" PRId64, setting->min);
    if (setting->max < (setting->type == SETTING_INT ? INT32_MAX : INT64_MAX))
        buffer_format(out, " to %" PRId64, setting->max);
}

void setting_describe_range(const struct setting *setting, struct buffer *out)
{
    if (setting->accepts != NULL) {
        buffer_text(out, setting->accepts);
    } else if (setting->choices != NULL) {
        buffer_text(out, setting->type == SETTING_LIST ? "any of " : "one of ");
        describe_choices(setting->choices, out);
    } else if (setting->type == SETTING_INT || setting->type == SETTING_LONG) {
        describe_integer(setting, out);
    } else if (setting->type == SETTING_BOOLEAN) {
        buffer_text(out, "true or false");
    } else if (setting->type == SETTING_RATIO) {
        buffer_text(out, "a number from 0 to 1");
    } else {
        buffer_text(out, setting->type == SETTING_LIST ? "a list, with commas" : "text");
    }
}

int64_t setting_number(leat_bytes value)
{
    int64_t number = 0;
    bool parsed = text_to_i64(value, &number);
    ASSERT(parsed);
    return number;
}

static void store_integer(const struct setting *setting, int64_t number, void *field)
{
    if (setting->unit_ms > 0 && number > 0)
        number *= setting->unit_ms;
    if (setting->field_size == sizeof(int32_t))
        *(int32_t *)field = (int32_t)number;
    else
        *(int64_t *)field = number;
}

void setting_store(const struct setting *setting, leat_bytes value, void *target)
{
    if (setting->field_size == 0)
        return;
    void *field = (char *)target + setting->field_offset;
    if (setting->store != NULL)
        setting->store(field, value);
    else if (setting->type == SETTING_BOOLEAN)
        *(bool *)field = bytes_is(value, "true");
    else if (setting->type == SETTING_INT || setting->type == SETTING_LONG)
        store_integer(setting, setting_number(value), field);
    else if (setting->type == SETTING_RATIO)
        *(double *)field = strtod((const char *)value.data, NULL);
    else
        *(const char **)field = value.size == 0 ? NULL : (const char *)value.data;
}
