/* What the process that has the first task does for the whole job. */
#include "client/stream/job/crew_private.h"

#define TOPICS_IN_A_GENERATION 3
#define LONGEST_SLEEP_MS 60000 /* The wall clock may jump. */

static bool has_come(struct crew *crew, int64_t wall_ms)
{
    struct moment *moment = crew->moment;
    if (wall_ms > moment->wall_ms)
        moment_wake(moment, MIN(wall_ms - moment->wall_ms, LONGEST_SLEEP_MS));
    return wall_ms <= moment->wall_ms;
}

/* A generation goes once it has been over for as long as snapshots are kept, and every task of the
 * current one has a snapshot of its own. */
static leat_status sweep(struct crew *crew, leat_error *err)
{
    const struct ledger *ledger = &crew->ledger;
    if (posting_shuffles(&crew->posting) && ledger_current(ledger)->cuts.count == 0)
        return LEAT_OK;
    for (size_t index;
         (index = crew->swept / TOPICS_IN_A_GENERATION) + 1 < ledger->generations.count;
         crew->swept++) {
        const struct generation *old = ledger->generations.items[index];
        const struct generation *next = ledger->generations.items[index + 1];
        if (next->forgotten) /* They go in order, so this one's topics have. */
            continue;
        if (!old->forgotten && !has_come(crew, next->defined_ms + crew->job.keep_ms))
            return LEAT_OK;
        if (!old->forgotten)
            return crew_note(crew,
                             (struct note){.kind = NOTE_FORGET,
                                           .lineage = old->definition.lineage,
                                           .rounds = (uint32_t)ledger->generations.count},
                             err);
        if (crew->sweeping.client == NULL)
            crew->swept_topic =
                stem_topic(generation_stem(crew->job.name, old->definition.lineage).text,
                           (enum job_topic)(TOPIC_EPOCHS + crew->swept % TOPICS_IN_A_GENERATION));
        struct question question = {.kind = INQUIRE_DELETE, .topic = crew->swept_topic.text};
        leat_status status =
            inquire(&crew->sweeping, crew->courier.client, &question, crew->moment, err);
        if (status == LEAT_AGAIN)
            return LEAT_OK;
        if (status != LEAT_OK)
            LOG_WARNING(&crew->pipeline->logger, "job %s: %s", crew->job.name, err->message);
    }
    return LEAT_OK;
}

leat_status crew_keep_up(struct crew *crew, leat_error *err)
{
    const struct generation *current = ledger_current(&crew->ledger);
    int64_t last_ms = MAX(current->defined_ms, crew->ledger.cut.time_ms);
    if (posting_shuffles(&crew->posting) && has_come(crew, last_ms + crew->job.cut_interval_ms))
        return crew_note(crew, (struct note){.kind = NOTE_CUT, .cut_kind = CUT_MARK}, err);
    return sweep(crew, err);
}
