/* What the library's own users of a consumer may know and do, beyond the public calls. All are made
 * unlocked, from any thread, and none waits. */
#pragma once

#include "client/core/progress.h"

struct plan;

/* Stands in for the cooperative-sticky assignor while this member leads. It runs on the loop, with
 * the lock. */
struct dealer {
    void (*deal)(void *context, struct plan *plan);
    void *context;
};

/* Before the first receive. */
void consumer_set_dealer(leat_consumer *consumer, struct dealer dealer);

struct feed_gauge {
    int64_t position; /* These two may be LEAT_NO_OFFSET. */
    int64_t latest;
    bool at_end;          /* All has been received that may be. */
    bool is_bare;         /* And no open transaction has more. */
    int64_t confirmed_ms; /* When a broker last said so, by the loop's clock. */
};

struct feed_gauge consumer_gauge(leat_consumer *consumer, const char *topic, int32_t partition);

/* Goes up with each heartbeat that the group accepts. */
uint64_t consumer_confirmations(leat_consumer *consumer);
/* Whether the next receive will take the partition away in good order, so that a commit made before
 * then still counts. */
bool consumer_will_revoke(leat_consumer *consumer, const char *topic, int32_t partition);
/* Any offsets, sorted, in the name of a member that has `held`. NULL while it lacks that partition,
 * or is between generations. With a NULL `held` they name no member, and the group takes them in
 * a transaction unchecked. */
struct progress *consumer_vouch(leat_consumer *consumer, const leat_offset *held,
                                leat_offsets offsets);
/* Follows each success with a `held`, once the transaction is over. Until then the member puts off
 * joining a rebalance for a little, since a new generation would have the offsets refused. */
void consumer_end_vouching(leat_consumer *consumer);
