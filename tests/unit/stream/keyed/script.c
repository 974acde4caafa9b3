#include "tests/unit/stream/keyed/script.h"

#include <inttypes.h>
#include <stdlib.h>

leat_stream *script_input(struct rig *rig, const char *topic, int64_t delay_ms)
{
    leat_source *source =
        LEAT_SOURCE(.format = LEAT_FORMAT_CSV, .time = "t", .in_order = delay_ms == 0,
                    .columns = "k text, t integer, orders text", .max_delay_ms = delay_ms);
    return leat_key_by(leat_from_topic(rig->pipeline, topic, source), "k");
}

struct rig *script_rig(const leat_pipeline_options *options, const leat_processor *processor)
{
    struct rig *rig = rig_new(options);
    rig_capture(rig, leat_name(leat_process(script_input(rig, "in", 0), processor), "p"));
    return rig;
}

static void show_state(leat_scope *scope, struct buffer *out)
{
    leat_value value = leat_state_get(scope, "v");
    ck_assert_uint_eq(leat_state_count(scope, "v"), value.type != LEAT_NULL);
    buffer_text(out, "v=");
    if (value.type != LEAT_NULL)
        buffer_format(out, "%" PRId64, value.integer);

    buffer_text(out, " l=");
    size_t length = leat_state_count(scope, "l");
    for (size_t i = 0; i < length; i++)
        buffer_format(out, "%s%" PRId64, i > 0 ? "." : "", leat_state_item(scope, "l", i).integer);
    ck_assert_int_eq(leat_state_item(scope, "l", length).type, LEAT_NULL);

    buffer_text(out, " m=");
    size_t count = 0;
    for (leat_value key = leat_null(); leat_state_next(scope, "m", &key, &value); count++) {
        ck_assert_int_eq(leat_state_find(scope, "m", key).integer, value.integer);
        buffer_format(out, "%s%" PRId64 ":%" PRId64, count > 0 ? "." : "", key.integer,
                      value.integer);
    }
    ck_assert_uint_eq(leat_state_count(scope, "m"), count);
}

static void say(leat_scope *scope, const leat_row *row, struct buffer *text)
{
    LEAT_EMIT(scope, leat_get(row, "k"), leat_text(buffer_bytes(text)));
    buffer_free(text);
}

static void obey(char *order, const leat_row *row, leat_scope *scope)
{
    const char *words[4] = {"", "", "", ""};
    char *rest = NULL;
    size_t count = 0;
    for (char *word; count < 4 && (word = strtok_r(order, " ", &rest)) != NULL; order = NULL)
        words[count++] = word;
    leat_bytes verb = leat_str(words[0]);
    const char *state = words[1];
    leat_timeline timeline = state[0] == 'e' ? LEAT_EVENT_TIME : LEAT_PROCESSING_TIME;
    int64_t first = strtoll(words[2], NULL, 10);
    int64_t second = strtoll(words[3], NULL, 10);
    struct buffer text = {0};

    if (bytes_is(verb, "set"))
        leat_state_set(scope, state, leat_integer(first));
    else if (bytes_is(verb, "append"))
        leat_state_append(scope, state, leat_integer(first));
    else if (bytes_is(verb, "drop"))
        leat_state_drop(scope, state, (size_t)first);
    else if (bytes_is(verb, "put"))
        leat_state_put(scope, state, leat_integer(first), leat_integer(second));
    else if (bytes_is(verb, "remove"))
        leat_state_put(scope, state, leat_integer(first), leat_null());
    else if (bytes_is(verb, "clear"))
        leat_state_clear(scope, state);
    else if (bytes_is(verb, "timer"))
        leat_timer_set(scope, timeline, first, second);
    else if (bytes_is(verb, "after"))
        leat_timer_set(scope, LEAT_PROCESSING_TIME, leat_now(scope) + strtoll(state, NULL, 10),
                       first);
    else if (bytes_is(verb, "cancel"))
        leat_timer_cancel(scope, timeline, first, second);
    else if (bytes_is(verb, "fail"))
        leat_fail(scope, "told to");
    else if (bytes_is(verb, "aside"))
        leat_emit_row(scope, "aside", row);
    else if (bytes_is(verb, "show"))
        show_state(scope, &text), say(scope, row, &text);
    else
        ck_assert_msg(count == 0, "no such order: %s", words[0]);
}

void script_row(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    char *orders = mem_format("%.*s", BYTES_ARG(leat_get_bytes(row, "orders")));
    char *rest = NULL;
    for (char *order = strtok_r(orders, ";", &rest); order != NULL;
         order = strtok_r(NULL, ";", &rest))
        obey(order, row, scope);
    free(orders);
}

void script_timer(void *context, const leat_row *key, const leat_timer *timer, leat_scope *scope)
{
    (void)context;
    struct buffer text = {0};
    buffer_format(&text, "%c%" PRId64 "#%" PRId64, timer->timeline == LEAT_EVENT_TIME ? 'e' : 'p',
                  timer->at_ms, timer->tag);
    if (timer->tag >= 0) {
        buffer_text(&text, " ");
        show_state(scope, &text);
    }
    say(scope, key, &text);
}
