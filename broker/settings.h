/* The broker's settings and a topic's, under Kafka's names where Kafka has them.
 * docs/settings.md lists them all, and the tables are in broker/settings/. */
#pragma once

#include "common/base/arena.h"
#include "common/base/logger.h"
#include "common/base/uuid.h"
#include "common/net/loop.h"
#include "common/wire/compression.h"

/* compression.type=producer: batches are kept as they come. */
#define COMPRESSION_AS_PRODUCED (-1)

/* A topic's settings, with every default filled in. A limit of -1 means none. */
struct topic_config {
    bool delete_old; /* cleanup.policy has "delete". */
    bool compact;    /* cleanup.policy has "compact". */
    bool flush_before_ack;
    bool unclean_election;
    bool mirrored;        /* mirror.source is set. */
    bool log_append_time; /* message.timestamp.type */
    int32_t compression;  /* An enum compression, or COMPRESSION_AS_PRODUCED. */
    int32_t gzip_level;
    int32_t lz4_level;
    int32_t zstd_level;
    int32_t max_message_bytes;
    int32_t min_in_sync_replicas; /* 0 unless set: 2 from three replicas up, else 1. */
    int32_t segment_bytes;
    int32_t index_interval_bytes;
    int64_t segment_ms;
    int64_t retention_ms;
    int64_t retention_bytes;
    int64_t delete_retention_ms;
    int64_t min_compaction_lag_ms;
    int64_t max_compaction_lag_ms;
    double min_cleanable_dirty_ratio;
    int64_t time_before_max_ms;
    int64_t time_after_max_ms;
};

struct founder {
    int32_t node;
    struct address address;
};

/* Fixed while the broker runs. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by subject. */
struct settings {
    int32_t node_id;
    struct uuid cluster_id; /* cluster.id; zero unless given. */
    const char *data_dir;
    const char *rack; /* NULL unless given. */
    struct address listen;
    struct address advertise; /* An empty host unless given. Port 0 stands for the bound port. */
    int32_t loop_count;       /* num.network.threads; 0 for one a core. */
    int32_t max_connections;
    int64_t connection_idle_ms;
    int32_t max_request_bytes;
    int32_t max_fetch_bytes;
    int32_t max_fetch_sessions;
    int32_t max_fetch_session_partitions;
    int32_t max_decompressed_bytes; /* message.max.decompressed.bytes, 64 MiB. */
    int64_t producer_expiry_ms;
    int64_t retention_check_ms;
    int64_t cleaner_backoff_ms;
    int64_t cleaner_memory_bytes;      /* log.cleaner.dedupe.buffer.size */
    int64_t journal_bytes;             /* log.journal.bytes, 64 MiB; at least 256 KiB. */
    int32_t journal_bypass_bytes;      /* log.journal.bypass.bytes, 128 KiB; at least 16 KiB. */
    int64_t checkpoint_interval_ms;    /* log.checkpoint.interval.ms, 30 s. */
    int64_t checkpoint_unsynced_bytes; /* log.checkpoint.unsynced.bytes, 1 GiB. */
    int64_t reserve_bytes;             /* log.reserve.bytes, 64 MiB. */
    int64_t scrub_bytes_per_second;    /* log.scrub.bytes.per.second, 4 MiB; 0 turns it off. */
    int64_t scrub_interval_ms;
    int32_t max_open_files; /* log.max.open.files; 0 for half the descriptor limit. */

    /* A node without a peer port has an empty host in `peer_listen`. */
    struct address peer_listen;
    struct founder *founders; /* --peers, in the order of their ids. */
    size_t founder_count;
    struct address join;               /* An empty host unless given. */
    int32_t heartbeat_ms;              /* broker.heartbeat.interval.ms */
    int32_t session_ms;                /* broker.session.timeout.ms */
    int32_t election_ms;               /* controller.quorum.election.timeout.ms */
    int64_t snapshot_bytes;            /* metadata.log.max.record.bytes.between.snapshots */
    int64_t replica_lag_ms;            /* replica.lag.time.max.ms */
    int64_t catch_up_bytes_per_second; /* leader.replication.throttled.rate */
    bool prefer_leaders;               /* auto.leader.rebalance.enable */
    int64_t prefer_leaders_ms;         /* leader.imbalance.check.interval.seconds */
    bool fetch_from_followers;         /* replica.selector.class */
    int32_t offsets_replicas;          /* offsets.topic.replication.factor */

    int32_t txn_max_timeout_ms;
    int32_t txn_id_expiry_ms;
    int32_t txn_expiry_check_ms;
    int64_t txn_ids_max_bytes;
    int32_t txn_partitions;
    int32_t txn_replicas;
    int32_t txn_segment_bytes;

    int32_t group_min_session_ms;
    int32_t group_max_session_ms;
    int32_t group_initial_delay_ms;
    int32_t group_max_size;
    int32_t offsets_partitions;
    int32_t offset_metadata_max_bytes;
    int32_t offsets_commit_timeout_ms;
    int64_t offsets_retention_ms;
    int64_t offsets_retention_check_ms;

    bool auto_create_topics;
    bool delete_topics;
    int32_t default_partitions;
    int32_t default_replicas; /* 0 unless set: one for each node, up to 3. */
    int32_t offsets_segment_bytes;
    int32_t metadata_segment_bytes;
    int32_t max_topic_partitions;
    int32_t max_partitions; /* Over all topics. */
    struct topic_config topic_defaults;

    leat_bytes *given; /* For each broker_setting(), the text that it was set to, or null. */
    struct arena arena;
};

/* Fills in every default. */
void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

/* Checks and copies one setting; a later value replaces an earlier one. The fields change only in
 * settings_finish(). `listeners` and `advertised.listeners` also take a plain HOST:PORT, so every
 * flag is a setting. A Kafka setting that means nothing here is LEAT_OK with a warning. */
MUST_USE leat_status settings_set(struct settings *settings, const char *name, const char *value,
                                  const struct logger *logger, leat_error *err);
/* The same for a variable such as LEAT_NUM_PARTITIONS. One that is close to a setting's name is an
 * error. Any other is passed over with a warning, so leave out those that have another use. */
MUST_USE leat_status settings_set_variable(struct settings *settings, const char *variable,
                                           const char *value, const struct logger *logger,
                                           leat_error *err);
/* Sets every field from what was given, and checks the settings against one another. */
MUST_USE leat_status settings_finish(struct settings *settings, leat_error *err);
