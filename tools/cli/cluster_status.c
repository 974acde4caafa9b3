/* `leat cluster status`. */
#include "tools/cli/cluster.h"

#include "common/base/error.h"
#include "tools/cli/diagnosis.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"

#include <inttypes.h>

#define PATIENCE_MS 5000
#define MOST_TROUBLED_ROWS 10

struct status_options {
    bool all;
    bool json;
};

static const char *const severities[] = {
    [SEVERITY_OUTAGE] = "outage", [SEVERITY_WARNING] = "warning", [SEVERITY_NOTE] = "note"};

static const char *role_of(const leat_health *health, const leat_node *node)
{
    if (!health->is_leat)
        return NULL;
    if (health->has_quorum && node->id == health->controller)
        return "controller";
    return node->voter ? "voter" : "learner";
}

static void put_nodes(const leat_health *health, bool json, struct buffer *out)
{
    static const char *const columns[] = {"node",     "address", "rack",        "state", "role",
                                          "replicas", "leaders", "out_of_sync", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < health->node_count; i++) {
        const leat_node *node = health->nodes[i];
        listing_number(listing, node->id);
        listing_text(listing, leat_str(node->address[0] == '\0' ? NULL : node->address));
        listing_text(listing, leat_str(node->rack));
        listing_text(listing, leat_str(node_state_word(node)));
        listing_text(listing, leat_str(role_of(health, node)));
        listing_number(listing, node->replicas);
        listing_known(listing, health->has_quorum ? node->leaders : -1);
        listing_known(listing, health->has_quorum ? node->out_of_sync : -1);
    }
    listing_append_take(listing, out);
}

static void put_troubled(const leat_health *health, size_t count, bool json, struct buffer *out)
{
    static const char *const columns[] = {"topic",   "partition", "leader",    "replicas",
                                          "in_sync", "minimum",   "waits_for", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < count; i++) {
        const leat_trouble *trouble = health->troubled[i];
        listing_text(listing, leat_str(trouble->topic));
        listing_number(listing, trouble->partition);
        listing_known(listing, trouble->leader);
        listing_numbers(listing, trouble->replicas, trouble->replica_count);
        listing_numbers(listing, trouble->in_sync, trouble->in_sync_count);
        listing_number(listing, trouble->min_in_sync);
        listing_numbers(listing, trouble->awaited, trouble->awaited_count);
    }
    listing_append_take(listing, out);
}

static const char *verdict_of(const struct diagnosis *diagnosis)
{
    if (diagnosis_has(diagnosis, SEVERITY_OUTAGE))
        return "impaired";
    return diagnosis_has(diagnosis, SEVERITY_WARNING) ? "degraded" : "healthy";
}

static void put_json(const leat_health *health, const struct diagnosis *diagnosis,
                     struct buffer *out)
{
    static const char *const columns[] = {"severity", "kind", "what", "advice", NULL};
    buffer_text(out, "{\"cluster_id\":");
    render_json(out, leat_str(health->cluster_id[0] == '\0' ? NULL : health->cluster_id));
    buffer_format(out,
                  ",\"state\":\"%s\",\"quorum\":%s,\"partitions\":%" PRId32 ",\"offline\":%" PRId32
                  ",\"under_minimum\":%" PRId32 ",\"under_replicated\":%" PRId32
                  ",\"moving\":%" PRId32 ",\"not_preferred\":%" PRId32 ",\"nodes\":",
                  verdict_of(diagnosis), health->has_quorum ? "true" : "false", health->partitions,
                  health->offline, health->under_minimum, health->under_replicated, health->moving,
                  health->not_preferred);
    put_nodes(health, true, out);
    buffer_text(out, ",\"troubled\":");
    put_troubled(health, health->troubled_count, true, out);
    buffer_text(out, ",\"findings\":");
    struct listing *listing = listing_new(columns, true);
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        listing_text(listing, leat_str(severities[finding->severity]));
        listing_text(listing, leat_str(finding->kind));
        listing_text(listing, leat_str(finding->what));
        listing_text(listing, leat_str(finding->advice));
    }
    listing_append_take(listing, out);
    buffer_text(out, "}\n");
}

static void put_report(const leat_health *health, const struct diagnosis *diagnosis, bool all,
                       struct buffer *out)
{
    buffer_text(out, health->cluster_id[0] == '\0' ? "The cluster" : "Cluster ");
    render_visible(out, leat_str(health->cluster_id));
    buffer_format(out, " is %s: %zu node%s, %s partition%s\n\n", verdict_of(diagnosis),
                  health->node_count, plural(health->node_count),
                  render_count((uint64_t)health->partitions).text,
                  plural((uint64_t)health->partitions));
    put_nodes(health, false, out);
    size_t shown = all ? health->troubled_count : MIN(health->troubled_count, MOST_TROUBLED_ROWS);
    if (shown > 0 && health->has_quorum) {
        buffer_u8(out, '\n');
        put_troubled(health, shown, false, out);
        if (shown < health->troubled_count)
            buffer_text(out, "(These are the worst; --all shows more.)\n");
    }
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        buffer_format(out, "\n%s: ", severities[finding->severity]);
        render_visible(out, leat_str(finding->what));
        buffer_format(out, "\n  %s\n", finding->advice);
    }
}

static leat_status report(leat_client *client, const struct status_options *options,
                          leat_error *err)
{
    leat_health *health;
    LEAT_TRY(leat_get_health(client, &health, err));
    struct diagnosis diagnosis = diagnose(health);
    struct buffer out = {0};
    if (options->json)
        put_json(health, &diagnosis, &out);
    else
        put_report(health, &diagnosis, options->all, &out);
    bool is_impaired = diagnosis_has(&diagnosis, SEVERITY_OUTAGE);
    diagnosis_free(&diagnosis);
    leat_free(health);
    LEAT_TRY(output_take(&out, err));
    return is_impaired ? error_set(err, LEAT_REFUSED, "the cluster cannot fully serve") : LEAT_OK;
}

/* The report itself says which nodes are down. */
static void ignore_log(void *context, leat_log_level level, const char *line)
{
    (void)context;
    (void)level;
    (void)line;
}

static leat_status run_status(struct invocation *call, leat_error *err)
{
    /* Connecting waits for metadata, which a node without a quorum may not have. */
    struct session session = {
        .options = {.on_log = ignore_log, .connect_later = true, .call_timeout_ms = PATIENCE_MS}};
    leat_status status = session_configure(&session, call, err);
    if (status == LEAT_OK)
        status = session_connect(&session, err);
    if (status == LEAT_OK)
        status = report(session.client, call->options, err);
    session_close(&session);
    return status;
}

const struct command cluster_status_command = {
    .name = "status",
    .summary = "Say how the cluster is, and what to do about it",
    .description = "Lists the nodes and the partitions that lack a replica, and says what is wrong "
                   "and what to do. One running node is enough to ask, with or without a quorum.\n"
                   "A cluster is healthy; degraded, if it serves everything with fewer copies; or "
                   "impaired, if it refuses some reads or writes. Only then is the exit code 1.",
    .examples = "leat cluster status -b one:9092,two:9092,three:9092\n"
                "leat cluster status --json | jq -e '.state == \"healthy\"'\n",
    .flags =
        (const struct flag[]){
            {FLAG("all", 0, FLAG_SWITCH, struct status_options, all),
             .help = "List up to 1,000 partitions in trouble, not 10."},
            {FLAG("json", 0, FLAG_SWITCH, struct status_options, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct status_options),
    .connects = true,
    .run = run_status,
};
