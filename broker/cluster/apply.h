/* What each entry does to the metadata. Every function checks its entry before it changes anything.
 */
#pragma once

#include "broker/cluster/metadata_edit.h"

struct application {
    struct metadata *metadata;
    const struct metadata_observer *observer; /* May be NULL. */
    struct arena arena;                       /* Lasts for one entry. */
};

#define ENTRY(constant, prefix, number, version)                         \
    MUST_USE leat_status apply_##prefix(struct application *application, \
                                        const struct prefix##_entry *entry, leat_error *err);
#include "broker/cluster/entry_types.def"
#undef ENTRY

/* Follows each transition of an assignment, whether or not it changed anything. */
void application_note(struct application *application, const struct topic_state *topic,
                      int32_t index, const struct assignment *before);
