#include "client/format/time_zone.h"

#include "client/format/calendar.h"
#include "client/format/scan.h"
#include "common/base/error.h"
#include "common/base/fs.h"
#include "common/base/reader.h"

#include <stdlib.h>

struct transition {
    int64_t at_s;
    int offset_s;
};

/* "The second Sunday of March at 02:00". Week 5 is the last. */
struct yearly_change {
    int month;
    int week;
    int weekday;
    int local_s;
};

struct time_zone {
    int first_offset_s;
    VECTOR(struct transition) transitions;
    /* From the last transition on, where the zone still changes its clocks. */
    bool has_summer;
    int standard_offset_s;
    int summer_offset_s;
    struct yearly_change summer_starts;
    struct yearly_change summer_ends;
};

static bool take(struct reader *in, char byte)
{
    return in->left > 0 && *in->next == (uint8_t)byte && reader_take(in, 1, "rule") != NULL;
}

static int take_number(struct reader *in, int most_digits, int largest)
{
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && in->left > 0 && is_digit(*in->next); digits++)
        value = value * 10 + (reader_u8(in, "number") - '0');
    if (digits == 0 || value > largest)
        reader_fail(in, "number");
    return value;
}

/* [+|-]hh[:mm[:ss]] */
static int take_duration_s(struct reader *in)
{
    bool negative = !take(in, '+') && take(in, '-');
    int seconds = take_number(in, 3, 167) * 3600;
    for (int unit = 60; unit > 0 && take(in, ':'); unit /= 60)
        seconds += take_number(in, 2, 59) * unit;
    return negative ? -seconds : seconds;
}

static bool skip_abbreviation(struct reader *in)
{
    const uint8_t *start = in->next;
    bool bracketed = take(in, '<');
    while (in->left > 0 && (bracketed ? *in->next != '>' : is_letter(*in->next)))
        (void)reader_u8(in, "abbreviation");
    (void)take(in, '>');
    return in->next > start;
}

/* ,Mm.w.d[/time]: the only form that the zone database uses. */
static struct yearly_change take_change(struct reader *in)
{
    struct yearly_change change = {.local_s = 2 * 3600};
    bool well_formed = take(in, ',') && take(in, 'M');
    change.month = take_number(in, 2, 12);
    well_formed &= take(in, '.');
    change.week = take_number(in, 1, 5);
    well_formed &= take(in, '.');
    change.weekday = take_number(in, 1, 6);
    if (take(in, '/'))
        change.local_s = take_duration_s(in);
    if (!well_formed || change.month == 0 || change.week == 0)
        reader_fail(in, "rule");
    return change;
}

/* "\nEST5EDT,M3.2.0,M11.1.0\n", whose offsets count west. */
static void take_footer(struct reader *in, struct time_zone *zone)
{
    if (!take(in, '\n') || !skip_abbreviation(in))
        return;
    zone->standard_offset_s = -take_duration_s(in);
    zone->has_summer = skip_abbreviation(in);
    if (!zone->has_summer)
        return;
    bool one_hour = in->left > 0 && *in->next == ',';
    zone->summer_offset_s = one_hour ? zone->standard_offset_s + 3600 : -take_duration_s(in);
    zone->summer_starts = take_change(in);
    zone->summer_ends = take_change(in);
}

struct block {
    leat_bytes times;
    leat_bytes type_of_time;
    leat_bytes types; /* Six bytes each, the first four being the offset. */
};

static struct block take_block(struct reader *in, size_t time_bytes)
{
    if (!bytes_is(reader_bytes(in, 4, "magic"), "TZif"))
        reader_fail(in, "magic");
    (void)reader_take(in, 16, "version");
    size_t indicators = reader_u32(in, "counts");
    indicators += reader_u32(in, "counts");
    size_t leap_seconds = reader_u32(in, "counts");
    size_t times = reader_u32(in, "counts");
    size_t types = reader_u32(in, "counts");
    size_t letters = reader_u32(in, "counts");
    struct block block;
    block.times = reader_bytes(in, times * time_bytes, "transitions");
    block.type_of_time = reader_bytes(in, times, "transitions");
    block.types = reader_bytes(in, types * 6, "types");
    (void)reader_take(in, letters + leap_seconds * (time_bytes + 4) + indicators, "names");
    return block;
}

static int offset_of_type(struct reader *in, const struct block *block, size_t type)
{
    int offset_s =
        type * 6 < block->types.size ? load_i32(block->types.data + type * 6) : INT32_MAX;
    if (offset_s <= -SECONDS_PER_DAY || offset_s >= SECONDS_PER_DAY)
        reader_fail(in, "types");
    return offset_s;
}

leat_status time_zone_decode(leat_bytes file, struct time_zone **zone, leat_error *err)
{
    struct reader in = reader_of(file);
    (void)take_block(&in, 4); /* The same again with 32-bit times, for old programs. */
    struct block block = take_block(&in, 8);
    struct time_zone *made = NEW(struct time_zone);
    made->first_offset_s = offset_of_type(&in, &block, 0);
    for (size_t i = 0; i < block.type_of_time.size && in.failed_field == NULL; i++) {
        int offset_s = offset_of_type(&in, &block, block.type_of_time.data[i]);
        *VECTOR_PUSH(&made->transitions) =
            (struct transition){load_i64(block.times.data + i * 8), offset_s};
    }
    take_footer(&in, made);
    if (in.failed_field != NULL) {
        time_zone_free(made);
        return error_set(err, LEAT_CORRUPT, "not a zone file: bad %s", in.failed_field);
    }
    *zone = made;
    return LEAT_OK;
}

static bool read_fixed_offset(const char *name, int *offset_s)
{
    *offset_s = 0;
    if (strcasecmp(name, "UTC") == 0 || strcmp(name, "Z") == 0)
        return true;
    struct reader in = reader_of(leat_str(name));
    bool west = take(&in, '-');
    if (!west && !take(&in, '+'))
        return false;
    int minutes = take_number(&in, 2, 18) * 60;
    if (take(&in, ':') || in.left > 0)
        minutes += take_number(&in, 2, 59);
    *offset_s = minutes * (west ? -60 : 60);
    return in.failed_field == NULL && in.left == 0;
}

leat_status time_zone_open(const char *name, struct time_zone **zone, leat_error *err)
{
    int offset_s;
    if (read_fixed_offset(name, &offset_s)) {
        *zone = NEW(struct time_zone);
        (*zone)->first_offset_s = offset_s;
        return LEAT_OK;
    }
    const char *folder = secure_getenv("TZDIR");
    if (folder == NULL || *folder == '\0')
        folder = "/usr/share/zoneinfo";
    struct fs *fs;
    if (posix_fs_open(folder, false, &fs, NULL) != LEAT_OK)
        return error_set(err, LEAT_NOT_FOUND,
                         "no time zones in %s; install tzdata, or give an offset such as +01:00",
                         folder);
    struct buffer file = {0};
    bool found = name[0] != '/' && strstr(name, "..") == NULL &&
                 fs_read_all(fs, name, &file, NULL) == LEAT_OK &&
                 time_zone_decode(buffer_bytes(&file), zone, NULL) == LEAT_OK;
    buffer_free(&file);
    posix_fs_close(fs);
    if (!found)
        return error_set(err, LEAT_NOT_FOUND,
                         "no time zone \"%s\"; give a name such as Europe/Paris, or an offset such "
                         "as +01:00",
                         name);
    return LEAT_OK;
}

void time_zone_free(struct time_zone *zone)
{
    if (zone == NULL)
        return;
    free(zone->transitions.items);
    free(zone);
}

static int64_t local_time_of_change(const struct yearly_change *change, int year)
{
    int64_t first = calendar_days((struct date){year, change->month, 1});
    int after = (change->weekday - calendar_weekday(first) + 7) % 7 + (change->week - 1) * 7;
    if (after >= calendar_days_in_month(year, change->month))
        after -= 7;
    return (first + after) * SECONDS_PER_DAY + change->local_s;
}

static int offset_by_rule(const struct time_zone *zone, int64_t utc_s)
{
    int year = calendar_date(floor_divide(utc_s + zone->standard_offset_s, SECONDS_PER_DAY)).year;
    int64_t starts = local_time_of_change(&zone->summer_starts, year) - zone->standard_offset_s;
    int64_t ends = local_time_of_change(&zone->summer_ends, year) - zone->summer_offset_s;
    bool summer = starts < ends ? utc_s >= starts && utc_s < ends : utc_s >= starts || utc_s < ends;
    return summer ? zone->summer_offset_s : zone->standard_offset_s;
}

int time_zone_offset_s(const struct time_zone *zone, int64_t utc_s)
{
    if (zone == NULL)
        return 0;
    size_t passed = 0;
    for (size_t limit = zone->transitions.count; passed < limit;) {
        size_t middle = passed + (limit - passed) / 2;
        if (zone->transitions.items[middle].at_s <= utc_s)
            passed = middle + 1;
        else
            limit = middle;
    }
    if (passed == zone->transitions.count && zone->has_summer)
        return offset_by_rule(zone, utc_s);
    return passed == 0 ? zone->first_offset_s : zone->transitions.items[passed - 1].offset_s;
}

int64_t time_zone_to_utc_s(const struct time_zone *zone, int64_t local_s)
{
    int before = time_zone_offset_s(zone, local_s - SECONDS_PER_DAY);
    int after = time_zone_offset_s(zone, local_s + SECONDS_PER_DAY);
    bool only_after = time_zone_offset_s(zone, local_s - before) != before &&
                      time_zone_offset_s(zone, local_s - after) == after;
    return local_s - (only_after ? after : before);
}
