/* Every topic setting, with the broker setting that gives its default.
 * A change here needs the same change in docs/settings.md. */
#include "broker/settings/setting.h"

#define FIELD(field) FIELD_OF(struct topic_config, field)
#define LARGEST "9223372036854775807"

static void store_cleanup_policy(void *field, leat_bytes value)
{
    struct topic_config *config = CONTAINER_OF(field, struct topic_config, delete_old);
    config->delete_old = comma_list_has(value, leat_str("delete"));
    config->compact = comma_list_has(value, leat_str("compact"));
}

static void store_compression(void *field, leat_bytes value)
{
    static const struct {
        const char *name;
        int32_t codec;
    } codecs[] = {
        {"producer", COMPRESSION_AS_PRODUCED},
        {"uncompressed", COMPRESSION_NONE},
        {"gzip", COMPRESSION_GZIP},
        {"snappy", COMPRESSION_SNAPPY},
        {"lz4", COMPRESSION_LZ4},
        {"zstd", COMPRESSION_ZSTD},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (bytes_is(value, codecs[i].name))
            *(int32_t *)field = codecs[i].codec;
    }
}

static void store_time_type(void *field, leat_bytes value)
{
    *(bool *)field = bytes_is(value, "LogAppendTime");
}

static void store_limit(void *field, leat_bytes value)
{
    *(int64_t *)field = MAX(setting_number(value), -1);
}

static void store_presence(void *field, leat_bytes value)
{
    *(bool *)field = value.size > 0;
}

static bool is_not_zero(leat_bytes value)
{
    return !bytes_is(value, "0");
}

static bool is_false(leat_bytes value)
{
    return bytes_is(value, "false");
}

static bool is_throttled_replica(leat_bytes item)
{
    size_t colons = 0;
    size_t digits = 0;
    for (size_t i = 0; i < item.size; i++) {
        colons += item.data[i] == ':';
        digits += item.data[i] >= '0' && item.data[i] <= '9';
    }
    return bytes_is(item, "*") || (colons == 1 && digits == item.size - 1);
}

#define IS_REPLICA_LIST \
    IS_LIST, .check = is_throttled_replica, .accepts = "a list of PARTITION:NODE, or *"

const struct setting topic_settings[] = {
    SETTING("cleanup.policy", "delete",
            "Remove old segments, keep only each key's last record, both, or (empty) neither.",
            IS_LIST, .choices = "compact,delete", FIELD(delete_old), .store = store_cleanup_policy,
            .broker_name = "log.cleanup.policy"),
    SETTING("compression.gzip.level", "-1", "The level when the broker compresses with gzip.",
            IS_INT_UP_TO(-1, 9), .check = is_not_zero, .accepts = "1 to 9, or -1 for zlib's own",
            FIELD(gzip_level), .broker_name = "compression.gzip.level"),
    SETTING("compression.lz4.level", "9", "The level when the broker compresses with lz4.",
            IS_INT_UP_TO(1, 17), FIELD(lz4_level), .broker_name = "compression.lz4.level"),
    SETTING("compression.type", "producer",
            "How batches are stored. With producer they stay as they were sent.", IS_STRING,
            .choices = "producer,uncompressed,gzip,snappy,lz4,zstd", FIELD(compression),
            .store = store_compression, .broker_name = "compression.type"),
    SETTING("compression.zstd.level", "3", "The level when the broker compresses with zstd.",
            IS_INT_UP_TO(-131072, 22), FIELD(zstd_level), .broker_name = "compression.zstd.level"),
    SETTING("delete.retention.ms", "86400000",
            "How long a tombstone stays after compaction first passes it.", IS_LONG(0),
            FIELD(delete_retention_ms), .broker_name = "log.cleaner.delete.retention.ms"),
    SETTING("file.delete.delay.ms", "60000", "No effect: a file goes after the next checkpoint.",
            IS_LONG(0), .no_effect = true, .broker_name = "log.segment.delete.delay.ms"),
    SETTING("flush.before.ack", "true",
            "Sync records before acknowledging or serving them. Without it a power cut can lose "
            "acknowledged records.",
            IS_BOOLEAN, FIELD(flush_before_ack), .broker_name = "log.flush.before.ack"),
    SETTING("flush.messages", LARGEST, "No effect: see flush.before.ack.", IS_LONG(1),
            .no_effect = true, .broker_name = "log.flush.interval.messages"),
    SETTING("flush.ms", LARGEST, "No effect: see flush.before.ack and log.checkpoint.interval.ms.",
            IS_LONG(0), .no_effect = true, .broker_name = "log.flush.interval.ms",
            .broker_has_no_default = true),
    SETTING("follower.replication.throttled.replicas", "",
            "No effect: the rate limit covers every replica that is out of sync.", IS_REPLICA_LIST,
            .no_effect = true),
    SETTING("index.interval.bytes", "4096", "Bytes of log between two index entries.", IS_INT(0),
            FIELD(index_interval_bytes), .broker_name = "log.index.interval.bytes"),
    SETTING("internal.segment.bytes", NULL, "For tests: segment.bytes without its minimum.",
            IS_INT(1024), FIELD(segment_bytes), .hidden = true,
            .broker_name = "log.internal.segment.bytes"),
    SETTING("leader.replication.throttled.replicas", "",
            "No effect: the rate limit covers every replica that is out of sync.", IS_REPLICA_LIST,
            .no_effect = true),
    SETTING("local.retention.bytes", "-2", "No effect: there is no tiered storage.", IS_LONG(-2),
            .no_effect = true, .broker_name = "log.local.retention.bytes"),
    SETTING("local.retention.ms", "-2", "No effect: there is no tiered storage.", IS_LONG(-2),
            .no_effect = true, .broker_name = "log.local.retention.ms"),
    SETTING("max.compaction.lag.ms", LARGEST,
            "The longest that a record waits before compaction is due.", IS_LONG(1),
            FIELD(max_compaction_lag_ms), .broker_name = "log.cleaner.max.compaction.lag.ms"),
    SETTING("max.message.bytes", "1048588", "The largest batch accepted, as it is sent.", IS_INT(0),
            FIELD(max_message_bytes), .broker_name = "message.max.bytes"),
    SETTING("message.timestamp.after.max.ms", "3600000",
            "How far a record's time may be ahead of the broker's clock.", IS_LONG(0),
            FIELD(time_after_max_ms), .broker_name = "log.message.timestamp.after.max.ms"),
    SETTING("message.timestamp.before.max.ms", LARGEST,
            "How far a record's time may be behind the broker's clock.", IS_LONG(0),
            FIELD(time_before_max_ms), .broker_name = "log.message.timestamp.before.max.ms"),
    SETTING("message.timestamp.type", "CreateTime",
            "Whether records keep the producer's time or get the broker's.", IS_STRING,
            .choices = "CreateTime,LogAppendTime", FIELD(log_append_time), .store = store_time_type,
            .broker_name = "log.message.timestamp.type"),
    SETTING("min.cleanable.dirty.ratio", "0.5",
            "The share of a log that must be new before it is compacted again.", IS_RATIO,
            FIELD(min_cleanable_dirty_ratio), .broker_name = "log.cleaner.min.cleanable.ratio"),
    SETTING("min.compaction.lag.ms", "0", "How long a record is safe from compaction.", IS_LONG(0),
            FIELD(min_compaction_lag_ms), .broker_name = "log.cleaner.min.compaction.lag.ms"),
    SETTING("min.insync.replicas", "1",
            "Replicas that must be in sync for acks=all, or all of them if there are fewer. Unset: "
            "2 from three replicas up, else 1.",
            IS_INT(1), FIELD(min_in_sync_replicas), .automatic = true,
            .broker_name = "min.insync.replicas"),
    SETTING("mirror.promoted.from", NULL,
            "No effect: `leat mirror --promote` notes the source here.", IS_STRING,
            .no_effect = true, .hidden = true),
    SETTING("mirror.source", NULL,
            "The topic that `leat mirror` copies into this one. It bars every other writer.",
            IS_STRING, FIELD(mirrored), .store = store_presence, .hidden = true),
    SETTING("preallocate", "false", "No effect: segments grow as they are written.", IS_BOOLEAN,
            .no_effect = true, .broker_name = "log.preallocate"),
    SETTING("remote.log.copy.disable", "false", "No effect: there is no tiered storage.",
            IS_BOOLEAN, .no_effect = true),
    SETTING("remote.log.delete.on.disable", "false", "No effect: there is no tiered storage.",
            IS_BOOLEAN, .no_effect = true),
    SETTING("remote.storage.enable", "false", "Cannot be turned on: there is no tiered storage.",
            IS_BOOLEAN, .check = is_false, .accepts = "only false", .no_effect = true),
    SETTING("retention.bytes", "-1",
            "Old segments go while a partition is larger than this. Negative for no limit.",
            IS_LONG(INT64_MIN), FIELD(retention_bytes), .store = store_limit,
            .broker_name = "log.retention.bytes"),
    SETTING("retention.ms", "604800000",
            "How long records are kept, from when they were appended. -1 for ever.", IS_LONG(-1),
            FIELD(retention_ms), .broker_name = "log.retention.ms", .broker_has_no_default = true),
    SETTING("segment.bytes", "1073741824", "The size at which a new segment is begun.",
            IS_INT(1048576), FIELD(segment_bytes), .yields_to = "internal.segment.bytes",
            .broker_name = "log.segment.bytes"),
    SETTING("segment.index.bytes", "10485760", "No effect: an index is as large as it needs to be.",
            IS_INT(4), .no_effect = true, .broker_name = "log.index.size.max.bytes"),
    SETTING("segment.jitter.ms", "0", "No effect: nothing is taken off segment.ms.", IS_LONG(0),
            .no_effect = true, .broker_name = "log.roll.jitter.ms", .broker_has_no_default = true),
    SETTING("segment.ms", "604800000", "The age at which a new segment is begun.", IS_LONG(1),
            FIELD(segment_ms), .broker_name = "log.roll.ms", .broker_has_no_default = true),
    SETTING("unclean.leader.election.enable", "false",
            "Let a replica that may lack acknowledged records lead when no other can.", IS_BOOLEAN,
            FIELD(unclean_election), .broker_name = "unclean.leader.election.enable"),
};
