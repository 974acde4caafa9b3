/* Decides changes to topics, settings and producer ids, and applies each once the metadata log has
 * committed it. Lives on the control loop.
 *
 *   C1  Changes take turns: each is decided against a state that holds all those before it.
 *   C2  A change is answered only after it is committed and the catalog shows it.
 *   C3  A change that could not be written leaves no trace. */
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

struct proposal;

/* Lives until `done` is called. One that is unfinished at broker_halt() is never touched again. */
struct change {
    /* Called in its turn, to add entries or none. */
    void (*plan)(struct change *change, struct proposal *proposal);
    /* `error` is KAFKA_NONE if the entries were applied, or if there were none. */
    void (*done)(struct change *change, int16_t error);
    void *context;
    struct list link; /* The controller's own. */
};

/* May call both of the change's functions before it returns. */
void controller_submit(struct controller *controller, struct change *change);

/* Whether this node's block has an id left. If not, submit propose_producer_ids(). */
bool controller_has_producer_id(const struct controller *controller);
int64_t controller_take_producer_id(struct controller *controller);
