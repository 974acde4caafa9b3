/* A matcher that backtracks over a pattern's tree and the whole of one key's rows. */
#pragma once

#include "tests/unit/stream/rig.h"

enum {
    STORY_MAX = 16,
    PARTS_MAX = 3,
    PATHS_MAX = 1500,
};

/* The step with this letter takes a row whose time is of the same parity as that of the first. */
#define PARITY_STEP 'p'

struct naive_gap {
    leat_contiguity contiguity;
    int min_ms;
    int max_ms;
    char absent;
};

struct shape {
    enum {
        STEP,
        THEN,
        ANY_OF,
        ANY_ORDER,
        REPEAT
    } kind;
    char letter;
    const struct shape *parts[PARTS_MAX];
    int count;
    struct naive_gap gap;
    int min;
    int max;
    bool reluctant;
};

struct naive_search {
    const struct shape *shape;
    int within_ms;
    char absent;
    int absent_ms;
    leat_skip skip;
    char skip_step;
};

struct story {
    struct {
        int time_ms;
        char letters[4];
    } rows[STORY_MAX];
    int count;
};

/* Adds each match and timeout as search.h shows it, without its time. Gives up, and returns false,
 * after trying PATHS_MAX paths. */
bool naive_find(const struct naive_search *search, const struct story *story, struct bag *found);
