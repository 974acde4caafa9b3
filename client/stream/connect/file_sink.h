/* Files that roll, and appear exactly once. */
#pragma once

#include "client/stream/plan/plan.h"
#include "common/base/fs.h"

/* leat_to_files(), in the root of `fs` unless that is NULL. It is borrowed. */
leat_stream *file_sink_add(leat_stream *input, const char *folder, const leat_sink *options,
                           const leat_rolling *rolling, struct fs *fs);
