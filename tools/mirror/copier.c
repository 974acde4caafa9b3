/* The rounds, and following. */
#include "tools/mirror/state.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define IDLE_FETCH_MS 100
#define SETBACK_PAUSE_MS 100
#define SETBACK_QUIET_MS 3000 /* Longer than a failover takes. */
#define CHORES_PAUSE_MS 1000
#define CHORES_QUIET_FAILURES 3
#define CHORES_SHARE 5 /* Surveys and groups take no more than one part in so many of the time. */

struct copier *copier_new(const struct copier_options *options)
{
    struct copier *copier = NEW(struct copier);
    copier->options = *options;
    copier->clients[SOURCE] = options->source;
    copier->clients[TARGET] = options->target;
    return copier;
}

void copier_free(struct copier *copier)
{
    if (copier == NULL)
        return;
    TABLE_EACH (struct copy, copy, &copier->copies)
        copy_free(copy);
    TABLE_EACH (char, line, &copier->said)
        free(line);
    TABLE_EACH (char, setting, &copier->refused)
        free(setting);
    table_free(&copier->refused);
    table_free(&copier->copies);
    table_free(&copier->said);
    arena_free(&copier->round);
    compressor_free(&copier->compressor);
    buffer_free(&copier->plain);
    free(copier->source_id);
    free(copier);
}

PRINTF_LIKE(3, 0)
static void note(struct copier *copier, bool once, const char *format, va_list arguments)
{
    struct buffer line = {0};
    buffer_vformat(&line, format, arguments);
    bool is_news = !once || table_get(&copier->said, buffer_bytes(&line)) == NULL;
    if (is_news)
        copier->options.on_note(copier->options.context, (const char *)line.data);
    if (is_news && once)
        table_put(&copier->said, buffer_bytes(&line), line.data);
    else
        buffer_free(&line);
}

void copier_note(struct copier *copier, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(copier, false, format, arguments);
    va_end(arguments);
}

void copier_note_once(struct copier *copier, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(copier, true, format, arguments);
    va_end(arguments);
}

void strand_fail(struct copier *copier, struct strand *strand, enum side side,
                 const leat_error *error)
{
    struct copy *copy = strand->copy;
    bool passes = error->retriable || error->status == LEAT_STOPPED;
    leat_error *kept = passes ? &copier->setback : &copy->fault;
    *kept = *error;
    error_wrap(kept, "%s-%" PRId32 " at the %s", strand->at[side].topic, strand->index,
               side == SOURCE ? "source" : "target");
    if (!passes) {
        copy->broken = true;
        copy->active = false;
    }
}

void strand_refused(struct copier *copier, struct strand *strand, enum side side, int code,
                    leat_bytes message)
{
    leat_error error;
    error_from_broker(&error, code, message);
    /* The leader has yet to hear that this is a mirror, or we that it has been promoted. */
    error.retriable |= code == KAFKA_POLICY_VIOLATION;
    strand_fail(copier, strand, side, &error);
}

int64_t copier_now_ms(const struct copier *copier)
{
    return client_read_clock_ms(copier->clients[TARGET]);
}

bool copier_pause(struct copier *copier, int64_t pause_ms)
{
    leat_client *client = copier->clients[TARGET];
    struct wait wait = wait_begin(client, MAX(pause_ms, 0));
    wait.stops = 0;
    client_lock(client);
    while (client_wait(client, &wait, NULL) == LEAT_OK)
        continue;
    client_unlock(client);
    return !client_is_stopped(client);
}

struct strands copier_strands(struct copier *copier)
{
    struct copy **active = ARENA_NEW(&copier->round, struct copy *, copier->copies.count);
    size_t count = 0, total = 0;
    TABLE_EACH (struct copy, copy, &copier->copies) {
        if (copy->active) {
            active[count++] = copy;
            total += copy->strands.count;
        }
    }
    struct strands all = strands_new(copier, total);
    for (size_t i = 0; i < count; i++) {
        const struct strands *own = &active[(copier->rounds + i) % count]->strands;
        for (size_t j = 0; j < own->count; j++)
            all.items[all.count++] = own->items[(copier->rounds / count + j) % own->count];
    }
    return all;
}

leat_status copier_meet_target(struct copier *copier, leat_error *err)
{
    leat_client *client = copier->clients[TARGET];
    struct wait wait = wait_begin(client, client->options.call_timeout_ms);
    struct call call = {.key = API_MIRROR_RECORDS,
                        .request = &(struct mirror_records_request){0},
                        .arena = &copier->round};
    leat_status status = call_run(client, &call, &wait, err);
    copier->target = status == LEAT_OK ? &leat_target : &kafka_target;
    return status == LEAT_UNSUPPORTED ? LEAT_OK : status;
}

static leat_status meet_source(struct copier *copier, leat_error *err)
{
    leat_cluster *source = NULL, *target = NULL;
    leat_status status = leat_describe_cluster(copier->clients[SOURCE], &source, err);
    if (status == LEAT_OK)
        status = leat_describe_cluster(copier->clients[TARGET], &target, err);
    if (status == LEAT_OK && strcmp(source->id, target->id) == 0)
        status = error_set(err, LEAT_INVALID,
                           "the source and the target are one cluster; -b names the target");
    if (status == LEAT_OK) {
        copier->source_id = mem_strdup(source->id);
        copier->source_brokers = source->broker_count;
    }
    leat_free(source);
    leat_free(target);
    return status;
}

leat_status copier_begin(struct copier *copier, leat_error *err)
{
    LEAT_TRY(meet_source(copier, err));
    LEAT_TRY(copier_meet_target(copier, err));
    int64_t deadline_ms = copier_now_ms(copier) + copier->clients[TARGET]->options.call_timeout_ms;
    while (copier_survey(copier, true, err) != LEAT_OK) {
        if (!err->retriable || copier_now_ms(copier) > deadline_ms)
            return err->status;
        if (!copier_pause(copier, SETBACK_PAUSE_MS))
            return client_stopped_error(err);
    }
    if (!copier->target->keeps_offsets)
        copier_note(copier, "the target is not Leat, so offsets are translated: records get new "
                            "ones, and groups' offsets are changed to match");
    copier->clear_at_ms = copier_now_ms(copier);
    return LEAT_OK;
}

static void report(struct copier *copier, struct strands strands)
{
    struct copier_progress *progress = &copier->progress;
    progress->topics = 0;
    progress->lag = 0;
    TABLE_EACH (const struct copy, copy, &copier->copies)
        progress->topics += copy->active;
    for (size_t i = 0; i < strands.count && progress->lag >= 0; i++) {
        const struct strand *strand = strands.items[i];
        if (!strand->attached || strand->source_end < 0)
            progress->lag = -1;
        else
            progress->lag +=
                MAX(strand->source_end - MAX(strand->position, strand->source_start), 0);
    }
    if (copier->setback.status == LEAT_OK)
        copier->clear_at_ms = copier_now_ms(copier);
    bool is_late = copier_now_ms(copier) - copier->clear_at_ms > SETBACK_QUIET_MS;
    progress->delay = is_late ? copier->setback.message : NULL;
    copier->options.on_progress(copier->options.context, progress);
}

void copier_round(struct copier *copier)
{
    bool idle = !copier->moved && copier->rounds > 0;
    if (copier->setback.status != LEAT_OK) {
        if (idle && !copier_pause(copier, SETBACK_PAUSE_MS))
            return;
        if (copier_find_leaders(copier, &copier->setback) == LEAT_OK)
            copier->setback.status = LEAT_OK;
    }
    arena_reset(&copier->round);
    copier->rounds++;
    copier->moved = false;
    struct strands strands = copier_strands(copier);
    if (strands.count == 0)
        copier_pause(copier, IDLE_FETCH_MS);
    strands_attach(copier, strands);
    copier->target->write(copier, strands_read(copier, strands, idle ? IDLE_FETCH_MS : 0));
    if (!client_is_stopped(copier->clients[TARGET]))
        report(copier, strands);
}

/* Warns of each topic that cannot be copied. Gives LEAT_END when all have been promoted, and a
 * topic's fault when no other is left. */
static leat_status review(struct copier *copier, leat_error *err)
{
    size_t promoted = 0, faulty = 0;
    TABLE_EACH (const struct copy, copy, &copier->copies) {
        promoted += copy->claim.promoted && copy->fault.status == LEAT_OK;
        if (copy->broken || copy->strikes > 1) {
            faulty++;
            *err = copy->fault;
        }
    }
    if (promoted > 0 && promoted == copier->copies.count)
        return LEAT_END;
    bool awaits_topics = copier->options.topics == NULL && promoted == 0;
    if (faulty > 0 && promoted + faulty == copier->copies.count && !awaits_topics)
        return err->status;
    TABLE_EACH (const struct copy, copy, &copier->copies)
        if (copy->broken || copy->strikes > 1)
            copier_note_once(copier, "warning: %s", copy->fault.message);
    return LEAT_OK;
}

static void do_chores(struct copier *copier)
{
    int64_t began_ms = copier_now_ms(copier);
    leat_error error;
    leat_status status = copier_survey(copier, false, &error);
    if (status != LEAT_NETWORK && status != LEAT_STOPPED) {
        leat_error of_groups;
        if (copier_copy_groups(copier, false, &of_groups) != LEAT_OK)
            status = error_copy(&error, &of_groups);
    }
    copier->failed_chores = status == LEAT_OK ? 0 : copier->failed_chores + 1;
    if (copier->failed_chores == CHORES_QUIET_FAILURES && status != LEAT_STOPPED)
        copier_note(copier, "warning: still trying: %s", error.message);
    /* The time spent waiting for a broker that was away is no measure of the work. */
    int64_t now_ms = copier_now_ms(copier), spent_ms = status == LEAT_OK ? now_ms - began_ms : 0;
    copier->chores_due_ms = now_ms + MAX(CHORES_PAUSE_MS, spent_ms * (CHORES_SHARE - 1));
}

leat_status copier_follow(struct copier *copier, leat_error *err)
{
    LEAT_TRY(copier_begin(copier, err));
    leat_status status = review(copier, err);
    if (status == LEAT_END)
        return error_set(err, LEAT_REFUSED,
                         "the copies have been promoted, and take no more from the source");
    copier->chores_due_ms = copier_now_ms(copier) + IDLE_FETCH_MS;
    while (status == LEAT_OK) {
        copier_round(copier);
        if (client_is_stopped(copier->clients[TARGET]))
            return client_stopped_error(err);
        if (copier_now_ms(copier) >= copier->chores_due_ms)
            do_chores(copier);
        status = review(copier, err);
    }
    if (status == LEAT_END)
        copier_note(copier, "every copy has been promoted");
    return status == LEAT_END ? LEAT_OK : status;
}
