/* Tells the controller while this node's disk finishes no sync. Heartbeats go on meanwhile, so
 * nothing else would show it. stalls.c decides what follows. */
#include "broker/cluster/member_private.h"

void disk_watch_look(struct member *member)
{
    struct broker *broker = member->broker;
    struct disk_watch *watch = &member->disk_watch;
    int64_t now_ms = clock_now_ms(broker->clock);
    uint64_t syncs = store_statistics(broker->store).journal_syncs;
    bool stuck = watch->had_work && syncs == watch->syncs;
    watch->had_work = store_awaits_sync(broker->store);
    watch->syncs = syncs;
    if (!stuck) {
        if (watch->hangs)
            LOG_INFO(broker->logger, "the disk is finishing its syncs again");
        watch->hangs = false;
        watch->moved_ms = now_ms;
        return;
    }
    int64_t stuck_ms = now_ms - watch->moved_ms;
    int64_t session_ms = broker->settings->session_ms;
    if (stuck_ms >= session_ms)
        member_tell_controller(member, PEER_DISK_REPORT, &disk_report_schema,
                               &(struct disk_report){stuck_ms});
    if (!watch->hangs && stuck_ms >= HUNG_DISK_SESSIONS * session_ms) {
        watch->hangs = true;
        LOG_WARNING(broker->logger,
                    "the disk of %s hangs: it has finished no sync for %lld ms. If the other nodes "
                    "can write, they take over this one's partitions until it recovers",
                    broker->options.fs->root, (long long)stuck_ms);
    }
}

bool member_disk_hangs(const struct member *member)
{
    return member->disk_watch.hangs;
}
