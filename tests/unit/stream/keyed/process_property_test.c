/* Random orders against a model made of arrays. A key keeps to one partition, so that its rows have
 * one order, and no row is behind the watermark, so that event timers do not race with rows. */
#include "common/base/rng.h"
#include "tests/unit/stream/keyed/script.h"

#include <inttypes.h>
#include <stdlib.h>

#define KEYS 6
#define STEPS 150
#define ORDERS_MAX 4
#define MAP_KEYS 5
#define DELAY_MS 8
#define TIMES (STEPS + 2 * DELAY_MS + 2)
#define START_MS 1000
#define WAIT_MS 10
#define NEVER INT64_MAX

struct entry {
    int value;
    int64_t expiry_ms; /* 0 if it is absent. */
};

struct key_model {
    struct entry value;
    struct entry list[STEPS * ORDERS_MAX];
    size_t first;
    size_t end;
    struct entry map[MAP_KEYS];
    bool event_timers[TIMES];
    bool clock_timers[STEPS + 4]; /* By the number of waits. */
};

struct model {
    struct rng rng;
    struct key_model keys[KEYS];
    int64_t ttl_ms;
    int waits;
    struct bag said;
};

static int below(struct model *model, int bound)
{
    return (int)rng_below(&model->rng, (uint64_t)bound);
}

static int64_t now_ms(const struct model *model)
{
    return START_MS + (int64_t)model->waits * WAIT_MS;
}

static struct entry new_entry(struct model *model)
{
    return (struct entry){below(model, 100),
                          model->ttl_ms == 0 ? NEVER : now_ms(model) + model->ttl_ms};
}

static void show(struct model *model, int key, const char *before)
{
    const struct key_model *state = &model->keys[key];
    struct buffer text = {0};
    buffer_format(&text, "%sv=", before);
    if (state->value.expiry_ms > now_ms(model))
        buffer_format(&text, "%d", state->value.value);
    buffer_format(&text, " l=");
    for (size_t i = state->first; i < state->end; i++)
        buffer_format(&text, "%s%d", i > state->first ? "." : "", state->list[i].value);
    buffer_format(&text, " m=");
    for (int i = 0, count = 0; i < MAP_KEYS; i++)
        if (state->map[i].expiry_ms > now_ms(model))
            buffer_format(&text, "%s%d:%d", count++ > 0 ? "." : "", i - 2, state->map[i].value);
    bag_add(&model->said, 1, "[k%d, %s]", key, (const char *)text.data);
    buffer_free(&text);
}

static void add_order(struct model *model, struct key_model *state, int time_ms, struct buffer *out)
{
    struct entry entry = new_entry(model);
    int place = below(model, MAP_KEYS);
    int at_ms = time_ms + 1 + place;
    switch (below(model, 12)) {
    case 0:
        state->value = entry;
        buffer_format(out, "set v %d;", entry.value);
        break;
    case 1:
        state->value = (struct entry){0};
        buffer_format(out, "clear v;");
        break;
    case 2:
    case 3:
        state->list[state->end++] = entry;
        buffer_format(out, "append l %d;", entry.value);
        break;
    case 4:
        state->first = MIN(state->first + (size_t)place, state->end);
        buffer_format(out, "drop l %d;", place);
        break;
    case 5:
    case 6:
        state->map[place] = entry;
        buffer_format(out, "put m %d %d;", place - 2, entry.value);
        break;
    case 7:
        state->map[place] = (struct entry){0};
        buffer_format(out, "remove m %d;", place - 2);
        break;
    case 8:
        state->event_timers[at_ms] = true;
        buffer_format(out, "timer e %d -1;", at_ms);
        break;
    case 9:
        state->event_timers[at_ms] = false;
        buffer_format(out, "cancel e %d -1;", at_ms);
        break;
    case 10:
        state->clock_timers[model->waits + 1 + place % 3] = true;
        buffer_format(out, "after %d 0;", (1 + place % 3) * WAIT_MS);
        break;
    default:
        memset(state->map, 0, sizeof state->map);
        buffer_format(out, "clear m;");
    }
}

static void send_row(struct model *model, struct rig *rig, int step, int32_t partitions)
{
    int key = below(model, KEYS);
    int time_ms = step + below(model, DELAY_MS + 1);
    struct key_model changed = model->keys[key];
    struct buffer orders = {0};
    for (int count = 1 + below(model, ORDERS_MAX); count > 0; count--)
        add_order(model, &changed, time_ms, &orders);
    bool fails = below(model, 6) == 0;
    rig_queue(rig, "in", key % partitions, "k%d,%d,%sshow%s", key, time_ms,
              (const char *)orders.data, fails ? ";fail" : "");
    buffer_free(&orders);
    if (!fails) {
        model->keys[key] = changed;
        show(model, key, "");
    }
}

static void pass_time(struct model *model, struct rig *rig)
{
    rig_wait(rig, WAIT_MS);
    model->waits++;
    char *timer = mem_format("p%" PRId64 "#0 ", now_ms(model));
    for (int key = 0; key < KEYS; key++) {
        struct key_model *state = &model->keys[key];
        while (state->first < state->end && state->list[state->first].expiry_ms <= now_ms(model))
            state->first++;
        if (state->clock_timers[model->waits])
            show(model, key, timer);
    }
    free(timer);
}

static void run_round(uint64_t seed)
{
    struct model *model = NEW(struct model);
    model->rng.state = seed;
    model->ttl_ms = below(model, 4) * 15L;
    int32_t partitions = 1 + below(model, 3);
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    struct capture *said =
        rig_capture(rig, leat_process(script_input(rig, "in", DELAY_MS),
                                      SCRIPT(.state = SCRIPT_STATE, .ttl_ms = model->ttl_ms)));
    rig_start(rig, LEAT_DRIVER(.seed = seed | 1, .parallelism = 1 + below(model, 3),
                               .partitions = partitions, .now_ms = START_MS));
    for (int step = 0; step < STEPS; step++) {
        send_row(model, rig, step, partitions);
        if (below(model, 10) == 0)
            pass_time(model, rig);
        if (below(model, 60) == 0)
            rig_restart(rig, 1 + below(model, 4));
    }
    for (int i = 0; i < 3; i++)
        pass_time(model, rig);
    rig_finish(rig);
    for (int key = 0; key < KEYS; key++)
        for (int at_ms = 0; at_ms < TIMES; at_ms++)
            if (model->keys[key].event_timers[at_ms])
                bag_add(&model->said, 1, "[k%d, e%d#-1]", key, at_ms);
    ck_assert_str_eq(capture_folded(said), bag_text(&model->said));
    rig_free(rig);
    bag_free(&model->said);
    free(model);
}

START_TEST(state_timers_and_expiry_agree_with_a_model)
{
    struct rng seeds = {test_seed()};
    for (size_t round = test_rounds(12); round > 0; round--)
        run_round(rng_next(&seeds));
}
END_TEST

TEST_SUITE(process_property, state_timers_and_expiry_agree_with_a_model);
