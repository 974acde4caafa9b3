/* Consumer groups and their offsets, kept in the offsets topic. Lives on the control loop. */
#pragma once

#include "broker/node.h"

/* It coordinates nothing until a review finds the offsets topic in the catalog. */
struct coordinator *coordinator_new(struct broker *broker);
/* The workers are idle and the loop has no tasks. Parked requests are not its to free. */
void coordinator_free(struct coordinator *coordinator);

/* A partition of the offsets topic has a new assignment, or the node has gained or lost its lease.
 * Takes up the groups that it now coordinates, and lets go of the others. */
void coordinator_review(struct coordinator *coordinator);

/* Forgets the offsets of a topic that has been deleted. */
void coordinator_topic_deleted(struct coordinator *coordinator, leat_bytes name, struct uuid id);
