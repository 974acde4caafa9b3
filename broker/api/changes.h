/* What the requests that change metadata share: waiting for the controller, and saying what became
 * of each thing that was named. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/cluster/controller.h"
#include "broker/cluster/proposal.h"

enum {
    MAX_CHANGED = 10000 /* Topics that one request may name. */
};

/* The rows of a reply, whatever their type: each has an `error` and a `message`. */
struct outcomes {
    void *rows;
    size_t count;
    size_t row_size;
    size_t error_offset;
    size_t message_offset;
};

#define OUTCOMES(type, array)                                                             \
    ((struct outcomes){(array).items, (array).count, sizeof(type), offsetof(type, error), \
                       offsetof(type, message)})

/* Each leaves alone a row that already has an error. The message is borrowed. */
void outcome_refuse(struct outcomes outcomes, size_t row, int16_t error, const char *message);
void outcomes_refuse_all(struct outcomes outcomes, int16_t error, const char *message);

/* controller_submit(), for a handler whose place is CONTROLLER. With request->refusal, `done` gets
 * that and nothing is planned. If this node stops deciding before it has written anything, `done`
 * is never called: the request is released, and starts afresh on the node that decides. */
void request_submit(struct request *request, struct change *change);
/* Words for the error that a change ended with. */
const char *change_error_text(int16_t error);

/* Decides one row. A refusal is as in proposal.h. */
typedef leat_status change_decide(struct request *request, struct proposal *proposal, size_t row,
                                  leat_error *err);

/* In the request's turn, calls `decide` for each row that has no error yet, and replies once all
 * that was proposed has committed. If it cannot be, those rows get the error. */
void request_change(struct request *request, struct outcomes outcomes, bool dry_run,
                    change_decide *decide);

/* Whether `key` has been offered before. If so `*row` becomes the one that it came with then. */
bool is_repeat(struct table *seen, leat_bytes key, size_t *row, struct arena *arena);
