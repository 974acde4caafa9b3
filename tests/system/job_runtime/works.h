/* What the tests of the job runtime share: a job that numbers the records of each key, on the
 * broker at $LEAT_TEST_BROKERS. Its output is exact if each key has 1, 2, 3 and so on, once each.
 */
#pragma once

#include <leat/stream.h>

#include "common/base/buffer.h"
#include "tests/system/library/stage.h"

#include <pthread.h>
#include <stdatomic.h>

#define KEYS 40
#define HOUR_MS LEAT_SECONDS(3600)
/* No snapshot is taken that could be done without. */
#define REPLAYING_JOB(...) \
    LEAT_JOB(.replay_budget_ms = HOUR_MS, .snapshot_interval_ms = HOUR_MS, __VA_ARGS__)

/* The stage's topic is the input, and its group the job's name. */
struct works {
    struct stage *stage;
    char output[80];
    struct test_folder folder;
    int64_t sent;
    int64_t wanted[KEYS];
    int64_t seen[KEYS];
    int64_t repeats; /* Records that came again. They fail the test unless `allows_repeats`. */
    bool allows_repeats;
    leat_consumer *reader;
};

struct design {
    const char *topics; /* The stage's. */
    leat_source source;
    bool projects;        /* An operator with no state, after the counter. */
    const char *counter;  /* Its name: "counter". */
    size_t padding_bytes; /* In the state of each key. */
    size_t ballast_bytes; /* In each row that is shuffled. */
    int row_ms;           /* At first. */
    leat_bad_rows bad_rows;
    const char *files;  /* A folder that is written too. */
    int64_t step;       /* What the counter adds: 1. */
    int32_t version;    /* If it is set, a process function counts again, in steps of this. */
    bool fails_upgrade; /* Of one key. */
};

/* One process of the job, on a thread. */
struct run {
    leat_pipeline *pipeline;
    struct design design;
    leat_job job;
    pthread_t thread;
    leat_status status;
    leat_error err;
    atomic_bool ended;
    atomic_int trips;   /* So many more pushes to the counter fail. Replays are spared. */
    atomic_bool blocks; /* The counter waits while this is set. */
    atomic_int row_ms;  /* The counter takes so long over each row. */
    atomic_long pushed; /* Rows, those of replays included. */
    pthread_mutex_t lock;
    struct buffer log;
};

struct works *works_open(int32_t partitions);
void works_close(struct works *works);
/* Sends to one partition, or with LEAT_ALL_PARTITIONS by key. Times rise by a second a record. */
void works_send_to(struct works *works, const char *topic, int32_t partition, int64_t count);
void works_send(struct works *works, int64_t count);
/* Reads the output until it has all that was sent. */
void works_await(struct works *works);
/* Both. */
void works_pass(struct works *works, int64_t count);
/* That the output ends there. */
void works_expect_no_more(struct works *works);
/* The name of the job's only topic with that ending, which the caller frees; or NULL if there are
 * none or several. */
char *works_topic(struct works *works, const char *ending);
int64_t works_offset(struct works *works, const char *topic, int32_t partition,
                     leat_where_kind kind);
void works_pause(void);

/* `design` may be NULL. */
struct run *run_start(struct works *works, const struct design *design, const leat_job *job);
/* Waits for it to end with that status and those words, and frees it. */
void run_expect(struct run *run, leat_status status, const char *words);
void run_stop(struct run *run);
/* Fails the run with a record that it has yet to commit, so that it loses its memory. */
void run_crash(struct works *works, struct run *run);
bool run_has_logged(struct run *run, const char *words);
leat_counts run_counts(struct run *run, const char *name);
/* Passes some more records, stops the run, checks the output, and closes the works. */
void works_finish(struct works *works, struct run *run);
