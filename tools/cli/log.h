/* What the two `leat log` commands share: a data folder, opened for reading without a broker. */
#pragma once

#include "broker/cluster/metadata.h"
#include "storage/layout.h"
#include "storage/store.h"
#include "tools/cli/command.h"
#include "tools/cli/render.h"

struct data_folder {
    struct fs *fs;
    struct logger logger;
    struct store *store;
    struct log_list logs; /* By topic name and partition. */
    struct metadata metadata;
    size_t problems; /* Each has been reported on standard error. */
};

/* `folder` starts zeroed, and needs closing whatever the outcome. */
MUST_USE leat_status data_folder_open(struct data_folder *folder, const char *path,
                                      leat_error *err);
void data_folder_close(struct data_folder *folder);
/* Null if the metadata log does not name it. */
leat_bytes data_folder_topic_name(const struct data_folder *folder, struct uuid topic);
/* The offset from which a truncation or a repair has dropped a segment's batches, by the data
 * folder at `path`. INT64_MAX if none has, or if that is no data folder. */
int64_t data_folder_find_cut(const char *path, const struct segment_name *name);

/* Each appends the data of an entry of the metadata log, as a JSON array. */
MUST_USE leat_status log_render_command(struct buffer *out, leat_bytes command, leat_error *err);
MUST_USE leat_status log_render_members(struct buffer *out, leat_bytes encoded, leat_error *err);

struct log_dump_options {
    bool records;
    bool json;
};

MUST_USE leat_status log_dump_segment(const char *path, const struct log_dump_options *options,
                                      leat_error *err);
