#include "storage/past.h"

#include "storage/store_private.h"

#include <stdlib.h>

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct uuid));
}

void past_tidy(struct past *past)
{
    struct uuid *topics = past->unsynced_topics.items;
    if (past->unsynced_topics.count == 0)
        return;
    qsort(topics, past->unsynced_topics.count, sizeof *topics, compare_ids);
    size_t kept = 1;
    for (size_t i = 1; i < past->unsynced_topics.count; i++)
        if (!uuid_equal(topics[i], topics[kept - 1]))
            topics[kept++] = topics[i];
    past->unsynced_topics.count = kept;
}

bool past_has_unsynced(const struct past *past, struct uuid topic)
{
    return past->unsynced_topics.count > 0 &&
           bsearch(&topic, past->unsynced_topics.items, past->unsynced_topics.count, sizeof topic,
                   compare_ids) != NULL;
}

struct store_past store_past(struct store *store)
{
    const struct past *past = &store->past;
    pthread_mutex_lock(&store->lock);
    struct store_past shown = {past->crashed, past->damaged, past->unsynced_topics.items,
                               past->unsynced_topics.count};
    pthread_mutex_unlock(&store->lock);
    return shown;
}

void store_forget_past(struct store *store)
{
    struct past *past = &store->past;
    pthread_mutex_lock(&store->lock);
    /* Whether this run ends in a crash will be known without a checkpoint to say so. */
    bool worth_saving = past->damaged || past->unsynced_topics.count > 0;
    past->crashed = past->damaged = false;
    past->unsynced_topics.count = 0; /* The items stay, for a checkpoint that is reading them. */
    pthread_mutex_unlock(&store->lock);
    if (worth_saving)
        checkpointer_request(store->checkpointer);
}
