/* Waiting for this node's state to catch up. */
#include "broker/quorum/quorum_private.h"

#define UNKNOWN_INDEX INT64_MAX

void quorum_await_index(struct quorum *quorum, struct quorum_wait *wait, int64_t index,
                        int64_t timeout_ms)
{
    wait->index = index;
    wait->round = 0;
    wait->deadline_us = quorum_now_us(quorum) + MIN(MAX(timeout_ms, 0), INT32_MAX) * 1000;
    list_push(&quorum->waits, &wait->link);
    quorum_wake(quorum);
}

void quorum_await_latest(struct quorum *quorum, struct quorum_wait *wait, int64_t timeout_ms)
{
    quorum_await_index(quorum, wait, UNKNOWN_INDEX, timeout_ms);
    wait->round = (uint64_t)raft_read(quorum_event(quorum));
}

int64_t waits_settle(struct quorum *quorum)
{
    int64_t now_us = quorum_now_us(quorum);
    int64_t next_us = INT64_MAX;
    struct list over;
    list_init(&over);
    LIST_EACH (link, &quorum->waits) {
        struct quorum_wait *wait = CONTAINER_OF(link, struct quorum_wait, link);
        if (wait->round != 0 && (int64_t)wait->round <= quorum->state->read_ticket) {
            wait->index = quorum->state->read_index;
            wait->round = 0;
        }
        if (wait->index <= quorum->applied_index || wait->deadline_us <= now_us) {
            list_remove(link);
            list_push(&over, link);
        } else {
            next_us = MIN(next_us, wait->deadline_us);
        }
    }
    for (struct list *link; (link = list_pop(&over)) != NULL;) {
        struct quorum_wait *wait = CONTAINER_OF(link, struct quorum_wait, link);
        wait->done(wait, wait->index <= quorum->applied_index);
    }
    return next_us;
}
