#include "client/stream/run/control.h"

#include "client/format/excerpt.h"
#include "client/stream/data/row_codec.h"
#include "client/stream/flow/scope.h"
#include "common/base/error.h"
#include "common/base/list.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct question {
    struct list node;
    const struct vertex *vertex;
    leat_bytes key;
    bool answered;
    leat_rows *rows; /* NULL if the task went away. */
};

struct attendant {
    struct list node;
    leat_pipeline *pipeline;
    struct flow *flow;
    pthread_t thread;
    void (*wake)(void *context);
    void *context;
    struct list questions;
    atomic_bool asked;
};

struct published {
    uint32_t task;
    leat_counts *counts; /* For each vertex. `size` is 0 for those of other tasks. */
};

struct control {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    bool running;
    atomic_bool stopped;
    atomic_int stop_fd;
    struct list attendants;
    VECTOR(struct published) published;
};

struct control *control_new(void)
{
    struct control *control = NEW(struct control);
    pthread_mutex_init(&control->lock, NULL);
    pthread_cond_init(&control->answered, NULL);
    list_init(&control->attendants);
    control->stop_fd = -1;
    return control;
}

static void forget_counts(struct control *control)
{
    for (size_t i = 0; i < control->published.count; i++)
        free(control->published.items[i].counts);
    control->published.count = 0;
}

void control_free(struct control *control)
{
    forget_counts(control);
    free(control->published.items);
    if (control->stop_fd >= 0)
        close(control->stop_fd);
    pthread_cond_destroy(&control->answered);
    pthread_mutex_destroy(&control->lock);
    free(control);
}

void leat_pipeline_stop(leat_pipeline *pipeline)
{
    if (pipeline == NULL)
        return;
    int saved = errno;
    pipeline->control->stopped = true;
    int fd = pipeline->control->stop_fd;
    if (fd >= 0)
        (void)eventfd_write(fd, 1);
    errno = saved;
}

static leat_status begin(leat_pipeline *pipeline, leat_error *err)
{
    struct control *control = pipeline->control;
    if (control->running)
        return error_set(err, LEAT_BUSY, "the pipeline is running already");
    LEAT_TRY(leat_pipeline_check(pipeline, err));
    if (control->stop_fd < 0)
        control->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (control->stop_fd < 0)
        return error_system(err, errno, "make an eventfd");
    /* The descriptor may be left over from a stop that came as the last run ended. */
    eventfd_t stops;
    (void)eventfd_read(control->stop_fd, &stops);
    if (control->stopped)
        leat_pipeline_stop(pipeline);
    control->running = true;
    forget_counts(control);
    return LEAT_OK;
}

leat_status control_begin(leat_pipeline *pipeline, leat_error *err)
{
    if (pipeline == NULL)
        return leat_pipeline_check(pipeline, err);
    pthread_mutex_lock(&pipeline->control->lock);
    leat_status status = begin(pipeline, err);
    pthread_mutex_unlock(&pipeline->control->lock);
    return status;
}

void control_end(leat_pipeline *pipeline)
{
    struct control *control = pipeline->control;
    pthread_mutex_lock(&control->lock);
    control->running = false;
    control->stopped = false;
    pthread_mutex_unlock(&control->lock);
}

bool control_is_stopped(const leat_pipeline *pipeline)
{
    return pipeline->control->stopped;
}

int control_stop_fd(const leat_pipeline *pipeline)
{
    return pipeline->control->stop_fd;
}

struct attendant *control_attach(leat_pipeline *pipeline, struct flow *flow,
                                 void (*wake)(void *context), void *context)
{
    struct attendant *attendant = NEW(struct attendant);
    attendant->pipeline = pipeline;
    attendant->flow = flow;
    attendant->thread = pthread_self();
    attendant->wake = wake;
    attendant->context = context;
    list_init(&attendant->questions);
    pthread_mutex_lock(&pipeline->control->lock);
    list_push(&pipeline->control->attendants, &attendant->node);
    pthread_mutex_unlock(&pipeline->control->lock);
    return attendant;
}

static void answer(struct flow *flow, struct question *question)
{
    if (flow_status(flow, NULL) != LEAT_OK)
        return;
    struct op *op = flow_operator(flow, question->vertex);
    struct state_key key = state_key_of(op->state, question->key);
    struct builder found = {0};
    flow_enter(flow);
    question->vertex->type->look_up(op, &key, &found);
    flow_leave(flow, NULL);
    question->rows = rows_for_user(&found.rows);
    builder_free(&found);
}

/* With the lock, which it releases while it answers, since that may run the user's code. */
static void end_questions(struct attendant *attendant, bool answers)
{
    struct control *control = attendant->pipeline->control;
    attendant->asked = false;
    while (!list_is_empty(&attendant->questions)) {
        struct question *question = CONTAINER_OF(attendant->questions.next, struct question, node);
        list_remove(&question->node);
        if (answers) {
            pthread_mutex_unlock(&control->lock);
            answer(attendant->flow, question);
            pthread_mutex_lock(&control->lock);
        }
        question->answered = true;
    }
    pthread_cond_broadcast(&control->answered);
}

void control_serve(struct attendant *attendant)
{
    if (!atomic_load_explicit(&attendant->asked, memory_order_relaxed))
        return;
    pthread_mutex_lock(&attendant->pipeline->control->lock);
    end_questions(attendant, true);
    pthread_mutex_unlock(&attendant->pipeline->control->lock);
}

static void withdraw(struct control *control, uint32_t task)
{
    for (size_t i = 0; i < control->published.count; i++) {
        if (control->published.items[i].task == task) {
            free(control->published.items[i].counts);
            control->published.items[i] = control->published.items[--control->published.count];
            return;
        }
    }
}

void control_publish(struct attendant *attendant)
{
    const leat_pipeline *pipeline = attendant->pipeline;
    const struct share *share = flow_share(attendant->flow);
    leat_counts *counts = mem_zalloc(pipeline->vertices.count, sizeof *counts);
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        if (share_has(share, pipeline->vertices.items[v])) {
            counts[v].size = sizeof *counts;
            flow_count(attendant->flow, pipeline->vertices.items[v], &counts[v]);
        }
    }
    pthread_mutex_lock(&pipeline->control->lock);
    withdraw(pipeline->control, share->task);
    *VECTOR_PUSH(&pipeline->control->published) = (struct published){share->task, counts};
    pthread_mutex_unlock(&pipeline->control->lock);
}

void control_detach(struct attendant *attendant, bool keep_counts)
{
    if (attendant == NULL)
        return;
    struct control *control = attendant->pipeline->control;
    pthread_mutex_lock(&control->lock);
    end_questions(attendant, false);
    list_remove(&attendant->node);
    if (!keep_counts)
        withdraw(control, flow_share(attendant->flow)->task);
    pthread_mutex_unlock(&control->lock);
    free(attendant);
}

static leat_status find_vertex(const leat_pipeline *pipeline, const char *name,
                               const struct vertex **vertex, leat_error *err)
{
    *vertex = pipeline == NULL ? NULL : plan_find(pipeline, name);
    if (*vertex != NULL)
        return LEAT_OK;
    error_set(err, LEAT_NOT_FOUND, "there is no operator named %s", EXCERPT(leat_str(name)));
    return LEAT_NOT_FOUND;
}

leat_status leat_get_counts(leat_pipeline *pipeline, const char *name, leat_counts *counts,
                            leat_error *err)
{
    const struct vertex *vertex;
    LEAT_TRY(find_vertex(pipeline, name, &vertex, err));
    if (counts->size < sizeof counts->size)
        return error_set(err, LEAT_INVALID, "set leat_counts.size to sizeof(leat_counts)");
    leat_counts sum = {counts->size, .watermark_ms = NO_TIME};
    struct control *control = pipeline->control;
    pthread_mutex_lock(&control->lock);
    for (size_t i = 0, seen = 0; i < control->published.count; i++) {
        const leat_counts *part = &control->published.items[i].counts[vertex->number];
        if (part->size == 0)
            continue;
        sum.rows_in += part->rows_in;
        sum.rows_out += part->rows_out;
        sum.filtered += part->filtered;
        sum.late += part->late;
        sum.bad += part->bad;
        sum.state_bytes += part->state_bytes;
        sum.watermark_ms =
            seen++ == 0 ? part->watermark_ms : MIN(sum.watermark_ms, part->watermark_ms);
    }
    pthread_mutex_unlock(&control->lock);
    memcpy(counts, &sum, MIN(counts->size, sizeof sum));
    return LEAT_OK;
}

static leat_status encode_question(const struct vertex *vertex, const leat_value *key, size_t count,
                                   struct buffer *out, leat_error *err)
{
    const leat_stream *keyed = NULL;
    for (size_t i = vertex->inputs.count; i-- > 0;)
        if (vertex->inputs.items[i]->wants_keys)
            keyed = vertex->inputs.items[i]->from;
    if (keyed == NULL || vertex->type->look_up == NULL)
        return error_set(err, LEAT_INVALID, "it has no state that can be looked up");
    if (count != keyed->key.count)
        return error_set(err, LEAT_INVALID, "its key has %zu columns, and %zu values were given",
                         keyed->key.count, count);
    for (size_t i = 0; i < count; i++) {
        leat_value value = key[i];
        LEAT_TRY(value_fit(&value, &keyed->schema.columns[keyed->key.items[i]], err));
        encode_key_value(out, &value);
    }
    if (out->size > LEAT_KEY_MAX_BYTES)
        return error_set(err, LEAT_INVALID, "a key takes at most %d bytes", LEAT_KEY_MAX_BYTES);
    return LEAT_OK;
}

/* A share, and the seed and groups of a state, never change, so any thread may read them. */
static bool has_key(const struct attendant *attendant, const struct question *question)
{
    const struct op *op = flow_operator(attendant->flow, question->vertex);
    if (op == NULL)
        return false;
    uint16_t group = state_key_of(op->state, question->key).group;
    return group >= op->share->first_group && group < op->share->end_group;
}

static leat_status ask(struct control *control, struct question *question, leat_error *err)
{
    struct attendant *owner = NULL;
    LIST_EACH (node, &control->attendants) {
        struct attendant *attendant = CONTAINER_OF(node, struct attendant, node);
        if (pthread_equal(attendant->thread, pthread_self()) && flow_is_busy(attendant->flow))
            return error_set(err, LEAT_INVALID, "it cannot be looked up from inside a callback");
        if (has_key(attendant, question))
            owner = attendant;
    }
    if (owner != NULL) {
        list_push(&owner->questions, &question->node);
        owner->asked = true;
        if (pthread_equal(owner->thread, pthread_self()))
            end_questions(owner, true);
        else if (owner->wake != NULL)
            owner->wake(owner->context);
        while (!question->answered)
            pthread_cond_wait(&control->answered, &control->lock);
    }
    return question->rows != NULL
               ? LEAT_OK
               : error_set(err, LEAT_AGAIN, "no task of this process has that key now");
}

leat_status leat_look_up(leat_pipeline *pipeline, const char *name, const leat_value *key,
                         size_t count, leat_rows **rows, leat_error *err)
{
    *rows = NULL;
    struct question question = {0};
    LEAT_TRY(find_vertex(pipeline, name, &question.vertex, err));
    struct buffer encoded = {0};
    leat_status status = encode_question(question.vertex, key, count, &encoded, err);
    if (status == LEAT_OK) {
        question.key = buffer_bytes(&encoded);
        pthread_mutex_lock(&pipeline->control->lock);
        status = ask(pipeline->control, &question, err);
        pthread_mutex_unlock(&pipeline->control->lock);
    }
    buffer_free(&encoded);
    *rows = question.rows;
    return status == LEAT_OK || err == NULL ? status : error_wrap(err, "%s", name);
}
