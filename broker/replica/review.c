#include "broker/replica/review.h"

#include "broker/replica/message.h"
#include "broker/replica/partition_private.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define STEP_BYTES ((size_t)1 << 20)

struct review {
    struct partition *partition;
    struct doubt doubt; /* As it was at first. */
    int64_t start;      /* The log's, then. */
    int64_t purged_end; /* Likewise. */
    int64_t next;
    struct transactions found;
};

struct review *review_new(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    const struct doubt *doubt = partition->doubt;
    int64_t start = log_bounds(log).start;
    struct review *review = NULL;
    if (doubt != NULL &&
        (doubt->failed_start != start || partition->assignment.replica_count > 1)) {
        review = NEW(struct review);
        *review = (struct review){.partition = partition_retain(partition),
                                  .doubt = *doubt,
                                  .start = start,
                                  .purged_end = log_purged_end(log),
                                  .next = MAX(doubt->from, start)};
    }
    log_unlock(log);
    return review;
}

static void note_batches(struct review *review, leat_bytes batches)
{
    while (batches.size > 0) {
        struct batch_header header;
        const uint8_t *batch = batches_take(&batches, &header);
        if ((header.attributes & BATCH_TRANSACTIONAL) != 0 &&
            !batch_is_decided(&header, review->purged_end))
            transactions_note(&review->found, batch, &header);
        review->next = batch_next_offset(&header);
    }
}

/* With the lock held. */
static void conclude(struct review *review)
{
    struct partition *partition = review->partition;
    if (partition->transactions == NULL && review->found.active)
        partition->transactions = NEW(struct transactions);
    if (partition->transactions != NULL) {
        transactions_correct(partition->transactions, &review->found, review->doubt.from,
                             review->doubt.first_lost);
        producers_agree_with(&partition->producers, partition->transactions);
    }
    partition_end_doubt(partition);
    log_touch(partition_log(partition));
    partition_wake_watches(partition);
}

/* With the lock held, after a read that gave `status`. */
static leat_status judge(struct review *review, leat_status status, leat_error *err)
{
    struct partition *partition = review->partition;
    struct log_bounds bounds = log_bounds(partition_log(partition));
    if (partition->doubt == NULL || partition->doubt->changes != review->doubt.changes ||
        bounds.deleted || status == LEAT_OUT_OF_RANGE)
        return LEAT_AGAIN;
    if (status == LEAT_CORRUPT)
        partition->doubt->failed_start = review->start;
    if (status != LEAT_OK && partition->transactions != NULL)
        return error_wrap(err,
                          "read_committed stops at offset %" PRId64
                          " until the damage is repaired or deleted",
                          MAX(review->doubt.from, bounds.start));
    LEAT_TRY(status);
    transactions_settle(&review->found, partition->high_watermark);
    if (review->next < bounds.end)
        return LEAT_OK;
    conclude(review);
    return LEAT_END;
}

leat_status review_step(struct review *review, leat_error *err)
{
    struct log_read read = {.offset = review->next,
                            .limit = partition_view(review->partition).bounds.end,
                            .max_bytes = STEP_BYTES,
                            .at_least_one = true};
    struct log_batches batches;
    leat_status status = log_read(partition_log(review->partition), &read, &batches, err);
    if (status == LEAT_OK) {
        note_batches(review, batches.bytes);
        if (!batches.more)
            review->next = MAX(review->next, read.limit);
    }
    log_batches_free(&batches);
    struct log *log = partition_lock(review->partition);
    status = judge(review, status, err);
    log_unlock(log);
    return status;
}

void review_free(struct review *review)
{
    if (review == NULL)
        return;
    transactions_free(&review->found);
    partition_release(review->partition);
    free(review);
}
