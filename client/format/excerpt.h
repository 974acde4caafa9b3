/* A user's value, made fit for a one-line message: quoted, escaped, and cut short if it is long. */
#pragma once

#include "common/base/bytes.h"

struct excerpt {
    char text[80];
};

struct excerpt excerpt_of(leat_bytes value);
/* For "%s". The text lives until the end of the statement. */
#define EXCERPT(value) (excerpt_of(value).text)
