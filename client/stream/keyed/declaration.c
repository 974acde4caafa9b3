#include "client/stream/keyed/declaration.h"

#include "client/stream/plan/phrase.h"

#include <stdio.h>

static const struct unit {
    const char *name;
    int64_t ms;
} UNITS[] = {
    {"millisecond", 1}, {"second", 1000}, {"minute", 60000}, {"hour", 3600000}, {"day", 86400000},
};

static int64_t parse_duration_ms(struct phrase *phrase)
{
    double count = phrase_number(phrase, "a duration, such as 10 minutes");
    for (const struct unit *unit = UNITS; unit < UNITS + COUNT_OF(UNITS); unit++) {
        char plural[16];
        snprintf(plural, sizeof plural, "%ss", unit->name);
        if (!phrase_accept(phrase, unit->name) && !phrase_accept(phrase, plural))
            continue;
        double duration_ms = count * (double)unit->ms;
        if (duration_ms >= 1 && duration_ms <= (double)TIME_LIMIT_MS)
            return (int64_t)(duration_ms + 0.5);
        vertex_refuse(phrase->vertex, "a ttl must be from 1 millisecond to 35,000 years");
        return 0;
    }
    phrase_expected(phrase, "milliseconds, seconds, minutes, hours or days");
    return 0;
}

static void parse_type(struct phrase *phrase, struct declaration *state)
{
    state->kind = phrase_accept(phrase, "list")  ? STATE_LIST
                  : phrase_accept(phrase, "map") ? STATE_MAP
                                                 : STATE_VALUE;
    if (state->kind != STATE_VALUE)
        phrase_require(phrase, "(");
    if (state->kind == STATE_MAP) {
        phrase_type(phrase, &state->key);
        phrase_require(phrase, ",");
    }
    phrase_type(phrase, &state->value);
    if (state->kind != STATE_VALUE)
        phrase_require(phrase, ")");
}

static struct declaration parse_one(struct phrase *phrase, const leat_processor *processor,
                                    bool broadcast)
{
    struct declaration state = {.name = phrase_name(phrase, "the name of a state")};
    state.key.name = state.value.name = state.name;
    state.broadcast = broadcast;
    parse_type(phrase, &state);
    if (phrase_accept(phrase, "ttl"))
        state.ttl_ms = parse_duration_ms(phrase);
    else if (!phrase_accept(phrase, "forever") && !broadcast)
        state.ttl_ms = processor->ttl_ms;
    state.expires = state.ttl_ms > 0;
    if (state.expires)
        state.ttl_timeline = processor->ttl_timeline;
    return state;
}

static const char *find_fault(struct declarations before, const struct declaration *state)
{
    if (before.count == DECLARATIONS_MAX)
        return "is one too many: there may be 256";
    if (declarations_find(before, state->name) != NULL)
        return "is declared twice";
    if (state->key.type == LEAT_JSON)
        return "has keys of JSON, which has no order; use text";
    if (state->broadcast && state->kind == STATE_LIST)
        return "is broadcast, and cannot be a list: tasks may see the rows in different orders";
    if (state->broadcast && state->expires)
        return "is broadcast, and cannot have a ttl: tasks have different clocks";
    return NULL;
}

static bool parse_list(struct vertex *vertex, const leat_processor *processor, bool broadcast,
                       struct declarations *declarations)
{
    const char *text = broadcast ? processor->broadcast_state : processor->state;
    if (text == NULL || text[0] == '\0')
        return true;
    struct phrase phrase = phrase_of(vertex, text);
    do {
        struct declaration state = parse_one(&phrase, processor, broadcast);
        const char *fault = find_fault(*declarations, &state);
        if (fault != NULL) {
            vertex_refuse(vertex, "the state \"%s\" %s", state.name, fault);
            return false;
        }
        declarations->items[declarations->count++] = state;
    } while (phrase_more(&phrase));
    return !phrase_failed(&phrase);
}

bool declarations_parse(struct vertex *vertex, const leat_processor *processor,
                        struct declarations *declarations)
{
    declarations->items = PLAN_NEW(vertex->pipeline, struct declaration, DECLARATIONS_MAX);
    declarations->count = 0;
    return parse_list(vertex, processor, false, declarations) &&
           parse_list(vertex, processor, true, declarations);
}

const struct declaration *declarations_find(struct declarations declarations, const char *name)
{
    for (size_t i = 0; i < declarations.count; i++)
        if (strcmp(declarations.items[i].name, name) == 0)
            return &declarations.items[i];
    return NULL;
}

void declaration_describe(const struct declaration *state, struct buffer *out)
{
    buffer_text(out, state->broadcast ? "broadcast " : "");
    if (state->kind == STATE_MAP)
        buffer_format(out, "map(%s, %s)", TYPE_NAME(&state->key), TYPE_NAME(&state->value));
    else if (state->kind == STATE_LIST)
        buffer_format(out, "list(%s)", TYPE_NAME(&state->value));
    else
        buffer_format(out, "%s", TYPE_NAME(&state->value));
    if (state->expires)
        buffer_format(out, " that expires in %s time",
                      state->ttl_timeline == LEAT_EVENT_TIME ? "event" : "processing");
}

void declaration_write(const struct declaration *state, struct buffer *out)
{
    buffer_u8(out, (uint8_t)state->kind);
    buffer_u8(out, state->broadcast);
    buffer_u8(out, state->expires);
    buffer_u8(out, (uint8_t)state->ttl_timeline);
    buffer_u8(out, (uint8_t)state->key.type);
    buffer_u8(out, (uint8_t)state->key.scale);
    buffer_u8(out, (uint8_t)state->value.type);
    buffer_u8(out, (uint8_t)state->value.scale);
    buffer_u32(out, (uint32_t)strlen(state->name));
    buffer_text(out, state->name);
}

static uint8_t read_up_to(struct reader *in, unsigned greatest, const char *field)
{
    uint8_t number = reader_u8(in, field);
    if (number > greatest)
        reader_fail(in, field);
    return number;
}

struct declaration declaration_read(struct reader *in, struct arena *arena)
{
    struct declaration state = {0};
    state.kind = read_up_to(in, STATE_MAP, "kind");
    state.broadcast = read_up_to(in, 1, "broadcast");
    state.expires = read_up_to(in, 1, "expires");
    state.ttl_timeline = read_up_to(in, LEAT_EVENT_TIME, "timeline");
    state.key.type = read_up_to(in, LEAT_JSON, "key type");
    state.key.scale = reader_u8(in, "key scale");
    state.value.type = read_up_to(in, LEAT_JSON, "type");
    state.value.scale = reader_u8(in, "scale");
    leat_bytes name = reader_bytes(in, reader_u32(in, "name"), "name");
    state.name = state.key.name = state.value.name = (const char *)arena_copy(arena, name).data;
    return state;
}
