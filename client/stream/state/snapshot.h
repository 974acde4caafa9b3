/* State as bytes, and back. A snapshot is a catalogue and some blocks. The catalogue names the
 * tables that exist. A block holds changes to one group, and means nothing without the catalogue.
 * To restore a group, load its blocks in order, from the snapshot in which it was last written
 * whole up to the one whose catalogue is given. The caller stores and checksums all of it. */
#pragma once

#include "client/stream/state/state.h"

/* A block ends at the first entry that takes it past this. */
#define STATE_BLOCK_BYTES ((size_t)32 << 10)

typedef void block_sink(void *context, uint16_t group, leat_bytes block);

/* Gives the changes since the last call, or since a load that continues; before either, everything.
 * A group for which `whole[group]` is set, of TASK_GROUP + 1, is given whole. Any such group costs
 * a pass over all entries. `whole` may be NULL. */
void state_snapshot(struct state *state, const bool *whole, block_sink *sink, void *context,
                    struct buffer *catalogue);
/* About what the group would take if it were written whole. */
uint64_t state_group_bytes(const struct state *state, uint16_t group);

struct state_load;

struct load_options {
    /* The state is empty, and will go on as the writer's did: its next snapshot follows this one.
     * Otherwise several loads may go into one state (T4), and its next snapshot is whole. */
    bool continues;
    /* The tables of other owners are passed over. NULL takes all. */
    bool (*wants)(const void *context, const char *owner);
    const void *context;
    double share; /* About how much of the writer's keys will be loaded, from 0 to 1. */
};

/* These give LEAT_CORRUPT or LEAT_UNSUPPORTED, after which the state is fit only to be freed. */
MUST_USE leat_status state_load_begin(struct state *state, leat_bytes catalogue,
                                      const struct load_options *options, struct state_load **load,
                                      leat_error *err);
MUST_USE leat_status state_load_block(struct state_load *load, uint16_t group, leat_bytes block,
                                      leat_error *err);
/* Completes and frees it. Harmless on NULL. */
void state_load_end(struct state_load *load);
