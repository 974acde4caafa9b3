/* What the requests about settings share. */
#pragma once

#include "broker/api/handlers.h"

enum resource_type {
    RESOURCE_TOPIC = 2,
    RESOURCE_BROKER = 4,
    RESOURCE_BROKER_LOGGER = 8,
    RESOURCE_CLIENT_METRICS = 16,
    RESOURCE_GROUP = 32,
};

#define ONLY_TOPICS_AND_BROKERS "only topics and brokers have settings"
