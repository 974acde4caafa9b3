/* What the store tells a partition, and keeps for it. Saved as: version (1), high watermark (8),
 * flags (1), the transactions if it has had any, the first lost offset and the start of the doubt
 * (8 each) if there is one, and then the producers. */
#include "broker/replica/partition_private.h"
#include "broker/replica/repair.h"
#include "broker/replica/replication_private.h"

#include <stdlib.h>

#define SAVED_VERSION 2

enum {
    FLAG_TRANSACTIONS = 1,
    FLAG_DOUBT = 2
};

static void on_save(struct log *log, struct buffer *out)
{
    const struct partition *partition = log_owner(log);
    buffer_u8(out, SAVED_VERSION);
    buffer_i64(out, partition->high_watermark);
    buffer_u8(out, (partition->transactions != NULL ? FLAG_TRANSACTIONS : 0) |
                       (partition->doubt != NULL ? FLAG_DOUBT : 0));
    if (partition->transactions != NULL)
        transactions_save(partition->transactions, out);
    if (partition->doubt != NULL) {
        buffer_i64(out, partition->doubt->first_lost);
        buffer_i64(out, partition->doubt->from);
    }
    producers_save(&partition->producers, out);
}

static void on_restore(struct log *log, struct reader *in)
{
    struct partition *partition = log_owner(log);
    if (reader_u8(in, "partition state") != SAVED_VERSION)
        reader_fail(in, "version of partition state");
    partition->high_watermark = reader_i64(in, "high watermark");
    uint8_t flags = reader_u8(in, "partition flags");
    if ((flags & FLAG_TRANSACTIONS) != 0) {
        partition->transactions = NEW(struct transactions);
        transactions_restore(partition->transactions, in);
    }
    if ((flags & FLAG_DOUBT) != 0) {
        int64_t first_lost = reader_i64(in, "first lost offset");
        partition_start_doubt(partition, first_lost, reader_i64(in, "start of doubt"));
    }
    producers_restore(&partition->producers, in);
}

static void on_replay(struct log *log, const uint8_t *batch, const struct batch_header *header,
                      int64_t append_ms)
{
    partition_note_batch(log_owner(log), batch, header, append_ms);
}

static void on_lost(struct log *log, int64_t from)
{
    struct partition *partition = log_owner(log);
    int64_t oldest_open = from;
    if (partition->transactions != NULL)
        oldest_open = transactions_last_stable(partition->transactions, from);
    partition_start_doubt(partition, from, oldest_open);
}

static void on_advanced(struct log *log)
{
    partition_advance(log_owner(log));
}

/* A cut goes below the watermark only after an unclean election, or for a fresh copy. */
static void on_truncated(struct log *log, int64_t end, bool wholly)
{
    struct partition *partition = log_owner(log);
    partition->high_watermark = wholly ? end : MIN(partition->high_watermark, end);
    producers_truncate(&partition->producers, end, wholly);
    if (partition->doubt != NULL && (wholly || end <= partition->doubt->first_lost))
        partition_end_doubt(partition);
    else if (partition->doubt != NULL)
        partition->doubt->changes++;
    if (partition->transactions == NULL)
        return;
    transactions_truncate(partition->transactions, wholly ? 0 : end);
    producers_agree_with(&partition->producers, partition->transactions);
}

static void on_damaged(void *context, struct log *log, int64_t from, int64_t to)
{
    (void)context;
    struct partition *partition = log_owner(log);
    log_lock(log);
    if (partition->assignment.replica_count > 1)
        repairer_report(partition->replication->repairer, partition, from, to);
    log_unlock(log);
}

static void on_release(struct log *log)
{
    struct partition *partition = log_owner(log);
    producers_free(&partition->producers);
    if (partition->transactions != NULL)
        transactions_free(partition->transactions);
    free(partition->transactions);
    partition_end_doubt(partition);
}

struct store_hooks partition_store_hooks(void)
{
    return (struct store_hooks){.owner_bytes = sizeof(struct partition),
                                .save = on_save,
                                .restore = on_restore,
                                .replay = on_replay,
                                .lost = on_lost,
                                .advanced = on_advanced,
                                .release = on_release,
                                .truncated = on_truncated,
                                .damaged = on_damaged};
}
