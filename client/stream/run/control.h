/* How other threads reach a running pipeline: stops, counts and look-ups. Every runtime does this:
 *
 *     control_begin()
 *     for each flow, on its thread:  control_attach() ... control_serve() ... control_detach()
 *     control_end() */
#pragma once

#include "client/stream/flow/flow.h"

struct attendant;

struct control *control_new(void);
void control_free(struct control *control);

/* Seals the pipeline, and forgets the last run's counts. LEAT_BUSY if it is running. */
MUST_USE leat_status control_begin(leat_pipeline *pipeline, leat_error *err);
/* Also clears the stop. */
void control_end(leat_pipeline *pipeline);

bool control_is_stopped(const leat_pipeline *pipeline);
/* Readable from a stop until control_end(). Do not read it. */
int control_stop_fd(const leat_pipeline *pipeline);

/* From now on the flow answers look-ups. `wake` asks its thread to call control_serve(); it runs on
 * any thread with a lock held, and may be NULL if there is only one thread. */
struct attendant *control_attach(leat_pipeline *pipeline, struct flow *flow,
                                 void (*wake)(void *context), void *context);
/* Between events, on the flow's thread. It costs one atomic load if nobody is asking. */
void control_serve(struct attendant *attendant);
/* Makes the flow's counts those that leat_get_counts() gives. Call it after each commit. */
void control_publish(struct attendant *attendant);
/* Before the flow is closed. With `keep_counts` they stay until that task is next published. */
void control_detach(struct attendant *attendant, bool keep_counts);
