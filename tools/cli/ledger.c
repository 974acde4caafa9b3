#include "tools/cli/ledger.h"

#include "common/base/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_LIMIT INT64_MAX

struct account {
    const char *topic;
    int32_t partition;
    int64_t start;    /* Where to begin if the group has no offset. */
    int64_t limit;    /* The first offset not to deliver. */
    int64_t goal;     /* What another member must commit for the partition to count as read. */
    int64_t position; /* While it is ours. */
    bool ours;
    bool finished;
    bool started_over; /* Its log may be a new one, which never reaches the limit. */
    bool uncommitted;
};

static struct account *account_of(struct ledger *ledger, const char *topic, int32_t partition)
{
    char text[300];
    (void)snprintf(text, sizeof text, "%d %s", partition, topic);
    struct account *account = table_get(&ledger->accounts, leat_str(text));
    if (account != NULL)
        return account;

    bool is_open =
        ledger->plan.until == NULL || ledger->plan.until->moves || ledger->limit_is_ahead;
    account = ARENA_NEW(&ledger->arena, struct account, 1);
    account->topic = (const char *)arena_copy(&ledger->arena, leat_str(topic)).data;
    account->partition = partition;
    account->limit = is_open ? NO_LIMIT : 0;
    table_put(&ledger->accounts, arena_copy(&ledger->arena, leat_str(text)), account);
    return account;
}

static leat_status find_everywhere(const struct ledger *ledger, leat_where where,
                                   struct places *places, leat_error *err)
{
    const struct ledger_plan *plan = &ledger->plan;
    for (size_t i = 0; i < plan->topics.count; i++)
        LEAT_TRY(lookup_places_as(ledger->client, plan->topics.items[i], plan->partition, where,
                                  !plan->read_uncommitted, places, err));
    return LEAT_OK;
}

static leat_status find_limits(struct ledger *ledger, leat_error *err)
{
    const struct where *until = ledger->plan.until;
    bool is_ahead =
        until->place.kind == LEAT_AT_TIME && until->place.value > clock_wall_ms(&system_clock);
    struct places limits = {0};
    leat_status status = find_everywhere(ledger, until->place, &limits, err);
    if (status == LEAT_OK)
        ledger->limit_is_ahead = is_ahead;
    for (size_t i = 0; status == LEAT_OK && i < limits.count; i++) {
        const leat_offset *found = &limits.items[i];
        struct account *account = account_of(ledger, found->topic, found->partition);
        bool is_open = is_ahead && found->time_ms < until->place.value;
        account->goal = is_open ? NO_LIMIT : found->offset;
        account->limit = until->moves ? NO_LIMIT : account->goal;
    }
    free(limits.items);
    return status;
}

leat_status ledger_open(struct ledger *ledger, leat_client *client, const struct ledger_plan *plan,
                        leat_error *err)
{
    *ledger = (struct ledger){.client = client, .plan = *plan};
    /* Limits first: then `--from end --until end` is empty, however busy the topic. */
    if (plan->until != NULL)
        LEAT_TRY(find_limits(ledger, err));
    struct places starts = {0};
    leat_status status = find_everywhere(ledger, plan->from.place, &starts, err);
    for (size_t i = 0; i < starts.count; i++)
        account_of(ledger, starts.items[i].topic, starts.items[i].partition)->start =
            starts.items[i].offset;
    free(starts.items);
    return status;
}

void ledger_close(struct ledger *ledger)
{
    table_free(&ledger->accounts);
    arena_free(&ledger->arena);
}

static void finish(struct ledger *ledger, leat_consumer *consumer, struct account *account)
{
    if (!account->ours || account->finished)
        return;
    account->finished = true;
    ledger->reading--;
    /* Pausing only saves fetches: whatever still comes is past the limit. */
    leat_status ignored = leat_pause(consumer, account->topic, account->partition, NULL);
    (void)ignored;
}

static void move(struct ledger *ledger, struct account *account, int64_t position)
{
    if (position <= account->position)
        return;
    ledger->passed += (uint64_t)(position - account->position);
    account->position = position;
    account->uncommitted = ledger->uncommitted = ledger->plan.group != NULL;
}

static leat_status take(struct ledger *ledger, leat_consumer *consumer, struct account *account,
                        int64_t committed, leat_error *err)
{
    bool resumes = committed != LEAT_NO_OFFSET;
    account->position = resumes ? committed : account->start;
    ledger->resumed |= resumes;
    ledger->reading += !account->ours || account->finished;
    if (!account->ours && account->goal != NO_LIMIT && account->goal > account->position)
        ledger->span += (uint64_t)(account->goal - account->position);
    account->ours = true;
    account->finished = false;

    if (!resumes && ledger->plan.from.place.kind != LEAT_EARLIEST) {
        LEAT_TRY(leat_seek(consumer, account->topic, account->partition,
                           leat_at(LEAT_AT_OFFSET, account->start), err));
        /* Or the partition's next reader would find `latest` anew, and skip what came between. */
        account->uncommitted = ledger->uncommitted = ledger->plan.group != NULL;
    }
    /* A commit past the limit may be past the log's end too, which only a fetch will tell. */
    if (resumes ? account->position == account->limit : account->position >= account->limit)
        finish(ledger, consumer, account);
    return LEAT_OK;
}

leat_status ledger_take(struct ledger *ledger, leat_consumer *consumer,
                        const leat_offset *partitions, size_t count, leat_error *err)
{
    leat_offsets *commits = NULL;
    if (ledger->plan.group != NULL && count > 0)
        LEAT_TRY(leat_get_group_offsets(ledger->client, ledger->plan.group, &commits, err));
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < count && status == LEAT_OK; i++) {
        struct account *account = account_of(ledger, partitions[i].topic, partitions[i].partition);
        status = take(ledger, consumer, account,
                      offset_in(commits, account->topic, account->partition), err);
    }
    leat_free(commits);
    ledger->assigned = true;
    return status;
}

size_t ledger_give_up(struct ledger *ledger, const leat_offset *partitions, size_t count)
{
    size_t uncommitted = 0;
    for (size_t i = 0; i < count; i++) {
        struct account *account = account_of(ledger, partitions[i].topic, partitions[i].partition);
        if (!account->ours)
            continue;
        if (account->goal != NO_LIMIT && account->goal > account->position)
            ledger->span -= MIN(ledger->span, (uint64_t)(account->goal - account->position));
        ledger->reading -= !account->finished;
        uncommitted += account->uncommitted;
        account->ours = account->uncommitted = false;
    }
    return uncommitted;
}

size_t ledger_admit(struct ledger *ledger, const leat_record *records, size_t count)
{
    struct account *account = account_of(ledger, records->topic, records->partition);
    for (size_t i = 0; i < count && ledger->plan.until != NULL; i++) {
        if (ledger->limit_is_ahead && records[i].time_ms >= ledger->plan.until->place.value)
            account->goal = account->limit = MIN(account->limit, records[i].offset);
        if (records[i].offset >= account->limit)
            return i;
    }
    return count;
}

void ledger_pass(struct ledger *ledger, leat_consumer *consumer, const leat_record *record)
{
    struct account *account = account_of(ledger, record->topic, record->partition);
    account->position = MIN(account->position, record->offset); /* The log may have started over. */
    move(ledger, account, record->offset + 1);
    if (account->position >= account->limit)
        finish(ledger, consumer, account);
}

void ledger_reach(struct ledger *ledger, leat_consumer *consumer, const leat_record *place,
                  bool is_end)
{
    struct account *account = account_of(ledger, place->topic, place->partition);
    if (is_end && ledger->plan.until != NULL && !ledger->limit_is_ahead &&
        (ledger->plan.until->moves || account->started_over))
        account->limit = MIN(account->limit, place->offset);
    move(ledger, account, MIN(place->offset, account->limit));
    if (place->offset >= account->limit)
        finish(ledger, consumer, account);
}

void ledger_forget(struct ledger *ledger, const leat_record *place)
{
    struct account *account = account_of(ledger, place->topic, place->partition);
    account->position = 0;
    account->started_over = true;
    account->uncommitted = false;
}

leat_status ledger_commit(struct ledger *ledger, leat_consumer *consumer, leat_error *err)
{
    if (!ledger->uncommitted)
        return LEAT_OK;
    struct places moved = {0};
    TABLE_EACH (struct account, account, &ledger->accounts)
        if (account->uncommitted)
            *VECTOR_PUSH(&moved) = (leat_offset){.topic = account->topic,
                                                 .partition = account->partition,
                                                 .offset = account->position};
    leat_status status =
        moved.count == 0 ? LEAT_OK : leat_commit_offsets(consumer, moved.items, moved.count, err);
    free(moved.items);
    LEAT_TRY(status);
    TABLE_EACH (struct account, account, &ledger->accounts)
        account->uncommitted = false;
    ledger->uncommitted = false;
    return LEAT_OK;
}

static leat_status check_other_members(struct ledger *ledger, leat_error *err)
{
    leat_offsets *commits = NULL;
    bool complete = true;
    TABLE_EACH (struct account, account, &ledger->accounts) {
        if (account->ours || !complete)
            continue;
        if (commits == NULL && ledger->plan.group != NULL)
            LEAT_TRY(leat_get_group_offsets(ledger->client, ledger->plan.group, &commits, err));
        int64_t committed = offset_in(commits, account->topic, account->partition);
        complete = (committed == LEAT_NO_OFFSET ? account->start : committed) >= account->goal;
    }
    leat_free(commits);
    return complete ? LEAT_END : LEAT_OK;
}

leat_status ledger_check_end(struct ledger *ledger, leat_consumer *consumer, leat_error *err)
{
    if (ledger->plan.until == NULL || !ledger->assigned)
        return LEAT_OK;
    if (ledger->limit_is_ahead && clock_wall_ms(&system_clock) >= ledger->plan.until->place.value) {
        LEAT_TRY(find_limits(ledger, err));
        TABLE_EACH (struct account, account, &ledger->accounts)
            if (account->position >= account->limit)
                finish(ledger, consumer, account);
    }
    return ledger->reading > 0 ? LEAT_OK : check_other_members(ledger, err);
}
