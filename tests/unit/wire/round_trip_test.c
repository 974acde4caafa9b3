/* Random messages, for every request and response at every version. */
#include "common/wire/field.h"
#include "tests/unit/harness.h"
#include "tests/unit/wire/properties.h"
#include "tests/unit/wire/samples.h"

struct trial {
    struct rng rng;
    struct arena arena;
    const struct wire_schema *schema;
    struct wire_format format;
    void *message;
    struct buffer encoded;
};

static void fill_struct(struct trial *trial, const struct wire_schema *schema, void *message);

static leat_bytes random_bytes(struct trial *trial, bool nullable)
{
    if (nullable && rng_one_in(&trial->rng, 4))
        return bytes_of(NULL, 0);
    size_t size = rng_below(&trial->rng, rng_one_in(&trial->rng, 20) ? 200 : 6);
    uint8_t *data = arena_alloc(&trial->arena, size + 1);
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)rng_next(&trial->rng);
    return bytes_of(data, size);
}

static struct wire_array random_array(struct trial *trial, const struct wire_field *field)
{
    if (field_is_nullable(field, trial->format) && rng_one_in(&trial->rng, 4))
        return (struct wire_array){0};
    size_t count = rng_below(&trial->rng, 3), item_size = field_item_size(field);
    uint8_t *items = arena_zalloc(&trial->arena, count, item_size);
    for (size_t i = 0; i < count; i++) {
        void *item = items + i * item_size;
        if (field->type == WIRE_ARRAY)
            fill_struct(trial, field->schema, item);
        else if (field->type == WIRE_STRINGS)
            *(leat_bytes *)item = random_bytes(trial, false);
        else if (field->type == WIRE_INT64S)
            *(int64_t *)item = sample_number(&trial->rng);
        else
            *(int32_t *)item = (int32_t)sample_number(&trial->rng);
    }
    /* A tag is not sent for an empty array, so it comes back as null. */
    return (struct wire_array){count == 0 && field_is_tagged(field) ? NULL : items, count};
}

/* The size of a field that holds no pointer, or 0. */
static size_t plain_size(const struct wire_field *field)
{
    static const size_t sizes[WIRE_MAYBE + 1] = {
        [WIRE_BOOL] = 1,  [WIRE_INT8] = 1,  [WIRE_INT16] = 2,
        [WIRE_INT32] = 4, [WIRE_INT64] = 8, [WIRE_UUID] = 16};
    return sizes[field->type];
}

static bool holds_bytes(const struct wire_field *field)
{
    return field->type == WIRE_STRING || field->type == WIRE_BYTES || field->type == WIRE_RECORDS;
}

static void fill_struct(struct trial *trial, const struct wire_schema *schema, void *message)
{
    wire_init(schema, message);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct wire_field *field = &schema->fields[i];
        void *place = (uint8_t *)message + field->offset;
        if (!field_is_in(field, trial->format) ||
            (field_is_tagged(field) && rng_one_in(&trial->rng, 2)))
            continue;
        if (field->type == WIRE_BOOL) {
            *(bool *)place = rng_one_in(&trial->rng, 2);
        } else if (plain_size(field) > 0) {
            int64_t bits[] = {sample_number(&trial->rng), sample_number(&trial->rng)};
            memcpy(place, bits, plain_size(field));
        } else if (holds_bytes(field)) {
            *(leat_bytes *)place = random_bytes(trial, field_is_nullable(field, trial->format));
        } else if (field->type == WIRE_ONE) {
            fill_struct(trial, field->schema, place);
        } else if (field->type == WIRE_MAYBE) {
            if (rng_one_in(&trial->rng, 2))
                continue;
            void *inner = arena_zalloc(&trial->arena, 1, field->schema->size);
            fill_struct(trial, field->schema, inner);
            memcpy(place, (const void *)&inner, sizeof inner);
        } else {
            struct wire_array array = random_array(trial, field);
            memcpy(place, &array, sizeof array);
        }
    }
}

static const char *first_difference(const struct wire_schema *schema, const void *a, const void *b);

static bool arrays_differ(const struct wire_field *field, struct wire_array a, struct wire_array b)
{
    if (a.count != b.count || a.items == NULL || b.items == NULL)
        return a.items != b.items;
    bool differ = false;
    for (size_t i = 0; i < a.count && !differ; i++) {
        const void *left = (uint8_t *)a.items + i * field_item_size(field);
        const void *right = (uint8_t *)b.items + i * field_item_size(field);
        if (field->type == WIRE_ARRAY)
            differ = first_difference(field->schema, left, right) != NULL;
        else if (field->type == WIRE_STRINGS)
            differ = !same_bytes(*(const leat_bytes *)left, *(const leat_bytes *)right);
        else
            differ = memcmp(left, right, field_item_size(field)) != 0;
    }
    return differ;
}

static bool pointees_differ(const struct wire_field *field, const void *a, const void *b)
{
    return a == NULL || b == NULL ? a != b : first_difference(field->schema, a, b) != NULL;
}

/* The name of the first field that differs, or NULL. */
static const char *first_difference(const struct wire_schema *schema, const void *a, const void *b)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct wire_field *field = &schema->fields[i];
        const void *left = (const uint8_t *)a + field->offset;
        const void *right = (const uint8_t *)b + field->offset;
        bool differ;
        if (plain_size(field) > 0)
            differ = memcmp(left, right, plain_size(field)) != 0;
        else if (holds_bytes(field))
            differ = !same_bytes(*(const leat_bytes *)left, *(const leat_bytes *)right);
        else if (field->type == WIRE_ONE)
            differ = first_difference(field->schema, left, right) != NULL;
        else if (field->type == WIRE_MAYBE)
            differ = pointees_differ(field, field_pointer(left), field_pointer(right));
        else
            differ = arrays_differ(field, field_array(left), field_array(right));
        if (differ)
            return field->name;
    }
    return NULL;
}

static void for_each_random_message(int repeats, void (*check)(struct trial *))
{
    struct trial trial = {.rng = {test_seed()}};
    for (int key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = api_find(key);
        if (api == NULL)
            continue;
        for (int16_t version = api->min_version; version <= api->max_version; version++) {
            for (int i = 0; i < 2 * repeats; i++) {
                trial.schema = i % 2 == 0 ? api->request : api->response;
                trial.format = api_format(api, version);
                trial.message = arena_zalloc(&trial.arena, 1, trial.schema->size);
                fill_struct(&trial, trial.schema, trial.message);
                trial.encoded.size = 0;
                wire_encode(trial.schema, trial.format, trial.message, &trial.encoded, NULL);
                check(&trial);
                arena_reset(&trial.arena);
            }
        }
    }
    buffer_free(&trial.encoded);
    arena_free(&trial.arena);
}

static void check_round_trip(struct trial *trial)
{
    struct reader in = reader_of(buffer_bytes(&trial->encoded));
    void *decoded = arena_zalloc(&trial->arena, 1, trial->schema->size);
    leat_error err;
    ck_assert_ok(
        wire_decode(trial->schema, trial->format, &in, &trial->arena, SIZE_MAX, decoded, &err),
        &err);
    const char *field =
        in.left > 0 ? "the size" : first_difference(trial->schema, trial->message, decoded);
    ck_assert_msg(field == NULL, "%s v%d: %s changed", trial->schema->name, trial->format.version,
                  field == NULL ? "" : field);
}

START_TEST(every_message_comes_back_as_it_was_sent_at_every_version)
{
    for_each_random_message(25, check_round_trip);
}
END_TEST

static void check_truncations(struct trial *trial)
{
    for (size_t size = 0; size < trial->encoded.size; size++) {
        leat_bytes cut = sample_exact_copy(bytes_of(trial->encoded.data, size));
        if (message_properties_hold(trial->schema, trial->format, cut))
            ck_abort_msg("%s v%d was accepted at %zu of %zu bytes", trial->schema->name,
                         trial->format.version, size, trial->encoded.size);
        bytes_free(cut);
    }
}

START_TEST(a_message_cut_short_anywhere_is_refused)
{
    for_each_random_message(2, check_truncations);
}
END_TEST

static void check_mutations(struct trial *trial)
{
    ck_assert(message_properties_hold(trial->schema, trial->format, buffer_bytes(&trial->encoded)));
    for (int i = 0; i < 25; i++) {
        leat_bytes changed = sample_mutation(&trial->rng, buffer_bytes(&trial->encoded), 0);
        message_properties_hold(trial->schema, trial->format, changed);
        bytes_free(changed);
    }
}

START_TEST(a_damaged_message_is_refused_or_read_within_bounds)
{
    for_each_random_message(4, check_mutations);
}
END_TEST

TEST_SUITE(round_trip, every_message_comes_back_as_it_was_sent_at_every_version,
           a_message_cut_short_anywhere_is_refused,
           a_damaged_message_is_refused_or_read_within_bounds);
