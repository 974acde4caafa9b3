/* The short texts in which a pipeline names columns, types and aggregates. A mistake is refused in
 * the name of the vertex, and sticks: later calls find nothing. */
#pragma once

#include "client/stream/plan/plan.h"

struct phrase {
    struct vertex *vertex;
    const char *text;
    const char *at;
};

/* NULL is empty. */
struct phrase phrase_of(struct vertex *vertex, const char *text);
bool phrase_failed(const struct phrase *phrase);
/* Refuses with "expected WHAT", and says where. */
void phrase_expected(struct phrase *phrase, const char *what);
/* Passes a sign such as "(", or a whole word in any case, if it comes next. */
bool phrase_accept(struct phrase *phrase, const char *token);
void phrase_require(struct phrase *phrase, const char *token);
/* A word, or anything in double quotes or backticks, in the pipeline's arena. "" on a mistake. */
const char *phrase_name(struct phrase *phrase, const char *what);
double phrase_number(struct phrase *phrase, const char *what);
/* A name, which must be a column of `schema`. 0 on a mistake. */
uint32_t phrase_column(struct phrase *phrase, struct schema schema);
/* Fills in the type and the scale. */
void phrase_type(struct phrase *phrase, struct column_spec *spec);
/* After an item of a list: passes a comma and returns true, or requires the end. */
bool phrase_more(struct phrase *phrase);
/* A bound on the items of the whole list. */
size_t phrase_most_items(const struct phrase *phrase);

/* These return false after refusing. */

/* Suggests the nearest name. */
MUST_USE bool schema_find(struct vertex *vertex, struct schema schema, const char *name,
                          uint32_t *column);
/* "NAME TYPE, ...". Unless `places` is NULL each may end in "from WHERE", and it is given each
 * column's WHERE, or else its name. */
MUST_USE bool schema_parse(struct vertex *vertex, const char *text, struct schema *schema,
                           const char *const **places);
/* "NAME, ...", which may be empty. */
MUST_USE bool schema_pick(struct vertex *vertex, struct schema schema, const char *text,
                          struct column_list *columns);
/* That no two columns have one name, and that there are not too many. */
MUST_USE bool schema_check_names(struct vertex *vertex, struct schema schema);
/* That two lists of columns agree in number, type and scale. NULL lists mean all. `what` is "the
 * keys", or the like. */
MUST_USE bool schema_check_alike(struct vertex *vertex, const char *what, struct schema first,
                                 const struct column_list *first_columns, struct schema second,
                                 const struct column_list *second_columns);

/* A copy in the arena: those columns, and then room for `more`, which `count` does not include. */
struct column_spec *schema_select(leat_pipeline *pipeline, struct schema schema,
                                  struct column_list columns, size_t more);
/* Whether each of `some` is among `all`. */
bool columns_include(struct column_list all, struct column_list some);
/* 0, 1, 2... */
struct column_list columns_up_to(leat_pipeline *pipeline, size_t count);
