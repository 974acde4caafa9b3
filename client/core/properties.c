/* Kafka's client properties, in the spellings of Java and of librdkafka. */
#include "client/core/options.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <stdio.h>

enum kind {
    TEXT,
    NUMBER,         /* Zero would mean our default, so Kafka's zero becomes the least there is. */
    NUMBER_OR_ZERO, /* Zero means the same here. */
    PATIENCE,       /* To librdkafka zero is no limit, so it becomes the most there is. */
    KIBIBYTES,
    LEVEL,
    NEGATED_FLAG,
    CHOICE,
    IN_FLIGHT,
    OFFSET_RESET,
    ASSIGNORS,
    AUTO_CREATE,
};

struct property {
    const char *name;
    enum kind kind;
    bool of_subscription;
    size_t offset;
    const char *choices; /* By value; synonyms are separated by spaces. */
};

#define OPTION(field) false, offsetof(leat_options, field)
#define SUBSCRIPTION(field) true, offsetof(leat_subscription, field)
#define CODECS "none,gzip,snappy,lz4,zstd"
#define ACKS "all -1,1,0"

static const struct property properties[] = {
    {"acks", CHOICE, OPTION(acks), ACKS},
    {"allow.auto.create.topics", AUTO_CREATE, OPTION(no_auto_create), NULL},
    {"auto.commit.interval.ms", NUMBER, SUBSCRIPTION(commit_interval_ms), NULL},
    {"auto.offset.reset", OFFSET_RESET, SUBSCRIPTION(if_gone),
     "earliest smallest beginning,latest largest end,none error"},
    {"batch.size", NUMBER, OPTION(batch_bytes), NULL},
    {"bootstrap.servers", TEXT, OPTION(brokers), NULL},
    {"buffer.memory", NUMBER, OPTION(buffer_bytes), NULL},
    {"check.crcs", NEGATED_FLAG, SUBSCRIPTION(skip_crc), NULL},
    {"client.id", TEXT, OPTION(client_id), NULL},
    {"client.rack", TEXT, SUBSCRIPTION(rack), NULL},
    {"compression.codec", CHOICE, OPTION(compression), CODECS},
    {"compression.gzip.level", LEVEL, OPTION(compression_level), NULL},
    {"compression.level", LEVEL, OPTION(compression_level), NULL},
    {"compression.lz4.level", LEVEL, OPTION(compression_level), NULL},
    {"compression.type", CHOICE, OPTION(compression), CODECS},
    {"compression.zstd.level", LEVEL, OPTION(compression_level), NULL},
    {"default.api.timeout.ms", NUMBER, OPTION(call_timeout_ms), NULL},
    {"delivery.timeout.ms", PATIENCE, OPTION(delivery_timeout_ms), NULL},
    {"enable.auto.commit", NEGATED_FLAG, SUBSCRIPTION(manual_commit), NULL},
    {"enable.idempotence", NEGATED_FLAG, OPTION(no_idempotence), NULL},
    {"fetch.max.bytes", NUMBER, SUBSCRIPTION(prefetch_bytes), NULL},
    {"fetch.max.wait.ms", NUMBER, SUBSCRIPTION(fetch_wait_ms), NULL},
    {"fetch.message.max.bytes", NUMBER, SUBSCRIPTION(partition_fetch_bytes), NULL},
    {"fetch.min.bytes", NUMBER, SUBSCRIPTION(fetch_min_bytes), NULL},
    {"fetch.wait.max.ms", NUMBER, SUBSCRIPTION(fetch_wait_ms), NULL},
    {"group.id", TEXT, SUBSCRIPTION(group), NULL},
    {"group.instance.id", TEXT, SUBSCRIPTION(instance_id), NULL},
    {"heartbeat.interval.ms", NUMBER, SUBSCRIPTION(heartbeat_interval_ms), NULL},
    {"isolation.level", NEGATED_FLAG, SUBSCRIPTION(read_uncommitted),
     "read_uncommitted,read_committed"},
    {"linger.ms", NUMBER_OR_ZERO, OPTION(linger_ms), NULL},
    {"max.in.flight", IN_FLIGHT, OPTION(max_in_flight), NULL},
    {"max.in.flight.requests.per.connection", IN_FLIGHT, OPTION(max_in_flight), NULL},
    {"max.partition.fetch.bytes", NUMBER, SUBSCRIPTION(partition_fetch_bytes), NULL},
    {"max.poll.interval.ms", NUMBER, SUBSCRIPTION(max_poll_interval_ms), NULL},
    {"max.request.size", NUMBER, OPTION(max_request_bytes), NULL},
    {"message.max.bytes", NUMBER, OPTION(max_request_bytes), NULL},
    {"message.timeout.ms", PATIENCE, OPTION(delivery_timeout_ms), NULL},
    {"metadata.broker.list", TEXT, OPTION(brokers), NULL},
    {"metadata.max.age.ms", NUMBER, OPTION(metadata_max_age_ms), NULL},
    {"partition.assignment.strategy", ASSIGNORS, SUBSCRIPTION(assignor),
     ",range RangeAssignor,roundrobin RoundRobinAssignor,"
     "cooperative-sticky CooperativeStickyAssignor"},
    {"partitioner", CHOICE, OPTION(partitioner),
     "murmur2 murmur2_random,consistent consistent_random,fnv1a fnv1a_random"},
    {"queue.buffering.max.kbytes", KIBIBYTES, OPTION(buffer_bytes), NULL},
    {"queue.buffering.max.ms", NUMBER_OR_ZERO, OPTION(linger_ms), NULL},
    {"queued.max.messages.kbytes", KIBIBYTES, SUBSCRIPTION(prefetch_bytes), NULL},
    {"request.required.acks", CHOICE, OPTION(acks), ACKS},
    {"request.timeout.ms", NUMBER, OPTION(request_timeout_ms), NULL},
    {"retry.backoff.ms", NUMBER, OPTION(retry_backoff_ms), NULL},
    {"session.timeout.ms", NUMBER, SUBSCRIPTION(session_timeout_ms), NULL},
    {"socket.connection.setup.timeout.ms", NUMBER, OPTION(connect_timeout_ms), NULL},
    {"topic.metadata.refresh.interval.ms", NUMBER, OPTION(metadata_max_age_ms), NULL},
    {"transaction.timeout.ms", NUMBER, OPTION(transaction_timeout_ms), NULL},
    {"transactional.id", TEXT, OPTION(transactional_id), NULL},
};

/* To ignore one of these would break a promise that the user is counting on. */
static const struct demand {
    const char *name;
    const char *harmless_value;
    const char *wants;
} demands[] = {
    {"security.protocol", "plaintext", "TLS or SASL"},
    {"group.protocol", "classic", "the newer group protocol"},
    {"partitioner.class", "", "a Java partitioner"},
    {"partitioner.ignore.keys", "false", "partitioning without regard to keys"},
    {"interceptor.classes", "", "Java interceptors"},
};
static const char *const security_prefixes[] = {"ssl.", "sasl.", "security.", "enable.ssl.",
                                                "enable.sasl."};

/* clang-format off */
static const char *const meaningless[] = {
    "api.version.fallback.ms", "api.version.request", "api.version.request.timeout.ms",
    "auto.include.jmx.reporter", "batch.num.messages", "broker.address.family",
    "broker.address.ttl", "broker.version.fallback", "client.dns.lookup",
    "client.software.name", "client.software.version", "config.providers",
    "connections.max.idle.ms", "coordinator.query.interval.ms", "debug",
    "delivery.report.only.error", "enable.auto.offset.store", "enable.gapless.guarantee",
    "enable.metrics.push", "enable.partition.eof", "exclude.internal.topics",
    "fetch.error.backoff.ms", "fetch.queue.backoff.ms", "group.remote.assignor",
    "key.deserializer", "key.serializer", "log.connection.close", "log_level", "max.block.ms",
    "max.poll.records", "message.send.max.retries", "metadata.max.idle.ms",
    "metadata.recovery.rebootstrap.trigger.ms", "metadata.recovery.strategy", "metric.reporters",
    "metrics.num.samples", "metrics.recording.level", "metrics.sample.window.ms",
    "partitioner.adaptive.partitioning.enable", "partitioner.availability.timeout.ms",
    "queue.buffering.max.messages", "queued.min.messages", "receive.buffer.bytes",
    "receive.message.max.bytes", "reconnect.backoff.max.ms", "reconnect.backoff.ms", "retries",
    "retry.backoff.max.ms", "send.buffer.bytes", "socket.connection.setup.timeout.max.ms",
    "socket.keepalive.enable", "socket.nagle.disable", "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes", "socket.timeout.ms", "statistics.interval.ms",
    "sticky.partitioning.linger.ms", "topic.metadata.refresh.fast.interval.ms",
    "value.deserializer", "value.serializer",
};
/* clang-format on */

/* The place in `choices` of the item that has `word` among its synonyms, or -1. */
static int find_choice(const char *choices, leat_bytes word)
{
    int place = 0;
    while (*choices != '\0') {
        size_t length = strcspn(choices, ", ");
        if (length > 0 && text_equal_ignoring_case(bytes_of(choices, length), word))
            return place;
        place += choices[length] == ',';
        choices += length + (choices[length] != '\0');
    }
    return -1;
}

static leat_status refuse_choice(const char *name, const char *choices, leat_bytes value,
                                 leat_error *err)
{
    char firsts[128] = "";
    size_t used = 0;
    leat_bytes rest = leat_str(choices);
    for (leat_bytes item; name_list_next(&rest, &item) && used < sizeof firsts;)
        used +=
            (size_t)snprintf(firsts + used, sizeof firsts - used, "%s%.*s", used > 0 ? ", " : "",
                             (int)strcspn((const char *)item.data, ", "), item.data);
    return error_set(err, LEAT_INVALID, "%s cannot be \"%.*s\"; use one of %s", name,
                     BYTES_ARG(value), firsts);
}

static leat_status set_number(const struct property *property, void *field, leat_bytes value,
                              leat_error *err)
{
    int64_t number;
    bool is_level = property->kind == LEVEL;
    if (!text_to_i64(value, &number) || number < (is_level ? INT32_MIN : 0) ||
        number > (is_level ? INT32_MAX : INT64_MAX / 1024))
        return error_set(err, LEAT_INVALID, "%s must be a whole number%s, not \"%.*s\"",
                         property->name, is_level ? "" : " from 0 up", BYTES_ARG(value));
    if (is_level)
        *(int32_t *)field = number == -1 ? 0 : (int32_t)number;
    else if (property->kind == NUMBER_OR_ZERO)
        *(int64_t *)field = number;
    else if (property->kind == PATIENCE)
        *(int64_t *)field = number == 0 ? INT32_MAX : number;
    else if (property->kind == IN_FLIGHT)
        *(int64_t *)field = MAX(1, MIN(number, MAX_IN_FLIGHT));
    else
        *(int64_t *)field = MAX(1, property->kind == KIBIBYTES ? number * 1024 : number);
    return LEAT_OK;
}

/* Java names classes, and both allow a list. Several that include the cooperative one are our
 * default; of any others we take the first. */
static leat_status set_assignors(const struct property *property, leat_subscription *subscription,
                                 leat_bytes list, leat_error *err)
{
    leat_assignor first = LEAT_ASSIGN_DEFAULT;
    unsigned named = 0;
    for (leat_bytes item; name_list_next(&list, &item);) {
        const uint8_t *dot = memrchr(item.data, '.', item.size);
        if (dot != NULL)
            item = bytes_of(dot + 1, item.size - (size_t)(dot + 1 - item.data));
        int assignor = find_choice(property->choices, item);
        if (assignor < 0)
            return refuse_choice(property->name, property->choices, item, err);
        first = named == 0 ? (leat_assignor)assignor : first;
        named |= 1U << assignor;
    }
    unsigned usual = 1U << LEAT_ASSIGN_RANGE | 1U << LEAT_ASSIGN_COOPERATIVE_STICKY;
    subscription->assignor = named == usual ? LEAT_ASSIGN_DEFAULT : first;
    return LEAT_OK;
}

static leat_status set_choice(const struct property *property, void *field,
                              leat_subscription *subscription, leat_bytes value, leat_error *err)
{
    const char *choices = property->choices == NULL ? "false,true" : property->choices;
    int choice = find_choice(choices, value);
    if (choice < 0)
        return refuse_choice(property->name, choices, value, err);
    if (property->kind == CHOICE) {
        *(unsigned *)field = (unsigned)choice;
    } else if (property->kind == OFFSET_RESET) {
        subscription->from = leat_at(choice == 1 ? LEAT_LATEST : LEAT_EARLIEST, 0);
        subscription->if_gone = (leat_gone_policy)(LEAT_GONE_EARLIEST + choice);
    } else {
        *(bool *)field = choice == 0;
        if (property->kind == AUTO_CREATE)
            subscription->auto_create = choice == 1;
    }
    return LEAT_OK;
}

static leat_status set(const struct property *property, leat_options *options,
                       leat_subscription *subscription, const char *text, leat_error *err)
{
    char *base = property->of_subscription ? (char *)subscription : (char *)options;
    void *field = base + property->offset;
    leat_bytes value = text_trim(leat_str(text));
    switch (property->kind) {
    case TEXT:
        *(const char **)field = text[0] == '\0' ? NULL : text;
        return LEAT_OK;
    case NUMBER:
    case NUMBER_OR_ZERO:
    case PATIENCE:
    case KIBIBYTES:
    case LEVEL:
    case IN_FLIGHT:
        return set_number(property, field, value, err);
    case ASSIGNORS:
        return set_assignors(property, subscription, value, err);
    case NEGATED_FLAG:
    case CHOICE:
    case OFFSET_RESET:
    case AUTO_CREATE:
        break;
    }
    return set_choice(property, field, subscription, value, err);
}

/* Values are left out of the messages about security, since they may be secrets. */
static leat_status judge_stranger(const char *name, const char *value, leat_error *err)
{
    struct suggestion suggestion = {.wrong = leat_str(name)};
    for (const struct demand *demand = demands; demand < demands + COUNT_OF(demands); demand++) {
        suggestion_offer(&suggestion, demand->name);
        if (strcmp(name, demand->name) != 0)
            continue;
        if (text_equal_ignoring_case(text_trim(leat_str(value)), leat_str(demand->harmless_value)))
            return LEAT_OK;
        return error_set(err, LEAT_INVALID, "%s=%s asks for %s, which libleat lacks; remove it",
                         name, value, demand->wants);
    }
    for (size_t i = 0; i < COUNT_OF(security_prefixes); i++)
        if (strncmp(name, security_prefixes[i], strlen(security_prefixes[i])) == 0)
            return error_set(err, LEAT_INVALID,
                             "%s asks for TLS or SASL, which libleat lacks; remove it to connect "
                             "in plain text",
                             name);
    for (size_t i = 0; i < COUNT_OF(meaningless); i++) {
        suggestion_offer(&suggestion, meaningless[i]);
        if (strcmp(name, meaningless[i]) == 0)
            return error_set(err, LEAT_UNSUPPORTED, "%s has no meaning here and is ignored", name);
    }
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        suggestion_offer(&suggestion, properties[i].name);
    if (suggestion.best != NULL)
        return error_set(err, LEAT_INVALID, "unknown property %s; did you mean %s?", name,
                         suggestion.best);
    return error_set(err, LEAT_INVALID, "unknown property %s; remove it", name);
}

/* Whether a whole copy of a caller's struct has a field set that the caller's own lacks. */
static bool has_outgrown(const void *whole, size_t whole_size, const void *given)
{
    for (size_t at = given == NULL ? whole_size : *(const size_t *)given; at < whole_size; at++)
        if (((const uint8_t *)whole)[at] != 0)
            return true;
    return false;
}

/* Works on copies, since the caller may have been built when the structs were shorter. */
static leat_status set_within_size(const struct property *property, leat_options *options,
                                   leat_subscription *subscription, const char *value,
                                   leat_error *err)
{
    leat_options all_options;
    leat_subscription all_subscription;
    LEAT_TRY(options_copy("leat_options", options, &all_options, sizeof all_options, err));
    LEAT_TRY(options_copy("leat_subscription", subscription, &all_subscription,
                          sizeof all_subscription, err));
    LEAT_TRY(set(property, &all_options, &all_subscription, value, err));
    if (has_outgrown(&all_options, sizeof all_options, options) ||
        has_outgrown(&all_subscription, sizeof all_subscription, subscription))
        return error_set(err, LEAT_UNSUPPORTED,
                         "%s is ignored: this program was built with a libleat that lacked it",
                         property->name);
    if (options != NULL)
        memcpy(options, &all_options, MIN(options->size, sizeof all_options));
    if (subscription != NULL)
        memcpy(subscription, &all_subscription, MIN(subscription->size, sizeof all_subscription));
    return LEAT_OK;
}

leat_status leat_set_property(leat_options *options, leat_subscription *subscription,
                              const char *name, const char *value, leat_error *err)
{
    if (name == NULL || value == NULL)
        return error_set(err, LEAT_INVALID, "a property needs a name and a value");
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (strcmp(name, properties[i].name) == 0)
            return set_within_size(&properties[i], options, subscription, value, err);
    return judge_stranger(name, value, err);
}
