/* What one event loop does for the connections on it. node.h has the struct. */
#pragma once

#include "broker/node.h"

/* An append that the store has asked to wait. */
struct retry {
    struct list link;
    void (*run)(struct retry *retry);
};

void shard_init(struct shard *shard, struct broker *broker, struct loop *loop);
void shard_destroy(struct shard *shard);

/* Has the store sync at the end of this turn of the loop, so that the turn's appends share it. */
void shard_commit_soon(struct shard *shard);
/* Runs `retry` after the store next says that appends may go on. */
void shard_retry_later(struct shard *shard, struct retry *retry);
/* From any thread: the store has said so, or an append has only stepped aside for other work. */
void shard_unblock(struct shard *shard);
