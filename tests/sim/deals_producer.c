/* A transactional producer's requests, and what their answers tell the model. */
#include "tests/sim/deals.h"

#include "common/wire/record.h"

bool error_may_pass(int error)
{
    switch (error) {
    case NO_REPLY:
    case KAFKA_UNKNOWN_TOPIC_OR_PARTITION:
    case KAFKA_NOT_LEADER_OR_FOLLOWER:
    case KAFKA_REQUEST_TIMED_OUT:
    case KAFKA_COORDINATOR_LOAD_IN_PROGRESS:
    case KAFKA_COORDINATOR_NOT_AVAILABLE:
    case KAFKA_NOT_COORDINATOR:
    case KAFKA_NOT_ENOUGH_REPLICAS:
    case KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case KAFKA_CONCURRENT_TRANSACTIONS:
    case KAFKA_UNSTABLE_OFFSET_COMMIT:
        return true;
    default:
        return false;
    }
}

struct deal *dealer_begin(struct dealer *dealer)
{
    struct deals *deals = dealer->deals;
    ASSERT(deals->count + 1 < MAX_DEALS);
    int32_t number = ++deals->count;
    deals->all[number] = (struct deal){.number = number, .key = number};
    return dealer->deal = &deals->all[number];
}

/* The value is the deal's number and the record's place in it, and the key is much the same. */
static void send_record(struct dealer *dealer)
{
    struct deals *deals = dealer->deals;
    uint8_t key[8], value[8];
    store_i32(key, dealer->deal->key);
    store_i32(key + 4, dealer->deal->written[dealer->partition]);
    store_i32(value, dealer->deal->number);
    store_i32(value + 4, dealer->deal->written[dealer->partition]);
    struct buffer records = {0}, batch = {0};
    record_write(&records, &(struct record){.key = bytes_of(key, sizeof key),
                                            .value = bytes_of(value, sizeof value)});
    struct batch_header header = {.attributes = BATCH_TRANSACTIONAL,
                                  .base_time_ms = 1,
                                  .max_time_ms = 1,
                                  .producer_id = dealer->producer_id,
                                  .producer_epoch = dealer->epoch,
                                  .base_sequence = dealer->sequences[dealer->partition],
                                  .count = 1};
    batch_build(&batch, &header, buffer_bytes(&records), &(struct compressor){0}, 0);
    struct produce_request_partition asked = {dealer->partition, buffer_bytes(&batch)};
    struct produce_request_topic topic = {.name = leat_str(deals->topic->name),
                                          .partitions = {&asked, 1}};
    line_send(&dealer->line, deals_leader(deals, dealer->partition), API_PRODUCE,
              dealer->classic ? 11 : 12,
              &(struct produce_request){leat_str(dealer->id), ACKS_ALL, 2000, {&topic, 1}});
    buffer_free(&records);
    buffer_free(&batch);
}

static void send_offset(struct dealer *dealer)
{
    struct txn_offset_partition offset = {.offset = dealer->deal->number, .leader_epoch = -1};
    struct txn_offset_topic topic = {leat_str(dealer->deals->topic->name), {&offset, 1}};
    line_send(&dealer->line, dealer_group_coordinator(dealer), API_TXN_OFFSET_COMMIT,
              dealer->classic ? 4 : 5,
              &(struct txn_offset_commit_request){.transactional_id = leat_str(dealer->id),
                                                  .group = leat_str(dealer->id),
                                                  .producer_id = dealer->producer_id,
                                                  .producer_epoch = dealer->epoch,
                                                  .generation = -1,
                                                  .member_id = leat_str(""),
                                                  .topics = {&topic, 1}});
}

static void send_offset_fetch(struct dealer *dealer)
{
    struct offset_fetch_request_topic topic = {.name = leat_str(dealer->deals->topic->name),
                                               .partitions = {&(int32_t){0}, 1}};
    line_send(&dealer->line, dealer_group_coordinator(dealer), API_OFFSET_FETCH, 7,
              &(struct offset_fetch_request){
                  .group = leat_str(dealer->id), .topics = {&topic, 1}, .require_stable = true});
}

static void tell_coordinator(struct dealer *dealer, enum api_key key, int16_t version,
                             const void *request)
{
    line_send(&dealer->line, dealer_coordinator(dealer), key, version, request);
}

void dealer_send(struct dealer *dealer, enum move move, int32_t partition)
{
    leat_bytes id = leat_str(dealer->id);
    struct txn_topic topic = {leat_str(dealer->deals->topic->name), {&partition, 1}};
    dealer->move = move;
    dealer->partition = partition;
    switch (move) {
    case INIT:
        tell_coordinator(dealer, API_INIT_PRODUCER_ID, 5,
                         &(struct init_producer_id_request){id, dealer->timeout_ms, -1, -1});
        break;
    case ADD_PARTITION:
        tell_coordinator(dealer, API_ADD_PARTITIONS_TO_TXN, 3,
                         &(struct add_partitions_to_txn_request){
                             id, dealer->producer_id, dealer->epoch, {&topic, 1}});
        break;
    case ADD_OFFSETS:
        tell_coordinator(
            dealer, API_ADD_OFFSETS_TO_TXN, 4,
            &(struct add_offsets_to_txn_request){id, dealer->producer_id, dealer->epoch, id});
        break;
    case COMMIT:
    case ABORT:
        dealer->deal->commit_asked |= move == COMMIT;
        tell_coordinator(
            dealer, API_END_TXN, dealer->classic ? 4 : 5,
            &(struct end_txn_request){id, dealer->producer_id, dealer->epoch, move == COMMIT});
        break;
    case WRITE:
        send_record(dealer);
        break;
    case SEND_OFFSETS:
        send_offset(dealer);
        break;
    case FETCH_OFFSET:
        send_offset_fetch(dealer);
        break;
    }
}

void dealer_send_marker(struct dealer *dealer, int32_t coordinator_epoch)
{
    struct txn_topic topic = {leat_str(dealer->deals->topic->name), {&(int32_t){0}, 1}};
    struct asked_marker marker = {.producer_id = dealer->producer_id,
                                  .producer_epoch = dealer->epoch,
                                  .topics = {&topic, 1},
                                  .coordinator_epoch = coordinator_epoch};
    line_send(&dealer->line, deals_leader(dealer->deals, 0), API_WRITE_TXN_MARKERS, 1,
              &(struct write_txn_markers_request){{&marker, 1}});
}

static void take_epoch(struct dealer *dealer, int64_t producer_id, int16_t epoch)
{
    dealer->producer_id = producer_id;
    dealer->epoch = epoch;
    memset(dealer->sequences, 0, sizeof dealer->sequences);
}

static int on_init(struct dealer *dealer, const struct init_producer_id_response *response)
{
    if (response->error == KAFKA_NONE)
        take_epoch(dealer, response->producer_id, response->producer_epoch);
    return response->error;
}

static int on_written(struct dealer *dealer, const struct produce_response *response)
{
    int error = response->topics.items[0].partitions.items[0].error;
    dealer->sequences[dealer->partition] += error == KAFKA_NONE;
    dealer->deal->written[dealer->partition] += error == KAFKA_NONE;
    return error;
}

static int on_offsets(struct dealer *dealer, const struct txn_offset_commit_response *response)
{
    int error = response->topics.items[0].partitions.items[0].error;
    if (error != KAFKA_NONE)
        return error;
    if (dealer->with_offsets != NULL && dealer->with_offsets->outcome == COMMITTED)
        dealer->stable_offset = dealer->with_offsets->number;
    dealer->with_offsets = dealer->deal;
    return error;
}

static int on_end(struct dealer *dealer, const struct end_txn_response *response)
{
    if (response->error == KAFKA_NONE) {
        deal_settle(dealer->deals, dealer->deal, dealer->move == COMMIT ? COMMITTED : ABORTED);
        if (!dealer->classic)
            take_epoch(dealer, response->producer_id, response->producer_epoch);
    } else if (!error_may_pass(response->error) && dealer->move == COMMIT &&
               !dealer->init_is_astray) {
        deal_settle(dealer->deals, dealer->deal, ABORTED);
    }
    return response->error;
}

static int on_offset_fetched(struct dealer *dealer, const struct offset_fetch_response *response)
{
    if (response->error != KAFKA_NONE)
        return response->error;
    const struct offset_fetch_response_partition *found = response->topics.items->partitions.items;
    if (found->error != KAFKA_NONE)
        return found->error;
    if (dealer->with_offsets != NULL) {
        bool shows = found->offset == dealer->with_offsets->number;
        deal_settle(dealer->deals, dealer->with_offsets, shows ? COMMITTED : ABORTED);
        if (shows)
            dealer->stable_offset = found->offset;
        dealer->with_offsets = NULL;
    }
    if (found->offset != dealer->stable_offset)
        history_fail(&dealer->deals->world->history, "M4: %s has offset %d, and not %d", dealer->id,
                     (int)found->offset, (int)dealer->stable_offset);
    return KAFKA_NONE;
}

static int on_reply(struct dealer *dealer, const void *response)
{
    switch (dealer->move) {
    case INIT:
        return on_init(dealer, response);
    case ADD_PARTITION:
        return ((const struct add_partitions_to_txn_response *)response)
            ->topics.items->partitions.items->error;
    case ADD_OFFSETS:
        return ((const struct add_offsets_to_txn_response *)response)->error;
    case WRITE:
        return on_written(dealer, response);
    case SEND_OFFSETS:
        return on_offsets(dealer, response);
    case COMMIT:
    case ABORT:
        return on_end(dealer, response);
    case FETCH_OFFSET:
        return on_offset_fetched(dealer, response);
    }
    return NO_REPLY;
}

int dealer_reply(struct dealer *dealer)
{
    static const char *const names[] = {"init",    "add partition", "write", "add offsets",
                                        "offsets", "commit",        "abort", "fetch offset"};
    int32_t node = dealer->line.busy->node->id;
    const void *response = line_reply(&dealer->line);
    int error = response == NULL ? NO_REPLY : on_reply(dealer, response);
    dealer->init_is_astray |= dealer->move == INIT && error == NO_REPLY;
    world_note(dealer->deals->world, "%s, epoch %d, deal %d: %s (%d) at node %d: %s", dealer->id,
               dealer->epoch, dealer->deal == NULL ? 0 : dealer->deal->number, names[dealer->move],
               dealer->partition, node, error == NO_REPLY ? "no reply" : kafka_error_name(error));
    return error;
}

static int try_once(struct dealer *dealer, enum move move, int32_t partition)
{
    dealer_send(dealer, move, partition);
    return dealer_reply(dealer);
}

int dealer_do(struct dealer *dealer, enum move move, int32_t partition)
{
    int error = NO_REPLY;
    WORLD_AWAIT_EVERY(dealer->deals->world, 30 * MS,
                      !error_may_pass(error = try_once(dealer, move, partition)));
    return error;
}

void dealer_write(struct dealer *dealer, int32_t partition)
{
    struct world *world = dealer->deals->world;
    EXPECT(world, !dealer->classic || dealer_do(dealer, ADD_PARTITION, partition) == KAFKA_NONE);
    EXPECT(world, dealer_do(dealer, WRITE, partition) == KAFKA_NONE);
}

void dealer_send_offsets(struct dealer *dealer)
{
    struct world *world = dealer->deals->world;
    EXPECT(world, !dealer->classic || dealer_do(dealer, ADD_OFFSETS, 0) == KAFKA_NONE);
    EXPECT(world, dealer_do(dealer, SEND_OFFSETS, 0) == KAFKA_NONE);
}

struct deal *dealer_begin_everywhere(struct dealer *dealer)
{
    struct deal *deal = dealer_begin(dealer);
    for (int32_t i = 0; i < dealer->deals->topic->rules.partition_count; i++)
        dealer_write(dealer, i);
    dealer_send_offsets(dealer);
    return deal;
}
