/* What clients do, in a line each. Unless told otherwise they use the group "g". */
#pragma once

#include "tests/unit/group/rig.h"

/* Zero is a new dynamic consumer of "orders" that offers "range", at the newest version. */
struct client {
    const char *instance_id;
    const char *protocols; /* Separated by commas. */
    const char *topic;
    const char *type;
    int version; /* Of JoinGroup. */
    int32_t session_ms;

    leat_bytes id;
    int32_t generation;
    struct request *join;
    struct request *sync;
};

/* One JoinGroup. */
void send_join(struct client *client);
/* The same, and again if it is only given an id. */
void join(struct client *client);
/* The answer, which must have come. The client takes its id and generation from a good one. */
const struct join_group_response *joined(struct client *client);
/* A leader gives each member that member's own id as its assignment. */
void send_sync(struct client *client);
const struct sync_group_response *synced(const struct client *client);
/* Takes all through a rebalance. Newcomers are listed first. */
#define SETTLE(...) settle((struct client *[]){__VA_ARGS__, NULL})
void settle(struct client **clients);
int16_t heartbeat(const struct client *client);
int16_t leave(const struct client *client);
/* Passes time while the client heartbeats. */
void keep_alive(const struct client *client, int64_t duration_ms);

/* Zero is a commit from outside the group, to partition 0 of "orders". */
struct commit {
    const struct client *client;
    const char *group;
    const char *topic;
    int32_t partition;
    int64_t offset;
    const char *metadata;
    int64_t retention_ms;
    int version;
};

#define SEND_COMMIT(...) send_commit((struct commit){__VA_ARGS__})
#define COMMIT(...) commit_error(SEND_COMMIT(__VA_ARGS__))
struct request *send_commit(struct commit commit);
int16_t commit_error(const struct request *request);
/* All of a group's offsets. */
struct request *send_fetch(const char *group);
struct offset_fetch_response_partition fetch(const char *group, const char *topic, int32_t index);
int64_t committed(const char *topic, int32_t index);
struct request *send_delete_offset(const char *topic, int32_t index);
/* The group's error, or else the partition's. */
int16_t delete_offset(const char *topic, int32_t index);

struct request *send_delete_group(const char *group);
int16_t delete_group(const char *group);
struct described_group describe(const char *group);
#define ck_assert_state(name)                   \
    do {                                        \
        leat_bytes state = describe("g").state; \
        ck_assert_bytes(state, name);           \
    } while (0)
