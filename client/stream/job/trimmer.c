#include "client/stream/job/trimmer.h"

#include "client/stream/job/shelf.h"

#define LONGEST_REST_MS 10000
#define SHORTEST_REST_MS 100
#define ROUNDS_FOR_THE_SHUFFLE_ALONE 6

static int64_t rest_ms(const struct trimmer *trimmer)
{
    return MAX(MIN(trimmer->posting->job->keep_ms / 4, LONGEST_REST_MS), SHORTEST_REST_MS);
}

void trimmer_open(struct trimmer *trimmer, const struct posting *posting, leat_client *client,
                  uint32_t task, const struct moment *moment)
{
    *trimmer = (struct trimmer){.posting = posting, .client = client, .task = task};
    trimmer->next_at_ms = moment->now_ms + rest_ms(trimmer);
}

void trimmer_close(struct trimmer *trimmer)
{
    inquiry_end(&trimmer->inquiry);
    logbook_free(&trimmer->book);
}

static void find_needs(const struct manifest *manifest, int64_t *offsets)
{
    offsets[TRIM_SHUFFLE] = manifest->shuffle.resume_offset;
    offsets[TRIM_LOG] = manifest->log_offset;
    offsets[TRIM_OWN] = chain_start(&manifest->chains[CHAIN_OWN]).offset;
    offsets[TRIM_KEYED] = chain_start(&manifest->chains[CHAIN_KEYED]).offset;
}

void trimmer_note_manifest(struct trimmer *trimmer, const struct manifest *manifest)
{
    find_needs(manifest, trimmer->latest);
    trimmer->has_manifest = true;
}

/* The oldest manifest to keep is the first that is young enough, or else the last of all. */
static leat_status find_oldest_kept(struct trimmer *trimmer, struct moment *moment, leat_error *err)
{
    const struct posting *posting = trimmer->posting;
    if (trimmer->phase == TRIMMER_SEEKING) {
        struct question question = {
            INQUIRE_OFFSET, posting->epochs.text, (int32_t)trimmer->task,
            .where = {LEAT_AT_TIME, moment->wall_ms - posting->job->keep_ms}};
        LEAT_TRY(inquire(&trimmer->inquiry, trimmer->client, &question, moment, err));
        trimmer->kept_offset = trimmer->inquiry.offset;
        trimmer->phase = TRIMMER_READING;
    }
    LEAT_TRY(logbook_read_first(&trimmer->book, trimmer->client, posting->epochs.text,
                                trimmer->task, trimmer->kept_offset, moment, err));
    int64_t oldest[TRIM_TARGET_COUNT];
    find_needs(&trimmer->book.manifest, oldest);
    for (size_t i = TRIM_LOG;
         trimmer->book.manifest_offset != LEAT_NO_OFFSET && i < TRIM_TARGET_COUNT; i++)
        trimmer->wanted[i] = MIN(trimmer->wanted[i], oldest[i]);
    logbook_free(&trimmer->book);
    shelves_sweep(posting->site->fs, posting->stem.text);
    trimmer->phase = TRIMMER_DELETING;
    return LEAT_OK;
}

static leat_status trim(struct trimmer *trimmer, struct moment *moment, leat_error *err)
{
    const struct posting *posting = trimmer->posting;
    const char *const topics[] = {posting->shuffle.text, posting->epochs.text, posting->state.text,
                                  posting->state.text};
    if (trimmer->phase != TRIMMER_DELETING)
        LEAT_TRY(find_oldest_kept(trimmer, moment, err));
    for (; trimmer->target < TRIM_TARGET_COUNT; trimmer->target++) {
        enum trim_target target = trimmer->target;
        if (trimmer->wanted[target] <= trimmer->done[target])
            continue;
        struct question question = {INQUIRE_TRIM, topics[target], (int32_t)trimmer->task,
                                    .where = {LEAT_AT_OFFSET, trimmer->wanted[target]}};
        if (target >= TRIM_OWN)
            question.partition =
                chain_partition(trimmer->task, target == TRIM_OWN ? CHAIN_OWN : CHAIN_KEYED);
        if (trimmer->inquiry.client == NULL)
            site_note(posting->site, trimmer->task, STEP_TRIMMING);
        LEAT_TRY(inquire(&trimmer->inquiry, trimmer->client, &question, moment, err));
        trimmer->done[target] = trimmer->wanted[target];
    }
    return LEAT_OK;
}

void trimmer_step(struct trimmer *trimmer, struct moment *moment)
{
    if (!trimmer->has_manifest || !moment_due(moment, trimmer->next_at_ms))
        return;
    if (trimmer->phase == TRIMMER_RESTING) {
        bool is_thorough = trimmer->rounds++ % ROUNDS_FOR_THE_SHUFFLE_ALONE == 0 ||
                           rest_ms(trimmer) < LONGEST_REST_MS;
        memcpy(trimmer->wanted, is_thorough ? trimmer->latest : trimmer->done,
               sizeof trimmer->wanted);
        trimmer->wanted[TRIM_SHUFFLE] = trimmer->latest[TRIM_SHUFFLE];
        trimmer->phase = is_thorough ? TRIMMER_SEEKING : TRIMMER_DELETING;
        trimmer->target = TRIM_SHUFFLE;
    }
    leat_error error;
    leat_status status = trim(trimmer, moment, &error);
    if (status == LEAT_AGAIN)
        return;
    if (status != LEAT_OK && !trimmer->warned)
        LOG_WARNING(trimmer->posting->logger, "the job's topics are not being trimmed: %s",
                    error.message);
    trimmer->warned = status != LEAT_OK;
    trimmer_close(trimmer);
    trimmer->phase = TRIMMER_RESTING;
    trimmer->next_at_ms = moment->now_ms + rest_ms(trimmer);
    moment_wake(moment, rest_ms(trimmer));
}
