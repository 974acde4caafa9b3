#include "client/format/csv_header.h"

#include "client/format/excerpt.h"
#include "client/format/json_write.h"
#include "client/format/name.h"
#include "common/base/error.h"
#include "common/base/table.h"
#include "common/base/text.h"

static leat_bytes lowered(leat_bytes name, struct arena *arena)
{
    struct buffer lower = {0};
    name_lower(&lower, name);
    leat_bytes copy = arena_copy(arena, buffer_bytes(&lower));
    buffer_free(&lower);
    return copy;
}

/* Names that differ only in case, such as t and T, keep it. */
static void lower_names(struct csv_column *columns, size_t count, const struct csv_context *context)
{
    struct table first_of = {0};
    struct table clashing = {0};
    leat_bytes *lower = ARENA_NEW(context->arena, leat_bytes, count);
    for (size_t i = 0; i < count; i++) {
        lower[i] = lowered(columns[i].name, context->arena);
        const struct csv_column *first = table_put(&first_of, lower[i], &columns[i]);
        if (first != NULL && !bytes_equal(first->name, columns[i].name))
            (void)table_put(&clashing, lower[i], &columns[i]);
    }
    bool told = false;
    for (size_t i = 0; i < count; i++) {
        if (table_get(&clashing, lower[i]) != NULL || bytes_equal(lower[i], columns[i].name))
            continue;
        if (first_time(&told))
            notice(&context->options->notices, context->line,
                   "names such as %s are put in lower case; --keep-case leaves them",
                   EXCERPT(columns[i].name));
        columns[i].name = lower[i];
    }
    table_free(&first_of);
    table_free(&clashing);
}

static void number_repeats(struct csv_column *columns, size_t count,
                           const struct csv_context *context)
{
    struct table taken = {0};
    for (size_t i = count; i-- > 0;)
        (void)table_put(&taken, columns[i].name, &columns[i]);
    size_t *repeats = ARENA_NEW(context->arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        leat_bytes name = columns[i].name;
        const struct csv_column *first = table_get(&taken, name);
        if (first == &columns[i])
            continue;
        size_t *repeat = &repeats[first - columns];
        do
            columns[i].name =
                arena_format(context->arena, "%.*s_%zu", BYTES_ARG(name), ++*repeat + 1);
        while (table_get(&taken, columns[i].name) != NULL);
        (void)table_put(&taken, columns[i].name, &columns[i]);
        notice(&context->options->notices, context->line,
               "another column is named %s, so column %zu becomes %s; --columns gives other names",
               EXCERPT(name), i + 1, EXCERPT(columns[i].name));
    }
    table_free(&taken);
}

struct csv_column *csv_header_columns(const cell_list *cells, bool keep_case,
                                      const struct csv_context *context)
{
    struct arena *arena = context->arena;
    struct csv_column *columns = ARENA_NEW(arena, struct csv_column, cells->count);
    for (size_t i = 0; i < cells->count; i++) {
        leat_bytes name = name_trim(cells->items[i]);
        columns[i].is_unnamed = name.size == 0;
        columns[i].name =
            name.size == 0 ? arena_format(arena, "column_%zu", i + 1) : arena_copy(arena, name);
    }
    if (!keep_case)
        lower_names(columns, cells->count, context);
    number_repeats(columns, cells->count, context);
    struct buffer json = {0};
    for (size_t i = 0; i < cells->count; i++) {
        json.size = 0;
        json_write_string(&json, columns[i].name);
        buffer_u8(&json, ':');
        columns[i].json_name = arena_copy(arena, buffer_bytes(&json));
    }
    buffer_free(&json);
    return columns;
}

const char *csv_header_text(const cell_list *cells, struct arena *arena)
{
    struct buffer text = {0};
    for (size_t i = 0; i < cells->count; i++) {
        buffer_text(&text, i == 0 ? "\"" : ",\"");
        for (size_t j = 0; j < cells->items[i].size; j++) {
            uint8_t byte = cells->items[i].data[j];
            if (byte == '"')
                buffer_u8(&text, '"');
            buffer_u8(&text, byte);
        }
        buffer_u8(&text, '"');
    }
    leat_bytes copy = arena_copy(arena, buffer_bytes(&text));
    buffer_free(&text);
    return (const char *)copy.data;
}

leat_status csv_header_find(const struct csv_column *columns, size_t count, const char *name,
                            size_t *index, leat_error *err)
{
    size_t resembling = 0;
    struct suggestion nearest = {.wrong = leat_str(name)};
    for (size_t i = 0; i < count; i++) {
        suggestion_offer(&nearest, (const char *)columns[i].name.data);
        if (bytes_is(columns[i].name, name)) {
            *index = i;
            return LEAT_OK;
        }
        if (name_resembles(columns[i].name, leat_str(name))) {
            *index = i;
            resembling++;
        }
    }
    if (resembling == 1)
        return LEAT_OK;
    struct buffer names = {0};
    if (resembling == 0 && nearest.best != NULL)
        buffer_format(&names, " (did you mean %s?)", EXCERPT(leat_str(nearest.best)));
    buffer_text(&names, "; the columns are ");
    size_t listed = 0;
    for (; listed < count && names.size < 240; listed++)
        buffer_format(&names, "%s%s", listed == 0 ? "" : ", ", EXCERPT(columns[listed].name));
    (void)error_set(err, LEAT_INVALID, "%s column is named %s%.*s%s",
                    resembling == 0 ? "no" : "more than one", EXCERPT(leat_str(name)),
                    BYTES_ARG(buffer_bytes(&names)), listed < count ? " and more" : "");
    buffer_free(&names);
    return LEAT_INVALID;
}
