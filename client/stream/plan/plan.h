/* A pipeline as it is built: vertices, the streams that they give, and the edges between them.
 *   L1  A vertex comes after all that feed it.
 *   L2  All of it lives in the pipeline's arena, and nothing changes once it is sealed.
 *   L3  The first mistake sticks. A call that adds an operator starts with plan_accepts(), and
 *       returns a stream whatever happens. */
#pragma once

#include <leat/stream.h>

#include "client/stream/data/rows.h"
#include "common/base/logger.h"

#include <stdatomic.h>

#define OPERATOR_NAME_MAX_BYTES 100
#define COLUMNS_MAX 4096

struct operator_type;

/* An output of a vertex, and what is known of its rows. leat_key_by() and leat_window() make
 * another view of the same output. */
struct leat_stream {
    leat_pipeline *pipeline;
    struct vertex *vertex;
    size_t port;
    struct schema schema;

    bool keyed;
    struct column_list key;
    bool placed;                      /* Each row is already in the task that owns its key. */
    const struct window_plan *window; /* Set by leat_window(), for the next operator. */

    bool updating;               /* Weights may be other than 1. */
    bool identified;             /* No two rows of the result agree on `identity`. */
    struct column_list identity; /* With no columns, the result has one row. */
    bool scattered; /* A row and its replacement may have gone different ways, and changed order. */
    bool of_windows; /* Its rows stop changing as windows close, and are then forgotten. */

    bool timed;       /* Its rows have event times. */
    bool watermarked; /* Its watermark moves before it ends. */
    bool bounded;     /* It ends. */
};

enum routing {
    ROUTING_FORWARD,   /* A row stays in its task. */
    ROUTING_KEYED,     /* It goes to the owner of its key. With no key, there is one owner. */
    ROUTING_BROADCAST, /* It goes to every task. */
};

struct edge {
    const leat_stream *from;
    struct vertex *to;
    size_t input; /* Among those of `to`. */
    enum routing routing;
    bool wants_keys; /* `to` keeps state by key, and is given each row's. */
    bool timeless;   /* Its watermark is no part of that of `to`. */
    /* Set by sealing. */
    uint32_t number;
    bool shuffles; /* Its rows may change tasks. */
};

struct port {
    const char *name; /* NULL for the main output, which is the first. */
    const leat_stream *stream;
    struct edge **edges; /* Set by sealing. */
    size_t edge_count;
};

struct vertex {
    leat_pipeline *pipeline;
    const struct operator_type *type;
    const char *name;
    void *config; /* The operator's own. */
    VECTOR(struct edge *) inputs;
    VECTOR(struct port) ports;

    /* Stored state fits only an operator of the same name and signature. NULL if it keeps none. */
    const char *signature;
    int32_t version;    /* The user's, of that state. To change it is an edit. */
    bool has_callbacks; /* The user's. They may emit to side outputs, and are impure unless said. */
    bool declared_pure;
    bool emits_insertions; /* Its callbacks' rows have weight 1, whatever their input has. */
    bool unrepeatable;     /* Running it again over the same events may give something else. */
    bool solitary;         /* Its stage has one task. */
    size_t late_port;      /* 0 if none of its rows can be late. */
    const char *output_topic;
    struct vertex *loop_head; /* For the end of a loop. */
    bool awaits_feedback;     /* For the start of one. */

    /* Set by sealing. */
    uint32_t number;
    uint32_t stage;
};

struct leat_pipeline {
    leat_pipeline_options options; /* With defaults filled in. */
    struct logger logger;
    struct arena arena;
    leat_error mistake; /* Its status is LEAT_OK while there is none. */
    leat_stream broken; /* What calls return after one. */
    VECTOR(struct vertex *) vertices;
    struct cleanup *cleanups;
    bool loads_tables;                    /* Some operator waits until an input has caught up. */
    struct own_aggregate *own_aggregates; /* From leat_define_aggregate(). */

    bool sealed;
    struct edge **edges;
    size_t edge_count;
    uint32_t stage_count;
    bool *solitary_stages;

    /* These change while it runs. */
    struct control *control;
    _Atomic int64_t state_bytes;
};

/* Whether an operator may be added to `input`, which may be NULL. If not, return `input`. */
bool plan_accepts(leat_stream *input);
bool plan_is_open(leat_pipeline *pipeline);
#define PLAN_NEW(pipeline, type, count) ARENA_NEW(&(pipeline)->arena, type, count)
/* A copy in the arena. NULL stays NULL. */
const char *plan_text(leat_pipeline *pipeline, const char *text);
/* Runs when the pipeline is freed. */
void plan_on_free(leat_pipeline *pipeline, void (*release)(void *thing), void *thing);
/* Notes a mistake as LEAT_INVALID, unless there is one already. Returns the broken stream. */
PRINTF_LIKE(2, 3) leat_stream *plan_refuse(leat_pipeline *pipeline, const char *format, ...);
/* The same, after the operator's name. */
PRINTF_LIKE(2, 3) leat_stream *vertex_refuse(struct vertex *vertex, const char *format, ...);

/* Adds a vertex, whose config is `config_size` zeros. */
struct vertex *vertex_add(leat_pipeline *pipeline, const struct operator_type *type,
                          size_t config_size);

/* These return false after refusing. */

/* Adds an input for an operator that keeps no state by key. If it has been given a key that it is
 * not yet placed by, it is shuffled all the same. */
MUST_USE bool vertex_take(struct vertex *vertex, const leat_stream *input);
/* Adds an input whose rows come with their keys, to the task that owns them. A stream with no key
 * has the empty one, which makes the vertex solitary. The key goes into the signature. */
MUST_USE bool vertex_take_keyed(struct vertex *vertex, const leat_stream *input);
MUST_USE bool vertex_take_broadcast(struct vertex *vertex, const leat_stream *input);
/* options_copy(), refusing in the operator's name. */
MUST_USE bool vertex_copy_options(struct vertex *vertex, const char *type, const void *given,
                                  void *into, size_t size);
/* That a duration is from 0 to TIME_LIMIT_MS. `name` is the option's. */
MUST_USE bool vertex_check_duration(struct vertex *vertex, const char *name, int64_t duration_ms);

/* Adds an output, the main one first. It has no key, and is `updating` if any input is, and
 * `timed`, `watermarked` and `bounded` if all are. The caller corrects what it knows better. A sink
 * has a main output with no columns. */
leat_stream *vertex_give(struct vertex *vertex, const char *name, struct schema schema);
/* The same for an output that has some of the rows of `input`, and so keeps its key. */
leat_stream *vertex_give_like(struct vertex *vertex, const char *name, const leat_stream *input);
/* After the main output: adds the one for leat_late_rows(), in the columns of `input`. */
void vertex_give_late(struct vertex *vertex, const leat_stream *input);
/* Says that the first columns of `output` are the key of `input`, by which it is placed. */
void stream_keep_key(leat_stream *output, const leat_stream *input);
/* Another view of the same output. */
leat_stream *stream_view(const leat_stream *stream);
/* The same, with that key. */
leat_stream *stream_keyed_by(const leat_stream *stream, struct column_list key);

/* Adds to the signature. Put in all that gives the stored bytes their meaning, and no more: what is
 * left out can be edited without losing the state. It is shown to the user when it differs. */
PRINTF_LIKE(2, 3) void vertex_sign(struct vertex *vertex, const char *format, ...);
/* Adds "LABEL(text, integer)" for all columns. Chosen ones are named too, "LABEL(page text)", since
 * the state of one means nothing for another of the same type. */
void vertex_sign_types(struct vertex *vertex, const char *label, struct schema schema,
                       const struct column_list *columns);
