/* How a follower finds the part of its log that is also the leader's (R1). Pure.
 *
 * One node writes each epoch, and a log is only ever a copy of a prefix of another. So two logs
 * that have the same epoch at an offset are the same up to there. The follower says where its log
 * ends and in which epoch; the leader agrees, or names its own end of the nearest earlier epoch;
 * the follower cuts and asks again. The watermark plays no part. */
#pragma once

#include "broker/replica/partition.h"

struct log_outline {
    const struct epoch_start *epochs;
    size_t epoch_count;
    int64_t start;
    int64_t end;
    int64_t purged_end;
};

/* With the log's lock held, and valid until it is released. */
struct log_outline outline_of(const struct log *log);

/* The greatest of the log's epochs up to `epoch`, or -1; and where the next one starts. */
struct epoch_end outline_epoch_end(const struct log_outline *log, int32_t epoch);
/* The epoch that `offset` lies in, and where it starts; or epoch -1 before the first. */
struct epoch_start outline_epoch_at(const struct log_outline *log, int64_t offset);

/* What a follower says of its log. */
struct claim {
    int64_t end;
    int64_t purged_end;
    int32_t last_epoch; /* -1 if it has none. */
};

struct claim agreement_claim(const struct log_outline *follower);

enum verdict {
    VERDICT_AGREED,
    VERDICT_CUT,     /* Tell it outline_epoch_end() of its last epoch. */
    VERDICT_RESTART, /* Nothing that it has is of use. */
};

enum verdict agreement_judge(const struct log_outline *leader, struct claim claim);
/* Whether the leader has lost what a copy that ends at `end` needs next: to retention, or as a
 * tombstone for a record that the copy may still hold (R14). */
bool agreement_has_outrun(const struct log_outline *leader, int64_t end, int64_t purged_end);
/* Where the follower's log has to end, given the leader's answer. */
int64_t agreement_cut(const struct log_outline *follower, struct epoch_end answer);
