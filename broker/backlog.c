#include "broker/backlog.h"

#include "broker/cluster/catalog.h"
#include "broker/peer/peers.h"
#include "broker/probe.h"
#include "broker/replica/partition.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define STRUCT WIRE_DEFINE
#include "broker/backlog.def"
#undef STRUCT

#define ANSWER_TIMEOUT_SECONDS 2
#define MAX_ANSWERS_AT_ONCE 16

static const struct backlog unknown = {-1, -1};

/* The places that one node leads, and where in the caller's arrays they are. */
struct share {
    int32_t node;
    bool awaited;
    VECTOR(struct backlog_place) places;
    VECTOR(size_t) positions;
};

struct inquiry {
    struct backlog_desk *desk;
    int64_t number;
    struct backlog *backlogs;
    VECTOR(struct share) shares;
    size_t awaited;
};

struct backlog_desk {
    struct broker *broker;
    size_t answering; /* For the control loop. */
    pthread_mutex_t lock;
    pthread_cond_t answered;
    int64_t inquiries;
    struct inquiry *inquiry; /* NULL unless the caller is waiting. */
};

/* May read an index from the disk. */
static struct backlog measure_partition(struct broker *broker, struct partition *partition,
                                        int64_t offset)
{
    struct partition_view view = partition_view(partition);
    if (view.role != ROLE_LEADER)
        return unknown;
    struct partition_status status = partition_status(partition);
    struct backlog backlog = {.records = MAX(status.high_watermark - offset, 0)};
    int64_t next = MAX(offset, status.start);
    if (next >= status.high_watermark)
        return backlog;
    int64_t appended_ms = partition_append_time_ms(partition, next);
    int64_t age_ms = clock_wall_ms(broker->clock) - appended_ms;
    backlog.age_ms = appended_ms < 0 ? -1 : MAX(age_ms, 0);
    return backlog;
}

static struct backlog measure_here(struct broker *broker, const struct backlog_place *place)
{
    struct topic *topic = catalog_find_id(broker->catalog, place->topic);
    struct partition *partition = topic_partition(topic, place->partition);
    struct backlog backlog = unknown;
    if (partition != NULL && place->offset >= 0)
        backlog = measure_partition(broker, partition, place->offset);
    if (topic != NULL)
        topic_release(topic);
    return backlog;
}

/* ---- Answering ---- */

struct answer {
    struct job job;
    struct task task;
    struct backlog_desk *desk;
    int32_t asker;
    size_t done;
    struct backlog_answer message;
    struct backlog_place places[];
};

static bool measure_next(struct job *job)
{
    struct answer *answer = CONTAINER_OF(job, struct answer, job);
    struct broker *broker = answer->desk->broker;
    if (answer->done == answer->message.backlogs.count || broker->halted) {
        loop_post(broker->control, &answer->task);
        return false;
    }
    answer->message.backlogs.items[answer->done] =
        measure_here(broker, &answer->places[answer->done]);
    answer->done++;
    return true;
}

static void send_answer(struct task *task)
{
    struct answer *answer = CONTAINER_OF(task, struct answer, task);
    answer->desk->answering--;
    peers_send(answer->desk->broker->peers, answer->asker, PEER_BACKLOG_ANSWER,
               &backlog_answer_schema, &answer->message);
    free(answer->message.backlogs.items);
    free(answer);
}

static void on_question(void *context, int32_t node, void *message)
{
    struct backlog_desk *desk = context;
    const struct backlog_question *question = message;
    size_t count = question->places.count;
    if (count == 0 || desk->answering == MAX_ANSWERS_AT_ONCE)
        return;
    desk->answering++;
    struct answer *answer = mem_alloc(sizeof *answer + count * sizeof *answer->places);
    *answer = (struct answer){
        .job.step = measure_next,
        .task.run = send_answer,
        .desk = desk,
        .asker = node,
        .message = {question->number, {mem_zalloc(count, sizeof(struct backlog)), count}},
    };
    memcpy(answer->places, question->places.items, count * sizeof *answer->places);
    workers_submit(desk->broker->options.read_workers, &answer->job);
}

/* ---- Asking ---- */

static struct share *find_share(struct inquiry *inquiry, int32_t node)
{
    for (size_t i = 0; i < inquiry->shares.count; i++)
        if (inquiry->shares.items[i].node == node)
            return &inquiry->shares.items[i];
    return NULL;
}

static void on_answer(void *context, int32_t node, void *message)
{
    struct backlog_desk *desk = context;
    const struct backlog_answer *answer = message;
    pthread_mutex_lock(&desk->lock);
    struct inquiry *inquiry = desk->inquiry;
    struct share *share =
        inquiry != NULL && inquiry->number == answer->number ? find_share(inquiry, node) : NULL;
    if (share != NULL && share->awaited && answer->backlogs.count == share->positions.count) {
        for (size_t i = 0; i < share->positions.count; i++)
            inquiry->backlogs[share->positions.items[i]] = answer->backlogs.items[i];
        share->awaited = false;
        inquiry->awaited--;
        pthread_cond_signal(&desk->answered);
    }
    pthread_mutex_unlock(&desk->lock);
}

static void send_questions(void *context)
{
    struct inquiry *inquiry = context;
    struct backlog_desk *desk = inquiry->desk;
    pthread_mutex_lock(&desk->lock);
    desk->inquiry = inquiry;
    inquiry->number = ++desk->inquiries;
    for (size_t i = 0; i < inquiry->shares.count; i++) {
        struct share *share = &inquiry->shares.items[i];
        struct backlog_question question = {inquiry->number,
                                            {share->places.items, share->places.count}};
        share->awaited = peers_send(desk->broker->peers, share->node, PEER_BACKLOG_QUESTION,
                                    &backlog_question_schema, &question);
        inquiry->awaited += share->awaited;
    }
    pthread_mutex_unlock(&desk->lock);
}

static void await_answers(struct backlog_desk *desk, const struct inquiry *inquiry)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += ANSWER_TIMEOUT_SECONDS;
    pthread_mutex_lock(&desk->lock);
    while (inquiry->awaited > 0 &&
           pthread_cond_timedwait(&desk->answered, &desk->lock, &deadline) == 0)
        continue;
    desk->inquiry = NULL;
    pthread_mutex_unlock(&desk->lock);
}

static int32_t leader_of(struct broker *broker, const struct backlog_place *place)
{
    struct topic *topic = catalog_find_id(broker->catalog, place->topic);
    struct partition *partition = topic_partition(topic, place->partition);
    int32_t leader = partition == NULL ? NO_NODE : partition_view(partition).leader;
    if (topic != NULL)
        topic_release(topic);
    return leader;
}

static void add_to_share(struct inquiry *inquiry, int32_t node, const struct backlog_place *place,
                         size_t position)
{
    struct share *share = find_share(inquiry, node);
    if (share == NULL) {
        share = VECTOR_PUSH(&inquiry->shares);
        *share = (struct share){.node = node};
    }
    *VECTOR_PUSH(&share->places) = *place;
    *VECTOR_PUSH(&share->positions) = position;
}

leat_status backlogs_measure(struct backlog_desk *desk, const struct backlog_place *places,
                             struct backlog *backlogs, size_t count, leat_error *err)
{
    struct broker *broker = desk->broker;
    struct inquiry inquiry = {.desk = desk, .backlogs = backlogs};
    for (size_t i = 0; i < count && !broker->halted; i++) {
        int32_t leader = leader_of(broker, &places[i]);
        bool is_here = leader == broker->settings->node_id;
        backlogs[i] = is_here ? measure_here(broker, &places[i]) : unknown;
        if (!is_here && leader != NO_NODE)
            add_to_share(&inquiry, leader, &places[i], i);
    }
    /* With nothing to ask too, since this is what fails if the loop above was cut short. */
    leat_status status = probe_control(broker, send_questions, &inquiry, err);
    if (status == LEAT_OK)
        await_answers(desk, &inquiry);
    for (size_t i = 0; i < inquiry.shares.count; i++) {
        free(inquiry.shares.items[i].places.items);
        free(inquiry.shares.items[i].positions.items);
    }
    free(inquiry.shares.items);
    return status;
}

struct backlog_desk *backlog_desk_new(struct broker *broker)
{
    struct backlog_desk *desk = NEW(struct backlog_desk);
    desk->broker = broker;
    pthread_mutex_init(&desk->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&desk->answered, &attributes);
    pthread_condattr_destroy(&attributes);
    peers_handle(broker->peers, PEER_BACKLOG_QUESTION, &backlog_question_schema, on_question, desk);
    peers_handle(broker->peers, PEER_BACKLOG_ANSWER, &backlog_answer_schema, on_answer, desk);
    return desk;
}

void backlog_desk_free(struct backlog_desk *desk)
{
    if (desk == NULL)
        return;
    pthread_cond_destroy(&desk->answered);
    pthread_mutex_destroy(&desk->lock);
    free(desk);
}
