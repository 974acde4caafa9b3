/* tests/unit/harness.h: what every unit test program shares.
 *
 * A file defines its tests with Check's START_TEST and ends with one TEST_SUITE that lists them;
 * the compiler reports a test left out. main() finds the suites by itself. Each test runs in a
 * process of its own. CK_RUN_SUITE=name picks one suite, and CK_FORK=no suits a debugger. */
#pragma once

#include <check.h>
#include <stddef.h>
#include <stdint.h>

/* $LEAT_SEED, or a fixed number so that plain runs repeat. A failed run prints it. */
uint64_t test_seed(void);
/* How many rounds a property test runs: $LEAT_ROUNDS, or `usual`. */
size_t test_rounds(size_t usual);

enum {
    TEST_PATH_MAX = 512
};

struct test_folder {
    char path[TEST_PATH_MAX];
};

/* A new empty folder. It is removed when the program ends, whatever became of the test. */
struct test_folder test_folder(void);

/* Fails the test, showing the message, unless `call` returns LEAT_OK. */
#define ck_assert_ok(call, err) ck_assert_msg((call) == LEAT_OK, "%s: %s", #call, (err)->message)

#define TEST_SUITE(name, ...)                                                            \
    static Suite *name##_suite(void)                                                     \
    {                                                                                    \
        const TTest *tests[] = {__VA_ARGS__, NULL};                                      \
        return test_suite(#name, tests);                                                 \
    }                                                                                    \
    __attribute__((used, section("test_suites"))) static test_suite_maker name##_maker = \
        name##_suite

typedef Suite *(*const test_suite_maker)(void);

/* `tests` ends with NULL. */
Suite *test_suite(const char *name, const TTest *const *tests);

/* Runs the suites made by [first, end), and returns the program's exit status. */
int test_run(test_suite_maker *first, test_suite_maker *end);
