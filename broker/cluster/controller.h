/* Decides changes to topics, settings and producer ids, and applies each once the metadata log has
 * committed it. Lives on the control loop. */
#pragma once

#include "broker/node.h"

/* Replays the metadata log, sets broker->catalog and calls store_reconcile(). Blocks; the loops are
 * not running yet. broker->store and broker->ledger are there. */
MUST_USE leat_status controller_open(struct broker *broker, struct controller **controller,
                                     leat_error *err);
/* Takes a new term, and with it a new leader epoch for every partition; founds the cluster and the
 * offsets topic if the log is empty. Calls `started` once all that is committed and applied. */
void controller_start(struct controller *controller,
                      void (*started)(struct broker *broker, const leat_error *failure));
/* Frees the catalog too. */
void controller_free(struct controller *controller);
