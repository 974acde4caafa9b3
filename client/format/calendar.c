#include "client/format/calendar.h"

#define DAYS_PER_400_YEARS 146097

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int64_t first_day_of(int64_t year)
{
    const int64_t leap_days_before_1970 = 477;
    int64_t past = year - 1;
    int64_t leap_days = floor_divide(past, 4) - floor_divide(past, 100) + floor_divide(past, 400);
    return (year - 1970) * 365 + leap_days - leap_days_before_1970;
}

int calendar_days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && is_leap(year));
}

bool calendar_has(struct date date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= calendar_days_in_month(date.year, date.month);
}

int64_t calendar_days(struct date date)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    return first_day_of(date.year) + before[date.month - 1] +
           (date.month > 2 && is_leap(date.year)) + date.day - 1;
}

struct date calendar_date(int64_t days)
{
    /* An estimate from the mean year is off by at most one. */
    int64_t year = 1970 + floor_divide(days * 400, DAYS_PER_400_YEARS) + 1;
    while (first_day_of(year) > days)
        year--;
    struct date date = {(int)year, 1, (int)(days - first_day_of(year)) + 1};
    while (date.month < 12 && date.day > calendar_days_in_month(date.year, date.month))
        date.day -= calendar_days_in_month(date.year, date.month++);
    return date;
}

int calendar_weekday(int64_t days)
{
    const int64_t thursday = 4; /* As 1970 began. */
    return (int)(days + thursday - floor_divide(days + thursday, 7) * 7);
}
