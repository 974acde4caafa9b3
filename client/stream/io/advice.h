/* The readers' messages name the commands' flags. A program has the fields of options instead. */
#pragma once

#include "common/base/base.h"

struct advice {
    char text[sizeof((leat_error){0}.message)];
};

/* Says ".delimiter" for "--delimiter", and so on, except in what the message quotes. */
struct advice advice_of(const char *message);
