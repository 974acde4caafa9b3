/* Regular expressions from strangers, in the syntax of RE2, which is what Kafka gives them.
 *
 * There is no backtracking: a match takes time in proportion to the text's length times the
 * pattern's, and memory in proportion to the pattern's alone. Of RE2's syntax, Unicode classes
 * (\p), octal escapes and the flag m are refused, and (?i) folds only ASCII. */
#pragma once

#include "common/base/bytes.h"

#define PATTERN_MAX_BYTES 4096
/* Of the compiled form, in which counted repetitions are written out. */
#define PATTERN_MAX_STEPS 8192

struct pattern;

/* LEAT_INVALID says what is wrong, and where. */
MUST_USE leat_status pattern_compile(leat_bytes source, struct pattern **pattern, leat_error *err);
void pattern_free(struct pattern *pattern);

/* Whether it matches the whole of `text`. Work is taken from `*fuel`, a few nanoseconds for each
 * unit. If that falls below zero the answer is false, and means nothing. One thread at a time. */
bool pattern_matches(struct pattern *pattern, leat_bytes text, int64_t *fuel);
