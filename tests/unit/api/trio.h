/* Three real brokers in simulated time, and a client that sends one request on each connection.
 * Nodes are 1 to 3, and node N is in the rack "rN". There is one trio in a process. */
#pragma once

#include "common/wire/kafka_error.h"
#include "tests/unit/api/process.h"
#include "tests/unit/harness.h"

enum {
    NODES = 3,
    SESSION_MS = 1000, /* The default, and the lease is three of them. */
};

#define EACH_NODE(id) for (int32_t id = 1; (id) <= NODES; (id)++)

/* Sets the nodes up without starting them. */
void trio_init(void);
/* Also waits until every node serves, and the offsets topic is on all of them. */
void trio_start(void);
void trio_stop(void);

struct process *trio_node(int32_t id);
/* On every node. */
void trio_set(const char *name, const char *value);
void trio_launch(int32_t id);
void trio_kill(int32_t id);
/* Cuts the node off from the other two, but not from the client. */
void trio_isolate(int32_t id);
void trio_heal(void);
/* The node that decides. Waits for one. */
int32_t trio_controller(void);

int64_t trio_now_ms(void);
void trio_pass_ms(int64_t duration_ms);
/* Fails the test if a simulated minute is not enough. */
#define AWAIT(condition)                                                          \
    for (int64_t limit_ms = trio_now_ms() + 60000; !(condition); trio_pass_ms(1)) \
    ck_assert_msg(trio_now_ms() < limit_ms, "never: %s", #condition)

/* Memory that lasts until trio_stop(). */
struct arena *trio_arena(void);

struct call {
    struct request_header header;
    struct connection *connection;
    void *response; /* NULL if the node hung up. */
    bool ended;
    bool stays_open;
    int64_t sent_ms;
    int64_t took_ms;
};

/* At the newest version. */
struct call *send_to(int32_t node, enum api_key key, const void *request);
struct call *send_version(int32_t node, enum api_key key, int version, const void *request);
/* A connection for one request after another, each in the place of the last. */
struct call *call_open(int32_t node);
struct call *call_send(struct call *call, enum api_key key, int version, const void *request);
void call_close(struct call *call);
/* Gives the response, or NULL. */
void *call_wait(struct call *call);
/* Fails the test if there is no response. */
void *call_response(struct call *call);
