/* Feeds one topic source of one task. inlet_roster.c finds its partitions, and inlet.c reads them.
 * A split's saved position is its topic's id, and then as an i64 the offset at which it ends.
 * The source's table "begun" has an entry from when its first splits were found.
 * Splits come and go only in an epoch that has a snapshot, so a replay never meets that. */
#pragma once

#include "client/core/offsets.h"
#include "client/stream/job/courier.h"
#include "client/stream/job/inquiry.h"
#include "client/stream/job/journal.h"
#include "client/stream/job/lookout.h"
#include "client/stream/job/posting.h"

/* A split's feeder. */
struct strand {
    struct split *split;
    struct uuid topic_id;
    int64_t end_offset; /* INT64_MAX unless the source has `until_end`. */
    int64_t latest;
    int64_t first_latest; /* That was seen in this tenure. */
    int64_t committed;    /* To the group. */
    bool at_end;
    bool paused;
    bool was_read; /* In this tenure. */
    bool warned;
    int64_t bare_since_ms; /* NEVER unless the broker shows that it has nothing more. */
    int64_t rows_ahead;
};

/* A partition that is to be read, once its bounds are known. */
struct newcomer {
    struct sighting topic;
    int32_t partition;
    int64_t start_offset;
    int64_t end_offset; /* These two are LEAT_NO_OFFSET until then. */
    struct inquiry inquiry;
};

struct inlet {
    const struct posting *posting;
    struct journal *journal;
    struct source *source;
    const leat_source *options;
    struct courier abroad; /* For a source on another cluster. */
    leat_client *client;
    leat_consumer *consumer;
    VECTOR(struct strand *) strands;

    struct lookout lookout;
    bool verified;  /* The splits' topics are still those that were read. */
    bool has_news;  /* The lookout has, and it has yet to be acted on. */
    bool has_begun; /* Its first splits were found, by this task or before tasks were dealt anew. */
    VECTOR(struct newcomer *) newcomers;
    VECTOR(const char *) vetted; /* Topics, of which `compacted` covers so many. */
    size_t vetted_count;
    struct inquiry vetting;
    bool compacted;
    bool reshaped; /* Splits have come or gone. The task clears it. */

    bool assigned;
    size_t batch_rows; /* The most in the next batch. */
    int64_t review_at_ms;
    int64_t behind_ms; /* The least watermark of a split that has more to read. */
    leat_record records[ROWS_MAX];
};

MUST_USE leat_status inlet_open(const struct posting *posting, struct journal *journal,
                                struct source *source, leat_client *client, struct bell bell,
                                struct inlet **inlet, leat_error *err);
void inlet_close(struct inlet *inlet);

/* Before a replay: waits until it is `verified`. */
MUST_USE leat_status inlet_verify(struct inlet *inlet, struct moment *moment, leat_error *err);
/* After it, in every step: follows the topics. LEAT_AGAIN until the first splits are all known. */
MUST_USE leat_status inlet_enlist(struct inlet *inlet, struct moment *moment, leat_error *err);
/* Whether its records can be read again as they were. */
bool inlet_is_repeatable(const struct inlet *inlet);

/* Points the consumer at each split's next offset. */
MUST_USE leat_status inlet_assign(struct inlet *inlet, leat_error *err);
/* Receives into `records`. LEAT_AGAIN if there are none. */
MUST_USE leat_status inlet_receive(struct inlet *inlet, size_t capacity, size_t *count,
                                   leat_error *err);
/* Gives the flow one batch, sized by how long the last took. LEAT_AGAIN if there is none. */
MUST_USE leat_status inlet_feed(struct inlet *inlet, leat_error *err);
/* After feeding: notes gaps, ends and quiet, and pauses what has run ahead. */
MUST_USE leat_status inlet_review(struct inlet *inlet, struct moment *moment, leat_error *err);

typedef VECTOR(leat_offset) offset_list;
/* Adds the offsets that have moved since the last call. */
void inlet_add_offsets(struct inlet *inlet, offset_list *offsets);
