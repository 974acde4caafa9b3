/* Running the user's callbacks: the row that they read, and the scope that they emit to. */
#pragma once

#include "client/stream/flow/operator.h"

struct leat_row {
    const struct rows *rows;
    size_t index;
    leat_scope *scope; /* That a misuse fails; may be NULL. */
};

struct leat_scope {
    struct op *op;
    struct stamp stamp;   /* Of the rows that it emits. */
    struct builder *main; /* Where the main output goes; NULL if the callback may not emit there. */
    void *extension;      /* For calls that only some operators allow; tell them by op's type. */
    size_t emitted;       /* To the main output. */
    size_t emitted_aside;
    struct buffer aside; /* The port of each of those. */
    bool failed;
    leat_error error;
};

/* Once for many runs. The main output is the operator's first builder. */
void scope_init(leat_scope *scope, struct op *op);
/* Before each run. Nothing may be drained until scope_end(). */
void scope_begin(leat_scope *scope, const struct stamp *stamp);
/* After each. If it failed, takes back what it emitted and returns false. */
bool scope_end(leat_scope *scope);
/* scope_end(), and a failure makes that row bad. */
bool scope_end_row(leat_scope *scope, const struct rows *rows, size_t row);
/* Runs `function` on one row, with that row's stamp. Returns whether it succeeded. */
bool scope_run(leat_scope *scope, leat_row_function *function, void *context,
               const struct rows *rows, size_t row);

/* Checks the user's values against the builder's columns, and adds them as a row. */
MUST_USE leat_status builder_add_values(struct builder *builder, const struct stamp *stamp,
                                        const leat_value *values, size_t count, leat_error *err);
/* A copy for the user, which needs neither the rows nor their pipeline. */
leat_rows *rows_for_user(const struct rows *rows);
