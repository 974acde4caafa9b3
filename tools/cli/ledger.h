/* The account that `leat consume` keeps of each partition: where to start, where to stop, and how
 * far it has got.
 *   L1  A partition's position passes only records that are finished with, and offsets that hold no
 *       record. Nothing but positions is committed.
 *   L2  --from and --until are turned into offsets once, at the start, so a rebalance moves
 *       neither. A partition that is added later starts at its beginning.
 *   L3  A group's run is complete only when every partition has reached its limit, whoever reads
 *       it: a member that left with its own share done could strand one that was on its way. */
#pragma once

#include "common/base/arena.h"
#include "common/base/table.h"
#include "tools/cli/lookup.h"
#include "tools/cli/where.h"

struct ledger_plan {
    const char *group; /* Or NULL. */
    struct words topics;
    int64_t partition; /* Or LEAT_ALL_PARTITIONS. */
    struct where from;
    const struct where *until; /* Or NULL. */
    bool read_uncommitted;
};

struct ledger {
    leat_client *client;
    struct ledger_plan plan;
    struct arena arena;
    struct table accounts;
    bool limit_is_ahead; /* --until is a time that has yet to come. */
    bool assigned;       /* There has been an assignment, if only an empty one. */
    bool resumed;        /* Some partition started at the group's offset. */
    bool uncommitted;    /* Some position is ahead of its commit. */
    size_t reading;      /* Partitions that are ours and short of their limit. */
    uint64_t passed;     /* For progress: offsets covered, out of `span`. */
    uint64_t span;
};

/* Fails if a topic or partition does not exist. Call ledger_close() whatever it returns. */
MUST_USE leat_status ledger_open(struct ledger *ledger, leat_client *client,
                                 const struct ledger_plan *plan, leat_error *err);
void ledger_close(struct ledger *ledger);

/* Takes on partitions, and seeks those for which the group has no offset. */
MUST_USE leat_status ledger_take(struct ledger *ledger, leat_consumer *consumer,
                                 const leat_offset *partitions, size_t count, leat_error *err);
/* Returns how many of them had a position that was not committed. */
size_t ledger_give_up(struct ledger *ledger, const leat_offset *partitions, size_t count);

/* How many of these records, which are of one partition, come before its limit. */
size_t ledger_admit(struct ledger *ledger, const leat_record *records, size_t count);
/* `record` is finished with. */
void ledger_pass(struct ledger *ledger, leat_consumer *consumer, const leat_record *record);
/* All that came before `place` is finished with, and it is past the limit or the present end. */
void ledger_reach(struct ledger *ledger, leat_consumer *consumer, const leat_record *place,
                  bool is_end);
/* The log no longer holds the position of this partition, which starts over. */
void ledger_forget(struct ledger *ledger, const leat_record *place);

/* Commits the positions that have moved, and waits. */
MUST_USE leat_status ledger_commit(struct ledger *ledger, leat_consumer *consumer, leat_error *err);
/* Gives LEAT_END once --until is reached everywhere. It may ask the brokers. */
MUST_USE leat_status ledger_check_end(struct ledger *ledger, leat_consumer *consumer,
                                      leat_error *err);
