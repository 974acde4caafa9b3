/* The rows that a key's partial matches have taken, and the view of them that callbacks get.
 * They are a sorted map from a row's number (8 bytes, big-endian) to its stamp and cells. */
#pragma once

#include "client/stream/flow/scope.h"
#include "client/stream/pattern/trail.h"
#include "client/stream/state/sorted.h"

struct step {
    const char *name;
    leat_step_condition *condition; /* NULL for any row. */
    void *context;
};

struct step_list {
    const struct step *items;
    size_t count;
};

/* NO_STEP if there is none. */
uint32_t step_find(struct step_list steps, const char *name);

struct taken_rows {
    struct state_table *table;
    struct step_list steps;
    leat_scope *scope;
    struct sorted map;
    struct buffer value;

    /* For the callback under way. */
    struct builder decoded;
    struct arena handles;
    bool consulted; /* It has asked about the match, so its answer holds for this one only. */
};

struct leat_match {
    struct taken_rows *taken;
    struct trail trail;
};

void taken_rows_init(struct taken_rows *taken, struct state_table *table, struct schema schema,
                     struct step_list steps, leat_scope *scope);
void taken_rows_free(struct taken_rows *taken);
/* Chooses the key for the calls that follow. Its bytes are borrowed. */
void taken_rows_aim(struct taken_rows *taken, const struct state_key *key);
void taken_rows_add(struct taken_rows *taken, uint64_t number, const struct stamp *stamp,
                    leat_bytes cells);
struct stamp taken_rows_stamp(struct taken_rows *taken, uint64_t number);
/* Drops all that are in none of the stretches, which it sorts. */
void taken_rows_keep(struct taken_rows *taken, struct stretch *stretches, size_t count);
/* For one callback. The rows that the last was given go away. */
leat_match taken_rows_view(struct taken_rows *taken, struct trail trail);
