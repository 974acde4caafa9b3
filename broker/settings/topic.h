/* The settings that one topic overrides: editing them, and what they come to.
 * Overrides are kept as pairs of a name and a canonical value, in the order of the table. */
#pragma once

#include "broker/settings/setting.h"
#include "common/wire/messages.h"

/* NULL if there is none of that name. */
const struct setting *topic_setting_find(leat_bytes name);

/* Overrides while they are edited: a value for each row of the table, or null. Zero has none. */
struct topic_draft {
    leat_bytes values[TOPIC_SETTING_COUNT];
};

/* The numbers are those of IncrementalAlterConfigs. */
enum edit_operation {
    EDIT_SET = 0,
    EDIT_DELETE = 1,
    EDIT_APPEND = 2,
    EDIT_SUBTRACT = 3,
};

/* Appends to or subtracts from `before`, and checks the result as setting_parse() does. */
MUST_USE leat_status setting_edit_list(const struct setting *setting, leat_bytes before,
                                       const struct config_edit *edit, struct arena *arena,
                                       leat_bytes *value, leat_error *err);

/* Borrows the values, which have been checked before. */
struct topic_draft topic_draft_of(struct config_pair_array overrides);
MUST_USE leat_status topic_draft_set(struct topic_draft *draft, leat_bytes name, leat_bytes value,
                                     struct arena *arena, leat_error *err);
/* Appending to or subtracting from a list that is not overridden starts from the broker's. */
MUST_USE leat_status topic_draft_edit(struct topic_draft *draft, const struct settings *settings,
                                      const struct config_edit *edit, struct arena *arena,
                                      leat_error *err);
bool topic_draft_equal(const struct topic_draft *a, const struct topic_draft *b);
/* The values are still borrowed. */
struct config_pair_array topic_draft_pairs(const struct topic_draft *draft, struct arena *arena);

/* One block on the heap, with a NUL after each string. Release with free(copy.items). */
struct config_pair_array overrides_copy(struct config_pair_array overrides);
bool overrides_equal(struct config_pair_array a, struct config_pair_array b);

struct topic_config topic_config_of(const struct settings *settings,
                                    const struct topic_draft *draft);
/* Checks the settings against one another. */
MUST_USE leat_status topic_config_check(const struct topic_config *config, leat_error *err);
