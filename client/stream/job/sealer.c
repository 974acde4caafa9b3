#include "client/stream/job/sealer.h"

#include "client/stream/job/exchange.h"
#include "client/stream/job/logbook.h"

#include <stdlib.h>

struct sealer {
    const struct posting *posting;
    struct bell bell;
    int64_t *offsets;
    struct shuffle_place *places;
    uint32_t surveyed;
    uint32_t unstarted;
    uint32_t checked;
    bool unclean;
    leat_error doubted;

    struct courier courier; /* With the id of the task being surveyed, or of the last. */
    bool fenced;
    struct logbook book;
    struct inquiry inquiry;
    struct parcel_reader parcels;
};

struct sealer *sealer_new(const struct posting *posting, struct bell bell)
{
    struct sealer *sealer = NEW(struct sealer);
    sealer->posting = posting;
    sealer->bell = bell;
    sealer->offsets = mem_zalloc(posting->definition->task_count, sizeof *sealer->offsets);
    sealer->places = mem_zalloc(posting->definition->task_count, sizeof *sealer->places);
    return sealer;
}

static void hang_up(struct sealer *sealer)
{
    logbook_free(&sealer->book);
    inquiry_end(&sealer->inquiry);
    parcel_reader_close(&sealer->parcels);
    courier_close(&sealer->courier);
}

void sealer_free(struct sealer *sealer)
{
    if (sealer == NULL)
        return;
    hang_up(sealer);
    free(sealer->offsets);
    free(sealer->places);
    free(sealer);
}

static leat_status fence_task(struct sealer *sealer, leat_error *err)
{
    const struct posting *posting = sealer->posting;
    const leat_job *job = posting->job;
    if (sealer->courier.client == NULL)
        LEAT_TRY(courier_open(&sealer->courier, posting->site, job->brokers, job->client,
                              task_transactional_id(job->name, sealer->surveyed).text, 0,
                              sealer->bell, err));
    leat_status status = leat_begin_transaction(sealer->courier.client, 0, err);
    return status == LEAT_TIMEOUT ? LEAT_AGAIN : status;
}

static leat_status survey_task(struct sealer *sealer, struct moment *moment, leat_error *err)
{
    struct logbook *book = &sealer->book;
    if (!sealer->fenced)
        LEAT_TRY(fence_task(sealer, err));
    sealer->fenced = true;
    LEAT_TRY(logbook_read_last(book, sealer->courier.client, sealer->posting->epochs.text,
                               sealer->surveyed, true, moment, err));
    for (size_t i = 0; i < book->entries.count; i++) {
        struct epoch_entry entry;
        LEAT_TRY(epoch_entry_decode(book->entries.items[i], &entry, err));
        sealer->unclean |= entry.events.size > 0; /* A timer alone may have reached a sink. */
    }
    sealer->unstarted += book->manifest_offset == LEAT_NO_OFFSET;
    sealer->offsets[sealer->surveyed] = book->manifest_offset;
    sealer->places[sealer->surveyed] = book->manifest.shuffle;
    sealer->fenced = false;
    logbook_free(book);
    if (++sealer->surveyed < sealer->posting->definition->task_count)
        courier_close(&sealer->courier);
    return LEAT_OK;
}

static leat_status check_shuffle(struct sealer *sealer, struct moment *moment, leat_error *err)
{
    const char *topic = sealer->posting->shuffle.text;
    leat_client *client = sealer->courier.client;
    if (sealer->parcels.scanner.consumer == NULL) {
        struct question question = question_of_end(topic, (int32_t)sealer->checked);
        LEAT_TRY(inquire(&sealer->inquiry, client, &question, moment, err));
        LEAT_TRY(parcel_reader_open(&sealer->parcels, client, topic, sealer->checked,
                                    sealer->places[sealer->checked], err));
    }
    leat_bytes parcel;
    leat_status status = parcel_reader_next(&sealer->parcels, sealer->inquiry.offset, &parcel, err);
    LEAT_TRY(status == LEAT_END ? LEAT_OK : status);
    sealer->unclean |= status == LEAT_OK;
    sealer->checked++;
    parcel_reader_close(&sealer->parcels);
    return LEAT_OK;
}

static leat_status examine(struct sealer *sealer, struct moment *moment, struct seal *seal,
                           leat_error *err)
{
    uint32_t count = sealer->posting->definition->task_count;
    while (!sealer->unclean && sealer->surveyed < count)
        LEAT_TRY(survey_task(sealer, moment, err));
    sealer->unclean |= sealer->unstarted > 0 && sealer->unstarted < count;
    while (!sealer->unclean && posting_shuffles(sealer->posting) && sealer->checked < count)
        LEAT_TRY(check_shuffle(sealer, moment, err));
    seal->kind = sealer->unclean         ? SEAL_UNCLEAN
                 : sealer->unstarted > 0 ? SEAL_UNSTARTED
                                         : SEAL_CLEAN;
    seal->offsets = sealer->offsets;
    return LEAT_OK;
}

leat_status sealer_step(struct sealer *sealer, struct moment *moment, struct seal *seal,
                        leat_error *err)
{
    leat_status status = examine(sealer, moment, seal, err);
    if (status != LEAT_CORRUPT || !scanner_doubts(&sealer->doubted, err))
        return status;
    hang_up(sealer);
    sealer->surveyed = sealer->unstarted = sealer->checked = 0;
    sealer->fenced = false;
    return moment_yield(moment);
}
