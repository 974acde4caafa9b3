/* Stream processing in libleat: pipelines of operators over topics, files and sockets.
 *
 *     leat_pipeline *pipeline = leat_pipeline_new(NULL);
 *     leat_stream *clicks = leat_from_topic(pipeline, "clicks",
 *         LEAT_SOURCE(.columns = "page text", .max_delay_ms = LEAT_SECONDS(5)));
 *     leat_stream *minutes = leat_window(leat_key_by(clicks, "page"),
 *         LEAT_WINDOW(.size_ms = LEAT_SECONDS(60)));
 *     leat_to_topic(leat_aggregate(minutes, "count(*) as clicks"), "clicks-per-minute", NULL);
 *     leat_status status = leat_run(pipeline, LEAT_JOB(.name = "click-counter"), err);
 *     leat_pipeline_free(pipeline);
 *
 * Building. Each call adds an operator and gives its output. Nothing happens until the pipeline is
 * run. The first mistake sticks: later calls do nothing, and running gives the error, which names
 * the operator. Text and options are copied; a callback's `context` is borrowed. Streams belong to
 * their pipeline, and one stream may feed any number of operators.
 *
 * Callbacks run on the thread of the task that holds the row. Tasks may run at the same time, on
 * the same `context`; at a parallelism of 1 there is one task.
 *
 * The rules of <leat/leat.h> for memory and options hold here too. */
#ifndef LEAT_STREAM_H
#define LEAT_STREAM_H

#include <leat/leat.h>

#include <leat/stream/aggregate.h>
#include <leat/stream/async.h>
#include <leat/stream/connect.h>
#include <leat/stream/dataflow.h>
#include <leat/stream/driver.h>
#include <leat/stream/join.h>
#include <leat/stream/keyed.h>
#include <leat/stream/manage.h>
#include <leat/stream/pattern.h>
#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>
#include <leat/stream/run.h>
#include <leat/stream/sink.h>
#include <leat/stream/source.h>
#include <leat/stream/window.h>

#endif
