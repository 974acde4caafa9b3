/* The feeder, which writes the model's events in transactions and aborts some decoys between them,
 * and the reader of committed results. */
#include "tests/sim/job.h"

#include "client/consumer/insider.h"
#include "client/core/client.h"

#include <stdlib.h>

#define DECOY_ID (-4)
#define LOOK_US (20 * MS)

static const struct {
    const char *name;
    int32_t partitions;
} topics[] = {{"events", EVENT_PARTITIONS},
              {"deeds", 2},
              {"windows", 1},
              {"spans", 1},
              {"late", 1},
              {"dead", 1}};

static void send_event(struct feeder *feeder, const struct job_event *event, int64_t id)
{
    struct buffer value = {0};
    event_format(event, id, &value);
    leat_record record = {.value = buffer_bytes(&value),
                          .partition = event->partition,
                          .flags = LEAT_SEND_TO_PARTITION | LEAT_SEND_NO_WAIT};
    if (leat_send(feeder->client.seat->client, "events", &record, NULL) != LEAT_OK)
        feeder->phase = FEEDER_ABORTING;
    buffer_free(&value);
}

static void begin_burst(struct trial *trial)
{
    struct feeder *feeder = &trial->feeder;
    struct job_model *model = &trial->model;
    struct rng *rng = trial->world->rng;
    if (feeder->draws && feeder->committed == model->events.count)
        for (uint64_t left = 1 + rng_below(rng, 8); left > 0; left--)
            model_draw_event(model, rng);
    if (feeder->committed == model->events.count ||
        leat_begin_transaction(feeder->client.seat->client, 0, NULL) != LEAT_OK)
        return;
    bool is_decoy = rng_one_in(rng, 8);
    feeder->phase = is_decoy ? FEEDER_FLUSHING : FEEDER_COMMITTING;
    for (feeder->sent = feeder->committed; feeder->sent < model->events.count; feeder->sent++)
        send_event(feeder, &model->events.items[feeder->sent],
                   is_decoy ? DECOY_ID : (int64_t)feeder->sent);
    /* Now and then timers are left to fire with no input. */
    uint64_t rest_ms = rng_one_in(rng, 30) ? 2 * ALARM_AFTER_MS : 80;
    feeder->next_at_us = trial->world->schedule.now_us + (int64_t)rng_below(rng, rest_ms) * MS;
}

static void feed(struct action *tick)
{
    struct trial *trial = CONTAINER_OF(tick, struct trial, feeder.client.tick);
    struct feeder *feeder = &trial->feeder;
    struct seat *seat = feeder->client.seat;
    schedule_after(&seat->world->schedule, tick, LOOK_US);
    if (feeder->phase == FEEDER_RESTING && seat->world->schedule.now_us >= feeder->next_at_us)
        begin_burst(trial);
    if (feeder->phase == FEEDER_FLUSHING && leat_flush(seat->client, 0, NULL) != LEAT_TIMEOUT)
        feeder->phase = FEEDER_ABORTING;
    if (feeder->phase == FEEDER_COMMITTING) {
        leat_status status = leat_commit_transaction(seat->client, 0, NULL);
        if (status == LEAT_OK)
            feeder->committed = feeder->sent;
        if (status != LEAT_TIMEOUT)
            feeder->phase = status == LEAT_OK ? FEEDER_RESTING : FEEDER_ABORTING;
    }
    if (feeder->phase == FEEDER_ABORTING &&
        leat_abort_transaction(seat->client, 0, NULL) == LEAT_OK)
        feeder->phase = FEEDER_RESTING;
}

/* -1 if the JSON has no such field. `name` includes its quotes and colon. */
static int64_t field_of(const char *json, const char *name)
{
    const char *field = strstr(json, name);
    return field == NULL ? -1 : strtoll(field + strlen(name), NULL, 10);
}

#define FIELD(name) field_of(json, "\"" #name "\":")

static void take_result(struct job_model *model, const leat_record *record, const char *json)
{
    if (strcmp(record->topic, "deeds") == 0)
        model_see_deed(model, &(struct deed){FIELD(k), FIELD(n), FIELD(id), FIELD(alarm) != 0,
                                             FIELD(digest), FIELD(switches), FIELD(now)});
    else if (strcmp(record->topic, "late") == 0)
        model_see_late(model, FIELD(id));
    else if (strcmp(record->topic, "dead") == 0)
        model_see_dead_letter(model, FIELD(id));
    else if (strcmp(record->topic, "windows") == 0)
        model_see_window(model, &(struct window_sum){FIELD(k), record->time_ms + 1 - WINDOW_MS,
                                                     FIELD(n), .sum = FIELD(total)});
    else
        model_see_window(model, &(struct window_sum){KEYS, record->time_ms + 1 - SPAN_MS, FIELD(n),
                                                     .sum = FIELD(total)});
}

static void read_results(struct action *tick)
{
    struct trial *trial = CONTAINER_OF(tick, struct trial, reader.tick);
    struct seat *seat = trial->reader.seat;
    leat_record record;
    leat_error err;
    leat_status status;
    while ((status = leat_receive(trial->results, 0, &record, &err)) == LEAT_OK) {
        char *json = mem_format("%.*s", (int)record.value.size, (const char *)record.value.data);
        world_note(seat->world, "read from %s: %s", record.topic, json);
        take_result(&trial->model, &record, json);
        free(json);
    }
    if (status != LEAT_TIMEOUT && status != LEAT_NOT_FOUND)
        history_fail(&seat->world->history, "the reader failed: %s", err.message);
    schedule_after(&seat->world->schedule, tick, LOOK_US);
}

static void on_changed(void *context)
{
    struct bystander *client = context;
    struct schedule *schedule = &client->seat->world->schedule;
    if (client->seat->client != NULL && client->tick.due_us > schedule->now_us + MS)
        schedule_after(schedule, &client->tick, MS);
}

static void open_client(struct bystander *client, struct seat *seat, const char *transactional_id,
                        void (*tick)(struct action *tick))
{
    leat_options options = {.size = sizeof options,
                            .request_timeout_ms = REQUEST_TIMEOUT_MS,
                            .transactional_id = transactional_id};
    *client = (struct bystander){seat, {.run = tick}};
    ASSERT(client_open_on_loop(seat->loop, EVERY_BROKER, &options,
                               &(struct client_hooks){.changed = on_changed, .context = client},
                               &seat->client, NULL) == LEAT_OK);
    schedule_after(&seat->world->schedule, &client->tick, 0);
}

static void close_client(struct bystander *client)
{
    seat_close(client->seat, 0);
    schedule_cancel(&client->seat->world->schedule, &client->tick);
}

void trial_close_clients(struct trial *trial)
{
    close_client(&trial->feeder.client);
    close_client(&trial->reader);
}

void trial_open_clients(struct trial *trial)
{
    struct world *world = trial->world;
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        const leat_new_topic *options = LEAT_NEW_TOPIC(.partitions = topics[i].partitions);
        WORLD_POLL(world, leat_create_topic(world->admin.client, topics[i].name, options, NULL) ==
                              LEAT_EXISTS);
    }
    open_client(&trial->feeder.client, &world->producers->seat, "feeder", feed);
    open_client(&trial->reader, &world->consumers->seat, NULL, read_results);
    ASSERT(leat_subscribe(trial->reader.seat->client, "deeds,windows,spans,late,dead",
                          LEAT_SUBSCRIPTION(.from = {LEAT_EARLIEST, 0}), &trial->results,
                          NULL) == LEAT_OK);
}

void trial_read_to_end(struct trial *trial)
{
    struct world *world = trial->world;
    for (size_t i = 1; i < COUNT_OF(topics); i++) {
        leat_offsets *ends = NULL;
        WORLD_POLL(world, leat_find_offsets(world->admin.client, topics[i].name,
                                            leat_at(LEAT_LATEST, 0), &ends, NULL) == LEAT_OK);
        for (size_t j = 0; ends != NULL && j < ends->count; j++) {
            const leat_offset *end = &ends->items[j];
            WORLD_POLL(world, consumer_gauge(trial->results, end->topic, end->partition).position >=
                                  end->offset);
        }
        leat_free(ends);
    }
}
