#include "client/stream/job/stint_private.h"

#include <stdlib.h>

/* A folder may have any number of files, and they are in every status. */
#define OTHER_SPLITS_MAX 16

struct description {
    VECTOR(struct operator_status) operators;
    VECTOR(struct input_status) inputs;
};

static void describe_splits(const struct source *source, struct description *description)
{
    const leat_source *options = &source->config->options;
    const struct split *laggard = source->config->has_watermark ? source_laggard(source) : NULL;
    bool is_topic = source->op.vertex->type == &topic_source_type;
    size_t count = 0;
    TABLE_EACH (struct split, split, &source->splits) {
        if (!is_topic && split != laggard && (split->ended || count++ >= OTHER_SPLITS_MAX))
            continue;
        const struct strand *strand = is_topic ? split->feeder : NULL;
        bool is_idle = options->idle_ms > 0 && split->quiet_ms >= options->idle_ms;
        *VECTOR_PUSH(&description->inputs) = (struct input_status){
            .source = source->op.vertex->name,
            .input = split->input,
            .partition = split->partition,
            .next_offset = split->next_offset,
            .end_offset = strand == NULL || strand->latest < 0
                              ? LEAT_NO_OFFSET
                              : MAX(strand->latest, split->next_offset),
            .watermark_ms = split_watermark(source, split),
            .flags = (split == laggard ? INPUT_HOLDS_TIME_BACK : 0U) | (is_idle ? INPUT_IDLE : 0U) |
                     (split->ended ? INPUT_ENDED : 0U) |
                     (is_topic && options->brokers != NULL ? INPUT_ELSEWHERE : 0U)};
    }
}

void stint_describe(const struct stint *stint, struct buffer *out)
{
    const leat_pipeline *pipeline = stint->posting->pipeline;
    struct description description = {0};
    for (size_t i = 0; i < pipeline->vertices.count; i++) {
        const struct vertex *vertex = pipeline->vertices.items[i];
        struct op *op = flow_operator(stint->flow, vertex);
        if (op == NULL)
            continue;
        leat_counts counts = {.size = sizeof counts};
        flow_count(stint->flow, vertex, &counts);
        *VECTOR_PUSH(&description.operators) = (struct operator_status){
            vertex->name, counts.rows_in, counts.rows_out,    counts.filtered,
            counts.late,  counts.bad,     counts.state_bytes, counts.watermark_ms};
        if (vertex->type->is_source)
            describe_splits(CONTAINER_OF(op, struct source, op), &description);
    }
    task_status_encode(&(struct task_status){stint->share.stage, state_bytes(stint->state),
                                             description.operators.items,
                                             description.operators.count, description.inputs.items,
                                             description.inputs.count},
                       out);
    free(description.operators.items);
    free(description.inputs.items);
}
