#include "client/format/json_picker.h"

#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "client/format/name.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <stdlib.h>

#define EXPECTED_NAMES_MAX 512
#define EXPECTED_NAME_BYTES_MAX 46

enum likeness {
    UNLIKE,
    RESEMBLING,
    EXACT,
};

struct match {
    struct node *node; /* NULL if nothing under the name is wanted. */
    enum likeness likeness;
};

/* The name that stood at one place of an object the last time. */
struct expected_name {
    struct match match;
    uint16_t size; /* 0 if it was too long to keep. */
    uint8_t quoted[EXPECTED_NAME_BYTES_MAX];
};

/* One step of one or more paths. */
struct node {
    leat_bytes name;
    int64_t index; /* The name as a number, or -1. */
    VECTOR(struct node *) children;
    VECTOR(struct expected_name) expected;
    /* These are about the present record. */
    enum likeness found;
    bool has_escape;
    leat_bytes text;
};

struct json_picker {
    struct node root;
    struct node **wanted;
    size_t count;
    struct json_scanner scanner;
    struct arena *arena;
    hole_list *holes; /* While tracing. */
};

static struct node *child_named(struct node *parent, leat_bytes name)
{
    for (size_t i = 0; i < parent->children.count; i++)
        if (bytes_equal(parent->children.items[i]->name, name))
            return parent->children.items[i];
    struct node *child = NEW(struct node);
    child->name = bytes_copy(name);
    if (!text_to_i64(name, &child->index))
        child->index = -1;
    *VECTOR_PUSH(&parent->children) = child;
    return child;
}

struct json_picker *json_picker_new(const char *const *paths, size_t count)
{
    struct json_picker *picker = NEW(struct json_picker);
    picker->wanted = mem_zalloc(count + 1, sizeof(struct node *));
    picker->count = count;
    for (size_t i = 0; i < count; i++) {
        struct node *node = &picker->root;
        const char *step = paths[i];
        do {
            size_t size = strcspn(step, ".");
            node = child_named(node, bytes_of(step, size));
            step += size;
        } while (*step++ != '\0');
        picker->wanted[i] = node;
    }
    return picker;
}

static void node_clear(struct node *node)
{
    for (size_t i = 0; i < node->children.count; i++) {
        node_clear(node->children.items[i]);
        free(node->children.items[i]);
    }
    free(node->children.items);
    free(node->expected.items);
    bytes_free(node->name);
}

void json_picker_free(struct json_picker *picker)
{
    if (picker == NULL)
        return;
    node_clear(&picker->root);
    free(picker->wanted);
    free(picker);
}

static void forget_children(struct node *node)
{
    for (size_t i = 0; i < node->children.count; i++) {
        struct node *child = node->children.items[i];
        child->found = UNLIKE;
        if (child->children.count > 0)
            forget_children(child);
    }
}

static struct match look_up(const struct node *parent, leat_bytes name)
{
    const uint8_t *dot = memchr(name.data, '.', name.size);
    leat_bytes step = dot == NULL ? name : bytes_of(name.data, (size_t)(dot - name.data));
    struct match best = {NULL, UNLIKE};
    for (size_t i = 0; i < parent->children.count && best.likeness != EXACT; i++) {
        struct node *child = parent->children.items[i];
        if (bytes_equal(child->name, step))
            best = (struct match){child, EXACT};
        else if (best.node == NULL && name_resembles(child->name, step))
            best = (struct match){child, RESEMBLING};
    }
    if (dot == NULL || best.node == NULL)
        return best;
    struct match rest = look_up(best.node, bytes_of(dot + 1, name.size - step.size - 1));
    rest.likeness = MIN(rest.likeness, best.likeness);
    return rest;
}

static void expect_name(struct node *node, size_t place, leat_bytes quoted, struct match match)
{
    if (place >= EXPECTED_NAMES_MAX)
        return;
    struct expected_name *expected =
        place < node->expected.count ? &node->expected.items[place] : VECTOR_PUSH(&node->expected);
    expected->match = match;
    expected->size = quoted.size <= sizeof expected->quoted ? (uint16_t)quoted.size : 0;
    memcpy(expected->quoted, quoted.data, expected->size);
}

static const uint8_t *pass_name(struct json_picker *picker, struct node *node, size_t place,
                                const uint8_t *at, struct match *match)
{
    struct json_scanner *scanner = &picker->scanner;
    if (place < node->expected.count) {
        const struct expected_name *expected = &node->expected.items[place];
        if (expected->size > 0 && expected->size <= scanner->end - at &&
            memcmp(at, expected->quoted, expected->size) == 0) {
            *match = expected->match;
            return at + expected->size;
        }
    }
    scanner->saw_escape = false;
    const uint8_t *after = json_skip_name(scanner, at);
    if (after == NULL)
        return NULL;
    leat_bytes quoted = bytes_of(at, (size_t)(after - at));
    *match = look_up(node, json_unquote(quoted, scanner->saw_escape, picker->arena));
    expect_name(node, place, quoted, *match);
    return after;
}

static const uint8_t *pass_value(struct json_picker *picker, struct match match, const uint8_t *at);

static const uint8_t *pass_object(struct json_picker *picker, struct node *node, const uint8_t *at)
{
    struct json_scanner *scanner = &picker->scanner;
    bool more;
    at = json_enter(scanner, at, '}', &more);
    for (size_t place = 0; more; place++) {
        struct match match;
        if ((at = pass_name(picker, node, place, at, &match)) == NULL ||
            (at = json_skip_colon(scanner, at)) == NULL)
            return NULL;
        at = json_next(scanner, pass_value(picker, match, at), '}', &more);
    }
    return at;
}

static const uint8_t *pass_array(struct json_picker *picker, struct node *node, const uint8_t *at)
{
    bool more;
    at = json_enter(&picker->scanner, at, ']', &more);
    for (int64_t index = 0; more; index++) {
        struct match match = {NULL, EXACT};
        for (size_t i = 0; i < node->children.count; i++)
            if (node->children.items[i]->index == index)
                match.node = node->children.items[i];
        at = json_next(&picker->scanner, pass_value(picker, match, at), ']', &more);
    }
    return at;
}

static const uint8_t *pass_hole(struct json_picker *picker, const uint8_t *at, bool must_be_scalar)
{
    const uint8_t *after = json_skip_value(&picker->scanner, at);
    if (picker->holes != NULL && after != NULL)
        *VECTOR_PUSH(picker->holes) =
            (struct json_hole){{at, (size_t)(after - at)}, picker->scanner.depth, must_be_scalar};
    return after;
}

static const uint8_t *pass_value(struct json_picker *picker, struct match match, const uint8_t *at)
{
    struct json_scanner *scanner = &picker->scanner;
    struct node *node = match.node;
    if (node == NULL || match.likeness < node->found)
        return pass_hole(picker, at, false);
    if (node->found != UNLIKE)
        forget_children(node);
    node->found = match.likeness;
    scanner->saw_escape = false;
    uint8_t opener = node->children.count > 0 && at < scanner->end ? *at : 0;
    const uint8_t *after = opener == '{'   ? pass_object(picker, node, at)
                           : opener == '[' ? pass_array(picker, node, at)
                                           : pass_hole(picker, at, node->children.count > 0);
    if (after != NULL) {
        node->text = bytes_of(at, (size_t)(after - at));
        node->has_escape = scanner->saw_escape;
    }
    return after;
}

struct value json_value_of(leat_bytes text, bool has_escape, struct arena *arena)
{
    switch (text.data[0]) {
    case 'n':
        return (struct value){.kind = VALUE_NULL};
    case 't':
    case 'f':
        return (struct value){VALUE_BOOLEAN, text, text};
    case '{':
    case '[':
        return (struct value){VALUE_NESTED, text, text};
    case '"':
        text = json_unquote(text, has_escape, arena);
        return (struct value){VALUE_TEXT, text, text};
    default:
        return (struct value){VALUE_NUMBER, text, text};
    }
}

static leat_status report_fault(const struct json_scanner *scanner, leat_error *err)
{
    leat_bytes rest = bytes_of(scanner->fault_at, (size_t)(scanner->end - scanner->fault_at));
    if (rest.size == 0)
        return error_set(err, LEAT_CORRUPT, "not valid JSON: %s, but the row ends", scanner->fault);
    return error_set(err, LEAT_CORRUPT, "not valid JSON: %s, at %s", scanner->fault, EXCERPT(rest));
}

static bool pass_record(struct json_picker *picker, leat_bytes record, struct arena *arena)
{
    struct json_scanner *scanner = &picker->scanner;
    *scanner = (struct json_scanner){.end = record.data + record.size};
    picker->arena = arena;
    picker->root.found = UNLIKE;
    forget_children(&picker->root);

    const uint8_t *at = json_skip_space(record.data, scanner->end);
    at = pass_value(picker, (struct match){&picker->root, EXACT}, at);
    if (at != NULL && (at = json_skip_space(at, scanner->end)) != scanner->end)
        at = json_fail(scanner, at, "more follows the value");
    return at != NULL;
}

leat_status json_pick(struct json_picker *picker, leat_bytes record, struct arena *arena,
                      struct value *values, size_t *fault_offset, leat_error *err)
{
    record = record.data == NULL ? leat_str("") : record;
    if (!pass_record(picker, record, arena)) {
        *fault_offset = (size_t)(picker->scanner.fault_at - record.data);
        return report_fault(&picker->scanner, err);
    }
    for (size_t i = 0; i < picker->count; i++) {
        const struct node *node = picker->wanted[i];
        values[i] = node->found == UNLIKE ? (struct value){.kind = VALUE_MISSING}
                                          : json_value_of(node->text, node->has_escape, arena);
    }
    return LEAT_OK;
}

void json_trace(struct json_picker *picker, leat_bytes record, struct arena *arena,
                hole_list *holes)
{
    holes->count = 0;
    picker->holes = holes;
    ASSERT(pass_record(picker, record, arena));
    picker->holes = NULL;
}

const uint8_t *json_picked_at(const struct json_picker *picker, size_t path)
{
    return picker->wanted[path]->found == UNLIKE ? NULL : picker->wanted[path]->text.data;
}
