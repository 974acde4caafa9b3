/* A partition that this node follows. Every call needs the partition's lock. One that takes a link
 * is made on that link's loop, and does nothing unless that node leads the partition.
 *
 *   F1  It appends and acknowledges only once the leader has agreed with its log, and asks for that
 *       only when every cut is on disk.
 *   F2  It appends only what starts where its log ends. What comes early waits in memory.
 *   F3  The answer to any trouble is to forget all that is in flight, and ask again. */
#pragma once

#include "broker/replica/message.h"
#include "broker/replica/partition.h"

struct link;

/* Starts following the assignment's leader, or goes on with another policy. */
void follower_assign(struct partition *partition, struct log_policy policy, bool compacted);
void follower_resign(struct partition *partition);

/* It is in sync, and the leader has agreed with its log. */
bool follower_is_settled(const struct partition *partition);
int64_t follower_passed_by_all(const struct partition *partition);

void follower_synced(struct partition *partition);
void follower_tick(struct partition *partition, int32_t elapsed_ms);

/* False if the message is not for a follower, or comes too late. */
bool follower_receive(struct partition *partition, struct link *link,
                      const struct message *message);
void follower_session_changed(struct partition *partition, struct link *link);
/* The store may have stopped saying LEAT_AGAIN. */
void follower_go_on(struct partition *partition, struct link *link);
