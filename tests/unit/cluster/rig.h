/* A real broker on the simulator's disk and network, and raw requests to it. */
#pragma once

#include "broker/api/configs.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"
#include "tests/unit/cluster/support.h"

struct rig {
    struct settings settings;
    struct disk *disk;
    struct broker *broker;
    leat_error failure; /* Why the broker last failed, or would not start. */
    struct arena arena; /* Holds every reply. */

    struct schedule schedule;
    struct network network;
    struct host host;
    struct host client_host;
    struct loop *loops[2];
    struct loop *client_loop;
    struct broker_options options;
    bool ready;
};

/* A request on a connection of its own. */
struct call {
    struct rig *rig;
    struct connection *connection;
    struct request_header header;
    void *response;
    bool ended;
};

/* With an empty disk, and the broker not yet started. */
struct rig *rig_new(uint64_t seed);
void rig_free(struct rig *rig);
void rig_set(struct rig *rig, const char *name, const char *value);
/* Whether it became ready. */
bool rig_start(struct rig *rig);
void rig_cut_power(struct rig *rig);
/* Cuts the power if the broker is running. It must then start. */
void rig_restart(struct rig *rig);

struct call *rig_send(struct rig *rig, enum api_key key, int version, const void *request);
/* The response, or NULL if the broker died first. */
void *call_wait(struct call *call);
/* Sends and waits. There must be a response. */
void *rig_ask(struct rig *rig, enum api_key key, int version, const void *request);

/* Common requests, at their newest versions. `setting` may be NULL. */
struct call *send_create(struct rig *rig, const char *name, int32_t partitions, const char *setting,
                         const char *value);
struct call *send_grow(struct rig *rig, const char *name, int32_t partitions);
struct call *send_set(struct rig *rig, const char *name, const char *setting, const char *value);
struct call *send_delete(struct rig *rig, const char *name);
struct call *send_init_producer_id(struct rig *rig);
/* The error for the one topic of any of the first four, or NO_ANSWER. */
#define NO_ANSWER INT16_MIN
int outcome_of(struct call *call);

struct metadata_topic *look_up(struct rig *rig, const char *name, bool allow_auto_create);
struct described_config *setting_of(struct rig *rig, const char *name, const char *setting);
