#include "tools/mirror/shifts.h"

void shifts_add(struct shifts *shifts, struct shift shift)
{
    while (shifts->count > 0 && shifts->items[shifts->count - 1].target >= shift.target)
        shifts->count--;
    *VECTOR_PUSH(shifts) = shift;
}

/* How many start at or before `offset`. */
static size_t count_up_to(const struct shifts *shifts, int64_t offset, bool of_source)
{
    size_t low = 0;
    for (size_t high = shifts->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((of_source ? shifts->items[middle].source : shifts->items[middle].target) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct shift last_of(const struct shifts *shifts, size_t count)
{
    return count == 0 ? (struct shift){0} : shifts->items[count - 1];
}

int64_t shifts_to_source(const struct shifts *shifts, int64_t target)
{
    struct shift shift = last_of(shifts, count_up_to(shifts, target, false));
    return shift.source + (target - shift.target);
}

int64_t shifts_to_target(const struct shifts *shifts, int64_t source)
{
    size_t count = count_up_to(shifts, source, true);
    struct shift shift = last_of(shifts, count);
    int64_t target = shift.target + (source - shift.source);
    return count < shifts->count ? MIN(target, shifts->items[count].target) : target;
}
