/* The Gregorian calendar, counted in days since 1970-01-01. */
#pragma once

#include "common/base/base.h"

#define SECONDS_PER_DAY INT64_C(86400)

struct date {
    int year;
    int month; /* From 1. */
    int day;   /* From 1. */
};

static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

int calendar_days_in_month(int year, int month);
bool calendar_has(struct date date);
int64_t calendar_days(struct date date);
struct date calendar_date(int64_t days);
/* Sunday is 0. */
int calendar_weekday(int64_t days);
