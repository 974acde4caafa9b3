/* Reads a source's options: its columns, where each comes from, and its event time. */
#include "client/core/options.h"
#include "client/core/topic_name.h"
#include "client/format/excerpt.h"
#include "client/stream/io/source.h"
#include "client/stream/plan/phrase.h"

#define RAW_COLUMNS "key binary from $key, value binary from $value"
#define HEADER_PREFIX "$header."

static void release_zone(void *zone)
{
    time_zone_free(zone);
}

static bool plan_times(struct vertex *vertex, struct source_config *config)
{
    static const char *const units[] = {[TIME_SECONDS] = "s", "ms", "us", "ns", "days"};
    const leat_source *options = &config->options;
    for (size_t i = TIME_SECONDS; options->time_unit != NULL && i < COUNT_OF(units); i++)
        if (strcmp(options->time_unit, units[i]) == 0)
            config->times.unit = (enum time_unit)i;
    if (options->time_unit != NULL && config->times.unit == TIME_UNIT_UNKNOWN)
        vertex_refuse(vertex, "time_unit is %s; it can be s, ms, us, ns or days",
                      EXCERPT(leat_str(options->time_unit)));
    leat_bytes order = leat_str(options->date_order);
    config->times.order = bytes_is(order, "dmy")   ? DATE_DAY_FIRST
                          : bytes_is(order, "mdy") ? DATE_MONTH_FIRST
                                                   : DATE_ORDER_UNKNOWN;
    if (order.data != NULL && config->times.order == DATE_ORDER_UNKNOWN)
        vertex_refuse(vertex, "date_order is %s; it can be dmy or mdy", EXCERPT(order));
    struct time_zone *zone = NULL;
    leat_error err;
    if (options->time_zone != NULL && time_zone_open(options->time_zone, &zone, &err) != LEAT_OK)
        vertex_refuse(vertex, "%s", err.message);
    plan_on_free(vertex->pipeline, release_zone, zone);
    config->times.zone = zone;
    return plan_is_open(vertex->pipeline);
}

static struct place place_named(struct vertex *vertex, const char *where)
{
    static const char *const names[] = {
        [PLACE_KEY] = "$key",     [PLACE_VALUE] = "$value",         [PLACE_TIME] = "$time",
        [PLACE_INPUT] = "$input", [PLACE_PARTITION] = "$partition", [PLACE_OFFSET] = "$offset"};
    for (size_t kind = PLACE_KEY; kind < COUNT_OF(names); kind++)
        if (strcmp(where, names[kind]) == 0)
            return (struct place){.kind = (enum place_kind)kind};
    if (strncmp(where, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0)
        vertex_refuse(vertex,
                      "%s is none of $key, $value, $time, $input, $partition, $offset and "
                      "$header.NAME",
                      EXCERPT(leat_str(where)));
    return (struct place){PLACE_HEADER, .header = where + strnlen(where, strlen(HEADER_PREFIX))};
}

static bool suits(enum place_kind kind, leat_type type)
{
    if (kind == PLACE_TIME)
        return type == LEAT_TIMESTAMP || type == LEAT_INTEGER;
    if (kind == PLACE_PARTITION || kind == PLACE_OFFSET)
        return type == LEAT_INTEGER;
    return kind != PLACE_INPUT || type == LEAT_TEXT || type == LEAT_BINARY;
}

static void add_tombstone_column(struct vertex *vertex, struct source_config *config,
                                 struct place *place)
{
    struct schema *schema = &config->schema;
    struct column_spec *columns =
        schema_select(vertex->pipeline, *schema, columns_up_to(vertex->pipeline, schema->count), 1);
    columns[schema->count++] = (struct column_spec){TOMBSTONE_COLUMN, LEAT_BOOLEAN, 0};
    schema->columns = columns;
    place->kind = PLACE_TOMBSTONE;
    if (schema_check_names(vertex, *schema) && vertex->type != &topic_source_type)
        vertex_refuse(vertex, "only a topic has tombstones");
}

static bool plan_columns(struct vertex *vertex, struct source_config *config)
{
    const char *const *wheres;
    if (!schema_parse(vertex, config->options.columns, &config->schema, &wheres))
        return false;
    size_t count = config->schema.count;
    struct place *places = PLAN_NEW(vertex->pipeline, struct place, count + 1);
    struct column_spec *payload = PLAN_NEW(vertex->pipeline, struct column_spec, count);
    config->places = places;
    config->payload = (struct schema){payload, 0};
    size_t raw_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct column_spec *spec = &config->schema.columns[i];
        if (wheres[i] != spec->name && wheres[i][0] == '$') {
            places[i] = place_named(vertex, wheres[i]);
        } else if (config->options.format == LEAT_FORMAT_RAW) {
            places[i].kind = PLACE_VALUE;
            raw_count++;
        } else {
            places[i].payload = (uint32_t)config->payload.count++;
            payload[places[i].payload] = (struct column_spec){wheres[i], spec->type, spec->scale};
        }
        if (!suits(places[i].kind, spec->type))
            vertex_refuse(vertex, "column %s is %s, which %s is not", spec->name, TYPE_NAME(spec),
                          wheres[i]);
    }
    if (config->options.tombstones)
        add_tombstone_column(vertex, config, &places[count]);
    if (raw_count > 1)
        vertex_refuse(vertex, "a raw record is one column, and %zu are to be read from it",
                      raw_count);
    return plan_is_open(vertex->pipeline);
}

static bool plan_event_time(struct vertex *vertex, struct source_config *config, bool has_times)
{
    const leat_source *options = &config->options;
    config->time_column = -1;
    config->has_watermark = options->max_delay_ms > 0 || options->in_order;
    if (!vertex_check_duration(vertex, "max_delay_ms", options->max_delay_ms) ||
        !vertex_check_duration(vertex, "idle_ms", options->idle_ms))
        return false;
    uint32_t column;
    if (options->time != NULL && schema_find(vertex, config->schema, options->time, &column)) {
        const struct column_spec *spec = &config->schema.columns[column];
        config->time_column = (int32_t)column;
        if (spec->type != LEAT_TIMESTAMP && spec->type != LEAT_INTEGER)
            vertex_refuse(vertex, "its time, %s, is %s; make it a timestamp", spec->name,
                          TYPE_NAME(spec));
    }
    if (options->ingestion_time && (options->time != NULL || config->has_watermark))
        vertex_refuse(vertex, "ingestion_time does not go with time, max_delay_ms or in_order");
    if (options->in_order && options->max_delay_ms > 0)
        vertex_refuse(vertex, "in_order does not go with max_delay_ms");
    if (config->has_watermark && options->time == NULL && !has_times)
        vertex_refuse(vertex, "its rows have no time to delay; name a column in `time`");
    if (options->idle_ms > 0 && !config->has_watermark)
        vertex_refuse(vertex, "idle_ms needs a watermark; set max_delay_ms or in_order");
    return plan_is_open(vertex->pipeline);
}

static bool plan_options(struct vertex *vertex, const leat_source *given, leat_format usual_format,
                         leat_source *options)
{
    if (!vertex_copy_options(vertex, "leat_source", given, options, sizeof *options))
        return false;
    leat_pipeline *pipeline = vertex->pipeline;
    options->columns = plan_text(pipeline, options->columns);
    options->time_zone = plan_text(pipeline, options->time_zone);
    options->time_unit = plan_text(pipeline, options->time_unit);
    options->date_order = plan_text(pipeline, options->date_order);
    options->time = plan_text(pipeline, options->time);
    options->brokers = plan_text(pipeline, options->brokers);
    if ((unsigned)options->format > LEAT_FORMAT_RAW)
        vertex_refuse(vertex, "format is %d, which is none", options->format);
    if (options->columns == NULL) {
        if (options->format != LEAT_FORMAT_DEFAULT && options->format != LEAT_FORMAT_RAW)
            vertex_refuse(vertex,
                          "JSON and CSV need `columns`, such as \"page text, at timestamp\"");
        options->format = LEAT_FORMAT_RAW;
        options->columns = RAW_COLUMNS;
    }
    if (options->format == LEAT_FORMAT_DEFAULT)
        options->format = usual_format;
    return plan_is_open(pipeline);
}

leat_stream *source_plan(leat_pipeline *pipeline, const struct operator_type *type,
                         size_t config_size, const char *input, const leat_source *options,
                         leat_format usual_format, bool has_times)
{
    if (!plan_is_open(pipeline))
        return NULL;
    struct vertex *vertex = vertex_add(pipeline, type, config_size);
    struct source_config *config = vertex->config;
    config->input = plan_text(pipeline, input);
    if (input == NULL)
        vertex_refuse(vertex, "its input is NULL");
    if (!plan_options(vertex, options, usual_format, &config->options) ||
        !plan_times(vertex, config) || !plan_columns(vertex, config) ||
        !plan_event_time(vertex, config, has_times))
        return NULL;
    vertex_sign(vertex, "positions");
    leat_stream *stream = vertex_give(vertex, NULL, config->schema);
    config->has_times = has_times || config->time_column >= 0 || config->options.ingestion_time;
    stream->timed = config->has_times;
    stream->watermarked = config->has_watermark || config->options.ingestion_time;
    stream->bounded = false;
    return stream;
}

const struct operator_type topic_source_type = {
    "source",
    sizeof(struct source),
    .is_source = true,
    .open = source_open,
    .close = source_close,
    .tick = source_tick,
    .flush = source_flush,
};

leat_stream *leat_from_topic(leat_pipeline *pipeline, const char *topics,
                             const leat_source *options)
{
    leat_stream *stream = source_plan(pipeline, &topic_source_type, sizeof(struct source_config),
                                      topics, options, LEAT_FORMAT_JSON, true);
    if (stream == NULL)
        return pipeline == NULL ? NULL : &pipeline->broken;
    const struct source_config *config = stream->vertex->config;
    leat_error err;
    if (topic_check_list(topics, &err) != LEAT_OK ||
        where_check(config->options.from, &err) != LEAT_OK)
        return vertex_refuse(stream->vertex, "%s", err.message);
    stream->bounded = config->options.until_end;
    return stream;
}
