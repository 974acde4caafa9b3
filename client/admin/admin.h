/* What the administrative calls share. Each is an errand: a few requests made one after another
 * from the caller's thread, under one deadline, with their memory in one arena. */
#pragma once

#include "client/core/call.h"

#define HEALTH_MAX_TROUBLED 1000

struct errand {
    leat_client *client;
    struct wait wait;
    struct arena arena;
    int64_t pause_ms;
    leat_error error;
};

struct errand errand_begin(leat_client *client);
/* Frees the arena. If `status` is a failure, passes it on with the format's words before it. */
PRINTF_LIKE(4, 5)
leat_status errand_end(struct errand *errand, leat_status status, leat_error *err,
                       const char *format, ...);
/* Leaves the response in call->response, and any failure in errand->error. */
MUST_USE leat_status errand_ask(struct errand *errand, struct call *call);
/* Sleeps before another try, for longer each time. False if there is no time left for one. */
bool errand_pause(struct errand *errand);
/* For requests that tell the broker how long it may take. */
int32_t errand_time_left_ms(const struct errand *errand);

/* Fresh metadata for these topics, or for all if `names` is NULL. A topic's error is left in it. */
MUST_USE leat_status errand_describe(struct errand *errand, const leat_bytes *names, size_t count,
                                     const struct metadata_response **response);
/* The same for one topic, which must exist. */
MUST_USE leat_status errand_describe_topic(struct errand *errand, const char *name,
                                           const struct metadata_topic **topic);
/* LEAT_NOT_FOUND unless that broker is running. */
MUST_USE leat_status errand_route_to_node(struct errand *errand, int64_t id, struct call *call);
/* Fails because a reply says nothing of a partition that was asked about. */
leat_status errand_left_out(struct errand *errand);
/* Checks that the protocol can carry these. */
MUST_USE leat_status errand_check_settings(struct errand *errand, const leat_setting *settings,
                                           size_t count);

/* The public calls of these names, as parts of another errand. */
MUST_USE leat_status errand_describe_configs(struct errand *errand, leat_resource resource,
                                             const char *name, leat_configs **result);
MUST_USE leat_status errand_list_moves(struct errand *errand, leat_moves **result);
MUST_USE leat_status errand_describe_transaction(struct errand *errand, const char *id,
                                                 leat_transaction **result);
/* leat_list_transactions(), with the protocol's filters. */
MUST_USE leat_status errand_list_transactions(struct errand *errand,
                                              const struct list_transactions_request *filter,
                                              leat_transactions **result);
/* leat_get_health() for brokers that lack DescribeNodes. */
MUST_USE leat_status errand_infer_health(struct errand *errand, leat_health **result);

/* Orders pointers to leat_move by topic and partition. */
int moves_compare(const void *a, const void *b);

static inline bool nodes_include(struct wire_int32s nodes, int32_t id)
{
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i] == id)
            return true;
    return false;
}
