/* Changes to one group, which go to the offsets topic as one batch and show once it is committed.
 */
#pragma once

#include "broker/group/groups.h"

struct group_write;

/* `error` is KAFKA_NONE, or one on which clients try again. After COORDINATOR_NOT_AVAILABLE nothing
 * was written. After any other, the write may yet take effect. */
typedef void group_write_done(void *context, int16_t error);

struct group_write *group_write_new(struct group *group);
/* For commits alone. They show when the transaction does. It can also end with
 * KAFKA_INVALID_PRODUCER_EPOCH. */
struct group_write *group_write_new_in(struct group *group, struct ledger_txn txn);
/* False, adding nothing, if the write, the group or all groups would grow too large. */
MUST_USE bool group_write_commit(struct group_write *write, leat_bytes topic, int32_t partition,
                                 const struct offset_value *value);
void group_write_forget(struct group_write *write, struct offset_entry *entry);
/* Deletes an Empty group with all its offsets. What joins or commits meanwhile lives on. */
void group_write_forget_group(struct group_write *write);
/* Takes the write. `done`, which may be NULL, is called at once if there is nothing in it. */
void group_write_submit(struct group_write *write, group_write_done *done, void *context);

/* Ends a transaction in a bucket that is ready. `done` gets the ledger's cause. */
void group_write_marker(struct bucket *bucket, struct ledger_txn txn, group_write_done *done,
                        void *context);
/* Stores the membership as it is now, and tells it how that went. */
void group_write_membership(struct group *group, uint64_t store);
/* Each frees the writes that a stopped ledger will never finish. The second calls their `done`. The
 * bucket's groups must be freed next. */
void group_writes_drop(struct bucket *bucket);
void group_writes_fail(struct bucket *bucket, int16_t error);
