/* A record carries its id in a header, and its key and value follow from the id. */
#include "tests/sim/history.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char key_names[KEY_COUNT] = "abcdefghijklmnop";

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->topic_count; i++) {
        for (size_t j = 0; j < MAX_PARTITIONS; j++) {
            free(history->topics[i].partitions[j].slots.items);
            free(history->topics[i].partitions[j].commits.items);
        }
    }
    free((void *)history->records.items);
    free((void *)history->trades.all.items);
    free(history->trades.copies.items);
    buffer_free(&history->value);
    arena_free(&history->arena);
}

void history_vfail(struct history *history, const char *format, va_list arguments)
{
    if (history->violation.status != LEAT_OK)
        return;
    struct buffer text = {0};
    buffer_vformat(&text, format, arguments);
    error_set(&history->violation, LEAT_INVALID, "%s", (char *)text.data);
    buffer_free(&text);
}

void history_fail(struct history *history, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    history_vfail(history, format, arguments);
    va_end(arguments);
}

struct topic_history *history_add_topic(struct history *history, struct topic_rules rules)
{
    ASSERT(history->topic_count < MAX_TOPICS && rules.partition_count <= MAX_PARTITIONS);
    struct topic_history *topic = &history->topics[history->topic_count];
    snprintf(topic->name, sizeof topic->name, "topic%u", (unsigned)history->topic_count++);
    topic->rules = rules;
    topic->was_unsynced = rules.unsynced;
    for (int32_t i = 0; i < MAX_PARTITIONS; i++)
        topic->partitions[i] = (struct partition_history){.topic = topic, .index = i};
    return topic;
}

static void start_era(struct partition_history *partition)
{
    partition->era++;
    partition->end = 0;
    for (size_t offset = 0; offset < partition->slots.count; offset++) {
        struct slot *slot = &partition->slots.items[offset];
        if (slot->record != NULL && slot->record->forgotten)
            *slot = (struct slot){0};
        if (slot->record != NULL)
            partition->end = (int64_t)offset + 1;
    }
    memset((void *)partition->last_acknowledged, 0, sizeof partition->last_acknowledged);
}

/* A record still on its way may yet land in the next topic of this name. */
void history_topic_deleted(struct history *history, struct topic_history *topic)
{
    topic->state = TOPIC_ABSENT;
    topic->id = (struct uuid){0};
    for (size_t id = 0; id < history->records.count; id++) {
        struct sent *sent = history->records.items[id];
        sent->forgotten |= sent->partition->topic == topic;
        if (sent->partition->topic == topic && sent->state == SENT_ACKNOWLEDGED)
            sent->state = SENT_DELETED;
    }
    for (size_t i = 0; i < MAX_PARTITIONS; i++) {
        struct partition_history *partition = &topic->partitions[i];
        start_era(partition);
        partition->start = partition->promised_start = partition->deletable_below = 0;
        partition->contested = partition->markers_lost = false;
    }
}

void history_set_unsynced(struct history *history, struct topic_history *topic, bool unsynced)
{
    topic->rules.unsynced = unsynced;
    topic->was_unsynced |= unsynced;
    for (size_t id = 0; id < history->records.count && unsynced; id++) {
        struct sent *sent = history->records.items[id];
        sent->fragile |= sent->partition->topic == topic && sent->trade == NULL &&
                         (sent->state != SENT_ACKNOWLEDGED || !sent->sender.idempotent);
    }
}

void history_forget(struct history *history, struct partition_history *partition,
                    enum forgetting what)
{
    bool any = what != FORGET_FRAGILE;
    for (size_t id = 0; id < history->records.count; id++) {
        struct sent *sent = history->records.items[id];
        if (sent->partition == partition && (sent->fragile || what != FORGET_FRAGILE))
            any = sent->forgotten = true;
    }
    if (any)
        start_era(partition);
    if (what != FORGET_FRAGILE)
        partition->start = partition->promised_start = 0;
    partition->markers_lost |= what != FORGET_FRAGILE;
    partition->contested |= what == FORGET_ALL_WHILE_CONTESTED;
}

void history_all_synced(struct history *history)
{
    for (size_t id = 0; id < history->records.count; id++)
        history->records.items[id]->fragile &=
            history->records.items[id]->state != SENT_ACKNOWLEDGED;
}

void history_recovered(struct history *history, bool commits_lost)
{
    for (size_t i = 0; i < history->topic_count; i++) {
        for (size_t j = 0; j < MAX_PARTITIONS; j++) {
            struct partition_history *partition = &history->topics[i].partitions[j];
            if (commits_lost || partition->era > 0)
                partition->doubtful_commits = partition->commits.count;
        }
    }
}

/* Half of the values compress well. */
static leat_bytes value_of(struct history *history, const struct sent *sent)
{
    if (sent->tombstone)
        return leat_str(NULL);
    struct rng rng = {sent->id};
    history->value.size = 0;
    uint8_t *value = buffer_reserve(&history->value, sent->size + 8);
    for (size_t at = 0; at < sent->size; at += 8)
        store_u64(value + at, sent->id % 2 == 0 ? rng_next(&rng) : sent->id);
    return bytes_of(value, sent->size);
}

struct sent *history_send(struct history *history, struct sent draft, leat_record *record,
                          leat_header *header)
{
    struct sent *sent = ARENA_NEW(&history->arena, struct sent, 1);
    *sent = draft;
    sent->id = history->records.count;
    sent->sent_us = history->schedule->now_us;
    if (sent->time_ms == 0)
        sent->time_ms = clock_wall_ms(&history->schedule->clock) -
                        (int64_t)rng_below(&history->schedule->rng, 200);
    sent->fragile = sent->partition->topic->rules.unsynced && sent->trade == NULL;
    sent->forgotten = sent->partition->contested;
    sent->offset = -1;
    sent->earlier_with_key = sent->partition->last_with_key[sent->key];
    sent->partition->last_with_key[sent->key] = sent;
    *VECTOR_PUSH(&history->records) = sent;
    history->pending++;
    *header = (leat_header){leat_str("id"), bytes_of(&sent->id, sizeof sent->id)};
    *record = (leat_record){
        .key = bytes_of(&key_names[sent->key], 1),
        .value = value_of(history, sent),
        .headers = header,
        .header_count = 1,
        .time_ms = sent->time_ms,
        .partition = sent->partition->index,
        .flags = LEAT_SEND_TO_PARTITION | LEAT_SEND_NO_WAIT,
        .token = sent,
    };
    return sent;
}

bool history_trusts(const struct sent *sent)
{
    return !sent->forgotten && sent->partition->topic->state == TOPIC_PRESENT;
}

static struct slot *slot_at(struct partition_history *partition, int64_t offset)
{
    while (partition->slots.count <= (size_t)offset)
        *VECTOR_PUSH(&partition->slots) = (struct slot){0};
    return &partition->slots.items[offset];
}

static void place(struct history *history, struct sent *sent, int64_t offset)
{
    struct partition_history *partition = sent->partition;
    struct slot *slot = slot_at(partition, offset);
    if (slot->record != NULL && slot->record != sent)
        history_fail(history,
                     "H2: offset %" PRId64 " of %s-%d named record %" PRIu64
                     " and now names %" PRIu64,
                     offset, PARTITION_ARG(partition), slot->record->id, sent->id);
    if (sent->sender.idempotent && sent->offset >= 0 && sent->offset != offset)
        history_fail(history, "H3: record %" PRIu64 " is in %s-%d at both %" PRId64 " and %" PRId64,
                     sent->id, PARTITION_ARG(partition), sent->offset, offset);
    *slot = (struct slot){.record = sent};
    sent->offset = offset;
    partition->end = MAX(partition->end, offset + 1);
}

void history_report(struct history *history, struct sent *sent, const leat_delivery *delivery)
{
    struct partition_history *partition = sent->partition;
    ASSERT(sent->state == SENT_PENDING);
    history->pending--;
    if (sent->trade != NULL && delivery->error != NULL)
        trade_see_refusal(history, sent, delivery->error);
    if (delivery->error != NULL && !delivery->maybe_stored) {
        sent->state = SENT_REFUSED;
        if (sent->offset >= 0)
            history_fail(history,
                         "H4: record %" PRIu64 " was read, and then reported as not stored: %s",
                         sent->id, delivery->error->message);
        return;
    }
    sent->state = SENT_UNKNOWN;
    if (delivery->error != NULL || !sent->sender.waits_for_sync || !history_trusts(sent))
        return;
    if (delivery->offset < 0) {
        history_fail(history, "H1: record %" PRIu64 " was acknowledged without an offset",
                     sent->id);
        return;
    }
    sent->state = SENT_ACKNOWLEDGED;
    history->acknowledged++;
    place(history, sent, delivery->offset);
    const struct sent *last = partition->last_acknowledged[sent->sender.seat];
    if (sent->sender.idempotent && last != NULL && last->sender.session == sent->sender.session &&
        (last->id > sent->id || last->offset > sent->offset))
        history_fail(history, "H3: records %" PRIu64 " and %" PRIu64 " changed places in %s-%d",
                     last->id, sent->id, PARTITION_ARG(partition));
    partition->last_acknowledged[sent->sender.seat] = sent;
}

struct sent *history_find(const struct history *history, const leat_record *record)
{
    uint64_t id = UINT64_MAX;
    if (record->header_count == 1 && record->headers[0].value.size == sizeof id)
        memcpy(&id, record->headers[0].value.data, sizeof id);
    return id < history->records.count ? history->records.items[id] : NULL;
}

void history_see_outcome(struct history *history, const struct sent *sent, enum outcome outcome,
                         const char *witness)
{
    if (sent != NULL && sent->trade != NULL && outcome != UNDECIDED && history_trusts(sent))
        trade_settle(history, sent->trade, outcome, witness);
}

/* NULL if it is no record of ours. */
static struct sent *see(struct history *history, struct partition_history *partition,
                        const leat_record *record)
{
    struct sent *sent = history_find(history, record);
    if (sent == NULL || sent->partition != partition || sent->time_ms != record->time_ms ||
        sent->tombstone != (record->value.data == NULL) ||
        !bytes_equal(record->key, bytes_of(&key_names[sent->key], 1)) ||
        !bytes_equal(record->value, value_of(history, sent)) || record->offset < 0 ||
        record->offset > INT32_MAX) {
        history_fail(history, "H6: offset %" PRId64 " of %s-%d holds what nobody sent there",
                     record->offset, PARTITION_ARG(partition));
        return NULL;
    }
    if (sent->state == SENT_REFUSED)
        history_fail(history,
                     "H4: record %" PRIu64 " was reported as not stored, and is at offset %" PRId64
                     " of %s-%d",
                     sent->id, record->offset, PARTITION_ARG(partition));
    if (sent->state == SENT_DELETED)
        history_fail(history, "H5: record %" PRIu64 " went with its topic, and is back in %s-%d",
                     sent->id, PARTITION_ARG(partition));
    if (history_trusts(sent))
        place(history, sent, record->offset);
    return sent;
}

static bool may_have_expired(const struct history *history,
                             const struct partition_history *partition, int64_t offset)
{
    const struct topic_rules *rules = &partition->topic->rules;
    const struct sent *sent =
        (size_t)offset < partition->slots.count ? partition->slots.items[offset].record : NULL;
    if (offset < partition->deletable_below || rules->retention_bytes != 0)
        return true;
    return rules->retention_ms != 0 &&
           (sent == NULL ||
            (history->schedule->now_us - sent->sent_us) / 1000 + 1 + history->max_skew_ms >=
                rules->retention_ms);
}

/* Whether it is known to be no part of a transaction that is open or aborted. */
static bool counts(const struct sent *sent)
{
    return sent->trade == NULL || sent->trade->outcome == COMMITTED;
}

static bool may_count(const struct sent *sent)
{
    const struct trade *trade = sent->trade;
    return sent->state != SENT_REFUSED &&
           (trade == NULL || trade->unpromised || !history_trusts(sent) ||
            (trade->commit_asked && trade->outcome != ABORTED));
}

static bool may_be_replaced(const struct sent *sent, int64_t offset)
{
    if (!sent->partition->topic->rules.compacted)
        return false;
    for (const struct sent *other = sent->partition->last_with_key[sent->key]; other != NULL;
         other = other->earlier_with_key)
        if (may_count(other) && (other->offset < 0 || other->offset > offset ||
                                 !other->sender.idempotent || !history_trusts(other)))
            return true;
    return sent->tombstone;
}

static bool may_be_compacted(const struct sent *sent, int64_t offset)
{
    return may_be_replaced(sent, offset) ||
           (sent->partition->topic->rules.compacted && !counts(sent));
}

void history_see_end(struct history *history, struct partition_history *partition,
                     const struct partition_history *before, int64_t end)
{
    if (before->era != partition->era || before->contested)
        return;
    if (end < before->end)
        history_fail(history, "H2: the end of %s-%d went back from %" PRId64 " to %" PRId64,
                     PARTITION_ARG(partition), before->end, end);
    partition->end = MAX(partition->end, end);
}

/* Retention is each leader's own decision, so the next may start earlier for a while. */
void history_see_start(struct history *history, struct partition_history *partition,
                       const struct partition_history *before, int64_t start)
{
    if (before->era != partition->era || before->contested)
        return;
    if (start < before->promised_start)
        history_fail(history, "H5: the start of %s-%d went back from %" PRId64 " to %" PRId64,
                     PARTITION_ARG(partition), before->promised_start, start);
    for (int64_t offset = partition->start; offset < MIN(start, partition->end); offset++)
        if (!may_have_expired(history, partition, offset))
            history_fail(history,
                         "H1: the start of %s-%d moved past %" PRId64 ", which was to be kept",
                         PARTITION_ARG(partition), offset);
    history->expiries += start > MAX(partition->start, partition->deletable_below);
    partition->start = MAX(partition->start, start);
}

static bool is_superseded(const struct sent *sent)
{
    for (const struct sent *other = sent->partition->last_with_key[sent->key]; other != NULL;
         other = other->earlier_with_key)
        if (history_trusts(other) && may_count(other) && other->offset > sent->offset)
            return true;
    return false;
}

/* A value that is read although its tombstone had gone before this pass began has come back. A
 * repair may mix two stages of compaction, so it is the key's last record that counts. */
static void note_compacted(struct history *history, const struct pass *pass, struct slot *slot)
{
    const struct sent *sent = slot->record;
    if (slot->missing_since_pass < history->first_pass_of_leader) {
        slot->missing_since_pass = pass->number;
        history->compacted_away++;
        history->tombstones_gone += sent->tombstone;
    } else if (sent->tombstone && counts(sent) && pass->saw_key[sent->key] &&
               !is_superseded(sent)) {
        history_fail(history, "H5: a value in %s-%d outlived its tombstone, record %" PRIu64,
                     PARTITION_ARG(sent->partition), sent->id);
    }
}

void history_pass_reach(struct history *history, struct pass *pass, int64_t offset)
{
    struct partition_history *partition = pass->partition;
    for (; pass->next < MIN(offset, (int64_t)partition->slots.count); pass->next++) {
        struct slot *slot = slot_at(partition, pass->next);
        if (slot->record == NULL)
            continue;
        if (may_be_compacted(slot->record, pass->next))
            note_compacted(history, pass, slot);
        else
            history_fail(history,
                         "H1: record %" PRIu64 " is missing from offset %" PRId64 " of %s-%d",
                         slot->record->id, pass->next, PARTITION_ARG(partition));
    }
    pass->next = MAX(pass->next, offset);
}

void history_pass_see(struct history *history, struct pass *pass, const leat_record *record)
{
    if (record->offset < pass->next)
        history_fail(history, "H2: offset %" PRId64 " of %s-%d came out of order", record->offset,
                     PARTITION_ARG(pass->partition));
    history_pass_reach(history, pass, record->offset);
    const struct sent *sent = see(history, pass->partition, record);
    history_see_outcome(history, sent, pass->shows, "a Fetch");
    if (sent != NULL && counts(sent))
        pass->saw_key[sent->key] = true;
    pass->next = record->offset + 1;
}

void history_see_time(struct history *history, const struct partition_history *partition,
                      int64_t end, int64_t time_ms, int64_t offset)
{
    for (int64_t at = partition->start;
         at <= offset && at < MIN(end, (int64_t)partition->slots.count); at++) {
        const struct sent *sent = partition->slots.items[at].record;
        if (sent == NULL || (sent->time_ms >= time_ms) == (at == offset))
            continue;
        if (at == offset ||
            (!may_have_expired(history, partition, at) && !may_be_compacted(sent, at)))
            history_fail(history,
                         "H7: a look-up by time in %s-%d gave offset %" PRId64
                         ", against the time at %" PRId64,
                         PARTITION_ARG(partition), offset, at);
    }
}

/* The record at this offset, if the group must be given it unless it was aborted. */
static const struct sent *due_at(const struct history *history,
                                 const struct partition_history *partition, int64_t offset)
{
    const struct sent *sent = partition->slots.items[offset].record;
    if (sent == NULL || partition->topic->rules.transient || partition->era > 0 ||
        may_have_expired(history, partition, offset) || may_be_replaced(sent, offset))
        return NULL;
    return sent;
}

/* The first offset from the group's place on that it must still be given, or -1. */
static int64_t first_owed(const struct history *history, const struct partition_history *partition)
{
    for (int64_t offset = partition->group_next; offset < (int64_t)partition->slots.count;
         offset++) {
        const struct sent *sent = due_at(history, partition, offset);
        if (sent != NULL && counts(sent))
            return offset;
    }
    return -1;
}

void history_group_see(struct history *history, struct partition_history *partition,
                       const leat_record *record)
{
    history_see_outcome(history, see(history, partition, record), COMMITTED, "a consumer");
    int64_t owed = first_owed(history, partition);
    if (owed >= 0 && owed < record->offset)
        history_fail(history, "H7: the group passed over offset %" PRId64 " of %s-%d", owed,
                     PARTITION_ARG(partition));
    for (int64_t offset = partition->group_next;
         offset < MIN(record->offset, (int64_t)partition->slots.count); offset++)
        history_see_outcome(history, due_at(history, partition, offset), ABORTED,
                            "a consumer that passed over it");
    partition->group_next = MAX(partition->group_next, record->offset + 1);
}

bool history_group_is_done(const struct history *history)
{
    for (size_t i = 0; i < history->topic_count; i++)
        for (size_t j = 0; j < MAX_PARTITIONS; j++)
            if (first_owed(history, &history->topics[i].partitions[j]) >= 0)
                return false;
    return true;
}

void history_see_commit(struct history *history, const struct partition_history *partition,
                        uint64_t asked_step, int64_t number, int64_t offset)
{
    const struct commit *commits = partition->commits.items;
    if (number >= (int64_t)partition->commits.count ||
        (number >= (int64_t)partition->doubtful_commits && commits[number].offset != offset)) {
        history_fail(history, "H6: %s-%d has a commit of %" PRId64 " that nobody made",
                     PARTITION_ARG(partition), offset);
        return;
    }
    /* One that was never answered may have taken effect at any time since. */
    if (number >= 0 && commits[number].acknowledged_step == 0)
        return;
    uint64_t settled_step = number < 0 ? 0 : commits[number].acknowledged_step;
    for (size_t i = partition->doubtful_commits; i < partition->commits.count; i++)
        if (commits[i].started_step > settled_step && commits[i].acknowledged_step != 0 &&
            commits[i].acknowledged_step < asked_step)
            history_fail(history,
                         "H1: the commit of %" PRId64 " to %s-%d was lost, leaving %" PRId64,
                         commits[i].offset, PARTITION_ARG(partition), offset);
}
