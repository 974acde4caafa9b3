/* Gives a flow the events of committed epochs again, and compares what went in and came out with
 * what did then. The host must be muted. */
#pragma once

#include "client/stream/job/exchange.h"
#include "client/stream/job/inlet.h"

struct replayer;

/* All is borrowed. The inlets are verified. */
struct replayer *replayer_new(const struct posting *posting, struct journal *journal,
                              struct inlet *const *inlets, size_t inlet_count,
                              struct parcel_reader *parcels);
void replayer_free(struct replayer *replayer);
/* Goes on with one entry, and gives LEAT_OK once its epoch has been ended and committed. Sets
 * `*differs` if there was a mismatch that the job accepts. */
MUST_USE leat_status replayer_step(struct replayer *replayer, leat_bytes message, bool *differs,
                                   leat_error *err);
