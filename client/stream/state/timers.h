/* Timers that are state. A timer is a key, a time and a tag; setting it twice sets it once. They
 * come due in the order of their times, then of their keys' bytes, then of their tags. */
#pragma once

#include "client/stream/state/state.h"

struct timers;

struct due_timer {
    struct state_key key; /* Its bytes last until the next pop. */
    int64_t at_ms;
    int64_t tag;
};

/* Takes up those that the table holds. It holds nothing else. */
struct timers *timers_open(struct state_table *table);
void timers_close(struct timers *timers);

void timers_set(struct timers *timers, const struct state_key *key, int64_t at_ms, int64_t tag);
/* Returns whether it was set. */
bool timers_cancel(struct timers *timers, const struct state_key *key, int64_t at_ms, int64_t tag);
/* INT64_MAX if there is none. */
int64_t timers_next_ms(const struct timers *timers);
/* Removes the first, if it is set for `until_ms` or earlier. */
bool timers_pop(struct timers *timers, int64_t until_ms, struct due_timer *due);
