/* Loads a task's state: from its own last snapshot, or its share of the generation's base. Chunks
 * come from the local files for as long as those have them, and then from the brokers. */
#pragma once

#include "client/stream/job/entry.h"
#include "client/stream/job/posting.h"

struct restorer;

/* With a NULL manifest it loads from the base. All arguments are borrowed until it is freed. */
struct restorer *restorer_new(const struct posting *posting, leat_client *client,
                              const struct flow_settings *settings, const struct manifest *manifest,
                              struct state *state);
MUST_USE leat_status restorer_step(struct restorer *restorer, struct moment *moment,
                                   leat_error *err);
void restorer_free(struct restorer *restorer);
