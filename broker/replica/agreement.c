#include "broker/replica/agreement.h"

struct log_outline outline_of(const struct log *log)
{
    struct log_bounds bounds = log_bounds(log);
    struct log_outline outline = {
        .start = bounds.start, .end = bounds.end, .purged_end = log_purged_end(log)};
    outline.epoch_count = log_epochs(log, &outline.epochs);
    return outline;
}

struct epoch_end outline_epoch_end(const struct log_outline *log, int32_t epoch)
{
    struct epoch_end end = {log->end, -1};
    size_t count = log->epoch_count;
    for (; count > 0 && log->epochs[count - 1].epoch > epoch; count--)
        end.offset = log->epochs[count - 1].offset;
    if (count > 0)
        end.epoch = log->epochs[count - 1].epoch;
    return end;
}

struct epoch_start outline_epoch_at(const struct log_outline *log, int64_t offset)
{
    for (size_t count = log->epoch_count; count > 0; count--)
        if (log->epochs[count - 1].offset <= offset)
            return log->epochs[count - 1];
    return (struct epoch_start){log->start, -1};
}

struct claim agreement_claim(const struct log_outline *follower)
{
    return (struct claim){follower->end, follower->purged_end,
                          outline_epoch_end(follower, INT32_MAX).epoch};
}

bool agreement_has_outrun(const struct log_outline *leader, int64_t end, int64_t purged_end)
{
    /* A copy of a log that was purged as far holds nothing that those tombstones deleted. */
    return end < leader->start || MAX(end, purged_end) < leader->purged_end;
}

enum verdict agreement_judge(const struct log_outline *leader, struct claim claim)
{
    struct epoch_end shared = outline_epoch_end(leader, claim.last_epoch);
    if (claim.last_epoch < 0) {
        if (claim.end > leader->end)
            return VERDICT_RESTART;
    } else if (shared.epoch < 0) {
        return VERDICT_RESTART; /* Whatever the two once shared lies before the leader's start. */
    } else if (shared.epoch != claim.last_epoch || shared.offset < claim.end) {
        return VERDICT_CUT;
    }
    /* It would get records that its purged end says it cannot have, and perhaps go back to the
     * first leader before it had their tombstones. */
    bool mixes = claim.purged_end > MAX(claim.end, leader->purged_end);
    return mixes || agreement_has_outrun(leader, claim.end, claim.purged_end) ? VERDICT_RESTART
                                                                              : VERDICT_AGREED;
}

int64_t agreement_cut(const struct log_outline *follower, struct epoch_end answer)
{
    int64_t end = MIN(answer.offset, outline_epoch_end(follower, answer.epoch).offset);
    /* Only an unclean election goes back beyond a start. The offsets name other records now. */
    return end < follower->start ? 0 : end;
}
