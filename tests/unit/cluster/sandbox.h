/* The metadata and the proposals made against it, with no log or controller between them. */
#pragma once

#include "broker/cluster/proposal.h"
#include "broker/cluster/topic_name.h"
#include "broker/quorum/quorum.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/cluster/support.h"

#define SANDBOX_NODES 20
#define NODES(...)                                  \
    ((struct wire_int32s){(int32_t[]){__VA_ARGS__}, \
                          sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)})

/* Every live node is up, and those with the lowest ids vote. */
struct sandbox {
    struct settings settings;
    struct metadata metadata;
    struct proposal proposal;
    int32_t up[SANDBOX_NODES];
    int32_t voters[QUORUM_MAX_VOTERS];
    struct buffer last_command;
    leat_error err;
};

/* With nodes 1 to `nodes`, and the offsets topic. */
void sandbox_found(struct sandbox *sandbox, int32_t nodes);
void sandbox_free(struct sandbox *sandbox);
/* Applies the proposal, which must fit, and begins another. */
void sandbox_commit(struct sandbox *sandbox);
/* A command of this one entry, past the proposal. */
leat_status sandbox_apply(struct sandbox *sandbox, struct entry entry);
/* Kafka's error for the outcome of a propose_ function. */
int sandbox_code(const struct sandbox *sandbox, leat_status status);

/* The node's next run, in the same folder and after a clean stop. */
struct registration sandbox_next_run(const struct sandbox *sandbox, int32_t node);
/* Each commits. All nodes that are live afterwards are electable. */
void sandbox_roll_call(struct sandbox *sandbox, struct wire_int32s fenced,
                       struct registration *runs, size_t run_count);
void sandbox_fence(struct sandbox *sandbox, struct wire_int32s nodes);
void sandbox_register(struct sandbox *sandbox, struct registration run);
/* A topic of one partition. */
void sandbox_create(struct sandbox *sandbox, const char *name, struct wire_int32s replicas);
void sandbox_set_in_sync(struct sandbox *sandbox, const char *name, struct wire_int32s nodes);
/* Commits, and gives Kafka's error. */
int sandbox_set(struct sandbox *sandbox, const char *name, const char *setting, const char *value);
int sandbox_move(struct sandbox *sandbox, const char *name, struct wire_int32s target);

const struct topic_state *sandbox_topic(const struct sandbox *sandbox, const char *name);

/* The first partition, such as "2 leads 1e 2* 3+": each replica in turn, marked * if in sync, e if
 * eligible, c if crashed, d if doubted, and + or - if being added or removed. */
struct picture {
    char text[160];
};
struct picture sandbox_picture(const struct sandbox *sandbox, const char *name);
#define ck_assert_picture(sandbox, name, expected)               \
    do {                                                         \
        struct picture picture = sandbox_picture(sandbox, name); \
        ck_assert_str_eq(picture.text, expected);                \
    } while (0)
