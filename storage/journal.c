/* The journal's writing side: gathering entries into groups, and the job that syncs them. */
#include "storage/journal.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <stdlib.h>

#define BACKLOG_GROUPS 2
/* Bypassed batches wait in the page cache, not in memory of ours, so more of them may. */
#define BACKLOG_BYPASSED_BYTES ((size_t)64 << 20)

#define PREPARED_BYTES ((size_t)256 << 10)

/* What a group does for one log once it is durable. */
struct mark {
    struct log *log;
    int64_t start;
    int64_t end;
    uint32_t generation;
    struct segment *last_synced; /* Only compared, to list a segment once. */
    bool wakes;
};

struct group {
    struct list link;
    uint64_t number;
    uint8_t *bytes; /* Aligned for direct I/O. */
    size_t size;
    size_t capacity;
    size_t bypassed_bytes;
    VECTOR(struct mark) marks;
    VECTOR(struct segment *) sync_first;
};

enum stage {
    STAGE_TAKE,
    STAGE_SYNC_SEGMENTS,
    STAGE_WRITE,
    STAGE_SYNC,
    STAGE_ANNOUNCE
};

struct journal {
    struct store *store;
    struct fs_file *file;
    uint64_t salt;
    uint64_t ring_bytes;
    atomic_bool behind;

    pthread_mutex_t lock; /* Guards the fields from here to the job. */
    struct list waiting;
    struct list spare;
    size_t waiting_bytes;
    size_t bypassed_bytes;
    uint64_t last_sequence;
    uint64_t last_group;
    uint64_t rested_group; /* `last_group` at the last journal_rest(). */
    uint64_t head;         /* The place after the last synced group. */
    uint64_t tail;         /* The place where a replay would start. */
    uint64_t cut; /* The place that the latest checkpoint, perhaps unfinished, started at. */
    bool running;

    struct job job;
    enum stage stage;
    struct group *current;
    int64_t started_us;
    uint64_t prepared; /* The file has been written up to here, and not just allocated. */
};

static uint8_t *group_extend(struct group *group, size_t more)
{
    if (group->size + more > group->capacity) {
        group->capacity = round_up_to_block(MAX(group->size + more, 2 * group->capacity));
        uint8_t *larger = aligned_alloc(FS_BLOCK_BYTES, group->capacity);
        ASSERT(larger != NULL);
        if (group->size > 0)
            memcpy(larger, group->bytes, group->size);
        free(group->bytes);
        group->bytes = larger;
    }
    group->size += more;
    return group->bytes + group->size - more;
}

static void group_clear(struct group *group)
{
    for (size_t i = 0; i < group->marks.count; i++)
        log_release(group->marks.items[i].log);
    for (size_t i = 0; i < group->sync_first.count; i++)
        segment_release(group->sync_first.items[i]);
    group->size = group->bypassed_bytes = group->marks.count = group->sync_first.count = 0;
}

static void free_groups(struct list *groups)
{
    for (struct list *link; (link = list_pop(groups)) != NULL;) {
        struct group *group = CONTAINER_OF(link, struct group, link);
        group_clear(group);
        free(group->bytes);
        free(group->marks.items);
        free(group->sync_first.items);
        free(group);
    }
}

static struct group *open_group(struct journal *journal)
{
    if (!list_is_empty(&journal->waiting)) {
        struct group *last = CONTAINER_OF(journal->waiting.previous, struct group, link);
        if (last->size < journal_group_bytes(journal->ring_bytes))
            return last;
    }
    struct list *spare = list_pop(&journal->spare);
    struct group *group =
        spare != NULL ? CONTAINER_OF(spare, struct group, link) : NEW(struct group);
    group->number = ++journal->last_group;
    store_u64(group_extend(group, JOURNAL_GROUP_HEADER_BYTES) + 24, journal->last_sequence + 1);
    journal->waiting_bytes += group->size;
    list_push(&journal->waiting, &group->link);
    return group;
}

static size_t put_entry(struct group *group, struct log_id id, const struct journal_entry *entry)
{
    size_t size = JOURNAL_ENTRY_HEADER_BYTES + entry->head.size + entry->tail.size;
    uint8_t *at = group_extend(group, size);
    at[0] = (uint8_t)entry->kind;
    memcpy(at + 1, id.topic.bytes, sizeof id.topic.bytes);
    store_i32(at + 17, id.partition);
    store_i64(at + 21, entry->offset);
    store_u32(at + 29, entry->position);
    store_i64(at + 33, entry->append_ms);
    store_u32(at + 41, (uint32_t)entry->head.size);
    store_u16(at + 45, (uint16_t)entry->tail.size);
    store_u32(at + 47, entry->generation);
    at += JOURNAL_ENTRY_HEADER_BYTES;
    if (entry->head.size > 0)
        memcpy(at, entry->head.data, entry->head.size);
    if (entry->tail.size > 0)
        memcpy(at + entry->head.size, entry->tail.data, entry->tail.size);
    return size;
}

static bool backlog_is_long(const struct journal *journal)
{
    return journal->waiting_bytes > BACKLOG_GROUPS * journal_group_bytes(journal->ring_bytes) ||
           journal->bypassed_bytes > BACKLOG_BYPASSED_BYTES;
}

void journal_add(struct journal *journal, struct log *log, const struct journal_entry *entry,
                 struct segment *sync_first)
{
    pthread_mutex_lock(&journal->lock);
    struct group *group = open_group(journal);
    journal->waiting_bytes += put_entry(group, log->id, entry);
    log->last_sequence = ++journal->last_sequence;
    if (log->marked_group != group->number) {
        log->marked_group = group->number;
        log->mark = (uint32_t)group->marks.count;
        *VECTOR_PUSH(&group->marks) = (struct mark){.log = log_retain(log)};
    }
    struct mark *mark = &group->marks.items[log->mark];
    mark->start = log->start;
    mark->end = log->end;
    mark->generation = log->generation;
    mark->wakes |= entry->kind == JOURNAL_WAKE || entry->kind == JOURNAL_WAKE_UNJOURNALLED;
    if (sync_first != NULL) {
        size_t size = sync_first->size - entry->position;
        group->bypassed_bytes += size;
        journal->bypassed_bytes += size;
        if (mark->last_synced != sync_first)
            *VECTOR_PUSH(&group->sync_first) = mark->last_synced = segment_retain(sync_first);
    }
    if (backlog_is_long(journal))
        journal->behind = true;
    pthread_mutex_unlock(&journal->lock);
}

bool journal_is_behind(struct journal *journal)
{
    return journal->behind;
}

bool journal_has_work(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    bool has_work = journal->current != NULL || !list_is_empty(&journal->waiting);
    pthread_mutex_unlock(&journal->lock);
    return has_work;
}

/* Takes the next group if the ring has room for it, and otherwise stops the job. */
static bool take_group(struct journal *journal)
{
    struct store *store = journal->store;
    pthread_mutex_lock(&journal->lock);
    struct group *group = list_is_empty(&journal->waiting) || store_is_stopped(store)
                              ? NULL
                              : CONTAINER_OF(journal->waiting.next, struct group, link);
    uint64_t used = journal->head - journal->tail;
    bool stalled = group != NULL && used + round_up_to_block(group->size) > journal->ring_bytes;
    bool taken = group != NULL && !stalled;
    bool long_replay = journal->head - journal->cut >= journal->ring_bytes / 4;
    bool caught_up = false;
    if (taken) {
        list_remove(&group->link);
        journal->waiting_bytes -= group->size;
        journal->bypassed_bytes -= group->bypassed_bytes;
        journal->current = group;
        caught_up = !backlog_is_long(journal) && atomic_exchange(&journal->behind, false);
    }
    journal->running = taken;
    pthread_mutex_unlock(&journal->lock);

    store->figures.journal_stalls += stalled;
    if (stalled || long_replay)
        checkpointer_request(store->checkpointer);
    if (caught_up)
        store->options.hooks.unblocked(store->options.hooks.context);
    return taken;
}

static leat_status sync_bypassed(struct segment *segment, leat_error *err)
{
    LEAT_TRY(segment_sync(segment, SEGMENT_DATA, err));
    if (segment->named)
        return LEAT_OK;
    LEAT_TRY(store_sync_folder(segment->store, topic_folder(segment->name.log.topic).text, err));
    LEAT_TRY(store_sync_folder(segment->store, LOGS_FOLDER, err));
    segment->named = true;
    return LEAT_OK;
}

static leat_status sync_segments(struct group *group, leat_error *err)
{
    for (size_t i = 1; i < group->sync_first.count; i++)
        segment_start_sync(group->sync_first.items[i], SEGMENT_DATA);
    for (size_t i = 0; i < group->sync_first.count; i++) {
        struct segment *segment = group->sync_first.items[i];
        leat_status status = sync_bypassed(segment, err);
        if (status != LEAT_OK && !(status == LEAT_NOT_FOUND && segment->removed))
            return status;
    }
    return LEAT_OK;
}

/* The first write to an allocated block changes the file's extents, which a sync must then store
 * too. So in a new file, small groups find their blocks filled with zeros. */
static leat_status prepare_after(struct journal *journal, uint64_t end, size_t size,
                                 leat_error *err)
{
    if (end <= journal->prepared || end >= journal->ring_bytes || size >= PREPARED_BYTES / 8)
        return LEAT_OK;
    size_t ahead = (size_t)MIN(PREPARED_BYTES, journal->ring_bytes - end);
    uint8_t *zeros = aligned_alloc(FS_BLOCK_BYTES, ahead);
    ASSERT(zeros != NULL);
    memset(zeros, 0, ahead);
    leat_status status = fs_write(journal->file, end, bytes_of(zeros, ahead), err);
    free(zeros);
    journal->prepared = end + ahead;
    return status;
}

static leat_status write_group(struct journal *journal, struct group *group, leat_error *err)
{
    size_t size = group->size;
    size_t padding = round_up_to_block(size) - size;
    memset(group_extend(group, padding), 0, padding);
    store_u32(group->bytes + 4, STORE_FORMAT);
    store_u64(group->bytes + 8, journal->salt);
    store_u64(group->bytes + 16, journal->head);
    store_u32(group->bytes + 32, (uint32_t)size);
    store_u32(group->bytes, crc32c(0, group->bytes + 4, size - 4));

    LEAT_TRY(prepare_after(journal, journal->head + group->size, group->size, err));
    uint64_t position = journal->head % journal->ring_bytes;
    size_t first = (size_t)MIN(group->size, journal->ring_bytes - position);
    LEAT_TRY(fs_write(journal->file, position, bytes_of(group->bytes, first), err));
    if (first == group->size)
        return LEAT_OK;
    return fs_write(journal->file, 0, bytes_of(group->bytes + first, group->size - first), err);
}

static void announce(struct journal *journal, struct group *group)
{
    struct store *store = journal->store;
    bool woke = false;
    for (size_t i = 0; i < group->marks.count; i++) {
        const struct mark *mark = &group->marks.items[i];
        struct log *log = mark->log;
        woke |= mark->wakes;
        log_lock(log);
        if (mark->wakes)
            log->wakefulness = LOG_AWAKE;
        /* A mark from before a cut tells of records that may be gone. The cut's own follows. */
        if (!log->deleted && mark->generation == log->generation) {
            woke |= log->cutting;
            log->cutting = false;
            log->durable_end = MAX(log->durable_end, mark->end);
            log_set_durable_start(log, mark->start);
            store->options.hooks.advanced(log);
        }
        log_unlock(log);
    }
    if (woke)
        store->options.hooks.unblocked(store->options.hooks.context);

    size_t size = group->size;
    store->figures.journal_syncs++;
    store->figures.journal_bytes += size;
    store->figures.journal_sync_us += (uint64_t)(clock_now_us(store->clock) - journal->started_us);
    group_clear(group);
    pthread_mutex_lock(&journal->lock);
    journal->head += size;
    journal->current = NULL;
    list_push(&journal->spare, &group->link);
    pthread_mutex_unlock(&journal->lock);
}

static bool step(struct job *job)
{
    struct journal *journal = CONTAINER_OF(job, struct journal, job);
    leat_error err;
    leat_status status = LEAT_OK;
    switch (journal->stage) {
    case STAGE_TAKE:
        if (!take_group(journal))
            return false;
        journal->started_us = clock_now_us(journal->store->clock);
        break;
    case STAGE_SYNC_SEGMENTS:
        status = sync_segments(journal->current, &err);
        break;
    case STAGE_WRITE:
        status = write_group(journal, journal->current, &err);
        break;
    case STAGE_SYNC:
        status = store_sync_file(journal->store, journal->file, &err);
        break;
    case STAGE_ANNOUNCE:
        announce(journal, journal->current);
        break;
    }
    if (status != LEAT_OK) {
        store_fail(journal->store, &err);
        return false; /* It stays `running`, so that nothing starts it again. */
    }
    journal->stage = journal->stage == STAGE_ANNOUNCE ? STAGE_TAKE : journal->stage + 1;
    return true;
}

void journal_commit(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    bool start =
        !journal->running && !list_is_empty(&journal->waiting) && !store_is_stopped(journal->store);
    journal->running |= start;
    pthread_mutex_unlock(&journal->lock);
    if (start)
        workers_submit(journal->store->options.workers, &journal->job);
}

void journal_rest(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    if (journal->last_group == journal->rested_group)
        free_groups(&journal->spare);
    journal->rested_group = journal->last_group;
    pthread_mutex_unlock(&journal->lock);
}

struct journal_cut journal_cut(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->cut = journal->head;
    struct journal_cut cut = {journal->salt, journal->ring_bytes, journal->head,
                              journal->last_sequence};
    pthread_mutex_unlock(&journal->lock);
    return cut;
}

void journal_release(struct journal *journal, struct journal_cut cut)
{
    pthread_mutex_lock(&journal->lock);
    journal->tail = cut.place;
    pthread_mutex_unlock(&journal->lock);
    journal_commit(journal);
}

leat_status journal_open(struct store *store, struct journal **opened, leat_error *err)
{
    struct journal *journal = *opened = NEW(struct journal);
    journal->store = store;
    journal->salt = clock_random(store->clock);
    journal->ring_bytes = store->options.journal_bytes;
    journal->job.step = step;
    pthread_mutex_init(&journal->lock, NULL);
    list_init(&journal->waiting);
    list_init(&journal->spare);
    LEAT_TRY(fs_open(store->fs, JOURNAL_FILE, FS_CREATE | FS_DIRECT, &journal->file, err));
    LEAT_TRY(fs_size(journal->file, &journal->prepared, err));
    if (fs_allocate(journal->file, journal->ring_bytes, err) != LEAT_OK)
        return error_wrap(err, "make room for the journal (log.journal.bytes sets its size)");
    return store_sync_file(store, journal->file, err);
}

leat_status journal_shrink_file(struct journal *journal, leat_error *err)
{
    uint64_t size = 0;
    LEAT_TRY(fs_size(journal->file, &size, err));
    return size > journal->ring_bytes ? fs_truncate(journal->file, journal->ring_bytes, err)
                                      : LEAT_OK;
}

void journal_free(struct journal *journal)
{
    if (journal == NULL)
        return;
    if (journal->current != NULL)
        list_push(&journal->spare, &journal->current->link);
    free_groups(&journal->waiting);
    free_groups(&journal->spare);
    fs_close(journal->file);
    pthread_mutex_destroy(&journal->lock);
    free(journal);
}
