#include "client/stream/job/trimmer.h"

#include "client/stream/job/shelf.h"

#include <inttypes.h>

#define LONGEST_REST_MS 10000
#define SHORTEST_REST_MS 100
#define ROUNDS_FOR_THE_SHUFFLE_ALONE 6
#define STRIDES_IN_THE_LOG 8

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

static uint64_t bytes_before(const struct manifest *manifest)
{
    return chain_start(&manifest->chains[CHAIN_OWN]).position +
           chain_start(&manifest->chains[CHAIN_KEYED]).position;
}

void trimmer_note_manifest(struct trimmer *trimmer, const struct manifest *manifest)
{
    find_needs(manifest, trimmer->latest);
    trimmer->latest_bytes = bytes_before(manifest);
    trimmer->has_manifest = true;
}

/* If the manifest that was found would keep too much, the search goes on from further up the log.
 */
static bool pass_over_costly(struct trimmer *trimmer)
{
    const leat_job *job = trimmer->posting->job;
    int64_t offset = trimmer->book.manifest_offset;
    if (offset == LEAT_NO_OFFSET ||
        trimmer->latest_bytes <= bytes_before(&trimmer->book.manifest) + (uint64_t)job->keep_bytes)
        return false;
    if (!trimmer->was_over)
        LOG_INFO(trimmer->posting->logger,
                 "job %s: task %" PRIu32 " has more than keep_bytes of older snapshots, so the job "
                 "cannot be reset as far back as keep_ms",
                 job->name, trimmer->task);
    trimmer->was_over = true;
    trimmer->kept_offset =
        offset + 1 + MAX(trimmer->latest[TRIM_LOG] - offset, 0) / STRIDES_IN_THE_LOG;
    logbook_free(&trimmer->book);
    return true;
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
    do
        LEAT_TRY(logbook_read_first(&trimmer->book, trimmer->client, posting->epochs.text,
                                    trimmer->task, trimmer->kept_offset, moment, err));
    while (pass_over_costly(trimmer));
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
    bool has_grown = trimmer->latest_bytes >
                     trimmer->judged_bytes + (uint64_t)trimmer->posting->job->keep_bytes / 4;
    if (has_grown)
        trimmer->next_at_ms = moment->now_ms;
    if (!trimmer->has_manifest || !moment_due(moment, trimmer->next_at_ms))
        return;
    if (trimmer->phase == TRIMMER_RESTING) {
        bool is_thorough = trimmer->rounds++ % ROUNDS_FOR_THE_SHUFFLE_ALONE == 0 ||
                           rest_ms(trimmer) < LONGEST_REST_MS || has_grown;
        if (is_thorough)
            trimmer->judged_bytes = trimmer->latest_bytes;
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
