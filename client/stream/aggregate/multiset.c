#include "client/stream/aggregate/multiset.h"

uint64_t rank_of_word(const leat_value *value)
{
    return value->type == LEAT_DOUBLE    ? rank_of_double(value->real)
           : value->type == LEAT_BOOLEAN ? value->boolean
                                         : rank_of_integer(value->integer);
}

leat_value word_of_rank(uint64_t rank, leat_type type)
{
    if (type == LEAT_BOOLEAN)
        return (leat_value){type, .boolean = rank != 0};
    /* A double's bits go through the union. */
    uint64_t bits = type == LEAT_DOUBLE && !(rank & SIGN_BIT) ? ~rank : rank ^ SIGN_BIT;
    return (leat_value){type, .integer = (int64_t)bits};
}

void rank_write(struct buffer *out, const leat_value *value)
{
    if (type_has_bytes(value->type)) {
        buffer_put(out, value->bytes.data, value->bytes.size);
    } else if (value->type == LEAT_DECIMAL) {
        buffer_u64(out, rank_of_integer(value->unscaled.high));
        buffer_u64(out, value->unscaled.low);
    } else {
        buffer_u64(out, rank_of_word(value));
    }
}

leat_value rank_read(leat_bytes rank, const struct column_spec *spec)
{
    if (type_is_word(spec->type))
        return word_of_rank(load_u64(rank.data), spec->type);
    leat_value value = leat_value_of(spec->type);
    if (spec->type == LEAT_DECIMAL) {
        value.scale = spec->scale;
        value.unscaled = (leat_wide){load_u64(rank.data + 8), sorted_read_i64(rank.data)};
    } else {
        value.bytes = rank.size == 0 ? leat_str("") : rank;
    }
    return value;
}

int64_t multiset_add(struct sorted *set, leat_bytes name, int64_t copies)
{
    leat_bytes held = sorted_get(set, name);
    int64_t before = held.data == NULL ? 0 : load_i64(held.data);
    uint64_t after = (uint64_t)before + (uint64_t)copies;
    uint8_t value[sizeof after];
    store_u64(value, after);
    if (after == 0)
        (void)sorted_remove(set, name);
    else
        (void)sorted_put(set, name, bytes_of(value, sizeof value));
    return before;
}

void multiset_merge(struct sorted *into, struct sorted *from)
{
    struct sorted_item item;
    for (bool more = sorted_first(from, &item); more; more = sorted_next(from, &item))
        (void)multiset_add(into, item.name, multiset_copies(&item));
}

void multiset_trim(struct sorted *set, uint64_t count, bool least)
{
    struct sorted_item item;
    while (sorted_count(set) > count && (least ? sorted_first : sorted_last)(set, &item))
        (void)sorted_remove(set, item.name);
}
