/* One run of `leat consume`, which consume.c sets up and consume_loop.c carries out. */
#pragma once

#include "tools/cli/ledger.h"
#include "tools/cli/progress.h"
#include "tools/cli/session.h"
#include "tools/cli/sink.h"

struct consume_options {
    const char *group;
    int64_t partition;
    const char *from;
    const char *until;
    int64_t count;
    bool json;
    const char *exec;
};

struct consume {
    const struct consume_options *options;
    struct session session;
    struct where until;
    struct ledger_plan plan;
    struct ledger ledger;
    struct sink sink;
    struct progress progress;
    leat_consumer *consumer;
    leat_record *records;
    uint64_t delivered;
    int64_t next_commit_ms;
    uint64_t idle_ticks;
    bool told_of_joining;
    bool told_of_waiting;
    bool closing;
    leat_error rebalance_failure; /* The callback has no other way to fail. */
};

/* Subscribes, delivers records until told to stop, and makes the last commit. */
MUST_USE leat_status consume_read(struct consume *run, leat_error *err);
