/* Finds, in Kafka's lists of named listeners, the one address that clients use. */
#pragma once

#include "broker/settings.h"

struct listener_lists {
    leat_bytes listeners;
    leat_bytes advertised; /* This and `protocols` may be null. */
    leat_bytes controller_names;
    leat_bytes protocols;
};

/* A listener for clients that is not PLAINTEXT is an error, and so is a second one. */
MUST_USE leat_status listeners_resolve(const struct listener_lists *lists, struct address *listen,
                                       struct address *advertise, leat_error *err);
