/* Bare requests to one node, so that a test sees what the node really answers, and not what a
 * careful client would let through. */
#pragma once

#include "common/net/connection.h"
#include "common/wire/codec.h"
#include "tests/sim/history.h"

struct probe {
    struct sim_node *node;
    struct connection *connection;
    uint64_t run; /* Of the node, when the last request was sent. */
    struct request_header header;
    struct buffer reply;
    struct arena arena;
};

void probe_close(struct probe *probe);
/* As node_send() and node_reply(), on a connection of the caller's own. */
void probe_send(struct probe *probe, enum api_key key, int16_t version, const void *request);
const void *probe_reply(struct probe *probe, int64_t timeout_us);

/* Replaces any request that is still unanswered. */
void node_send(struct sim_node *node, enum api_key key, const void *request);
/* The response, which lasts until the next request. NULL if the connection was lost or the time ran
 * out; in the second case it may be awaited again. */
const void *node_reply(struct sim_node *node, int64_t timeout_us);
const void *node_ask(struct sim_node *node, enum api_key key, const void *request);

/* Requests about one partition. Each answer is NULL where node_reply() gives that. */
void node_send_list_offset(struct sim_node *node, const struct partition_history *partition,
                           int64_t time_ms);
const struct list_offsets_response_partition *node_offset_reply(struct sim_node *node,
                                                                int64_t timeout_us);
const struct fetch_response_partition *node_fetch(struct sim_node *node,
                                                  const struct partition_history *partition,
                                                  struct fetch_request_partition asked);
const struct fetch_response_partition *
node_fetch_committed(struct sim_node *node, const struct partition_history *partition,
                     struct fetch_request_partition asked);
void node_send_batch(struct sim_node *node, const struct partition_history *partition, int16_t acks,
                     leat_bytes batch);
const struct produce_response_partition *node_batch_reply(struct sim_node *node,
                                                          int64_t timeout_us);

/* Where a node's answer would have come from by now. */
#define REPLY_TIMEOUT_US (3 * SECONDS)
#define LATEST (-1)
#define EARLIEST (-2)
