/* The real coordinator and its handlers, with no socket or disk. The rig stands in for the ledger,
 * the cluster and the sessions at link time, so that a test decides when a write commits, when a
 * load ends, who leads and how time passes. There is one rig in a process. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/group/groups.h"
#include "tests/sim/schedule.h"
#include "tests/unit/harness.h"

enum {
    SESSION_MS = 10000,
    REBALANCE_MS = 60000,
    RETENTION_MS = 1000 * 1000,
    CHECK_MS = 100 * 1000,
    OFFSETS_PARTITIONS = 3,
};

struct stored_record {
    int32_t partition;
    leat_bytes key;
    leat_bytes value;
};

struct rig {
    struct broker broker;
    struct settings settings;
    struct schedule schedule;
    struct arena arena; /* For the whole test. */
    VECTOR(struct stored_record) log;
    bool hold_writes;           /* Writes wait for rig_finish_write(). */
    bool hold_loads;            /* Loads wait until this is cleared. */
    leat_status replay_failure; /* Comes after a partition's first record. */
    bool replicated;
    bool cut_off; /* It cannot make sure that it still leads. */
    bool deposed;
    int32_t leader_epoch;
    size_t timers_fired;
    char last_error[512]; /* As logged. */
};

/* With the topics "orders" and "clicks", of four partitions each. */
struct rig *rig_start(void);
void rig_stop(void);
/* Loses unfinished writes and parked requests. */
void rig_crash_and_restart(void);
/* Also runs all that is due now. */
void rig_pass_ms(int64_t duration_ms);
size_t rig_unfinished_writes(void);
/* Ends the oldest. With an error it is refused, or lost if its ledger has been stopped. One that is
 * overdue on a running ledger can only commit. */
void rig_finish_write(int16_t error);
/* Reports the unfinished writes as overdue. */
void rig_time_out_writes(void);
/* Starts a new leader epoch in the whole offsets topic. Unfinished writes stay in the log. */
void rig_elect(bool this_node);

struct uuid rig_create_topic(const char *name);
/* Does not tell the coordinator. */
void rig_delete_topic(const char *name);
/* As if this node had yet to hear of it. */
void rig_hide_topic(const char *name);

/* Copies `body` by way of the wire, calls the handler and runs what is due. The request lasts until
 * rig_stop(). */
struct request *rig_send(enum api_key key, int version, const void *body);

#define ck_assert_bytes(bytes, text)                                                             \
    ck_assert_msg(bytes_is(bytes, text), "%s is \"%.*s\", not \"%s\"", #bytes, BYTES_ARG(bytes), \
                  text)
