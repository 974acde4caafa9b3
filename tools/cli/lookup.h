/* Finding what a user has named, with a useful message when it is not there. Nothing here creates a
 * topic or a group. */
#pragma once

#include "common/base/text.h"
#include "tools/cli/command.h"

#include <leat/leat.h>

/* Fails as wrong usage unless each could be a topic's name. */
MUST_USE leat_status check_topic_names(struct invocation *call, const struct words *names,
                                       leat_error *err);

/* Fails with the nearest name. `kind` is the command that lists them. */
leat_status lookup_not_found(const char *kind, const struct suggestion *suggestion,
                             leat_error *err);
/* Each gives LEAT_NOT_FOUND with the nearest name that exists. A NULL result only checks. */
MUST_USE leat_status lookup_topic(leat_client *client, const char *name, leat_topics **result,
                                  leat_error *err);
MUST_USE leat_status lookup_group(leat_client *client, const char *name, leat_group **result,
                                  leat_error *err);

/* Offsets gathered from several topics. The names are borrowed from the caller. */
struct places {
    leat_offset *items;
    size_t count;
    size_t capacity;
};

/* Adds `where` in one partition of a topic, or in LEAT_ALL_PARTITIONS, in order. */
MUST_USE leat_status lookup_places(leat_client *client, const char *topic, int64_t partition,
                                   leat_where where, struct places *places, leat_error *err);
/* With `stable`, a partition ends where its oldest open transaction begins. */
MUST_USE leat_status lookup_places_as(leat_client *client, const char *topic, int64_t partition,
                                      leat_where where, bool stable, struct places *places,
                                      leat_error *err);
/* The offset for a partition, or LEAT_NO_OFFSET. `offsets`, which may be NULL, is sorted. */
int64_t offset_in(const leat_offsets *offsets, const char *topic, int32_t partition);
/* Orders leat_offsets by topic and partition, for qsort(). */
int compare_places(const void *left, const void *right);
/* Adds a name unless it is there. */
void words_add_once(struct words *words, const char *word);
