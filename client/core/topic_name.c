#include "client/core/topic_name.h"

#include <leat/leat.h>

#include "common/base/error.h"
#include "common/base/text.h"

/* Takes what comes before the next separator. After the last piece, `rest` is null. */
static bool take_piece(leat_bytes *rest, char separator, leat_bytes *piece)
{
    if (rest->data == NULL)
        return false;
    const uint8_t *end = memchr(rest->data, separator, rest->size);
    *piece = bytes_of(rest->data, end == NULL ? rest->size : (size_t)(end - rest->data));
    *rest = end == NULL ? bytes_of(NULL, 0) : bytes_of(end + 1, rest->size - piece->size - 1);
    return true;
}

bool name_list_next(leat_bytes *list, leat_bytes *item)
{
    while (take_piece(list, ',', item)) {
        *item = text_trim(*item);
        if (item->size > 0)
            return true;
    }
    return false;
}

bool topic_is_pattern(leat_bytes name)
{
    return name.size > 0 && memchr(name.data, '*', name.size) != NULL;
}

/* Only the latest `**` is ever given more levels, which keeps the time quadratic at worst. */
bool topic_matches(leat_bytes pattern, leat_bytes topic)
{
    if (!topic_is_pattern(pattern))
        return bytes_equal(pattern, topic);
    if (topic.size >= 2 && memcmp(topic.data, "__", 2) == 0)
        return false;
    bool can_retry = false;
    leat_bytes retry_pattern = {0};
    leat_bytes retry_topic = {0};
    for (;;) {
        leat_bytes wanted;
        leat_bytes level;
        bool wants_more = take_piece(&pattern, '.', &wanted);
        if (wants_more && bytes_is(wanted, "**")) {
            can_retry = true;
            retry_pattern = pattern;
            retry_topic = topic;
            continue;
        }
        bool has_more = take_piece(&topic, '.', &level);
        if (!wants_more && !has_more)
            return true;
        if (wants_more && has_more && (bytes_is(wanted, "*") || bytes_equal(wanted, level)))
            continue;
        if (!can_retry || !take_piece(&retry_topic, '.', &level))
            return false;
        pattern = retry_pattern;
        topic = retry_topic;
    }
}

bool leat_topic_matches(const char *pattern, const char *topic)
{
    return pattern != NULL && topic != NULL && topic_matches(leat_str(pattern), leat_str(topic));
}

static bool has_only_name_characters(leat_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (!is_letter && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-')
            return false;
    }
    return true;
}

leat_status topic_check_name(leat_bytes name, leat_error *err)
{
    if (name.size == 0)
        return error_set(err, LEAT_INVALID, "the topic's name is empty");
    if (name.size > TOPIC_NAME_MAX_BYTES)
        return error_set(err, LEAT_INVALID, "a topic's name has at most %d characters, not %zu",
                         TOPIC_NAME_MAX_BYTES, name.size);
    if (!has_only_name_characters(name) || bytes_is(name, ".") || bytes_is(name, ".."))
        return error_set(err, LEAT_INVALID,
                         "\"%.*s\" cannot name a topic; use letters, digits, '.', '_' and '-'",
                         BYTES_ARG(name));
    return LEAT_OK;
}

static leat_status check_pattern(leat_bytes pattern, leat_error *err)
{
    leat_bytes rest = pattern;
    for (leat_bytes level; take_piece(&rest, '.', &level);)
        if (!bytes_is(level, "*") && !bytes_is(level, "**") && !has_only_name_characters(level))
            return error_set(err, LEAT_INVALID,
                             "\"%.*s\" is not a pattern of topics; * and ** each stand alone "
                             "between dots, as in sensors.*.temp",
                             BYTES_ARG(pattern));
    return LEAT_OK;
}

leat_status topic_check_list(const char *list, leat_error *err)
{
    leat_bytes rest = leat_str(list);
    size_t count = 0;
    for (leat_bytes item; name_list_next(&rest, &item); count++)
        LEAT_TRY(topic_is_pattern(item) ? check_pattern(item, err) : topic_check_name(item, err));
    return count > 0 ? LEAT_OK : error_set(err, LEAT_INVALID, "the list of topics is empty");
}

leat_status name_check(const char *what, const char *name, leat_error *err)
{
    if (name == NULL || name[0] == '\0')
        return error_set(err, LEAT_INVALID, "the %s's name is empty", what);
    if (strlen(name) > INT16_MAX)
        return error_set(err, LEAT_INVALID, "the %s's name is over %d bytes long", what, INT16_MAX);
    return LEAT_OK;
}
