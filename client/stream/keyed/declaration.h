/* What a process function says of its state: "total integer, seen map(text, double) ttl 1 hour". */
#pragma once

#include "client/stream/plan/plan.h"
#include "common/base/reader.h"

#define DECLARATIONS_MAX 256 /* Of one operator. */

/* These numbers are stored. */
enum state_kind {
    STATE_VALUE = 0,
    STATE_LIST = 1,
    STATE_MAP = 2,
};

struct declaration {
    const char *name;
    enum state_kind kind;
    struct column_spec key; /* Of a map. */
    struct column_spec value;
    bool broadcast;
    bool expires;
    leat_timeline ttl_timeline;
    int64_t ttl_ms; /* Not stored, so it can be edited. */
};

struct declarations {
    struct declaration *items;
    size_t count;
};

/* Those of `state`, then those of `broadcast_state`. Returns false after refusing. */
MUST_USE bool declarations_parse(struct vertex *vertex, const leat_processor *processor,
                                 struct declarations *declarations);
/* NULL if there is none. */
const struct declaration *declarations_find(struct declarations declarations, const char *name);

/* Appends all that gives the stored bytes their meaning, such as "list(text) that expires in event
 * time". State fits a declaration of the same name and the same description. */
void declaration_describe(const struct declaration *declaration, struct buffer *out);

/*   1 byte each: kind, broadcast, expires, timeline, the key's type and scale, the value's
 *   4 bytes: the size of the name; the name */
void declaration_write(const struct declaration *declaration, struct buffer *out);
/* The name goes in `arena`. */
struct declaration declaration_read(struct reader *in, struct arena *arena);
