/* Small assertions that the tests of this area share. */
#pragma once

#include "common/base/bytes.h"
#include "tests/unit/harness.h"

#define ck_assert_has(text, part) \
    ck_assert_msg(strstr(text, part) != NULL, "'%s' lacks '%s'", text, part)
#define ck_assert_bytes(bytes, text)                                                   \
    ck_assert_msg((bytes).data != NULL && bytes_is(bytes, text), "'%.*s' is not '%s'", \
                  BYTES_ARG(bytes), text)
