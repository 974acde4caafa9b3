#include "broker/replica/isr.h"

/* A request gets no reply, and is lost if the controller changes. */
#define ASK_AGAIN_MS 500
/* Keeps the leader and a controller that knows better from going round in circles. */
#define SHUN_MS 300

static bool is_counted(const struct isr_replica *replica)
{
    return replica->in_sync || replica->proposed || replica->awaited;
}

/* A member has all that is committed, whether or not it has said so to this leader. */
static bool has_reached(const struct isr *isr, const struct isr_replica *replica, int64_t end,
                        int64_t start)
{
    return (replica->end >= end || (replica->in_sync && isr->high_watermark >= end)) &&
           (replica->start >= start || (replica->in_sync && isr->committed_start >= start));
}

static bool is_behind(const struct isr *isr, const struct isr_replica *replica)
{
    const struct isr_replica *leader = &isr->replicas[isr->leader];
    return !has_reached(isr, replica, leader->end, leader->start);
}

static void note_assignment(struct isr *isr, const struct assignment *assignment)
{
    isr->count = assignment->replica_count;
    isr->has_minimum = assignment_has_minimum(assignment);
    isr->asking = false;
    bool set_has_changed = false;
    for (size_t i = 0; i < isr->count; i++)
        set_has_changed |= isr->replicas[i].in_sync != ((assignment->in_sync >> i) & 1);
    for (size_t i = 0; i < isr->count; i++) {
        struct isr_replica *replica = &isr->replicas[i];
        bool in_sync = (assignment->in_sync >> i) & 1;
        bool refused = replica->proposed && !set_has_changed;
        if (!in_sync && (replica->in_sync || refused))
            replica->shunned_ms = SHUN_MS;
        replica->in_sync = replica->wanted = in_sync;
        replica->proposed = false;
    }
}

static bool note_time(struct isr *isr, int32_t elapsed_ms)
{
    for (size_t i = 0; i < isr->count; i++) {
        struct isr_replica *replica = &isr->replicas[i];
        replica->shunned_ms = (int16_t)MAX(replica->shunned_ms - elapsed_ms, 0);
        if (is_behind(isr, replica))
            replica->behind_ms += MIN(elapsed_ms, INT32_MAX - replica->behind_ms);
    }
    if (!isr->asking)
        return false;
    isr->asked_ms_ago += elapsed_ms;
    return isr->asked_ms_ago >= ASK_AGAIN_MS;
}

/* Under steady load nobody is ever level with the leader, so each runs after where it last was. */
static void pace(const struct isr *isr, struct isr_replica *replica)
{
    if (!has_reached(isr, replica, replica->goal_end, replica->goal_start)) {
        replica->late |= replica->behind_ms > isr->max_lag_ms;
        return;
    }
    if (replica->behind_ms <= isr->max_lag_ms / 2 || !is_behind(isr, replica))
        replica->late = false;
    replica->goal_end = isr->replicas[isr->leader].end;
    replica->goal_start = isr->replicas[isr->leader].start;
    replica->behind_ms = 0;
}

/* A member that is gone but holds nothing up is left to the controller, which sees to all of a
 * node's partitions at once. */
static bool belongs(const struct isr *isr, struct isr_replica *replica)
{
    pace(isr, replica);
    replica->awaited = !replica->in_sync && replica->contact == CONTACT_LIVE && !replica->late &&
                       replica->shunned_ms == 0;
    if (replica->in_sync)
        return !is_behind(isr, replica) || !(replica->late || replica->contact == CONTACT_GONE);
    return replica->awaited && replica->end >= MAX(isr->high_watermark, isr->epoch_start) &&
           replica->start >= isr->committed_start;
}

static void choose_members(struct isr *isr, struct isr_effects *effects)
{
    for (size_t i = 0; i < isr->count; i++) {
        struct isr_replica *replica = &isr->replicas[i];
        bool wanted = i == isr->leader || belongs(isr, replica);
        if (wanted != replica->wanted) {
            effects->ask = true;
            effects->admissions += wanted && !replica->in_sync;
            effects->evictions += !wanted && replica->in_sync;
        }
        replica->wanted = wanted;
        replica->proposed |= wanted && !replica->in_sync;
    }
}

/* A laggard counts until the controller removes it: until then it could be elected. */
static void commit(struct isr *isr)
{
    int64_t end = isr->replicas[isr->leader].end;
    int64_t start = isr->replicas[isr->leader].start;
    for (size_t i = 0; i < isr->count; i++) {
        if (is_counted(&isr->replicas[i])) {
            end = MIN(end, isr->replicas[i].end);
            start = MIN(start, isr->replicas[i].start);
        }
    }
    isr->high_watermark = MAX(isr->high_watermark, end);
    isr->committed_start = MAX(isr->committed_start, start);
}

static bool needs_ticks(const struct isr *isr)
{
    for (size_t i = 0; i < isr->count; i++) {
        const struct isr_replica *replica = &isr->replicas[i];
        if (replica->shunned_ms > 0 || (is_counted(replica) && is_behind(isr, replica)))
            return true;
    }
    return isr->asking;
}

struct isr_effects isr_step(struct isr *isr, const struct isr_event *event)
{
    struct isr_effects effects = {0};
    switch (event->kind) {
    case ISR_ASSIGNED:
        note_assignment(isr, event->assignment);
        break;
    case ISR_SYNCED:
        isr->replicas[event->replica].end = event->end;
        isr->replicas[event->replica].start = event->start;
        isr->replicas[event->replica].cleaned_end = event->cleaned_end;
        break;
    case ISR_CONTACT:
        isr->replicas[event->replica].contact = (uint8_t)event->contact;
        break;
    case ISR_TICK:
        effects.ask = note_time(isr, event->elapsed_ms);
        break;
    }
    choose_members(isr, &effects);
    if (effects.ask) {
        isr->asking = true;
        isr->asked_ms_ago = 0;
    }
    if (isr->has_minimum)
        commit(isr);
    effects.needs_ticks = needs_ticks(isr);
    return effects;
}

replica_set isr_wanted(const struct isr *isr)
{
    replica_set wanted = 0;
    for (size_t i = 0; i < isr->count; i++)
        if (isr->replicas[i].wanted)
            wanted |= replica_bit(i);
    return wanted;
}

int64_t isr_passed_by_all(const struct isr *isr)
{
    int64_t passed = isr->high_watermark;
    for (size_t i = 0; i < isr->count; i++)
        passed = MIN(passed, MIN(isr->replicas[i].end, isr->replicas[i].cleaned_end));
    return passed;
}
