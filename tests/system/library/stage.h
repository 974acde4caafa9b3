/* What the end-to-end tests of libleat share. They run against the broker at $LEAT_TEST_BROKERS,
 * Leat or Apache Kafka, and each has topics and a group of its own. */
#pragma once

#include <leat/leat.h>

#include "common/base/bytes.h"
#include "tests/unit/harness.h"

/* Only a failing test waits this long. */
#define PATIENCE_MS LEAT_SECONDS(60)
#define MAX_PARTITIONS 16

/* Unlike Check's own assertions, it writes nothing to the runner's pipe on success. */
#define OK(call) ((call) == LEAT_OK ? (void)0 : ck_abort_msg("%s: %s", #call, stage->err.message))
/* The call must give that status, with those words in its message. */
#define FAILS(call, status, words) stage_expect(stage, call, status, words, __FILE__, __LINE__)
/* Repeats the statement that follows until the condition holds. */
#define UNTIL_TRUE(condition)                               \
    for (int64_t give_up_ms = stage_now_ms() + PATIENCE_MS; \
         !(condition) && stage_still_patient(give_up_ms, #condition, __FILE__, __LINE__);)

struct stage {
    leat_client *client;
    char topic[64];
    char group[64];
    leat_error err;
};

/* Connects, and creates the topic unless `partitions` is 0. */
struct stage *stage_open(int32_t partitions, const leat_options *options);
void stage_close(struct stage *stage);
leat_client *stage_connect(struct stage *stage, const leat_options *options);
const char *stage_brokers(void);

void stage_expect(struct stage *stage, leat_status got, leat_status status, const char *words,
                  const char *file, int line);
int64_t stage_now_ms(void);
bool stage_still_patient(int64_t give_up_ms, const char *what, const char *file, int line);
/* Has the process that runs the tests "kill", "start", "freeze" or "thaw" the broker. */
void stage_order(const char *order);

/* Records are numbered: the value is the number's eight bytes, and its time is TIME_OF it. */
#define TIME_OF(number) ((int64_t)1700000000000 + (int64_t)(number)*1000)
int64_t number_of(const leat_record *record);
/* Sends numbers [first, end) to one partition, and flushes. */
void send_numbers(struct stage *stage, int32_t partition, int64_t first, int64_t end);
leat_consumer *subscribe(struct stage *stage, const leat_subscription *subscription);
/* The next record, whatever it is. */
leat_record receive_one(struct stage *stage, leat_consumer *consumer);
/* The next records must be these numbers. */
void expect_numbers(struct stage *stage, leat_consumer *consumer, int64_t first, int64_t end);
/* The group's committed offset in one partition of the topic. */
int64_t committed_offset(struct stage *stage, int32_t partition);
int64_t offset_at(struct stage *stage, int32_t partition, leat_where where);
leat_stats stats_of(leat_client *client);
leat_position position_of(struct stage *stage, leat_consumer *consumer, size_t index);
