#include "client/stream/state/snapshot.h"
#include "client/stream/state/sorted.h"
#include "client/stream/state/timers.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

#define GROUPS 8
#define KEYS 600
#define SPACES 3
#define EXPECT(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

struct store {
    VECTOR(struct stored_block {
        uint16_t group;
        leat_bytes bytes;
    })
    blocks;
    struct buffer catalogue;
    size_t written;
};

static void keep(void *context, uint16_t group, leat_bytes block)
{
    struct store *store = context;
    *VECTOR_PUSH(&store->blocks) = (struct stored_block){group, bytes_copy(block)};
    store->written += block.size;
}

static void save(struct store *store, struct state *state, const bool *whole)
{
    size_t kept = 0;
    for (size_t i = 0; i < store->blocks.count; i++) {
        if (whole != NULL && whole[store->blocks.items[i].group])
            bytes_free(store->blocks.items[i].bytes);
        else
            store->blocks.items[kept++] = store->blocks.items[i];
    }
    store->blocks.count = kept;
    store->catalogue.size = store->written = 0;
    state_snapshot(state, whole, keep, store, &store->catalogue);
}

static void load_into(struct state *state, const struct store *store, bool continues)
{
    struct state_load *load;
    leat_error err;
    ck_assert_ok(state_load_begin(state, buffer_bytes(&store->catalogue),
                                  &(struct load_options){.continues = continues}, &load, &err),
                 &err);
    for (size_t i = 0; i < store->blocks.count; i++)
        EXPECT(state_load_block(load, store->blocks.items[i].group, store->blocks.items[i].bytes,
                                &err) == LEAT_OK);
    state_load_end(load);
}

static void store_free(struct store *store)
{
    for (size_t i = 0; i < store->blocks.count; i++)
        bytes_free(store->blocks.items[i].bytes);
    free(store->blocks.items);
    buffer_free(&store->catalogue);
}

static struct state_key key_of(const struct state *state, const uint32_t *number)
{
    return state_key_of(state, bytes_of(number, sizeof *number));
}

/* A value is `size` bytes of `fill`. */
struct modelled {
    bool present;
    uint8_t fill;
    size_t size;
};

static void expect_value(leat_bytes value, struct modelled model)
{
    EXPECT((value.data != NULL) == model.present && value.size == (model.present ? model.size : 0));
    EXPECT(value.size == 0 ||
           (value.data[0] == model.fill && value.data[value.size - 1] == model.fill));
}

static void expect_same_order(struct state *a, struct state *b, int64_t space)
{
    item_list items[2] = {0};
    state_list(state_table(a, "op", "t", space), &items[0]);
    state_list(state_table(b, "op", "t", space), &items[1]);
    EXPECT(items[0].count == items[1].count &&
           items[0].count == state_count(state_table(a, "op", "t", space)));
    for (size_t i = 0; i < items[0].count; i++)
        EXPECT(bytes_equal(items[0].items[i].key.bytes, items[1].items[i].key.bytes));
    free(items[0].items);
    free(items[1].items);
}

static void change_at_random(struct state *state, struct modelled model[SPACES][KEYS],
                             struct rng *rng, bool shrinks)
{
    size_t space = rng_below(rng, SPACES);
    struct state_table *table = state_table(state, "op", "t", (int64_t)space);
    uint32_t number = (uint32_t)rng_below(rng, KEYS);
    struct state_key key = key_of(state, &number);
    struct modelled *entry = &model[space][number];
    if (rng_one_in(rng, 3000)) {
        state_drop_table(table);
        memset(model[space], 0, sizeof model[space]);
    } else if (rng_below(rng, 20) < (shrinks ? 19 : 4)) {
        EXPECT(state_remove(table, &key) == entry->present);
        entry->present = false;
    } else if (entry->present && rng_one_in(rng, 2)) {
        void *value;
        state_change_many(table, &key, NULL, 1, 0, &value);
        memset(value, ++entry->fill, entry->size);
    } else {
        *entry = (struct modelled){true, (uint8_t)rng_next(rng),
                                   rng_below(rng, rng_one_in(rng, 50) ? 40000 : 300)};
        memset(state_resize(table, &key, entry->size), entry->fill, entry->size);
    }
}

START_TEST(snapshots_of_changes_add_up_to_the_state_and_keep_its_order)
{
    static struct modelled model[SPACES][KEYS];
    struct rng rng = {test_seed()};
    struct state *state = state_new(GROUPS, 7);
    struct store store = {0};
    for (int round = 0; round < 40; round++) {
        for (uint64_t left = rng_below(&rng, 3000); left > 0; left--)
            change_at_random(state, model, &rng, round % 10 > 5);
        bool whole[TASK_GROUP + 1] = {false};
        whole[rng_below(&rng, GROUPS)] = rng_one_in(&rng, 2);
        save(&store, state, whole);
        struct state *restored = state_new(GROUPS, 7);
        load_into(restored, &store, true);
        for (uint16_t group = 0; group < GROUPS; group++)
            EXPECT(state_group_bytes(state, group) == state_group_bytes(restored, group));
        for (int64_t space = 0; space < SPACES; space++) {
            expect_same_order(state, restored, space);
            for (uint32_t number = 0; number < KEYS; number++) {
                struct state_key key = key_of(state, &number);
                expect_value(state_get(state_table(restored, "op", "t", space), &key),
                             model[space][number]);
            }
        }
        bool swaps = rng_one_in(&rng, 3);
        state_free(swaps ? state : restored);
        state = swaps ? restored : state;
    }
    state_free(state);
    store_free(&store);
}
END_TEST

START_TEST(a_snapshot_costs_what_changed_and_a_dropped_table_nothing)
{
    struct state *state = state_new(GROUPS, 0);
    struct store store = {0};
    for (uint32_t number = 0; number < 2000; number++) {
        struct state_key key = key_of(state, &number);
        state_resize(state_table(state, "op", "t", number % 2), &key, 100);
    }
    save(&store, state, NULL);
    ck_assert_uint_gt(store.written, 200000);
    struct state_key key = key_of(state, &(uint32_t){0});
    state_change(state_table(state, "op", "t", 0), &key);
    state_drop_table(state_table(state, "op", "t", 1));
    save(&store, state, NULL);
    ck_assert_uint_eq(store.written, 9 + 2 + 4 + 100);
    state_drop_table(state_table(state, "op", "t", 0));
    ck_assert_uint_eq(state_bytes(state), 0);
    state_free(state);
    store_free(&store);
}
END_TEST

START_TEST(a_key_keeps_its_group_from_release_to_release)
{
    struct state *state = state_new(256, 42);
    ck_assert_uint_eq(state_key_of(state, leat_str("\006alice")).group, 248);
    ck_assert_uint_eq(state_key_of(state, leat_str("")).group, 244);
    state_free(state);
}
END_TEST

START_TEST(of_two_tasks_own_values_the_greater_last_one_is_kept)
{
    const char *histories[2][2] = {{"z", "b"}, {"a", "c"}};
    struct state *merged = state_new(GROUPS, 0);
    struct state_key key = state_key_in(merged, TASK_GROUP, leat_str("k"));
    for (size_t task = 2; task-- > 0;) {
        struct state *state = state_new(GROUPS, 0);
        struct store store = {0};
        for (size_t step = 0; step < 2; step++) {
            state_put(state_table(state, "op", "t", 0), &key, leat_str(histories[task][step]));
            save(&store, state, NULL);
        }
        load_into(merged, &store, false);
        state_free(state);
        store_free(&store);
    }
    ck_assert(bytes_is(state_get(state_table(merged, "op", "t", 0), &key), "c"));
    state_free(merged);
}
END_TEST

START_TEST(a_cut_catalogue_or_block_is_an_error)
{
    struct state *state = state_new(GROUPS, 0);
    struct store store = {0};
    struct state_key key = state_key_of(state, leat_str("key"));
    state_put(state_table(state, "op", "t", 0), &key, leat_str("value"));
    save(&store, state, NULL);
    struct state_load *load;
    struct load_options options = {0};
    for (size_t size = 0; size < store.catalogue.size; size++)
        ck_assert_int_eq(
            state_load_begin(state, bytes_of(store.catalogue.data, size), &options, &load, NULL),
            LEAT_CORRUPT);
    ck_assert_int_eq(state_load_begin(state, buffer_bytes(&store.catalogue), &options, &load, NULL),
                     LEAT_OK);
    leat_bytes block = store.blocks.items[0].bytes;
    ck_assert_int_eq(state_load_block(load, 0, bytes_of(block.data, block.size - 1), NULL),
                     LEAT_CORRUPT);
    ck_assert_int_eq(state_load_block(load, GROUPS, block, NULL), LEAT_CORRUPT);
    state_load_end(load);
    store.catalogue.data[0] = 2;
    ck_assert_int_eq(state_load_begin(state, buffer_bytes(&store.catalogue), &options, &load, NULL),
                     LEAT_UNSUPPORTED);
    state_free(state);
    store_free(&store);
}
END_TEST

#define NAMES 2500

static void expect_item(bool found, struct sorted_item item, const struct modelled *model, int at,
                        int step)
{
    while (at >= 0 && at < NAMES && !model[at].present)
        at += step;
    EXPECT(found == (at >= 0 && at < NAMES));
    if (found) {
        EXPECT(load_u32(item.name.data) == (uint32_t)at);
        expect_value(item.value, model[at]);
    }
}

static void expect_walks(struct sorted *map, const struct modelled *model)
{
    struct sorted_item item = {0};
    uint64_t count = 0;
    for (int step = -1; step <= 1; step += 2) {
        bool found = step > 0 ? sorted_first(map, &item) : sorted_last(map, &item);
        for (int at = step > 0 ? 0 : NAMES - 1;; count++) {
            expect_item(found, item, model, at, step);
            if (!found)
                break;
            at = (int)load_u32(item.name.data) + step;
            found = step > 0 ? sorted_next(map, &item) : sorted_previous(map, &item);
        }
    }
    EXPECT(count == 2 * sorted_count(map));
}

START_TEST(a_sorted_map_agrees_with_an_array_and_leaves_nothing_behind)
{
    static struct modelled model[NAMES];
    static uint8_t name_bytes[1500];
    static uint8_t value[3000];
    struct rng rng = {test_seed()};
    struct state *state = state_new(GROUPS, 0);
    struct state_table *table = state_table(state, "op", "t", 0);
    struct state_key key = state_key_of(state, leat_str("key"));
    struct sorted map = {0};
    sorted_aim(&map, table, &key);
    for (int round = 0; round < 40000; round++) {
        int at = round < 2000 ? round : (int)rng_below(&rng, NAMES);
        store_u32(name_bytes, (uint32_t)at);
        leat_bytes name = {name_bytes, at % 97 == 0 ? sizeof name_bytes : 4 + (size_t)at % 40};
        struct sorted_item item = {0};
        expect_value(sorted_get(&map, name), model[at]);
        bool found = sorted_at_or_after(&map, name, &item);
        expect_item(found, item, model, at, 1);
        found = sorted_before(&map, name, &item);
        expect_item(found, item, model, at - 1, -1);
        if (rng_one_in(&rng, 2500)) {
            sorted_remove_before(&map, name);
            memset(model, 0, (size_t)at * sizeof *model);
        } else if (rng_below(&rng, 100) < (round / 10000 % 2 == 1 ? 98 : 20)) {
            EXPECT(sorted_remove(&map, name) == model[at].present);
            model[at].present = false;
        } else {
            struct modelled put = {true, (uint8_t)round,
                                   rng_below(&rng, rng_one_in(&rng, 40) ? sizeof value : 60)};
            memset(value, put.fill, put.size);
            EXPECT(sorted_put(&map, name, bytes_of(value, put.size)) == !model[at].present);
            model[at] = put;
        }
        if (round % 2000 == 0)
            expect_walks(&map, model);
    }
    sorted_clear(&map);
    ck_assert_uint_eq(state_count(table), 0);
    sorted_free(&map);
    state_free(state);
}
END_TEST

START_TEST(timers_come_due_in_order_through_restarts)
{
    enum {
        TIMES = 60,
        OWNERS = 20
    };
    static bool set[TIMES][OWNERS];
    struct rng rng = {test_seed()};
    struct state *state = state_new(GROUPS, 0);
    struct timers *timers = timers_open(state_table(state, "op", "t", 0));
    struct store store = {0};
    for (int round = 0; round < 10000; round++) {
        size_t time = rng_below(&rng, TIMES);
        uint8_t owner = (uint8_t)rng_below(&rng, OWNERS);
        struct state_key key = state_key_of(state, bytes_of(&owner, 1));
        if (rng_one_in(&rng, 3))
            EXPECT(timers_cancel(timers, &key, (int64_t)time - 30, -1) == set[time][owner]),
                set[time][owner] = false;
        else
            timers_set(timers, &key, (int64_t)time - 30, -1), set[time][owner] = true;
        if (!rng_one_in(&rng, 300))
            continue;
        save(&store, state, NULL);
        timers_close(timers);
        state_free(state);
        load_into(state = state_new(GROUPS, 0), &store, true);
        timers = timers_open(state_table(state, "op", "t", 0));
        struct due_timer due;
        for (size_t t = 0; t <= time; t++) {
            for (uint8_t o = 0; o < OWNERS; set[t][o++] = false) {
                key = state_key_of(state, bytes_of(&o, 1));
                EXPECT(!set[t][o] || (timers_pop(timers, (int64_t)time - 30, &due) &&
                                      due.at_ms == (int64_t)t - 30 && due.tag == -1 &&
                                      bytes_equal(due.key.bytes, key.bytes) &&
                                      due.key.hash == key.hash && due.key.group == key.group));
            }
        }
        ck_assert_int_gt(timers_next_ms(timers), (int64_t)time - 30);
    }
    timers_close(timers);
    state_free(state);
    store_free(&store);
}
END_TEST

TEST_SUITE(state, snapshots_of_changes_add_up_to_the_state_and_keep_its_order,
           a_snapshot_costs_what_changed_and_a_dropped_table_nothing,
           a_key_keeps_its_group_from_release_to_release,
           of_two_tasks_own_values_the_greater_last_one_is_kept,
           a_cut_catalogue_or_block_is_an_error,
           a_sorted_map_agrees_with_an_array_and_leaves_nothing_behind,
           timers_come_due_in_order_through_restarts);
