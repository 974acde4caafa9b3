/* A pipeline's life, and its mistakes. */
#include "client/core/options.h"
#include "client/core/topic_name.h"
#include "client/stream/plan/layout.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"
#include "common/base/process.h"

#include <stdlib.h>

#define USUAL_KEY_GROUPS 256

struct cleanup {
    struct cleanup *earlier;
    void (*release)(void *thing);
    void *thing;
};

static leat_status settle_options(const leat_pipeline_options *given,
                                  leat_pipeline_options *options, leat_error *err)
{
    LEAT_TRY(options_copy("leat_pipeline_options", given, options, sizeof *options, err));
    if (options->key_groups == 0)
        options->key_groups = USUAL_KEY_GROUPS;
    if (options->max_state_bytes == 0)
        options->max_state_bytes = (int64_t)(process_memory_bytes() / 2);
    if (options->key_groups < 1 || options->key_groups > KEY_GROUPS_MAX)
        return error_set(err, LEAT_INVALID, "key_groups is %d; it can be from 1 to %d",
                         options->key_groups, KEY_GROUPS_MAX);
    if (options->max_state_bytes < 0)
        return error_set(err, LEAT_INVALID, "max_state_bytes is below zero");
    if ((unsigned)options->bad_rows > LEAT_BAD_ROWS_DEAD_LETTER)
        return error_set(err, LEAT_INVALID, "bad_rows is %d, which is no policy",
                         options->bad_rows);
    if ((options->bad_rows == LEAT_BAD_ROWS_DEAD_LETTER) != (options->dead_letter_topic != NULL))
        return error_set(err, LEAT_INVALID,
                         "dead_letter_topic and LEAT_BAD_ROWS_DEAD_LETTER go together");
    if (options->dead_letter_topic != NULL &&
        topic_check_name(leat_str(options->dead_letter_topic), err) != LEAT_OK)
        return error_wrap(err, "dead_letter_topic");
    return LEAT_OK;
}

leat_pipeline *leat_pipeline_new(const leat_pipeline_options *options)
{
    leat_pipeline *pipeline = NEW(leat_pipeline);
    pipeline->broken.pipeline = pipeline;
    pipeline->control = control_new();
    if (settle_options(options, &pipeline->options, &pipeline->mistake) != LEAT_OK)
        return pipeline;
    pipeline->options.dead_letter_topic = plan_text(pipeline, pipeline->options.dead_letter_topic);
    pipeline->logger =
        (struct logger){pipeline->options.on_log, pipeline->options.context, LEAT_LOG_INFO};
    return pipeline;
}

void leat_pipeline_free(leat_pipeline *pipeline)
{
    if (pipeline == NULL)
        return;
    for (struct cleanup *cleanup = pipeline->cleanups; cleanup != NULL; cleanup = cleanup->earlier)
        cleanup->release(cleanup->thing);
    for (size_t i = 0; i < pipeline->vertices.count; i++) {
        free(pipeline->vertices.items[i]->inputs.items);
        free(pipeline->vertices.items[i]->ports.items);
    }
    free(pipeline->vertices.items);
    control_free(pipeline->control);
    arena_free(&pipeline->arena);
    free(pipeline);
}

bool plan_is_open(leat_pipeline *pipeline)
{
    if (pipeline != NULL && pipeline->sealed)
        plan_refuse(pipeline, "the pipeline was added to after it had been checked or run");
    return pipeline != NULL && pipeline->mistake.status == LEAT_OK;
}

bool plan_accepts(leat_stream *input)
{
    return input != NULL && plan_is_open(input->pipeline);
}

const char *plan_text(leat_pipeline *pipeline, const char *text)
{
    return (const char *)arena_copy(&pipeline->arena, leat_str(text)).data;
}

void plan_on_free(leat_pipeline *pipeline, void (*release)(void *thing), void *thing)
{
    struct cleanup *cleanup = PLAN_NEW(pipeline, struct cleanup, 1);
    *cleanup = (struct cleanup){pipeline->cleanups, release, thing};
    pipeline->cleanups = cleanup;
}

PRINTF_LIKE(3, 0)
static void refuse(leat_pipeline *pipeline, const char *name, const char *format, va_list arguments)
{
    if (pipeline->mistake.status != LEAT_OK)
        return;
    struct buffer text = {0};
    buffer_vformat(&text, format, arguments);
    error_set(&pipeline->mistake, LEAT_INVALID, "%.*s", BYTES_ARG(buffer_bytes(&text)));
    if (name != NULL)
        error_wrap(&pipeline->mistake, "%s", name);
    buffer_free(&text);
}

leat_stream *plan_refuse(leat_pipeline *pipeline, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refuse(pipeline, NULL, format, arguments);
    va_end(arguments);
    return &pipeline->broken;
}

leat_stream *vertex_refuse(struct vertex *vertex, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refuse(vertex->pipeline, vertex->name, format, arguments);
    va_end(arguments);
    return &vertex->pipeline->broken;
}
