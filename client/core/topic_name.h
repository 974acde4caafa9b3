/* Topic names, patterns over them, and lists of both. */
#pragma once

#include "common/base/bytes.h"

#define TOPIC_NAME_MAX_BYTES 249
/* Of the topics of stream jobs and their named snapshots. The brokers see nothing special in them.
 */
#define JOB_PREFIX "__job."
#define SNAPSHOT_PREFIX "__snapshot."

/* Takes the next item off a list separated by commas, less its spaces. Empty items are skipped. */
bool name_list_next(leat_bytes *list, leat_bytes *item);

bool topic_is_pattern(leat_bytes name);
bool topic_matches(leat_bytes pattern, leat_bytes topic);
/* Each gives LEAT_INVALID with the reason. A list holds at least one name or pattern. */
MUST_USE leat_status topic_check_name(leat_bytes name, leat_error *err);
MUST_USE leat_status topic_check_list(const char *list, leat_error *err);
/* The same for a group's or an instance's name, which is only limited in length. */
MUST_USE leat_status name_check(const char *what, const char *name, leat_error *err);
