#include "client/stream/job/crew_private.h"

#include <inttypes.h>

/* With the lock. */
static struct orders orders_for(const struct crew *crew, uint32_t task)
{
    const struct ledger *ledger = &crew->ledger;
    const struct slot *slot = &crew->slots[task];
    bool head_start = crew->head_start && slot->favoured;
    struct orders orders = {.granted = slot->granted || head_start,
                            .head_start = head_start,
                            .holding = crew->stop != STOP_NONE,
                            .releasing = slot->order == SLOT_RELEASE,
                            .ledger_offset = ledger->next_offset};
    orders.superseded = crew->posting.definition != &ledger_current(ledger)->definition;
    if (!orders.superseded) {
        orders.cutting = ledger->cutting;
        orders.cuts_to_stop = ledger->cut.kind == CUT_STOP;
        orders.halted = ledger->halted;
        orders.cut = ledger->cut.id;
        orders.rounds = ledger->rounds[task];
        orders.least_rounds = ledger->least_rounds;
        orders.finished = ledger->finished[task];
    }
    return orders;
}

/* LEAT_AGAIN while the worker keeps the slot. */
static leat_status run_stint(struct crew *crew, uint32_t task, const struct orders *orders,
                             struct moment *moment, leat_error *err)
{
    struct slot *slot = &crew->slots[task];
    struct bell bell = crew->bells[slot->worker + 1];
    if (slot->stint == NULL)
        slot->stint = stint_new(&crew->posting, task, NULL, bell);
    leat_status status = stint_step(slot->stint, orders, moment, err);
    if (status == LEAT_CORRUPT && scanner_doubts(&slot->doubted, err))
        status = LEAT_FENCED;
    if (status != LEAT_FENCED || orders->releasing)
        return status == LEAT_FENCED ? LEAT_OK : status;
    LOG_WARNING(&crew->pipeline->logger,
                "job %s: task %" PRIu32 " has lost its transaction, and goes back to its last "
                "commit: %s",
                crew->job.name, task, err->message);
    struct stint *lost = slot->stint;
    slot->stint = stint_new(&crew->posting, task, lost, bell);
    stint_free(lost);
    return moment_yield(moment);
}

/* With the lock, which it releases. */
static void work_on(struct crew *crew, uint32_t task, struct moment *moment)
{
    struct slot *slot = &crew->slots[task];
    struct orders orders = orders_for(crew, task);
    bool drops = slot->order == SLOT_DROP;
    bool is_last = crew->ending || crew->stop != STOP_NONE;
    pthread_mutex_unlock(&crew->lock);

    leat_error error = {0};
    leat_status status = drops ? LEAT_OK : run_stint(crew, task, &orders, moment, &error);
    bool is_live = status == LEAT_AGAIN && stint_is_live(slot->stint);
    if (status != LEAT_AGAIN) {
        if (slot->stint != NULL && (is_last || status != LEAT_OK))
            stint_keep_counts(slot->stint);
        stint_free(slot->stint);
        slot->stint = NULL;
    }

    pthread_mutex_lock(&crew->lock);
    if (status != LEAT_AGAIN || is_live != slot->live)
        crew->bells[0].ring(crew->bells[0].context);
    slot->live = is_live;
    slot->occupied = status == LEAT_AGAIN;
    if (status != LEAT_OK && status != LEAT_AGAIN) {
        slot->failure = NEW(leat_error);
        *slot->failure = error;
    }
}

size_t crew_work(struct crew *crew, size_t worker, struct moment *moment, int *fds)
{
    size_t fd_count = 0;
    pthread_mutex_lock(&crew->lock);
    for (uint32_t task = 0; task < crew->slot_count && !crew->site->frozen; task++) {
        const struct slot *slot = &crew->slots[task];
        if (!slot->occupied || slot->worker != worker)
            continue;
        /* The task before may have taken long. */
        moment->now_ms = clock_now_ms(crew->site->clock);
        moment->wall_ms = clock_wall_ms(crew->site->clock);
        work_on(crew, task, moment);
        if (slot->stint != NULL)
            fd_count += stint_fds(slot->stint, moment, fds + fd_count, WORKER_FDS_MAX - fd_count);
    }
    pthread_mutex_unlock(&crew->lock);
    return fd_count;
}
