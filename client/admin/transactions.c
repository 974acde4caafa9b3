/* Transactions as their coordinators know them: listing, describing and fencing. */
#include "client/admin/admin.h"

#include "client/core/offsets.h"
#include "client/core/options.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define LIST_TRANSACTIONS_VERSION 2
#define FIRST_VERSION_WITH_PATTERNS 2
#define DESCRIBE_TRANSACTIONS_VERSION 0
#define INIT_PRODUCER_ID_VERSION 4
#define STATE_TOPIC "__transaction_state"

/* The brokers, and in `*epochs` a sum that rises whenever a coordinator changes. */
static leat_status find_coordinators(struct errand *errand,
                                     const struct metadata_response **cluster, int64_t *epochs)
{
    leat_bytes name = leat_str(STATE_TOPIC);
    LEAT_TRY(errand_describe(errand, &name, 1, cluster));
    *epochs = 0;
    if ((*cluster)->topics.count != 1)
        return errand_left_out(errand);
    const struct metadata_topic *topic = (*cluster)->topics.items;
    if (topic->error != KAFKA_NONE && topic->error != KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return kafka_error_set(&errand->error, topic->error, STATE_TOPIC);
    for (size_t i = 0; i < topic->partitions.count; i++) {
        const struct metadata_partition *partition = &topic->partitions.items[i];
        if (partition->leader < 0)
            return kafka_error_set(&errand->error, KAFKA_LEADER_NOT_AVAILABLE,
                                   STATE_TOPIC "-%" PRId32, partition->index);
        *epochs += 1 + (int64_t)partition->leader_epoch;
    }
    return LEAT_OK;
}

static int error_in_list(const void *body, leat_bytes *message)
{
    const struct list_transactions_response *response = body;
    if (response->error == KAFKA_UNKNOWN_SERVER_ERROR)
        *message = leat_str("a broker cannot read all of " STATE_TOPIC ": its log says why");
    if (response->error == KAFKA_INVALID_REGULAR_EXPRESSION)
        *message = leat_str("the pattern is malformed, or too large or costly to match");
    if (response->unknown_states.count == 0)
        return response->error;
    *message = leat_str("the states are Empty, Ongoing, PrepareCommit, PrepareAbort, "
                        "CompleteCommit and CompleteAbort");
    return KAFKA_INVALID_REQUEST;
}

static leat_status list_at(struct errand *errand, int32_t node,
                           const struct list_transactions_request *filter,
                           struct listed_transaction_array *list)
{
    struct call call = {.route = ROUTE_NODE,
                        .node = node,
                        .key = API_LIST_TRANSACTIONS,
                        .max_version = LIST_TRANSACTIONS_VERSION,
                        .request = filter,
                        .once = true,
                        .error_in = error_in_list};
    LEAT_TRY(errand_ask(errand, &call));
    if (filter->id_pattern.size > 0 && call.version < FIRST_VERSION_WITH_PATTERNS)
        return error_set(&errand->error, LEAT_UNSUPPORTED,
                         "broker %" PRId32 " is too old to match a pattern", node);
    *list = ((const struct list_transactions_response *)call.response)->transactions;
    return LEAT_OK;
}

static int compare_transactions(const void *a, const void *b)
{
    return strcmp((*(leat_transaction *const *)a)->id, (*(leat_transaction *const *)b)->id);
}

/* An id whose coordinator changed meanwhile could be on two lists, or on none. */
static leat_status ask_every_broker(struct errand *errand,
                                    const struct list_transactions_request *filter,
                                    leat_transactions **result)
{
    const struct metadata_response *cluster;
    int64_t before = 0;
    int64_t after = 0;
    LEAT_TRY(find_coordinators(errand, &cluster, &before));
    struct node_endpoint_array brokers = cluster->brokers;
    struct listed_transaction_array *lists =
        ARENA_NEW(&errand->arena, struct listed_transaction_array, brokers.count);
    size_t total = 0;
    for (size_t i = 0; i < brokers.count; i++) {
        LEAT_TRY(list_at(errand, brokers.items[i].id, filter, &lists[i]));
        total += lists[i].count;
    }
    LEAT_TRY(find_coordinators(errand, &cluster, &after));
    if (after != before)
        return kafka_error_set(&errand->error, KAFKA_NOT_COORDINATOR, "the coordinators changed");

    leat_transactions *all = *result = result_new(sizeof *all);
    all->items = RESULT_LIST(all, leat_transaction, total);
    for (size_t i = 0; i < brokers.count; i++)
        for (size_t j = 0; j < lists[i].count; j++)
            *all->items[all->count++] = (leat_transaction){
                .id = result_text_or_empty(all, lists[i].items[j].transactional_id),
                .state = result_text_or_empty(all, lists[i].items[j].state),
                .coordinator = brokers.items[i].id,
                .producer_id = lists[i].items[j].producer_id,
                .start_ms = -1};
    qsort((void *)all->items, total, sizeof(leat_transaction *), compare_transactions);
    return LEAT_OK;
}

leat_status errand_list_transactions(struct errand *errand,
                                     const struct list_transactions_request *filter,
                                     leat_transactions **result)
{
    while (ask_every_broker(errand, filter, result) != LEAT_OK)
        if (!errand->error.retriable || !errand_pause(errand))
            return errand->error.status;
    return LEAT_OK;
}

leat_status leat_list_transactions(leat_client *client, const leat_transaction_filter *given,
                                   leat_transactions **transactions, leat_error *err)
{
    leat_transaction_filter filter;
    *transactions = NULL;
    LEAT_TRY(options_copy("leat_transaction_filter", given, &filter, sizeof filter, err));
    leat_bytes state = leat_str(filter.state);
    struct list_transactions_request request = {.states = {&state, filter.state != NULL},
                                                .longer_than_ms = -1,
                                                .id_pattern = leat_str(filter.pattern)};
    if (MAX(state.size, request.id_pattern.size) > INT16_MAX)
        return error_set(err, LEAT_INVALID, "the state or the pattern is over %d bytes long",
                         INT16_MAX);
    struct errand errand = errand_begin(client);
    return errand_end(&errand, errand_list_transactions(&errand, &request, transactions), err,
                      "list the transactions");
}

static int error_in_description(const void *body, leat_bytes *message)
{
    const struct describe_transactions_response *response = body;
    (void)message;
    return response->transactions.count == 1 ? response->transactions.items->error
                                             : KAFKA_UNKNOWN_SERVER_ERROR;
}

static leat_offsets read_partitions(void *result, struct txn_topic_array topics)
{
    size_t total = 0;
    for (size_t i = 0; i < topics.count; i++)
        total += topics.items[i].partitions.count;
    leat_offsets places = {.items = ARENA_NEW(result_arena(result), leat_offset, total)};
    for (size_t i = 0; i < topics.count; i++) {
        const char *topic = result_text_or_empty(result, topics.items[i].name);
        for (size_t j = 0; j < topics.items[i].partitions.count; j++)
            places.items[places.count++] =
                offset_of(topic, topics.items[i].partitions.items[j], LEAT_NO_OFFSET);
    }
    offsets_sort(places.items, places.count);
    return places;
}

leat_status errand_describe_transaction(struct errand *errand, const char *id,
                                        leat_transaction **result)
{
    LEAT_TRY(name_check("transaction", id, &errand->error));
    leat_bytes wanted = leat_str(id);
    struct describe_transactions_request request = {{&wanted, 1}};
    struct call call = {.route = ROUTE_COORDINATOR,
                        .group = id,
                        .of_transaction = true,
                        .key = API_DESCRIBE_TRANSACTIONS,
                        .max_version = DESCRIBE_TRANSACTIONS_VERSION,
                        .request = &request,
                        .error_in = error_in_description};
    LEAT_TRY(errand_ask(errand, &call));
    const struct described_transaction *said =
        ((const struct describe_transactions_response *)call.response)->transactions.items;
    leat_transaction *transaction = *result = result_new(sizeof *transaction);
    *transaction = (leat_transaction){.id = result_text(transaction, wanted),
                                      .state = result_text_or_empty(transaction, said->state),
                                      .coordinator = call.node,
                                      .producer_id = said->producer_id,
                                      .producer_epoch = said->producer_epoch,
                                      .timeout_ms = said->timeout_ms,
                                      .start_ms = said->start_time_ms,
                                      .partitions = read_partitions(transaction, said->topics)};
    return LEAT_OK;
}

leat_status leat_describe_transaction(leat_client *client, const char *id,
                                      leat_transaction **transaction, leat_error *err)
{
    *transaction = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, errand_describe_transaction(&errand, id, transaction), err,
                      "describe transaction %.*s", BYTES_ARG(leat_str(id)));
}

static int error_in_grant(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct init_producer_id_response *)response)->error;
}

/* Takes the id as a new producer would. That would create one that is misspelt, so it looks first.
 */
static leat_status fence(struct errand *errand, const char *id)
{
    leat_transaction *known = NULL;
    LEAT_TRY(errand_describe_transaction(errand, id, &known));
    struct init_producer_id_request request = {leat_str(id), (int32_t)known->timeout_ms, -1, -1};
    leat_free(known);
    struct call call = {.route = ROUTE_COORDINATOR,
                        .group = id,
                        .of_transaction = true,
                        .key = API_INIT_PRODUCER_ID,
                        .max_version = INIT_PRODUCER_ID_VERSION,
                        .request = &request,
                        .error_in = error_in_grant};
    return errand_ask(errand, &call);
}

leat_status leat_fence_producer(leat_client *client, const char *id, leat_error *err)
{
    struct errand errand = errand_begin(client);
    return errand_end(&errand, fence(&errand, id), err, "fence the producer of %.*s",
                      BYTES_ARG(leat_str(id)));
}
