/* Jobs in particular situations. */
#include "tests/sim/job.h"

START_TEST(a_job_that_is_left_alone_gives_every_result_once_under_any_guarantee)
{
    for (struct runs runs = runs_of("job_stories", "1", 6); runs_next(&runs);) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.parallelism = 1 + (int32_t)(runs.turn % 2),
                                                  .guarantee = (leat_guarantee)(runs.turn % 3)}});
        trial->model.guarantee = LEAT_EXACTLY_ONCE;
        trial_await(trial, STEP_TRIMMING, 4);
        trial_judge(trial);
        EXPECT(runs.world, trial->tally.steps[STEP_DROPPED] == 0);
        trial_free(trial);
    }
}
END_TEST

TEST_SUITE(job_stories, a_job_that_is_left_alone_gives_every_result_once_under_any_guarantee);
