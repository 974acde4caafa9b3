/* Every broker setting. Those that give topics their defaults come from topic_table.c.
 * A change here needs the same change in docs/settings.md. */
#include "broker/settings/setting.h"
#include "broker/settings/topic.h"

#define FIELD(field) FIELD_OF(struct settings, field)
#define MINUTE_MS ((int64_t)60 * 1000)
#define HOUR_MS (60 * MINUTE_MS)
/* Beyond any real time or size, and safe to add to or to turn into microseconds. */
#define BOUNDLESS ((int64_t)1 << 50)

static void store_bound(void *field, leat_bytes value)
{
    int64_t number = setting_number(value);
    *(int64_t *)field = number <= 0 ? BOUNDLESS : MIN(number, BOUNDLESS);
}

/* The most is beyond any network, and safe to multiply by a second in microseconds. */
static void store_rate(void *field, leat_bytes value)
{
    *(int64_t *)field = MAX(1024, MIN(setting_number(value), (int64_t)1 << 40));
}

static bool is_cluster_id(leat_bytes value)
{
    struct uuid id;
    return uuid_parse(value, &id) && !uuid_is_zero(id);
}

static void store_cluster_id(void *field, leat_bytes value)
{
    bool parsed = uuid_parse(value, field);
    ASSERT(parsed);
}

#define RACK_SELECTOR "org.apache.kafka.common.replica.RackAwareReplicaSelector"

static bool is_selector(leat_bytes value)
{
    return value.size == 0 || bytes_is(value, RACK_SELECTOR);
}

static void store_selector(void *field, leat_bytes value)
{
    *(bool *)field = value.size > 0;
}

static bool is_one_folder(leat_bytes value)
{
    return value.size > 0 && memchr(value.data, ',', value.size) == NULL;
}

#define IS_FOLDER IS_STRING, .check = is_one_folder, .accepts = "one folder, without commas"

static const struct setting own_settings[] = {
    SETTING("node.id", "1", "This node's number. The data folder remembers it.", IS_INT(0),
            FIELD(node_id)),
    SETTING("broker.id", NULL, "An older name for node.id.", IS_INT(0), FIELD(node_id),
            .yields_to = "node.id"),
    SETTING("broker.rack", NULL, "The rack that clients are told this node is in.", IS_STRING,
            FIELD(rack)),
    SETTING("cluster.id", NULL,
            "The id that a new data folder gets and an old one must have. Otherwise one is drawn.",
            IS_STRING, .check = is_cluster_id, .accepts = "22 characters of URL-safe base64",
            FIELD(cluster_id), .store = store_cluster_id),
    SETTING("log.dirs", "./leat-data", "The data folder.", IS_FOLDER, FIELD(data_dir)),
    SETTING("log.dir", NULL, "The data folder, unless log.dirs is set.", IS_FOLDER, FIELD(data_dir),
            .yields_to = "log.dirs"),

    SETTING("listeners", "127.0.0.1:9092", "Where to listen: HOST:PORT, or NAME://HOST:PORT.",
            IS_LIST),
    SETTING("advertised.listeners", NULL, "Where clients are told to connect, in the same form.",
            IS_LIST),
    SETTING("controller.listener.names", "CONTROLLER",
            "The entries of the two lists above that are passed over.", IS_LIST),
    SETTING("listener.security.protocol.map", NULL,
            "NAME:PROTOCOL for each listener whose name is not its protocol.", IS_LIST),
    SETTING("num.network.threads", "0", "Event loops. 0 for one a core.", IS_INT_UP_TO(0, 256),
            FIELD(loop_count)),
    SETTING("max.connections", "2147483647", "Client connections open at once.", IS_INT(1),
            FIELD(max_connections)),
    SETTING("connections.max.idle.ms", "600000",
            "A connection that is silent for this long is closed. -1 for never.", IS_LONG(-1),
            FIELD(connection_idle_ms), .store = store_bound),
    SETTING("socket.request.max.bytes", "104857600", "The largest request.", IS_INT(1),
            FIELD(max_request_bytes)),
    SETTING("fetch.max.bytes", "57671680",
            "The most that one fetch returns, unless its first batch is larger.", IS_INT(1024),
            FIELD(max_fetch_bytes)),
    SETTING("max.incremental.fetch.session.cache.slots", "1000",
            "Fetch sessions open at once. A consumer without one sends whole requests.", IS_INT(0),
            FIELD(max_fetch_sessions)),
    SETTING("max.incremental.fetch.session.cache.partitions", "500000",
            "Partitions in all fetch sessions together. Each takes about 300 bytes.", IS_INT(0),
            FIELD(max_fetch_session_partitions)),
    SETTING("message.max.decompressed.bytes", "67108864",
            "The most that a compressed batch may expand to.", IS_INT(1024),
            FIELD(max_decompressed_bytes)),
    SETTING("producer.id.expiration.ms", "86400000",
            "How long a partition remembers an idempotent producer that has gone quiet.", IS_INT(1),
            FIELD(producer_expiry_ms)),

    SETTING("peers", NULL,
            "The founding nodes' peer addresses, this node's included: ID@HOST:PORT,...", IS_LIST),
    SETTING("join", NULL, "The peer address of any node of a running cluster.", IS_STRING),
    SETTING("peer.listen", NULL,
            "Where other nodes connect. In a cluster it defaults to the clients' port plus 1.",
            IS_STRING),
    SETTING("broker.heartbeat.interval.ms", "100",
            "Time between two heartbeats to each other node.", IS_INT_UP_TO(1, 600000),
            FIELD(heartbeat_ms)),
    SETTING("broker.session.timeout.ms", "1000",
            "A node that is silent for this long is taken to be down.", IS_INT_UP_TO(2, 3600000),
            FIELD(session_ms)),
    SETTING("controller.quorum.election.timeout.ms", "1000",
            "The least time that a voter waits for a controller before it stands for election.",
            IS_INT_UP_TO(2, 3600000), FIELD(election_ms)),
    SETTING("metadata.log.max.record.bytes.between.snapshots", "20971520",
            "How much the metadata log grows before a snapshot replaces it.", IS_LONG(1),
            FIELD(snapshot_bytes), .store = store_bound),
    SETTING("replica.lag.time.max.ms", "3000",
            "A follower that is behind for this long leaves the in-sync set.", IS_LONG(1),
            FIELD(replica_lag_ms), .store = store_bound),
    SETTING("replica.selector.class", RACK_SELECTOR,
            "Send consumers to a follower in their client.rack. Empty keeps them on the leader.",
            IS_STRING, .check = is_selector, .accepts = "the default, or nothing",
            FIELD(fetch_from_followers), .store = store_selector),
    SETTING("leader.replication.throttled.rate", "268435456",
            "Bytes a second that this node sends to replicas that are out of sync. Less than 1024 "
            "counts as 1024.",
            IS_LONG(0), FIELD(catch_up_bytes_per_second), .store = store_rate, .live = true),
    SETTING("follower.replication.throttled.rate", "9223372036854775807",
            "No effect: the leader's rate is the only limit.", IS_LONG(0), .no_effect = true,
            .live = true),
    SETTING("replica.alter.log.dirs.io.max.bytes.per.second", "9223372036854775807",
            "No effect: there is one data folder.", IS_LONG(0), .no_effect = true, .live = true),
    SETTING("auto.leader.rebalance.enable", "true",
            "Give leadership back to each partition's first replica.", IS_BOOLEAN,
            FIELD(prefer_leaders)),
    SETTING("leader.imbalance.check.interval.seconds", "5",
            "How long that replica must have been in sync again.", IS_INT(1),
            FIELD(prefer_leaders_ms), .unit_ms = 1000),
    SETTING("offsets.topic.replication.factor", "3",
            "The replicas that the offsets topic grows to as nodes arrive.",
            IS_INT_UP_TO(1, INT16_MAX), FIELD(offsets_replicas)),

    SETTING("auto.create.topics.enable", "true", "Create a topic when a client first asks for it.",
            IS_BOOLEAN, FIELD(auto_create_topics)),
    SETTING("delete.topic.enable", "true", "Let clients delete topics.", IS_BOOLEAN,
            FIELD(delete_topics)),
    SETTING("num.partitions", "1", "Partitions of a new topic, unless its creator says.", IS_INT(1),
            FIELD(default_partitions)),
    SETTING("default.replication.factor", "1",
            "Replicas of a new topic, unless its creator says. Unset: one for each node, up to 3.",
            IS_INT_UP_TO(1, INT16_MAX), FIELD(default_replicas), .automatic = true),
    SETTING("topic.max.partitions", "100000", "The most partitions that a topic may be given.",
            IS_INT_UP_TO(1, 1000000), FIELD(max_topic_partitions)),
    SETTING("cluster.max.partitions", "1000000",
            "The most partitions that clients may create, over all topics.", IS_INT(1),
            FIELD(max_partitions)),

    SETTING("log.retention.minutes", NULL, "log.retention.ms in minutes, unless that is set.",
            IS_INT(-1), FIELD(topic_defaults.retention_ms), .unit_ms = MINUTE_MS,
            .yields_to = "log.retention.ms"),
    SETTING("log.retention.hours", "168", "The same in hours, unless either of those is set.",
            IS_INT(-1), FIELD(topic_defaults.retention_ms), .unit_ms = HOUR_MS,
            .yields_to = "log.retention.minutes"),
    SETTING("log.roll.hours", "168", "log.roll.ms in hours, unless that is set.", IS_INT(1),
            FIELD(topic_defaults.segment_ms), .unit_ms = HOUR_MS, .yields_to = "log.roll.ms"),
    SETTING("log.retention.check.interval.ms", "300000", "Time between two passes of retention.",
            IS_LONG(1), FIELD(retention_check_ms), .store = store_bound),
    SETTING("log.cleaner.backoff.ms", "15000", "Time between two looks for a log to compact.",
            IS_LONG_UP_TO(0, INT32_MAX), FIELD(cleaner_backoff_ms)),
    SETTING("log.cleaner.dedupe.buffer.size", "134217728",
            "The most memory that compaction uses for keys.", IS_LONG(1024),
            FIELD(cleaner_memory_bytes), .store = store_bound),
    SETTING("log.journal.bytes", "67108864", "The size of the journal.",
            IS_LONG_UP_TO(262144, 1073741824), FIELD(journal_bytes)),
    SETTING("log.journal.bypass.bytes", "131072",
            "A batch this large is synced in its segment, and not copied to the journal.",
            IS_INT(16384), FIELD(journal_bypass_bytes)),
    SETTING("log.checkpoint.interval.ms", "30000",
            "A checkpoint starts when anything has been unsynced for this long.", IS_LONG(1),
            FIELD(checkpoint_interval_ms), .store = store_bound),
    SETTING("log.checkpoint.unsynced.bytes", "1073741824",
            "A checkpoint starts when this much has been written outside the journal.", IS_LONG(1),
            FIELD(checkpoint_unsynced_bytes)),
    SETTING("log.reserve.bytes", "67108864",
            "Free disk space that is kept from producers, for metadata and offsets.", IS_LONG(0),
            FIELD(reserve_bytes)),
    SETTING("log.scrub.bytes.per.second", "4194304",
            "How fast old data is read back and checked. 0 turns that off.",
            IS_LONG_UP_TO(0, INT32_MAX), FIELD(scrub_bytes_per_second)),
    SETTING("log.scrub.interval.ms", "86400000", "The pause between two such checks of all data.",
            IS_LONG(1), FIELD(scrub_interval_ms), .store = store_bound),
    SETTING("log.max.open.files", "0", "Log files kept open. 0 for half the descriptor limit.",
            IS_INT(0), FIELD(max_open_files)),
    SETTING("metadata.log.segment.bytes", "1073741824", "The segment size of the metadata log.",
            IS_INT(1024), FIELD(metadata_segment_bytes)),

    SETTING("group.min.session.timeout.ms", "1000", "The shortest session a member may ask for.",
            IS_INT(0), FIELD(group_min_session_ms)),
    SETTING("group.max.session.timeout.ms", "1800000", "The longest session a member may ask for.",
            IS_INT(1), FIELD(group_max_session_ms)),
    SETTING("group.initial.rebalance.delay.ms", "3000",
            "How long an empty group waits for more members before it assigns partitions.",
            IS_INT(0), FIELD(group_initial_delay_ms)),
    SETTING("group.max.size", "2147483647", "Members in one group.", IS_INT(1),
            FIELD(group_max_size)),
    SETTING("offset.metadata.max.bytes", "4096", "The longest note on a committed offset.",
            IS_INT(0), FIELD(offset_metadata_max_bytes)),
    SETTING("offsets.retention.minutes", "10080", "How long an empty group's offsets are kept.",
            IS_INT(1), FIELD(offsets_retention_ms), .unit_ms = MINUTE_MS),
    SETTING("offsets.commit.timeout.ms", "5000",
            "How long a commit waits for its replicas before its outcome is called unknown.",
            IS_INT(1), FIELD(offsets_commit_timeout_ms)),
    SETTING("offsets.retention.check.interval.ms", "600000",
            "Time between two looks for expired offsets.", IS_LONG(1),
            FIELD(offsets_retention_check_ms), .store = store_bound),
    SETTING("offsets.topic.num.partitions", "50",
            "Partitions of the offsets topic. Used only at the first start.",
            IS_INT_UP_TO(1, 10000), FIELD(offsets_partitions)),
    SETTING("offsets.topic.segment.bytes", "104857600",
            "The segment size of the offsets topic. Used only at the first start.", IS_INT(1024),
            FIELD(offsets_segment_bytes)),

    SETTING("transaction.max.timeout.ms", "900000",
            "The longest timeout a transaction may ask for.", IS_INT(1), FIELD(txn_max_timeout_ms)),
    SETTING("transactional.id.expiration.ms", "604800000",
            "How long an unused transactional id is remembered.", IS_INT(1),
            FIELD(txn_id_expiry_ms)),
    SETTING("transaction.remove.expired.transaction.cleanup.interval.ms", "3600000",
            "Time between two looks for such ids.", IS_INT(1), FIELD(txn_expiry_check_ms)),
    SETTING("transactional.ids.max.bytes", "1073741824",
            "The memory for a node's transactional ids. Beyond it a new id is refused.", IS_LONG(1),
            FIELD(txn_ids_max_bytes)),
    SETTING("transaction.state.log.num.partitions", "50",
            "Partitions of the transactions topic. Used only when it is made.",
            IS_INT_UP_TO(1, 10000), FIELD(txn_partitions)),
    SETTING("transaction.state.log.replication.factor", "3",
            "The replicas that the transactions topic grows to as nodes arrive.",
            IS_INT_UP_TO(1, INT16_MAX), FIELD(txn_replicas)),
    SETTING("transaction.state.log.segment.bytes", "104857600",
            "The segment size of the transactions topic. Used only when it is made.", IS_INT(1024),
            FIELD(txn_segment_bytes)),
};

size_t broker_setting_count(void)
{
    return COUNT_OF(own_settings) + TOPIC_SETTING_COUNT;
}

struct setting broker_setting(size_t index)
{
    if (index < COUNT_OF(own_settings))
        return own_settings[index];
    struct setting setting = topic_settings[index - COUNT_OF(own_settings)];
    setting.name = setting.broker_name;
    setting.live = true;
    setting.field_offset += offsetof(struct settings, topic_defaults);
    if (setting.broker_has_no_default)
        setting.fallback = NULL;
    if (setting.yields_to != NULL)
        setting.yields_to = topic_setting_find(leat_str(setting.yields_to))->broker_name;
    return setting;
}

bool broker_setting_find(const char *name, size_t *index)
{
    for (*index = 0; *index < broker_setting_count(); ++*index) {
        const char *each = *index < COUNT_OF(own_settings)
                               ? own_settings[*index].name
                               : topic_settings[*index - COUNT_OF(own_settings)].broker_name;
        if (each != NULL && strcmp(each, name) == 0)
            return true;
    }
    return false;
}
