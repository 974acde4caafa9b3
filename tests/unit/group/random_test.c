/* Seeded runs of clients that do anything at any time, over a log that is slow, fails and
 * changes leaders. */
#include "tests/unit/group/clients.h"

#include <stdlib.h>

enum {
    CLIENTS = 5,
    PARTITIONS = 4,
    ROUNDS = 20,
    STEPS = 300
};

struct run {
    struct rig *rig;
    struct client clients[CLIENTS];
    VECTOR(struct request *) sent;
    int64_t next_offset;
};

static void renew(struct client *client, struct rng *rng)
{
    static const char *const protocols[] = {"range", "range,sticky", "sticky,range", "sticky"};
    static const char *const instance_ids[] = {NULL, NULL, "a", "b"};
    *client = (struct client){.protocols = protocols[rng_below(rng, COUNT_OF(protocols))],
                              .instance_id = instance_ids[rng_below(rng, COUNT_OF(instance_ids))],
                              .version = rng_one_in(rng, 4) ? 5 : 9};
}

/* What a well-behaved client would do next. */
static void proceed(struct run *run, struct client *client)
{
    bool has_joined =
        client->join != NULL && client->join->answered && joined(client)->error == KAFKA_NONE;
    if (has_joined && client->sync == NULL) {
        send_sync(client);
        *VECTOR_PUSH(&run->sent) = client->sync;
    } else if (!has_joined || heartbeat(client) != KAFKA_NONE) {
        if (client->join != NULL && client->join->answered &&
            joined(client)->error == KAFKA_UNKNOWN_MEMBER_ID)
            client->id = leat_str(NULL);
        client->sync = NULL;
        join(client);
        *VECTOR_PUSH(&run->sent) = client->join;
    }
}

/* Otherwise a heartbeat or a leave would be parked or sent away. */
static bool is_serving(const struct run *run)
{
    return tenure_bucket(&run->rig->broker.coordinator->tenure, leat_str("g"))->state ==
           BUCKET_READY;
}

static void take_step(struct run *run)
{
    struct rng *rng = &run->rig->schedule.rng;
    struct client *client = &run->clients[rng_below(rng, CLIENTS)];
    int32_t partition = (int32_t)rng_below(rng, PARTITIONS);
    uint64_t choice = rng_below(rng, 100);
    if (choice < 45 && is_serving(run))
        proceed(run, client);
    else if (choice < 60)
        *VECTOR_PUSH(&run->sent) =
            SEND_COMMIT(.client = rng_one_in(rng, 3) ? NULL : client, .topic = "clicks",
                        .partition = partition, .offset = run->next_offset++);
    else if (choice < 63)
        *VECTOR_PUSH(&run->sent) = send_delete_offset("clicks", partition);
    else if (choice < 66)
        *VECTOR_PUSH(&run->sent) = send_delete_group("g");
    else if (choice < 69 && is_serving(run))
        leave(client);
    else if (choice < 73)
        renew(client, rng);
    else if (choice < 79)
        rig_pass_ms((int64_t)rng_below(rng, rng_one_in(rng, 8) ? RETENTION_MS : SESSION_MS));
    else if (choice < 80)
        rig_time_out_writes();
    else if (choice < 81)
        rig_elect(!rng_one_in(rng, 4));
    else if (rig_unfinished_writes() > 0)
        rig_finish_write(rng_one_in(rng, 8) ? KAFKA_STORAGE_ERROR : KAFKA_NONE);
}

static void check_restart_keeps_offsets(void)
{
    int64_t before[PARTITIONS];
    for (int32_t i = 0; i < PARTITIONS; i++)
        before[i] = committed("clicks", i);
    rig_crash_and_restart();
    for (int32_t i = 0; i < PARTITIONS; i++)
        ck_assert_int_eq(committed("clicks", i), before[i]);
}

START_TEST(every_request_is_answered_and_memory_agrees_with_the_log)
{
    struct rig *rig = rig_start();
    struct run run = {.rig = rig};
    for (int round = 0; round < ROUNDS; round++) {
        rig->settings.group_max_size = 2 + round % CLIENTS;
        rig->settings.group_initial_delay_ms = round % 3 == 0 ? 3000 : 0;
        rig->hold_writes = true;
        run.sent.count = 0;
        for (size_t i = 0; i < CLIENTS; i++)
            renew(&run.clients[i], &rig->schedule.rng);
        for (int step = 0; step < STEPS; step++)
            take_step(&run);
        while (!is_serving(&run)) {
            if (rig->deposed)
                rig_elect(true);
            else
                rig_finish_write(KAFKA_NONE);
            rig_pass_ms(0);
        }
        if (round % 2 == 0) {
            check_restart_keeps_offsets();
            continue;
        }
        rig->hold_writes = false;
        rig_pass_ms(3L * RETENTION_MS);
        for (size_t i = 0; i < run.sent.count; i++)
            ck_assert(run.sent.items[i]->answered);
        ck_assert_uint_eq(rig->broker.coordinator->bytes, 0);
    }
    free(run.sent.items);
    rig_stop();
}
END_TEST

TEST_SUITE(random_runs, every_request_is_answered_and_memory_agrees_with_the_log);
