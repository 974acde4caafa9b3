/* A C struct for each Kafka message, and what is known of each request. */
#pragma once

#include "common/wire/schema.h"

#define STRUCT WIRE_DECLARE
#include "common/wire/messages/all.def"
#undef STRUCT

enum api_key {
#define API(constant, prefix, name, key, ...) API_##constant = (key),
#include "common/wire/messages/apis.def"
#undef API
    API_KEY_LIMIT /* One more than the greatest key. */
};

/* What ManageCluster is asked to do. */
enum cluster_action {
    CLUSTER_BALANCE,       /* Even out replicas and preferred leaders. */
    CLUSTER_DRAIN,         /* Move every replica off a node, and give it no new ones. */
    CLUSTER_UNDRAIN,       /* Let it have replicas again. Moves under way go on. */
    CLUSTER_REMOVE,        /* Take out a node that holds nothing, or one that is down for good. */
    CLUSTER_REPLICA_COUNT, /* Give each partition of a topic this many replicas. */
};

struct api {
    const char *name; /* As Kafka spells it. */
    int16_t key;
    int16_t min_version;
    int16_t max_version;
    int16_t flexible_since;
    const struct wire_schema *request;
    const struct wire_schema *response;
};

/* NULL for a key that the codec does not know. */
const struct api *api_find(int key);
