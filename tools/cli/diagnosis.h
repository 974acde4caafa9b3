/* What a cluster's state means for whoever runs it, in plain words. It does no I/O. */
#pragma once

#include "common/base/arena.h"

#include <leat/leat.h>

enum severity {
    SEVERITY_OUTAGE,  /* Some reads or writes are refused. */
    SEVERITY_WARNING, /* All is served, with less to spare. */
    SEVERITY_NOTE,
};

struct finding {
    enum severity severity;
    const char *kind; /* A fixed word, for scripts. */
    const char *what;
    const char *advice;
};

struct diagnosis {
    VECTOR(struct finding) findings; /* The worst first. */
    struct arena text;
};

struct diagnosis diagnose(const leat_health *health);
void diagnosis_free(struct diagnosis *diagnosis);
bool diagnosis_has(const struct diagnosis *diagnosis, enum severity severity);

/* One word: "up", "down", "refilling", "draining"... */
const char *node_state_word(const leat_node *node);
