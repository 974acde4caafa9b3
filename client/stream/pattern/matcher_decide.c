/* The half of the matcher that decides which matches are reported, and when. A family is the
 * partial matches that one row started. */
#include "client/stream/pattern/partial.h"

static uint64_t start_of(const struct matcher *matcher, const struct partial *partial)
{
    return matcher->now.stretches.items[partial->first_stretch].first;
}

static size_t family_size(const struct matcher *matcher, size_t first)
{
    const struct partial *family = &matcher->now.partials.items[first];
    size_t size = 1;
    while (first + size < matcher->now.partials.count &&
           start_of(matcher, &family[size]) == start_of(matcher, family))
        size++;
    return size;
}

static void report(struct matcher *matcher, const struct partial *partial, int64_t at_ms)
{
    matcher->host.report(matcher->host.context, trail_of(matcher, partial),
                         partial->phase == PHASE_TIMED_OUT, at_ms);
}

static bool is_decided(const struct partial *partial)
{
    return partial->phase == PHASE_MATCHED || partial->phase == PHASE_TIMED_OUT;
}

/* A pattern may take the same rows for the same steps in more ways than one. */
static bool repeats_a_match(const struct matcher *matcher, const struct partial *family,
                            size_t index)
{
    struct trail trail = trail_of(matcher, &family[index]);
    for (size_t i = 0; i < index; i++) {
        struct trail other = trail_of(matcher, &family[i]);
        if (family[i].phase == PHASE_MATCHED && other.count == trail.count &&
            memcmp(other.stretches, trail.stretches, trail.count * sizeof *trail.stretches) == 0)
            return true;
    }
    return false;
}

/* Returns how many are left, at the front. */
static size_t report_all(struct matcher *matcher, struct partial *family, size_t size,
                         int64_t at_ms)
{
    bool matched = false;
    for (size_t i = 0; i < size; i++) {
        if (is_decided(&family[i]) && !repeats_a_match(matcher, family, i)) {
            report(matcher, &family[i], at_ms);
            matched = true;
        }
    }
    size_t left = 0;
    for (size_t i = 0; i < size; i++) {
        family[i].start_has_matched |= matched;
        if (!is_decided(&family[i]))
            family[left++] = family[i];
    }
    return left;
}

/* The first row that may start a match after this one. */
static uint64_t resumption(const struct matcher *matcher, const struct partial *match)
{
    const struct match_rules *rules = matcher->rules;
    struct trail trail = trail_of(matcher, match);
    if (match->phase != PHASE_MATCHED || rules->skip == LEAT_SKIP_TO_NEXT)
        return 0;
    if (rules->skip == LEAT_SKIP_PAST_LAST)
        return trail_last(trail) + 1;
    size_t index = rules->skip == LEAT_SKIP_TO_FIRST ? 0 : trail_count(trail, rules->skip_step) - 1;
    return trail_row(trail, rules->skip_step, index).first;
}

static void decide(struct matcher *matcher, int64_t at_ms)
{
    leat_skip skip = matcher->rules->skip;
    struct partial *partials = matcher->now.partials.items;
    size_t kept = 0;
    uint64_t resume = 0;
    for (size_t first = 0, size; first < matcher->now.partials.count; first += size) {
        struct partial *family = &partials[first];
        size = family_size(matcher, first);
        size_t left = 0;
        if (skip == LEAT_SKIP_NOTHING) {
            left = report_all(matcher, family, size, at_ms);
        } else if (start_of(matcher, family) < resume) {
            continue;
        } else if (is_decided(family) && (kept == 0 || skip == LEAT_SKIP_TO_NEXT)) {
            report(matcher, family, at_ms);
            resume = resumption(matcher, family);
        } else {
            do
                left++;
            while (left < size && family[left - 1].phase != PHASE_MATCHED);
        }
        memmove(&partials[kept], family, left * sizeof *family);
        kept += left;
    }
    matcher->now.partials.count = kept;
}

void matcher_accept(struct matcher *matcher, int64_t time_ms)
{
    struct generation before = matcher->now;
    matcher->now = matcher->next;
    matcher->next = before;
    decide(matcher, time_ms);
}

int64_t matcher_deadline_ms(const struct matcher *matcher)
{
    int64_t deadline_ms = END_OF_TIME;
    for (size_t i = 0; i < matcher->now.partials.count; i++)
        deadline_ms = MIN(deadline_ms, matcher->now.partials.items[i].deadline_ms);
    return deadline_ms;
}

static void expire(struct matcher *matcher, int64_t deadline_ms)
{
    struct partial *partials = matcher->now.partials.items;
    size_t kept = 0;
    for (size_t first = 0, size; first < matcher->now.partials.count; first += size) {
        size = family_size(matcher, first);
        struct partial best = partials[first];
        size_t kept_before = kept;
        for (size_t i = first; i < first + size; i++) {
            struct partial partial = partials[i];
            if (partial.deadline_ms == deadline_ms && partial.phase == PHASE_WAITING)
                continue;
            if (partial.deadline_ms == deadline_ms && partial.phase == PHASE_GUARDED) {
                partial.phase = PHASE_MATCHED;
                partial.deadline_ms = END_OF_TIME;
            }
            partials[kept++] = partial;
        }
        if (kept == kept_before && matcher->rules->reports_timeouts && !best.start_has_matched &&
            deadline_ms != END_OF_TIME) {
            best.phase = PHASE_TIMED_OUT;
            best.deadline_ms = END_OF_TIME;
            partials[kept++] = best;
        }
    }
    matcher->now.partials.count = kept;
    decide(matcher, deadline_ms);
}

void matcher_pass(struct matcher *matcher, int64_t time_ms)
{
    for (int64_t deadline_ms; (deadline_ms = matcher_deadline_ms(matcher)) < time_ms;)
        expire(matcher, deadline_ms);
    if (time_ms == END_OF_TIME)
        expire(matcher, END_OF_TIME);
}
