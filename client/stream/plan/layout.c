/* An outline is text, a line for each vertex, so that it can be shown as it is:
 *
 *     NAME TAB KIND TAB STAGE TAB INPUTS TAB SIGNATURE LF
 *
 * The stage is followed by "*" if it is solitary, and by "vN" if the state has a version.
 * Each of the inputs is "VERTEX:PORT:ROUTING:TYPES:KEY ". The signature is last, and may be empty.
 */
#include "client/stream/plan/layout.h"

#include "client/stream/io/source.h"
#include "common/base/error.h"
#include "common/base/reader.h"

#include <inttypes.h>

leat_status layout_check(const leat_pipeline *pipeline, int64_t parallelism, leat_error *err)
{
    if (parallelism >= 1 && parallelism <= pipeline->options.key_groups)
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "the parallelism is %" PRId64 "; it can be from 1 to the %d key groups",
                     parallelism, pipeline->options.key_groups);
}

static uint32_t width_of(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t stage)
{
    return pipeline->solitary_stages[stage] ? 1 : parallelism;
}

static uint32_t tasks_before(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t stage)
{
    uint32_t count = 0;
    for (uint32_t earlier = 0; earlier < stage; earlier++)
        count += width_of(pipeline, parallelism, earlier);
    return count;
}

uint32_t layout_task_count(const leat_pipeline *pipeline, uint32_t parallelism)
{
    return parallelism == 1 ? 1 : tasks_before(pipeline, parallelism, pipeline->stage_count);
}

struct share layout_share(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t task)
{
    ASSERT(parallelism > 0 && task < layout_task_count(pipeline, parallelism));
    uint32_t groups = (uint32_t)pipeline->options.key_groups;
    if (parallelism == 1)
        return (struct share){0, ALL_STAGES, 0, 1, 0, groups};
    struct share share = {.task = task, .index = task};
    for (; share.index >= (share.width = width_of(pipeline, parallelism, share.stage));
         share.stage++)
        share.index -= share.width;
    share.first_group = (share.index * groups + share.width - 1) / share.width;
    share.end_group = ((share.index + 1) * groups + share.width - 1) / share.width;
    return share;
}

struct share layout_stage(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t stage)
{
    return layout_share(pipeline, parallelism,
                        parallelism == 1 ? 0 : tasks_before(pipeline, parallelism, stage));
}

struct vertex *plan_find(const leat_pipeline *pipeline, const char *name)
{
    for (size_t v = 0; name != NULL && v < pipeline->vertices.count; v++)
        if (strcmp(pipeline->vertices.items[v]->name, name) == 0)
            return pipeline->vertices.items[v];
    return NULL;
}

bool plan_is_repeatable(const leat_pipeline *pipeline, const struct share *share)
{
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        if ((share == NULL || share_has(share, vertex)) &&
            (vertex->unrepeatable || (vertex->has_callbacks && !vertex->declared_pure)))
            return false;
    }
    return true;
}

bool plan_needs_broker(const leat_pipeline *pipeline)
{
    for (size_t v = 0; v < pipeline->vertices.count; v++)
        if (pipeline->vertices.items[v]->type == &topic_source_type ||
            pipeline->vertices.items[v]->output_topic != NULL)
            return true;
    return pipeline->options.dead_letter_topic != NULL;
}

static void outline_edge(const struct edge *edge, struct buffer *out)
{
    const leat_stream *from = edge->from;
    buffer_format(out, "%s:%zu:%c:", from->vertex->name, from->port, "fkb"[edge->routing]);
    for (size_t i = 0; i < from->schema.count; i++)
        buffer_format(out, "%s,", TYPE_NAME(&from->schema.columns[i]));
    buffer_u8(out, ':');
    for (size_t i = 0; i < from->key.count; i++)
        buffer_format(out, "%" PRIu32 ",", from->key.items[i]);
    buffer_u8(out, ' ');
}

static void outline_signature(const struct vertex *vertex, struct buffer *out)
{
    for (const char *at = vertex->signature; at != NULL && *at != '\0'; at++)
        buffer_u8(out, *at == '\n' ? ' ' : (uint8_t)*at);
}

void plan_outline(const leat_pipeline *pipeline, struct buffer *out)
{
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        buffer_format(out, "%s\t%s\t%" PRIu32 "%s", vertex->name, vertex->type->kind, vertex->stage,
                      pipeline->solitary_stages[vertex->stage] ? "*" : "");
        if (vertex->version > 0)
            buffer_format(out, "v%" PRId32, vertex->version);
        buffer_u8(out, '\t');
        for (size_t i = 0; i < vertex->inputs.count; i++)
            outline_edge(vertex->inputs.items[i], out);
        buffer_u8(out, '\t');
        outline_signature(vertex, out);
        buffer_u8(out, '\n');
    }
}

static leat_bytes cut_at(struct reader *in, char separator)
{
    const uint8_t *end = memchr(in->next, separator, in->left);
    leat_bytes part = reader_bytes(in, end == NULL ? SIZE_MAX : (size_t)(end - in->next), "a line");
    reader_u8(in, "a line");
    return part;
}

static leat_status check_stored(const struct vertex *vertex, leat_bytes kind, leat_bytes signature,
                                leat_error *err)
{
    struct buffer now = {0};
    outline_signature(vertex, &now);
    leat_status status = LEAT_OK;
    if (!bytes_is(kind, vertex->type->kind) || !bytes_equal(signature, buffer_bytes(&now)))
        status =
            error_set(err, LEAT_INVALID,
                      "%s: its stored state does not fit. Undo the edit, or give it a new name "
                      "and set drop_state. It was \"%.*s %.*s\", and is \"%s %.*s\"",
                      vertex->name, BYTES_ARG(kind), BYTES_ARG(signature), vertex->type->kind,
                      BYTES_ARG(buffer_bytes(&now)));
    buffer_free(&now);
    return status;
}

struct outlined {
    leat_bytes name;
    leat_bytes kind;
    int64_t version;
    leat_bytes signature;
    const struct vertex *vertex; /* Of that name in the pipeline, or NULL. */
};

static int64_t version_in(leat_bytes stage)
{
    struct reader in = reader_of(stage);
    cut_at(&in, 'v');
    int64_t version = 0;
    while (in.failed_field == NULL && in.left > 0 && version >= 0 && version <= INT32_MAX)
        version = version * 10 + (reader_u8(&in, "a version") - '0');
    return version;
}

/* False at the end, or if the reader has failed. */
static bool read_line(const leat_pipeline *pipeline, struct reader *in, struct outlined *line)
{
    if (in->left == 0)
        return false;
    *line = (struct outlined){.name = cut_at(in, '\t')};
    line->kind = cut_at(in, '\t');
    leat_bytes stage = cut_at(in, '\t');
    cut_at(in, '\t');
    line->signature = cut_at(in, '\n');
    if (in->failed_field != NULL)
        return false;
    line->version = version_in(stage);
    for (size_t v = 0; v < pipeline->vertices.count; v++)
        if (bytes_is(line->name, pipeline->vertices.items[v]->name))
            line->vertex = pipeline->vertices.items[v];
    return true;
}

leat_status plan_check_outline(const leat_pipeline *pipeline, leat_bytes outline, bool may_drop,
                               leat_error *err)
{
    struct reader in = reader_of(outline);
    for (struct outlined line; read_line(pipeline, &in, &line);) {
        if (line.signature.size > 0 && line.vertex != NULL)
            LEAT_TRY(check_stored(line.vertex, line.kind, line.signature, err));
        else if (line.signature.size > 0 && !may_drop)
            return error_set(
                err, LEAT_INVALID,
                "%.*s: it has stored state, but the pipeline has no such operator. Give "
                "one that name with leat_name(), or set drop_state",
                BYTES_ARG(line.name));
    }
    if (in.failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "the stored outline of the pipeline is damaged");
    return LEAT_OK;
}

leat_status plan_check_versions(const leat_pipeline *pipeline, leat_bytes outline, leat_error *err)
{
    struct reader in = reader_of(outline);
    for (struct outlined line; read_line(pipeline, &in, &line);)
        if (line.vertex != NULL && line.version > line.vertex->version)
            return error_set(err, LEAT_INVALID,
                             "%s: its state has version %" PRId64
                             ", which is newer than this program's %" PRId32,
                             line.vertex->name, line.version, line.vertex->version);
    return LEAT_OK;
}

bool plan_upgrades(const leat_pipeline *pipeline, leat_bytes outline)
{
    struct reader in = reader_of(outline);
    for (struct outlined line; read_line(pipeline, &in, &line);)
        if (line.vertex != NULL && line.version < line.vertex->version)
            return true;
    return false;
}
