#include "tests/unit/harness.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Only a hang should reach it, even under sanitizers on a loaded machine. */
enum {
    TIMEOUT_SECONDS = 300
};

/* Carries the run's temporary folder to the tests' processes. */
#define ROOT_VARIABLE "LEAT_TEST_ROOT"

static const char *variable_or(const char *name, const char *fallback)
{
    const char *value = secure_getenv(name);
    return value == NULL || *value == '\0' ? fallback : value;
}

uint64_t test_seed(void)
{
    return strtoull(variable_or("LEAT_SEED", "1"), NULL, 10);
}

size_t test_rounds(size_t usual)
{
    size_t rounds = strtoull(variable_or("LEAT_ROUNDS", "0"), NULL, 10);
    return rounds == 0 ? usual : rounds;
}

struct test_folder test_folder(void)
{
    struct test_folder folder;
    snprintf(folder.path, sizeof folder.path, "%s/XXXXXX", variable_or(ROOT_VARIABLE, "/tmp"));
    ck_assert_msg(mkdtemp(folder.path) != NULL, "cannot create %s", folder.path);
    return folder;
}

Suite *test_suite(const char *name, const TTest *const *tests)
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TIMEOUT_SECONDS);
    for (; *tests != NULL; tests++)
        tcase_add_test(cases, *tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    return suite;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int test_run(test_suite_maker *first, test_suite_maker *end)
{
    char root[TEST_PATH_MAX / 2];
    snprintf(root, sizeof root, "%s/leat-test-XXXXXX", variable_or("TMPDIR", "/tmp"));
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread. */
    if (mkdtemp(root) == NULL || setenv(ROOT_VARIABLE, root, 1) != 0) {
        perror(root);
        return EXIT_FAILURE;
    }

    SRunner *runner = srunner_create(NULL);
    for (test_suite_maker *make = first; make < end; make++)
        srunner_add_suite(runner, (*make)());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    int run = srunner_ntests_run(runner);
    srunner_free(runner);

    /* NOLINTNEXTLINE(concurrency-mt-unsafe): without FTW_CHDIR it is safe. */
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (failed > 0)
        printf("Repeat this run with LEAT_SEED=%" PRIu64 "\n", test_seed());
    return failed == 0 && run > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
