/* Creates the topics that a Metadata request names and that do not exist, from any node. */
#pragma once

#include "broker/api/handlers.h"

/* Whether the reply, as it stands, has a row for a topic that should be created. */
bool auto_create_is_due(const struct request *request);
/* Takes the request, and calls `handler` with it on the control loop once this node shows the new
 * topics. A row that the controller refused has the reason; the others are as they were. */
void auto_create(struct request *request, void (*handler)(struct request *request));
/* On the control loop: asks for these with their defaults. `done` gets the answered CreateTopics.
 */
void auto_create_topics(struct request *request, const leat_bytes *names, size_t count,
                        void (*done)(struct request *inner, void *request));
