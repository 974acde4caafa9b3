#include "client/core/options.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"

#include <inttypes.h>

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define LONGEST_MS INT32_MAX /* What the protocol can carry. */
#define LARGEST_STRUCT_BYTES 4096

struct number {
    const char *name;
    size_t offset;
    int64_t usual;
    int64_t least;
    int64_t most;
};

#define OPTION(field) #field, offsetof(leat_options, field)
static const struct number option_numbers[] = {
    {OPTION(connect_timeout_ms), 5000, 1, LONGEST_MS},
    {OPTION(request_timeout_ms), 30000, 1, LONGEST_MS},
    {OPTION(call_timeout_ms), 30000, 1, LONGEST_MS},
    {OPTION(close_timeout_ms), 5000, 1, LONGEST_MS},
    {OPTION(retry_backoff_ms), 20, 1, LONGEST_MS},
    {OPTION(metadata_max_age_ms), 5000, 1, LONGEST_MS},
    {OPTION(linger_ms), 0, 0, LONGEST_MS},
    {OPTION(batch_bytes), 256 * KIB, 1, 128 * MIB},
    {OPTION(max_request_bytes), MIB, KIB, 128 * MIB},
    {OPTION(buffer_bytes), 32 * MIB, 4 * KIB, MIB << 20},
    {OPTION(delivery_timeout_ms), 120000, 1, LONGEST_MS},
    {OPTION(max_in_flight), MAX_IN_FLIGHT, 1, MAX_IN_FLIGHT},
    {OPTION(transaction_timeout_ms), 60000, 1, LONGEST_MS},
};

#define SUBSCRIPTION(field) #field, offsetof(leat_subscription, field)
static const struct number subscription_numbers[] = {
    {SUBSCRIPTION(commit_interval_ms), 1000, 1, LONGEST_MS},
    {SUBSCRIPTION(session_timeout_ms), 10000, 10, LONGEST_MS},
    {SUBSCRIPTION(heartbeat_interval_ms), 0, 0, LONGEST_MS},
    {SUBSCRIPTION(max_poll_interval_ms), 300000, 1, LONGEST_MS},
    {SUBSCRIPTION(fetch_wait_ms), 500, 1, LONGEST_MS},
    {SUBSCRIPTION(fetch_min_bytes), 1, 1, 128 * MIB},
    {SUBSCRIPTION(partition_fetch_bytes), MIB, 1, 128 * MIB},
    {SUBSCRIPTION(prefetch_bytes), 8 * MIB, KIB, MIB << 20},
};

leat_status options_copy(const char *type, const void *given, void *into, size_t size,
                         leat_error *err)
{
    memset(into, 0, size);
    if (given == NULL)
        return LEAT_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > LARGEST_STRUCT_BYTES)
        return error_set(err, LEAT_INVALID, "%s.size is %zu; set it to sizeof(%s)", type,
                         given_size, type);
    for (size_t at = size; at < given_size; at++)
        if (((const uint8_t *)given)[at] != 0)
            return error_set(err, LEAT_UNSUPPORTED,
                             "%s has a field set that libleat %s lacks; upgrade the library", type,
                             PACKAGE_VERSION);
    memcpy(into, given, MIN(size, given_size));
    return LEAT_OK;
}

static leat_status check_range(const char *name, int64_t value, int64_t least, int64_t most,
                               leat_error *err)
{
    if (value >= least && value <= most)
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name, value,
                     least, most);
}

static leat_status settle_numbers(void *options, const struct number *numbers, size_t count,
                                  leat_error *err)
{
    for (const struct number *number = numbers; number < numbers + count; number++) {
        int64_t *value = (int64_t *)(void *)((char *)options + number->offset);
        if (*value == 0)
            *value = number->usual;
        LEAT_TRY(check_range(number->name, *value, number->least, number->most, err));
    }
    return LEAT_OK;
}

static leat_status check_level(const leat_options *options, leat_error *err)
{
    static const int32_t highest[] = {
        [LEAT_COMPRESSION_GZIP] = 9, [LEAT_COMPRESSION_LZ4] = 17, [LEAT_COMPRESSION_ZSTD] = 22};
    int32_t lowest = options->compression == LEAT_COMPRESSION_ZSTD ? -131072 : 0;
    if (highest[options->compression] == 0)
        return LEAT_OK;
    return check_range("compression_level", options->compression_level, lowest,
                       highest[options->compression], err);
}

leat_status options_settle(const leat_options *given, leat_options *settled, leat_error *err)
{
    LEAT_TRY(options_copy("leat_options", given, settled, sizeof *settled, err));
    LEAT_TRY(settle_numbers(settled, option_numbers, COUNT_OF(option_numbers), err));
    LEAT_TRY(check_range("acks", settled->acks, 0, LEAT_ACKS_NONE, err));
    LEAT_TRY(check_range("partitioner", settled->partitioner, 0, LEAT_PARTITION_FNV1A, err));
    LEAT_TRY(check_range("compression", settled->compression, 0, LEAT_COMPRESSION_ZSTD, err));
    LEAT_TRY(check_level(settled, err));
    if (settled->client_id == NULL || settled->client_id[0] == '\0')
        settled->client_id = "leat";
    LEAT_TRY(name_check("client", settled->client_id, err));
    if (settled->linger_ms >= settled->delivery_timeout_ms)
        return error_set(err, LEAT_INVALID, "linger_ms must be less than delivery_timeout_ms");
    settled->no_idempotence |= settled->acks != LEAT_ACKS_ALL;
    if (settled->transactional_id == NULL)
        return LEAT_OK;
    if (settled->no_idempotence)
        return error_set(err, LEAT_INVALID, "a transactional_id needs idempotence and acks=all");
    return name_check("transactional id", settled->transactional_id, err);
}

leat_status where_check(leat_where where, leat_error *err)
{
    LEAT_TRY(check_range("leat_where.kind", where.kind, 0, LEAT_BEFORE_END, err));
    /* Any time before 1970 is before every record, so it needs no check. */
    if (where.value < 0 && (where.kind == LEAT_AT_OFFSET || where.kind == LEAT_BEFORE_END))
        return error_set(err, LEAT_INVALID, "an offset cannot be negative, as %" PRId64 " is",
                         where.value);
    return LEAT_OK;
}

leat_status subscription_settle(const leat_subscription *given, leat_subscription *settled,
                                leat_error *err)
{
    LEAT_TRY(options_copy("leat_subscription", given, settled, sizeof *settled, err));
    LEAT_TRY(settle_numbers(settled, subscription_numbers, COUNT_OF(subscription_numbers), err));
    LEAT_TRY(check_range("if_gone", settled->if_gone, 0, LEAT_GONE_FAIL, err));
    LEAT_TRY(check_range("assignor", settled->assignor, 0, LEAT_ASSIGN_COOPERATIVE_STICKY, err));
    LEAT_TRY(where_check(settled->from, err));
    if (settled->group != NULL)
        LEAT_TRY(name_check("group", settled->group, err));
    if (settled->instance_id != NULL && settled->group == NULL)
        return error_set(err, LEAT_INVALID, "instance_id names a member of a group; set group too");
    if (settled->instance_id != NULL)
        LEAT_TRY(name_check("instance", settled->instance_id, err));
    if (settled->rack != NULL)
        LEAT_TRY(name_check("rack", settled->rack, err));
    if (settled->heartbeat_interval_ms == 0)
        settled->heartbeat_interval_ms = settled->session_timeout_ms / 10;
    if (settled->heartbeat_interval_ms >= settled->session_timeout_ms)
        return error_set(err, LEAT_INVALID,
                         "heartbeat_interval_ms must be less than session_timeout_ms, and is best "
                         "a third of it or less");
    return LEAT_OK;
}
