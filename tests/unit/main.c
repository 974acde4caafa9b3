/* tests/unit/main.c: runs every TEST_SUITE in the program. */
#include "tests/unit/harness.h"

/* The linker marks both ends of the section that TEST_SUITE fills. */
extern test_suite_maker first_suite[] __asm__("__start_test_suites");
extern test_suite_maker end_of_suites[] __asm__("__stop_test_suites");

int main(void)
{
    return test_run(first_suite, end_of_suites);
}
