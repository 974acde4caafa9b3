/* Opening the copies to writers. No broker can say that its producers have stopped, so the source
 * counts as at rest when its logs end where the copies do, and still do after QUIET_MS. */
#include "tools/mirror/state.h"

#include "common/base/error.h"

#include <inttypes.h>

#define QUIET_MS 1000
#define RETRY_PAUSE_MS 100
#define ATTEMPTS 2 /* A last transaction's markers may land after its producer has gone. */

typedef leat_status step(struct copier *copier, leat_error *err);

/* Repeats a step for as long as its error may pass, up to the time that a call is given. */
static leat_status insist(struct copier *copier, step *run, leat_error *err)
{
    int64_t deadline_ms = copier_now_ms(copier) + copier->clients[TARGET]->options.call_timeout_ms;
    while (run(copier, err) != LEAT_OK) {
        if (!err->retriable || copier_now_ms(copier) > deadline_ms)
            return err->status;
        if (!copier_pause(copier, RETRY_PAUSE_MS))
            return client_stopped_error(err);
        LEAT_TRY(copier_find_leaders(copier, err));
    }
    return LEAT_OK;
}

static leat_status check_faults(const struct copier *copier, leat_error *err)
{
    TABLE_EACH (const struct copy, copy, &copier->copies)
        if (copy->fault.status != LEAT_OK)
            return error_copy(err, &copy->fault);
    return LEAT_OK;
}

static leat_status unanswered(const struct copier *copier, leat_error *err)
{
    LEAT_TRY(check_faults(copier, err));
    if (copier->setback.status != LEAT_OK)
        return error_copy(err, &copier->setback);
    error_set(err, LEAT_TIMEOUT, "the brokers' answers leave a partition out, or make no progress");
    err->retriable = true;
    return LEAT_TIMEOUT;
}

/* Leaves them in each strand's `found`. */
static leat_status find_source_ends(struct copier *copier, leat_error *err)
{
    LEAT_TRY(copier_survey(copier, true, err));
    struct strands strands = copier_strands(copier);
    strands_look_up(copier, SOURCE, strands, LEAT_LATEST);
    for (size_t i = 0; i < strands.count; i++)
        if (strands.items[i]->found < 0)
            return unanswered(copier, err);
    return LEAT_OK;
}

/* Whether it has all that can be read of what the source had when the goal was set. */
static bool has_arrived(const struct copier *copier, const struct strand *strand)
{
    return strand->attached && strand->source_end >= 0 && !strand->proof.wanted &&
           strand->position >= MIN(strand->goal, strand->source_end) &&
           (!copier->target->keeps_offsets || strand->target_start >= strand->source_start);
}

static leat_status catch_up(struct copier *copier, leat_error *err)
{
    int64_t patience_ms = copier->clients[TARGET]->options.call_timeout_ms;
    for (int64_t moved_ms = copier_now_ms(copier); !client_is_stopped(copier->clients[TARGET]);) {
        copier_round(copier);
        LEAT_TRY(check_faults(copier, err));
        struct strands strands = copier_strands(copier);
        size_t arrived = 0;
        while (arrived < strands.count && has_arrived(copier, strands.items[arrived]))
            arrived++;
        if (arrived == strands.count)
            return LEAT_OK;
        if (copier->moved)
            moved_ms = copier_now_ms(copier);
        if (copier_now_ms(copier) - moved_ms > patience_ms)
            return unanswered(copier, err);
    }
    return client_stopped_error(err);
}

static leat_status check_at_rest(struct copier *copier, leat_error *err)
{
    struct strands strands = copier_strands(copier);
    for (size_t i = 0; i < strands.count; i++) {
        const struct strand *strand = strands.items[i];
        if (strand->found != strand->goal || strand->source_end < 0)
            return error_set(err, LEAT_BUSY,
                             "%s-%" PRId32 " is still being written at the source; stop its "
                             "producers first",
                             strand->copy->name, strand->index);
        if (strand->position != strand->found)
            return error_set(err, LEAT_BUSY,
                             "%s-%" PRId32 " has a transaction open at the source, from offset "
                             "%" PRId64 "; let it end first",
                             strand->copy->name, strand->index, strand->position);
    }
    return LEAT_OK;
}

/* Asks the target itself, which on Kafka anyone may have written to. */
static leat_status check_target_ends(struct copier *copier, leat_error *err)
{
    struct strands strands = copier_strands(copier);
    strands_look_up(copier, TARGET, strands, LEAT_LATEST);
    for (size_t i = 0; i < strands.count; i++) {
        const struct strand *strand = strands.items[i];
        if (strand->found < strand->target_end)
            return unanswered(copier, err);
        if (strand->found > strand->target_end)
            return error_set(err, LEAT_BUSY, "%s-%" PRId32 " is being written at the target",
                             strand->copy->name, strand->index);
    }
    return LEAT_OK;
}

static leat_status copy_groups(struct copier *copier, leat_error *err)
{
    return copier_copy_groups(copier, true, err);
}

/* LEAT_BUSY if the source is not at rest. */
static leat_status confirm(struct copier *copier, leat_error *err)
{
    LEAT_TRY(insist(copier, find_source_ends, err));
    int64_t quiet_ms = copier_now_ms(copier) + QUIET_MS;
    struct strands strands = copier_strands(copier);
    for (size_t i = 0; i < strands.count; i++) {
        strands.items[i]->goal = strands.items[i]->found;
        strands.items[i]->source_end = -1;
    }
    LEAT_TRY(catch_up(copier, err));
    if (!copier_pause(copier, quiet_ms - copier_now_ms(copier)))
        return client_stopped_error(err);
    LEAT_TRY(insist(copier, copy_groups, err));
    LEAT_TRY(insist(copier, find_source_ends, err));
    LEAT_TRY(check_at_rest(copier, err));
    return insist(copier, check_target_ends, err);
}

static leat_status lift_bar(struct copier *copier, struct copy *copy, leat_error *err)
{
    struct claim claim = copy->claim;
    claim.promoted = true;
    return copier->target->write_claim(copier, copy, &claim, err);
}

/* A copy in Kafka gets its last settings before, in case of a kill, and again after, since a copier
 * that is still following changes them back. */
static leat_status lift_bars(struct copier *copier, leat_error *err)
{
    TABLE_EACH (struct copy, copy, &copier->copies) {
        if (!copy->active)
            continue;
        LEAT_TRY(copier->target->read_claim(copier, copy, err));
        if (!copier->target->keeps_offsets)
            LEAT_TRY(copy_settings(copier, copy, true, err));
        if (!copy->claim.promoted)
            LEAT_TRY(lift_bar(copier, copy, err));
        if (!copier->target->keeps_offsets)
            LEAT_TRY(copy_settings(copier, copy, true, err));
        copy->active = false;
        copier_note(copier, "promoted %s", copy->name);
    }
    return LEAT_OK;
}

/* No survey finds the copy of a topic that was deleted at the source. */
static leat_status warn_of_orphans(struct copier *copier, leat_error *err)
{
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(copier->clients[TARGET], copier->options.topics, &topics, err));
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < topics->count && status == LEAT_OK; i++) {
        struct copy copy = {.name = (char *)topics->items[i]->name};
        if (table_get(&copier->copies, leat_str(copy.name)) != NULL)
            continue;
        status = copier->target->read_claim(copier, &copy, err);
        if (status == LEAT_NOT_FOUND)
            status = LEAT_OK;
        else if (status == LEAT_OK && !copy.claim.promoted &&
                 claim_is_of_source(copier, &copy.claim))
            copier_note_once(copier,
                             "warning: topic '%s' is no longer at the source, so its copy takes no "
                             "writes; delete it, or keep it with " BY_FORCE,
                             copy.name, copy.name);
    }
    leat_free(topics);
    return status;
}

leat_status copier_promote(struct copier *copier, leat_error *err)
{
    LEAT_TRY(copier_begin(copier, err));
    if (copier->target->keeps_offsets)
        LEAT_TRY(insist(copier, warn_of_orphans, err));
    if (copier->copies.count == 0)
        return error_set(err, LEAT_NOT_FOUND, "the source has no topic to promote a copy of");
    TABLE_EACH (const struct copy, copy, &copier->copies)
        if (copy->claim.promoted)
            copier_note(copier, "%s was promoted before", copy->name);
    if (copier_strands(copier).count == 0)
        return LEAT_OK;
    leat_status status = LEAT_BUSY;
    for (int attempt = 0; attempt < ATTEMPTS && status == LEAT_BUSY; attempt++)
        status = confirm(copier, err);
    if (status != LEAT_OK)
        return error_wrap(err, "nothing was promoted");
    copier->options.on_progress(copier->options.context, &copier->progress);
    copier_note(copier, "the lag is zero, and the source is at rest");
    return insist(copier, lift_bars, err);
}

static leat_status force_all(struct copier *copier, const leat_topics *topics, leat_error *err)
{
    struct copy *copies = ARENA_NEW(&copier->round, struct copy, topics->count);
    size_t count = 0;
    for (size_t i = 0; i < topics->count; i++) {
        struct copy *copy = &copies[count];
        copy->name = (char *)topics->items[i]->name;
        LEAT_TRY(copier->target->read_claim(copier, copy, err));
        if (copy->claim.source[0] != '\0')
            count++;
        else if (copier_names(copier, copy->name))
            return error_set(err, LEAT_INVALID, "topic '%s' is not a mirror", copy->name);
    }
    if (count == 0)
        return error_set(err, LEAT_NOT_FOUND, "the target has no mirror to promote");
    for (struct copy *copy = copies; copy < copies + count; copy++) {
        if (copy->claim.promoted) {
            copier_note(copier, "%s was promoted before", copy->name);
            continue;
        }
        LEAT_TRY(lift_bar(copier, copy, err));
        copier_note(copier, "promoted %s by force: it lacks whatever was not yet copied",
                    copy->name);
    }
    return LEAT_OK;
}

leat_status copier_force(struct copier *copier, leat_error *err)
{
    LEAT_TRY(copier_meet_target(copier, err));
    if (!copier->target->keeps_offsets)
        return error_set(err, LEAT_UNSUPPORTED,
                         "the target is not Leat, and bars no writer: stop the mirror, and use the "
                         "copies as they are");
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(copier->clients[TARGET], copier->options.topics, &topics, err));
    leat_status status = force_all(copier, topics, err);
    leat_free(topics);
    return status;
}
