/* What all sources share: decoding, event time, and a watermark for each split. A split is a
 * partition, a file or a connection. A topic's source is fed by the runtime. Any other embeds a
 * struct source, and feeds it from its `poll` hook.
 *   U1  The source's watermark is the least of its splits', leaving out those that are idle or have
 *       ended. It does not move until source_listed() says that the first of them are all known.
 *   U2  Splits are state, with their positions. When tasks are dealt anew each keeps those that
 *       source_owns(). */
#pragma once

#include "client/format/column_batch.h"
#include "client/stream/flow/operator.h"
#include "common/base/table.h"

#define TOMBSTONE_COLUMN "tombstone"

/* Where a column's value comes from. */
enum place_kind {
    PLACE_PAYLOAD,
    PLACE_KEY,
    PLACE_VALUE,
    PLACE_TIME,
    PLACE_INPUT,
    PLACE_PARTITION,
    PLACE_OFFSET,
    PLACE_HEADER,
    PLACE_TOMBSTONE,
};

struct place {
    enum place_kind kind;
    uint32_t payload;   /* Among the payload's columns. */
    const char *header; /* Its name. */
};

/* The start of every source's config. */
struct source_config {
    const char *input;   /* The topics, the path or the address. */
    leat_source options; /* With the format settled, and its text copied. */
    struct schema schema;
    const struct place *places;
    struct schema payload; /* The columns that are decoded, each named by its path. */
    struct timestamp_options times;
    int32_t time_column; /* Or -1. */
    bool has_times;
    bool has_watermark; /* By a delay. */
};

struct split {
    char *input;
    int32_t partition; /* -1 for an input that has none. */
    uint32_t input_number;
    int64_t greatest_ms;
    int64_t quiet_ms;
    bool ended;
    bool caught_up;
    /* The feeder's own, and saved with the rest; call split_changed(). For a topic, adding a record
     * sets `next_offset`, which starts as LEAT_NO_OFFSET. */
    int64_t next_offset;
    struct buffer position;
    void *feeder; /* Not saved. */

    struct buffer key;
    bool changed;
};

struct source {
    struct op op;
    const struct source_config *config;
    struct table splits; /* Of struct split. After a restore, in no particular order. */
    bool listed;
    bool complete;
    bool caught_up;
    int64_t ingested_ms;         /* The clock at its last tick, for ingestion time. */
    const struct split *laggard; /* As of the last change to the watermark. */
    bool may_have_moved;
    struct decoder *decoder;
    struct state_table *saved;
    VECTOR(struct split *) changed;
};

extern const struct operator_type topic_source_type;

/* Adds a source's vertex, whose config has `config_size` bytes and starts with a source_config.
 * `usual_format` stands for LEAT_FORMAT_DEFAULT, and `has_times` says whether its records have
 * timestamps. Returns its stream, for the caller to mark `bounded`; NULL after refusing. */
leat_stream *source_plan(leat_pipeline *pipeline, const struct operator_type *type,
                         size_t config_size, const char *input, const leat_source *options,
                         leat_format usual_format, bool has_times);

/* Whether a topic's source names it, or has a pattern that matches it. */
bool source_takes_topic(const struct source_config *config, const char *topic);

/* The hooks of an operator_type. A source with hooks of its own calls these from them. */
void source_open(struct op *op);
void source_close(struct op *op);
void source_tick(struct op *op);
void source_flush(struct op *op);

/* Whether this task reads that split. A topic's partitions are dealt out in turn. */
bool source_owns(const struct source *source, const char *input, int32_t partition);
/* NULL if it is not known. */
struct split *source_find(const struct source *source, const char *input, int32_t partition);
/* The split with the least watermark among those that hold time back, or NULL. */
const struct split *source_laggard(const struct source *source);
int64_t split_watermark(const struct source *source, const struct split *split);
void split_changed(struct source *source, struct split *split);
/* Whether source_note_caught_up() is still awaited. */
bool split_is_loading(const struct source *source, const struct split *split);

/* Each of these is an event of the flow, and has run its course when it returns. */

/* Finds or adds it. From now on it holds time back. */
struct split *source_split(struct source *source, const char *input, int32_t partition);
/* Every split that exists now has been added. With `complete`, no other ever will be: the source
 * ends when they all have. */
void source_listed(struct source *source, bool complete);
/* The split has been seen at its end, with nothing new, for this long. 0, or a record, wakes it. */
void source_note_quiet(struct source *source, struct split *split, int64_t quiet_ms);
/* A feeder calls this once the split has been read to where it ended when the job started, or has
 * been seen with nothing more. A join waits for it to load its table. */
void source_note_caught_up(struct source *source, struct split *split);
void source_end_split(struct source *source, struct split *split);
/* Frees it, and drops it from the state. */
void source_forget_split(struct source *source, struct split *split);
/* Decodes any number of records of one split, and emits them. */
void source_push(struct source *source, struct split *split, const leat_record *records,
                 size_t count);
/* The same for lines that follow each other, as records with only a value and an offset. */
void source_push_lines(struct source *source, struct split *split, const leat_bytes *lines,
                       size_t count, int64_t first_line);

/* For a feeder that takes rows apart itself, inside its `poll`: add some, then emit. A record's
 * `value` is what a bad row shows, and its `offset` is the line. Nothing is borrowed. */

/* One field for each of the payload's columns. */
void source_add_fields(struct source *source, struct split *split, const leat_record *record,
                       const struct value *fields);
/* One of the user's values for each of the payload's columns. */
void source_add_values(struct source *source, struct split *split, const leat_record *record,
                       const leat_value *values, size_t count);
void source_add_bad(struct source *source, struct split *split, const leat_record *record,
                    const char *cause);
void source_emit(struct source *source);
