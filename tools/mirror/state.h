/* The copier's state, and how its parts call each other. All of it runs on the caller's thread.
 * A *copy* is a topic, and a *strand* one of its partitions. Work goes in rounds: fetch from all
 * the source's leaders at once, then write to all the target's. Nothing is carried from one round
 * to the next but positions, so whatever fails is just done again. */
#pragma once

#include "client/core/call.h"
#include "common/wire/record.h"
#include "tools/mirror/copier.h"
#include "tools/mirror/shifts.h"

enum side {
    SOURCE,
    TARGET,
};

/* Where a partition is in one cluster. The strands of a topic share the pointer `topic`. */
struct site {
    const char *topic;
    struct uuid id;
    int32_t leader;
};

/* A source batch of committed records, whose CRC is right. */
struct piece {
    const uint8_t *bytes;
    struct batch_header header;
};

/* The last record that the target had when we came to it, to be compared with the source's. */
struct proof {
    bool wanted;
    int64_t offset; /* At the source. */
    int64_t end;    /* Between the two the copy has no record. */
    uint32_t sum;
};

struct strand {
    struct copy *copy;
    int32_t index;
    struct site at[2];

    bool attached;    /* The next four have been read from the target. */
    int64_t position; /* The source's offsets below this are dealt with. */
    int64_t target_start;
    int64_t target_end;
    struct proof proof;
    struct shifts shifts; /* Empty where offsets are kept. */

    int64_t source_start;
    int64_t source_end; /* Where its oldest open transaction begins, if any. -1 if not known. */
    int32_t epoch;      /* Of the source's batch that ended at `epoch_end`. */
    int64_t epoch_end;
    int64_t lost_end; /* How far we have warned of records deleted too soon. */
    int64_t goal;     /* For promotion. */

    /* For one round. */
    int64_t asked;                                  /* The offset to fetch. */
    const struct fetch_response_partition *fetched; /* NULL if no answer came. */
    int64_t found;                                  /* By strands_look_up(), or -1. */
    struct piece *pieces;
    size_t piece_count;
    int64_t reach;      /* The pieces are all the committed records from `position` to here. */
    leat_bytes batches; /* What is yet to be written. */
};

struct strands {
    struct strand **items;
    size_t count;
    size_t capacity;
};

/* What the target says of whose copy a topic is. */
struct claim {
    char source[128]; /* "CLUSTER_ID/TOPIC_ID", or empty. */
    bool promoted;
};

struct copy {
    char *name;
    struct uuid ids[2];
    struct strands strands;
    struct claim claim;
    bool active;        /* Its records are being copied. */
    bool broken;        /* `fault` stands until either topic is created anew. */
    leat_error fault;   /* Why it cannot be copied, or LEAT_OK. */
    unsigned strikes;   /* Surveys in a row that found a fault. One may be a lagging broker's. */
    size_t batch_bytes; /* The target's max.message.bytes. */

    /* Only for a target that gives its own offsets. See atlas.c. */
    struct strand atlas;
    char atlas_name[48];
    int64_t producer_id;
};

/* The two kinds of target. */
struct target {
    bool keeps_offsets;
    leat_status (*create)(struct copier *copier, const struct copy *copy, const char *source,
                          int32_t partitions, leat_error *err);
    leat_status (*read_claim)(struct copier *copier, struct copy *copy, leat_error *err);
    leat_status (*write_claim)(struct copier *copier, struct copy *copy, const struct claim *claim,
                               leat_error *err);
    /* Sets `target_start`, and `found` to the end. */
    void (*find_bounds)(struct copier *copier, struct strands strands);
    /* Writes their pieces, and moves the positions of those that succeed. */
    void (*write)(struct copier *copier, struct strands strands);
};
extern const struct target leat_target, kafka_target;

struct copier {
    struct copier_options options;
    leat_client *clients[2];
    const struct target *target;
    char *source_id;
    size_t source_brokers;
    uint64_t source_connections; /* How many had been opened at the last fetch. */
    struct table copies;         /* By name. */
    struct table said;           /* The notes that are given only once. */
    struct table refused; /* "TOPIC NAME=VALUE", for settings that are not to be tried again. */

    struct arena round;
    struct compressor compressor;
    struct buffer plain; /* For batch_records(). */
    size_t rounds;
    bool moved;          /* In the latest round. */
    leat_error setback;  /* The latest round's, or LEAT_OK. */
    int64_t clear_at_ms; /* When a round last had none. */
    int64_t chores_due_ms;
    size_t failed_chores; /* In a row. */
    struct copier_progress progress;
};

#define ATLAS_PREFIX "__leat_mirror_"
/* Each takes the topic's name, without which --force would open every other mirror too. */
#define BY_FORCE "`--promote --force %s`"
#define START_OVER "delete the copy to start again, or keep it with " BY_FORCE
#define MAX_PLAIN_BYTES ((size_t)1 << 30)

/* ---- copier.c ---- */

PRINTF_LIKE(2, 3) void copier_note(struct copier *copier, const char *format, ...);
PRINTF_LIKE(2, 3) void copier_note_once(struct copier *copier, const char *format, ...);
/* A retriable error is a setback. Any other ends the copying of the strand's topic. */
void strand_fail(struct copier *copier, struct strand *strand, enum side side,
                 const leat_error *error);
void strand_refused(struct copier *copier, struct strand *strand, enum side side, int code,
                    leat_bytes message);
/* Of the active copies, in the round's arena. Each round has another first. */
struct strands copier_strands(struct copier *copier);
/* Learns what the clusters are, and surveys them. Any fault fails it before a thing is changed. */
MUST_USE leat_status copier_begin(struct copier *copier, leat_error *err);
void copier_round(struct copier *copier);
/* False if it was stopped. */
bool copier_pause(struct copier *copier, int64_t pause_ms);
int64_t copier_now_ms(const struct copier *copier);
/* Sets `target`. */
MUST_USE leat_status copier_meet_target(struct copier *copier, leat_error *err);

/* ---- visits.c: requests to partitions' leaders. Failures go to strand_fail(). ---- */

struct visit {
    struct call call;
    struct strands strands; /* A topic's are next to each other. */
    size_t topic_count;
};
/* `ask` fills in a visit's request, and `hear` is given each visit that was answered. */
typedef void visit_step(struct copier *copier, struct visit *visit, const void *context);
void visit_leaders(struct copier *copier, enum side side, struct strands strands, visit_step *ask,
                   visit_step *hear, const void *context);
/* The strand that an answer is about, or NULL. `*cursor` starts at 0 for a reply. */
struct strand *visit_find(const struct visit *visit, enum side side, leat_bytes topic,
                          struct uuid id, int32_t index, size_t *cursor);
/* How many of the visit's strands from `at` on are of that one's topic. */
size_t visit_run(const struct visit *visit, enum side side, size_t at);
/* With room for `most`, in the round's arena. */
struct strands strands_new(struct copier *copier, size_t most);

/* Sets `fetched`, for the offset `asked`. */
void strands_fetch(struct copier *copier, enum side side, struct strands strands, int32_t wait_ms);
/* Sets `found` to the start or to the end of each log, open transactions included. */
void strands_look_up(struct copier *copier, enum side side, struct strands strands,
                     leat_where_kind which);

/* ---- attach.c ---- */

/* Finds out where those that are not attached left off. */
void strands_attach(struct copier *copier, struct strands strands);
void copy_detach(struct copy *copy);
/* Compares what was fetched from `proof.offset` with the copy's record. */
MUST_USE leat_status strand_check_proof(struct copier *copier, struct strand *strand,
                                        leat_error *err);
/* Drops, in place, those whose `found` is -1. */
struct strands strands_keep_found(struct strands strands);

/* ---- reading.c ---- */

/* Gives those that have something to write, with their pieces. */
struct strands strands_read(struct copier *copier, struct strands strands, int32_t wait_ms);
/* Takes a whole, sound batch off the front. LEAT_END if there is no whole one. */
MUST_USE leat_status piece_take(leat_bytes *batches, struct piece *piece, leat_error *err);
/* Its records, which last until the next call. Each of header.count passes record_read(). */
MUST_USE leat_status piece_open(struct copier *copier, const struct piece *piece,
                                leat_bytes *records, leat_error *err);

/* ---- survey.c and settings.c ---- */

/* Whether the user gave this name in full. */
bool copier_names(const struct copier *copier, const char *topic);
/* Whether it names the source's cluster. */
bool claim_is_of_source(const struct copier *copier, const struct claim *claim);
/* Brings the target's topics, partitions and settings up to date. With `strict`, a fault in any
 * topic is a failure. */
MUST_USE leat_status copier_survey(struct copier *copier, bool strict, leat_error *err);
MUST_USE leat_status copier_find_leaders(struct copier *copier, leat_error *err);
/* With `finally`, also those that would get in the way of the copying. */
MUST_USE leat_status copy_settings(struct copier *copier, struct copy *copy, bool finally,
                                   leat_error *err);
/* NULL if it is not listed. */
const leat_config *configs_find(const leat_configs *configs, const char *name);
void copy_free(struct copy *copy);

/* ---- groups.c ---- */

/* With `finally`, warns of groups that are still at work on the source. */
MUST_USE leat_status copier_copy_groups(struct copier *copier, bool finally, leat_error *err);

/* ---- atlas.c ---- */

/* Reads what has been added. If that is anything, the strands are no longer attached. */
MUST_USE leat_status atlas_read(struct copier *copier, struct copy *copy, leat_error *err);
MUST_USE leat_status atlas_write_claim(struct copier *copier, struct copy *copy,
                                       const struct claim *claim, leat_error *err);
void atlas_add_shift(struct buffer *entry, int32_t partition, struct shift shift);
/* After a failure all that was read is forgotten. */
MUST_USE leat_status atlas_write(struct copier *copier, struct copy *copy, leat_bytes entry,
                                 leat_error *err);
void atlas_forget(struct copy *copy);
/* In to_kafka.c: sends each strand's first batch. Sets `found` to where it went, or to -1. */
void strands_produce(struct copier *copier, struct strands strands);
