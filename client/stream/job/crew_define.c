/* How a process that starts makes the job its own: it defines it, resumes it, has it rescaled, or
 * puts an edited pipeline in its place. Nothing is written until the pipeline is known to fit. */
#include "client/stream/job/crew_private.h"

#include "client/stream/job/chunk.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define SNAPSHOT_FETCH_BYTES ((int64_t)1 << 20)
/* For processes of the earlier pipeline, if any are alive, to drain it. */
#define UNCLEAN_PATIENCE_MS 2000

/* G2: one more than the most shuffles that a row can pass through. */
static uint32_t count_rounds(const leat_pipeline *pipeline, uint32_t parallelism)
{
    uint32_t *depths = mem_zalloc(pipeline->vertices.count + 1, sizeof *depths);
    uint32_t deepest = 0;
    for (size_t i = 0; parallelism > 1 && i < pipeline->vertices.count; i++) {
        const struct vertex *vertex = pipeline->vertices.items[i];
        for (size_t j = 0; j < vertex->inputs.count; j++) {
            const struct edge *edge = vertex->inputs.items[j];
            depths[i] = MAX(depths[i], depths[edge->from->vertex->number] + edge->shuffles);
        }
        deepest = MAX(deepest, depths[i]);
    }
    free(depths);
    return deepest + 1;
}

/* A process that names none goes on at the job's last. */
static uint32_t wanted_parallelism(const struct crew *crew)
{
    if (crew->job.parallelism != 0)
        return (uint32_t)crew->job.parallelism;
    for (size_t i = crew->ledger.generations.count; i-- > 0;) {
        const struct definition *definition = &crew->ledger.generations.items[i]->definition;
        if (!definition_is_vacant(definition))
            return definition->parallelism;
    }
    return 1;
}

static leat_status define(struct crew *crew, uint32_t parallelism, uint64_t seed, struct base base,
                          int64_t after_cut, leat_error *err)
{
    const leat_pipeline *pipeline = crew->pipeline;
    LEAT_TRY(plan_check_versions(pipeline, base.outline, err));
    struct note note = {.kind = NOTE_DEFINE,
                        .definition = {.generation = (uint32_t)crew->ledger.generations.count + 1,
                                       .lineage = clock_random(crew->site->clock),
                                       .seed = seed,
                                       .key_groups = (uint32_t)pipeline->options.key_groups,
                                       .parallelism = parallelism,
                                       .task_count = layout_task_count(pipeline, parallelism),
                                       .rounds = count_rounds(pipeline, parallelism),
                                       .outline = buffer_bytes(&crew->outline),
                                       .base = base,
                                       .after_cut = after_cut}};
    if (note.definition.task_count > TASKS_MAX)
        return error_set(err, LEAT_FULL, "it would have %" PRIu32 " tasks, and the limit is %d",
                         note.definition.task_count, TASKS_MAX);
    leat_status status = crew_note(crew, note, err);
    site_note(crew->site, NO_TASK, STEP_DEFINING);
    return status;
}

static leat_status define_after(struct crew *crew, uint32_t parallelism, const int64_t *offsets,
                                leat_error *err)
{
    const struct definition *current = &ledger_current(&crew->ledger)->definition;
    struct job_name stem = generation_stem(crew->job.name, current->lineage);
    struct base base = {stem.text, current->outline, current->task_count, offsets};
    return define(crew, parallelism, current->seed, offsets == NULL ? current->base : base,
                  crew->ledger.cut.id, err);
}

leat_status crew_carry_on(struct crew *crew, uint32_t parallelism, leat_error *err)
{
    return define_after(crew, parallelism, crew->ledger.cut.offsets, err);
}

static leat_status check_fit(const struct crew *crew, const struct definition *stored,
                             leat_bytes outline, leat_error *err)
{
    int32_t key_groups = crew->pipeline->options.key_groups;
    if (stored->key_groups != (uint32_t)key_groups)
        return error_set(err, LEAT_INVALID,
                         "its state has %" PRIu32 " key groups, which is fixed for its life, and "
                         "the pipeline has %" PRId32,
                         stored->key_groups, key_groups);
    return plan_check_outline(crew->pipeline, outline, crew->job.drop_state, err);
}

static leat_status read_snapshot(struct crew *crew, struct arena *arena, struct note *note,
                                 leat_error *err)
{
    leat_client *client = crew->courier.client;
    const char *topic = crew->snapshot.topic.text;
    if (crew->snapshot.consumer == NULL) {
        crew->snapshot.topic =
            stem_topic(snapshot_stem(crew->job.from_snapshot).text, TOPIC_CONTROL);
        struct question question = question_of_end(topic, 0);
        LEAT_TRY(inquire(&crew->inquiry, client, &question, crew->moment, err));
        LEAT_TRY(scanner_seek(&crew->snapshot, client, topic, 0, 0, SNAPSHOT_FETCH_BYTES, err));
    }
    const leat_record *record;
    LEAT_TRY(scanner_next(&crew->snapshot, crew->inquiry.offset, &record, err));
    leat_status status = note_decode(record->value, arena, note, err);
    scanner_close(&crew->snapshot);
    LEAT_TRY(status);
    return check_fit(crew, &note->definition, note->definition.base.outline, err);
}

static leat_status define_first(struct crew *crew, leat_error *err)
{
    const leat_job *job = &crew->job;
    uint32_t parallelism = wanted_parallelism(crew);
    if (job->from_snapshot == NULL)
        return define(crew, parallelism, clock_random(crew->site->clock), (struct base){0}, NO_CUT,
                      err);
    struct arena arena = {0};
    struct note note = {0};
    leat_status status = read_snapshot(crew, &arena, &note, err);
    if (status == LEAT_OK)
        status = define(crew, parallelism, note.definition.seed, note.definition.base, NO_CUT, err);
    else if (status == LEAT_END || status == LEAT_NOT_FOUND)
        status =
            error_set(err, LEAT_NOT_FOUND, "there is no snapshot named %s", job->from_snapshot);
    else if (status != LEAT_AGAIN)
        error_wrap(err, "start from snapshot %s", job->from_snapshot);
    arena_free(&arena);
    return status;
}

leat_status crew_post(struct crew *crew, leat_error *err)
{
    struct posting *posting = &crew->posting;
    const struct definition *definition = &ledger_current(&crew->ledger)->definition;
    if (posting->definition == NULL) {
        struct job_name stem = generation_stem(crew->job.name, definition->lineage);
        pthread_mutex_lock(&crew->lock);
        *posting = (struct posting){.site = crew->site,
                                    .pipeline = crew->pipeline,
                                    .logger = &crew->pipeline->logger,
                                    .job = &crew->job,
                                    .definition = definition,
                                    .stem = stem,
                                    .control = crew->control,
                                    .epochs = stem_topic(stem.text, TOPIC_EPOCHS),
                                    .state = stem_topic(stem.text, TOPIC_STATE),
                                    .shuffle = stem_topic(stem.text, TOPIC_SHUFFLE)};
        crew->slots = mem_zalloc(definition->task_count, sizeof *crew->slots);
        crew->slot_count = definition->task_count;
        pthread_mutex_unlock(&crew->lock);
    }
    const char *const topics[] = {posting->epochs.text, posting->state.text, posting->shuffle.text};
    size_t topic_count = posting_shuffles(posting) ? 3 : 2;
    /* Kafka's controller answers before its brokers have heard, so each is then looked for. */
    for (; crew->created < 2 * topic_count; crew->created++) {
        const char *topic = topics[crew->created % topic_count];
        uint32_t count = definition->task_count * (topic == posting->state.text ? CHAIN_COUNT : 1);
        struct question question = {INQUIRE_CREATE, topic, .partition_count = (int32_t)count,
                                    .replicas = (int16_t)crew->job.replicas};
        if (crew->created >= topic_count)
            question = question_of_end(topic, 0);
        LEAT_TRY(inquire(&crew->inquiry, crew->courier.client, &question, crew->moment, err));
    }
    return LEAT_OK;
}

void crew_unpost(struct crew *crew)
{
    sealer_free(crew->sealer);
    crew->sealer = NULL;
    inquiry_end(&crew->inquiry);
    crew->created = 0;
    if (crew->posting.member != NULL) {
        leat_consumer_close(crew->former);
        crew->former = crew->posting.member;
    }
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < crew->slot_count; i++)
        free(crew->slots[i].failure);
    free(crew->slots);
    crew->slots = NULL;
    crew->slot_count = 0;
    crew->posting = (struct posting){0};
    pthread_mutex_unlock(&crew->lock);
}

static leat_status resume(struct crew *crew, leat_error *err)
{
    return crew_note(crew, (struct note){.kind = NOTE_RESUME, .cut = crew->ledger.cut.id}, err);
}

static leat_status seal(struct crew *crew, leat_error *err)
{
    const struct ledger *ledger = &crew->ledger;
    if (!ledger->cutting || ledger->cut.kind < CUT_STOP)
        return crew_note(crew, (struct note){.kind = NOTE_CUT, .cut_kind = CUT_STOP}, err);
    if (crew->sealer != NULL && crew->sealed_cut != ledger->cut.id)
        crew_unpost(crew);
    LEAT_TRY(crew_post(crew, err));
    if (crew->sealer == NULL) {
        crew->sealer = sealer_new(&crew->posting, crew->bells[0]);
        crew->sealed_cut = ledger->cut.id;
        crew->unclean_ms = NEVER;
    }
    struct seal seal;
    LEAT_TRY(sealer_step(crew->sealer, crew->moment, &seal, err));
    if (crew->unclean_ms == NEVER) {
        crew->unclean_ms = crew->moment->now_ms;
        site_note(crew->site, NO_TASK, STEP_SEALED);
        return moment_yield(crew->moment);
    }
    if (seal.kind != SEAL_UNCLEAN)
        return define_after(crew, wanted_parallelism(crew),
                            seal.kind == SEAL_CLEAN ? seal.offsets : NULL, err);
    crew->refuses_edit = moment_due(crew->moment, crew->unclean_ms + UNCLEAN_PATIENCE_MS);
    return crew->refuses_edit ? resume(crew, err) : LEAT_AGAIN;
}

static leat_status adopt_edited(struct crew *crew, leat_error *err)
{
    const struct generation *current = ledger_current(&crew->ledger);
    if (current->cuts.count > 0) /* Until then its upgrade may have failed. */
        LEAT_TRY(plan_check_versions(crew->pipeline, current->definition.outline, err));
    if (crew->refuses_edit)
        return error_set(
            err, LEAT_BUSY,
            "the pipeline has been edited, but the job was not stopped cleanly, and "
            "only the earlier pipeline can finish what it began; run that and stop it, "
            "or go back to a snapshot with `leat job reset %s --to latest`",
            crew->job.name);
    return crew->ledger.halted ? crew_carry_on(crew, wanted_parallelism(crew), err)
                               : seal(crew, err);
}

/* G6 */
static bool needs_opening_cut(const struct crew *crew, const struct generation *generation)
{
    const struct definition *definition = &generation->definition;
    return definition->task_count > 1 && generation->cuts.count == 0 && !crew->ledger.cutting &&
           plan_upgrades(crew->pipeline, definition->base.outline);
}

/* G5 */
static leat_status fill_vacancy(struct crew *crew, const struct definition *vacant, leat_error *err)
{
    const struct base *base = &vacant->base;
    LEAT_TRY(check_fit(crew, vacant, base->count > 0 ? base->outline : buffer_bytes(&crew->outline),
                       err));
    return define(crew, wanted_parallelism(crew), vacant->seed, *base, NO_CUT, err);
}

leat_status crew_adopt(struct crew *crew, leat_error *err)
{
    const struct ledger *ledger = &crew->ledger;
    const struct generation *generation = ledger_current(ledger);
    if (generation == NULL)
        return define_first(crew, err);
    const struct definition *current = &generation->definition;
    uint32_t parallelism = wanted_parallelism(crew);
    if (crew->posting.definition != NULL && crew->posting.definition != current)
        crew_unpost(crew);
    if (definition_is_vacant(current))
        return fill_vacancy(crew, current, err);
    LEAT_TRY(check_fit(crew, current, current->outline, err));
    if (!bytes_equal(current->outline, buffer_bytes(&crew->outline)))
        return adopt_edited(crew, err);

    bool is_rescaling = (ledger->cutting || ledger->halted) && ledger->cut.kind == CUT_RESCALE;
    if (ledger->halted && current->parallelism != parallelism)
        return crew_carry_on(crew, parallelism, err);
    if ((ledger->cutting || ledger->halted) && ledger->cut.kind >= CUT_STOP)
        return resume(crew, err);
    if (current->parallelism != parallelism &&
        !(is_rescaling && ledger->cut.parallelism == parallelism))
        return crew_note(
            crew,
            (struct note){.kind = NOTE_CUT, .cut_kind = CUT_RESCALE, .parallelism = parallelism},
            err);
    if (needs_opening_cut(crew, generation))
        return crew_note(crew, (struct note){.kind = NOTE_CUT, .cut_kind = CUT_MARK}, err);
    scanner_close(&crew->snapshot); /* Another process may have defined the job first. */
    inquiry_end(&crew->inquiry);
    crew->adopted = true;
    return LEAT_OK;
}
