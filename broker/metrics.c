/* Gathers figures when they are asked for, so that keeping them costs a request only a few stores.
 * Series named after topics or groups are limited in number, and those left out are counted. */
#include "broker/metrics.h"

#include "broker/cluster/catalog.h"
#include "broker/cluster_metrics.h"
#include "broker/exposition.h"
#include "broker/group/lag.h"
#include "broker/node.h"
#include "broker/replica/partition.h"
#include "broker/txn/metrics.h"

#include <stdlib.h>

#define MAX_TOPICS_SHOWN ((size_t)10000)

static const struct traffic_counter {
    const char *name;
    size_t offset;
    const char *help;
} traffic_counters[] = {
    {"leat_connections_accepted_total", offsetof(struct traffic, connections_opened),
     "Kafka connections accepted."},
    {"leat_network_received_bytes_total", offsetof(struct traffic, bytes_received),
     "Bytes of Kafka requests received."},
    {"leat_network_sent_bytes_total", offsetof(struct traffic, bytes_sent),
     "Bytes of Kafka replies sent."},
    {"leat_bad_requests_total", offsetof(struct traffic, bad_requests),
     "Malformed or unsupported requests."},
    {"leat_produced_records_total", offsetof(struct traffic, records_appended),
     "Records that producers appended."},
    {"leat_produced_bytes_total", offsetof(struct traffic, bytes_appended),
     "Bytes of the batches that producers appended."},
    {"leat_refused_batches_total", offsetof(struct traffic, batches_refused),
     "Batches that got an error."},
    {"leat_fetched_bytes_total", offsetof(struct traffic, bytes_fetched),
     "Bytes of the batches sent to consumers."},
    {"leat_cold_fetches_total", offsetof(struct traffic, cold_fetches),
     "Fetches that had to wait for the disk."},
};

static uint64_t sum_over_loops(const struct broker *broker, size_t offset)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < broker->options.loop_count; i++) {
        const void *figure = (const char *)&broker->shards[i].traffic + offset;
        sum += counter_get(figure);
    }
    return sum;
}

static void write_traffic(const struct broker *broker, struct buffer *out)
{
    uint64_t closed = sum_over_loops(broker, offsetof(struct traffic, connections_closed));
    uint64_t opened = sum_over_loops(broker, offsetof(struct traffic, connections_opened));
    expose_gauge(out, "leat_connections", opened - MIN(closed, opened), "Open Kafka connections.");
    expose_gauge(out, "leat_fetch_sessions", broker->fetch_cache.sessions, "Open fetch sessions.");
    expose_gauge(out, "leat_fetch_session_partitions", broker->fetch_cache.partitions,
                 "Partitions in all fetch sessions.");
    for (size_t i = 0; i < COUNT_OF(traffic_counters); i++) {
        const struct traffic_counter *row = &traffic_counters[i];
        expose_counter(out, row->name, sum_over_loops(broker, row->offset), row->help);
    }
}

static void write_latencies(const struct broker *broker, struct buffer *out)
{
    struct family family = family_start(
        out, "leat_request_duration_seconds", "histogram",
        "Time from a request's arrival to its reply, waits that it asked for included.");
    for (int key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = api_find(key);
        if (api == NULL)
            continue;
        struct histogram total = {0};
        for (size_t i = 0; i < broker->options.loop_count; i++) {
            const struct histogram *part = atomic_load(&broker->shards[i].traffic.latency_us[key]);
            if (part != NULL)
                histogram_merge(&total, part);
        }
        if (counter_get(&total.count) > 0)
            family_add_latencies(family, LABELS({"request", leat_str(api->name)}), &total);
    }
}

static void write_store(const struct broker *broker, struct buffer *out)
{
    struct store_statistics store = store_statistics(broker->store);
    expose_counter(out, "leat_journal_syncs_total", store.journal_syncs, "Syncs of the journal.");
    family_add_seconds(family_start(out, "leat_journal_sync_seconds_total", "counter",
                                    "Time spent writing and syncing the journal."),
                       NULL, store.journal_sync_us);
    expose_counter(out, "leat_journal_written_bytes_total", store.journal_bytes,
                   "Bytes written to the journal.");
    expose_counter(out, "leat_journal_stalls_total", store.journal_stalls,
                   "Times that appends waited for room in the journal.");
    expose_counter(out, "leat_journal_bypassed_batches_total", store.bypassed_batches,
                   "Large batches synced in their segments instead of the journal.");
    expose_gauge(out, "leat_journal_replayed_entries", store.replayed_entries,
                 "Journal entries replayed when the broker started.");
    expose_counter(out, "leat_checkpoints_total", store.checkpoints, "Checkpoints completed.");
    expose_counter(out, "leat_compactions_total", store.compactions, "Compactions completed.");
    expose_counter(out, "leat_rebuilt_indexes_total", store.rebuilt_indexes,
                   "Missing or damaged indexes that were rebuilt.");
    expose_counter(out, "leat_damaged_reads_total", store.damaged_reads,
                   "Reads that met damaged records.");
    expose_gauge(out, "leat_disk_free_bytes", store.free_bytes,
                 "Free space on the data folder's file system.");
    expose_gauge(out, "leat_disk_full", store.disk_full,
                 "1 while producers are refused for want of space.");
}

struct topic_figures {
    uint64_t size_bytes;
    uint64_t end_offsets;
    uint64_t unstable_records;
    int64_t unstable_ms;
};

static void add_unstable(struct topic_figures *figures, struct partition *partition, int64_t now_ms)
{
    struct partition_view view = partition_view(partition);
    if (view.role != ROLE_LEADER || view.last_stable >= view.high_watermark)
        return;
    figures->unstable_records += (uint64_t)(view.high_watermark - view.last_stable);
    int64_t since_ms = partition_append_time_ms(partition, view.last_stable);
    if (since_ms >= 0)
        figures->unstable_ms = MAX(figures->unstable_ms, now_ms - since_ms);
}

static struct topic_figures measure(const struct topic *topic, int64_t now_ms)
{
    struct topic_figures figures = {0};
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct partition_status status = partition_status(topic->partitions[i]);
        figures.size_bytes += status.size_bytes;
        figures.end_offsets += (uint64_t)status.high_watermark;
        add_unstable(&figures, topic->partitions[i], now_ms);
    }
    return figures;
}

/* Returns how many topics were left out. */
static size_t write_topics(const struct broker *broker, struct buffer *out)
{
    struct topic_list topics = catalog_list(broker->catalog);
    struct topic_figures *figures = mem_zalloc(topics.count, sizeof *figures);
    uint64_t partition_count = 0;
    uint64_t size_bytes = 0;
    int64_t unstable_ms = 0;
    for (size_t i = 0; i < topics.count; i++) {
        figures[i] = measure(topics.items[i], clock_wall_ms(broker->clock));
        unstable_ms = MAX(unstable_ms, figures[i].unstable_ms);
        partition_count += (uint64_t)topics.items[i]->partition_count;
        size_bytes += figures[i].size_bytes;
    }
    expose_gauge(out, "leat_topics", topics.count, "Topics, internal ones included.");
    expose_gauge(out, "leat_partitions", partition_count, "Partitions of all topics.");
    expose_gauge(out, "leat_log_size_bytes", size_bytes, "Bytes of batches on this node.");
    family_add_seconds(family_start(out, "leat_unstable_seconds", "gauge",
                                    "The longest that a last stable offset has been held back."),
                       NULL, (uint64_t)unstable_ms * 1000);

    size_t shown = MIN(topics.count, MAX_TOPICS_SHOWN);
    struct family family =
        family_start(out, "leat_topic_partitions", "gauge", "A topic's partitions.");
    for (size_t i = 0; i < shown; i++)
        family_add(family, LABELS({"topic", topics.items[i]->name}),
                   (uint64_t)topics.items[i]->partition_count);
    family = family_start(out, "leat_topic_size_bytes", "gauge", "Bytes of a topic on this node.");
    for (size_t i = 0; i < shown; i++)
        family_add(family, LABELS({"topic", topics.items[i]->name}), figures[i].size_bytes);
    family = family_start(out, "leat_topic_records_total", "counter",
                          "Records ever committed to a topic: the sum of its end offsets here.");
    for (size_t i = 0; i < shown; i++)
        family_add(family, LABELS({"topic", topics.items[i]->name}), figures[i].end_offsets);
    family = family_start(out, "leat_topic_unstable_records", "gauge",
                          "Offsets beyond the last stable one, in the partitions led here.");
    for (size_t i = 0; i < shown; i++)
        family_add(family, LABELS({"topic", topics.items[i]->name}), figures[i].unstable_records);

    size_t omitted = topics.count - shown;
    free(figures);
    topic_list_release(&topics);
    return omitted;
}

leat_status broker_write_metrics(struct broker *broker, struct buffer *out, leat_error *err)
{
    size_t omitted_groups;
    LEAT_TRY(groups_write_metrics(broker, out, &omitted_groups, err));
    LEAT_TRY(cluster_write_metrics(broker, out, err));
    LEAT_TRY(txn_write_metrics(broker, out, err));
    size_t omitted_topics = write_topics(broker, out);
    write_traffic(broker, out);
    write_latencies(broker, out);
    write_store(broker, out);
    struct family omitted = family_start(out, "leat_metrics_omitted", "gauge",
                                         "Topics and groups left out of this page by its limits.");
    family_add(omitted, LABELS({"kind", leat_str("topic")}), omitted_topics);
    family_add(omitted, LABELS({"kind", leat_str("group")}), omitted_groups);
    return LEAT_OK;
}
