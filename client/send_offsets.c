/* The one call that joins a consumer to a producer. */
#include "client/consumer/progress.h"
#include "client/producer/transaction.h"
#include "common/base/error.h"

leat_status leat_send_offsets(leat_client *client, leat_consumer *consumer,
                              const leat_offset *offsets, size_t count, leat_error *err)
{
    /* First, because the consumer takes it that what it gives has been sent. */
    LEAT_TRY(transaction_check_client(client, err));
    leat_error error;
    struct progress *progress = NULL;
    leat_status taken = progress_take(consumer, offsets, count, &progress, &error);
    if (taken == LEAT_INVALID)
        return error_copy(err, &error);
    return transaction_add_offsets_take(client, progress, &error, err);
}
