/* The half of the matcher that works out what a row does to the partial matches. */
#include "client/stream/pattern/partial.h"

#include "common/base/error.h"

#include <stdlib.h>

bool match_rules_wait_for_ever(const struct match_rules *rules)
{
    for (size_t i = 0; i < rules->automaton.gap_count && rules->span_ms == END_OF_TIME; i++)
        if (rules->automaton.gaps[i].max_ms == END_OF_TIME)
            return true;
    return false;
}

void matcher_free(struct matcher *matcher)
{
    free(matcher->now.partials.items);
    free(matcher->now.stretches.items);
    free(matcher->next.partials.items);
    free(matcher->next.stretches.items);
}

void matcher_load(struct matcher *matcher, leat_bytes saved)
{
    struct generation *now = &matcher->now;
    now->partials.count = now->stretches.count = 0;
    for (const uint8_t *at = saved.data; saved.size > 0 && at < saved.data + saved.size;) {
        struct partial *partial = VECTOR_PUSH(&now->partials);
        memcpy(partial, at, sizeof *partial);
        at += sizeof *partial;
        partial->first_stretch = (uint32_t)now->stretches.count;
        for (size_t i = 0; i < partial->stretch_count; i++, at += sizeof(struct stretch))
            memcpy(VECTOR_PUSH(&now->stretches), at, sizeof(struct stretch));
    }
}

void matcher_save(const struct matcher *matcher, struct buffer *out)
{
    for (size_t i = 0; i < matcher->now.partials.count; i++) {
        struct partial partial = matcher->now.partials.items[i];
        struct trail trail = trail_of(matcher, &partial);
        partial.first_stretch = 0;
        buffer_put(out, &partial, sizeof partial);
        buffer_put(out, trail.stretches, trail.count * sizeof *trail.stretches);
    }
}

static int64_t time_after(int64_t time_ms, int64_t duration_ms)
{
    return duration_ms == END_OF_TIME ? END_OF_TIME : time_ms + duration_ms;
}

/* A move that is worse than a match already in hand can never be reported. */
static uint32_t useful_moves(const struct match_rules *rules, const struct position *position)
{
    bool match_is_final = rules->absent == NO_STEP && rules->skip != LEAT_SKIP_NOTHING;
    return match_is_final ? position->preferred_count : position->move_count;
}

/* NO_TIME if it has no move left. */
static int64_t waiting_deadline_ms(const struct match_rules *rules, const struct partial *partial)
{
    const struct automaton *automaton = &rules->automaton;
    const struct position *position = &automaton->positions[partial->position];
    int64_t latest_ms = NO_TIME;
    for (uint32_t i = 0; i < useful_moves(rules, position); i++) {
        uint32_t gap = automaton->moves[position->first_move + i].gap;
        if (!(partial->closed_gaps >> gap & 1))
            latest_ms = MAX(latest_ms, time_after(partial->last_ms, automaton->gaps[gap].max_ms));
    }
    return MIN(latest_ms, time_after(partial->first_ms, rules->span_ms));
}

/* Adds to the next generation a copy of a partial match of this one, and `taken` unless NULL. */
static void carry(struct matcher *matcher, struct partial partial, const struct stretch *taken)
{
    struct generation *next = &matcher->next;
    struct trail trail = trail_of(matcher, &partial);
    partial.first_stretch = (uint32_t)next->stretches.count;
    for (size_t i = 0; i < trail.count; i++)
        *VECTOR_PUSH(&next->stretches) = trail.stretches[i];
    if (taken != NULL) {
        struct stretch *last =
            trail.count == 0 ? NULL : &next->stretches.items[next->stretches.count - 1];
        if (last != NULL && last->step == taken->step &&
            last->first + last->count == taken->first && last->count < UINT32_MAX)
            last->count++;
        else
            *VECTOR_PUSH(&next->stretches) = *taken;
    }
    partial.stretch_count = (uint32_t)next->stretches.count - partial.first_stretch;
    *VECTOR_PUSH(&next->partials) = partial;
}

struct stretch *matcher_list_stretches(struct matcher *matcher, size_t *count)
{
    matcher->next.partials.count = matcher->next.stretches.count = 0;
    for (size_t i = 0; i < matcher->now.partials.count; i++)
        carry(matcher, matcher->now.partials.items[i], NULL);
    *count = matcher->next.stretches.count;
    return matcher->next.stretches.items;
}

static void make_move(struct matcher *matcher, const struct partial *from, const struct move *move,
                      uint64_t number, int64_t time_ms)
{
    const struct match_rules *rules = matcher->rules;
    const struct position *position = &rules->automaton.positions[move->to];
    const struct stretch taken = {number, 1, move->step};
    struct partial waiting = *from;
    waiting.position = move->to;
    waiting.last_ms = time_ms;
    waiting.closed_gaps = 0;
    waiting.deadline_ms = waiting_deadline_ms(rules, &waiting);
    struct partial complete = waiting;
    complete.phase = rules->absent == NO_STEP ? PHASE_MATCHED : PHASE_GUARDED;
    complete.deadline_ms = rules->absent == NO_STEP ? END_OF_TIME : time_ms + rules->absent_ms;

    bool accepting_is_best = position->accepts && position->preferred_count == 0;
    if (accepting_is_best)
        carry(matcher, complete, &taken);
    if (waiting.deadline_ms != NO_TIME)
        carry(matcher, waiting, &taken);
    if (position->accepts && !accepting_is_best)
        carry(matcher, complete, &taken);
    matcher->took = true;
}

static bool is_over_limit(const struct matcher *matcher)
{
    return matcher->next.partials.count > matcher->rules->max_partials ||
           matcher->next.stretches.count > STRETCHES_MAX;
}

static bool meets(struct matcher *matcher, uint32_t step, const struct partial *partial)
{
    return matcher->host.meets(matcher->host.context, step, trail_of(matcher, partial));
}

static bool gap_admits(const struct matcher *matcher, const struct partial *partial,
                       uint32_t number, int64_t time_ms)
{
    if (partial->position == 0)
        return true;
    const struct gap *gap = &matcher->rules->automaton.gaps[number];
    int64_t elapsed_ms = time_ms - partial->last_ms;
    return !(partial->closed_gaps >> number & 1) && elapsed_ms >= gap->min_ms &&
           elapsed_ms <= gap->max_ms;
}

/* Returns whether any move took the row. */
static bool make_moves(struct matcher *matcher, const struct partial *partial, uint64_t number,
                       int64_t time_ms)
{
    const struct automaton *automaton = &matcher->rules->automaton;
    const struct position *position = &automaton->positions[partial->position];
    bool took = false;
    for (uint32_t i = 0; i < useful_moves(matcher->rules, position) && !is_over_limit(matcher);
         i++) {
        const struct move *move = &automaton->moves[position->first_move + i];
        if (gap_admits(matcher, partial, move->gap, time_ms) &&
            meets(matcher, move->step, partial)) {
            make_move(matcher, partial, move, number, time_ms);
            took = true;
        }
    }
    return took;
}

static void pass_over(struct matcher *matcher, struct partial partial, bool took, int64_t time_ms)
{
    const struct automaton *automaton = &matcher->rules->automaton;
    const struct position *position = &automaton->positions[partial.position];
    uint64_t judged = partial.closed_gaps;
    for (uint32_t i = 0; i < useful_moves(matcher->rules, position); i++) {
        uint32_t number = automaton->moves[position->first_move + i].gap;
        const struct gap *gap = &automaton->gaps[number];
        uint64_t bit = (uint64_t)1 << number;
        if (judged & bit)
            continue;
        judged |= bit;
        if (gap->contiguity == LEAT_STRICT || (gap->contiguity == LEAT_RELAXED && took) ||
            (gap->absent != NO_STEP && meets(matcher, gap->absent, &partial)))
            partial.closed_gaps |= bit;
    }
    partial.deadline_ms = waiting_deadline_ms(matcher->rules, &partial);
    if (partial.deadline_ms >= time_ms)
        carry(matcher, partial, NULL);
}

leat_status matcher_try(struct matcher *matcher, uint64_t number, int64_t time_ms, leat_error *err)
{
    const struct match_rules *rules = matcher->rules;
    matcher->next.partials.count = matcher->next.stretches.count = 0;
    matcher->took = false;
    for (size_t i = 0; i < matcher->now.partials.count && !is_over_limit(matcher); i++) {
        const struct partial *partial = &matcher->now.partials.items[i];
        if (partial->phase == PHASE_WAITING)
            pass_over(matcher, *partial, make_moves(matcher, partial, number, time_ms), time_ms);
        else if (partial->phase != PHASE_GUARDED || !meets(matcher, rules->absent, partial))
            carry(matcher, *partial, NULL);
    }
    make_moves(matcher, &(struct partial){.first_ms = time_ms}, number, time_ms);

    if (matcher->next.stretches.count > STRETCHES_MAX)
        return error_set(err, LEAT_FULL,
                         "the partial matches of a key hold more than %d separate runs of rows",
                         STRETCHES_MAX);
    if (is_over_limit(matcher))
        return error_set(err, LEAT_FULL,
                         "a key has more than %zu partial matches, which is "
                         "max_partial_matches",
                         rules->max_partials);
    return LEAT_OK;
}
