/* swarm FIRST COUNT [JOBS]: makes COUNT of the swarm's runs, from number FIRST of $LEAT_SEED, in
 * JOBS processes. It goes on past failures, crashes and hangs, lists each with the command that
 * replays it, and prints the tallies. From 10,000 runs up, a tally of zero is a failure too. */
#include "tests/sim/swarm.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 256
/* Of CPU time. */
#define HANG_SECONDS 30
#define KEPT_BYTES (32 << 20)
#define RUNS_THAT_REACH_ALL 10000

/* In memory that the processes share. */
struct campaign {
    uint64_t seed;
    uint64_t end;
    _Atomic uint64_t next;
    _Atomic uint64_t failures;
    struct worker {
        pid_t process;
        uint64_t run;
        struct tally tally;
    } workers[MAX_JOBS];
};

static void report(struct campaign *campaign, uint64_t run, const char *what)
{
    campaign->failures++;
    printf("FAILED: %s\n    LEAT_SEED=%" PRIu64 " LEAT_SIM_RUN=%" PRIu64
           " CK_RUN_SUITE=swarm ./test-sim\n",
           what, campaign->seed, run);
    fflush(stdout);
}

/* Otherwise each run gives its memory back to the kernel, and the next faults it in again. */
static void keep_freed_memory(void)
{
#ifdef M_TOP_PAD
    mallopt(M_TOP_PAD, KEPT_BYTES);        /* NOLINT(concurrency-mt-unsafe): there is one thread. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES); /* NOLINT(concurrency-mt-unsafe) */
#endif
}

static void work(struct campaign *campaign, struct worker *worker)
{
    while ((worker->run = campaign->next++) < campaign->end) {
        size_t founders = (size_t)(SWARM_SIZES[worker->run % strlen(SWARM_SIZES)] - '0');
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
        struct world *world = world_new((campaign->seed << 32) + worker->run, founders);
        swarm_run(world);
        world_finish(world);
        if (!world_is_sound(world))
            report(campaign, worker->run, world->history.violation.message);
        tally_sum(&worker->tally, &world->tally);
        world_free(world);
    }
}

static void hire(struct campaign *campaign, struct worker *worker)
{
    pid_t process = fork();
    ASSERT(process >= 0);
    if (process == 0) {
        work(campaign, worker);
        exit(EXIT_SUCCESS); /* NOLINT(concurrency-mt-unsafe): there is one thread. */
    }
    worker->process = process;
}

static void oversee(struct campaign *campaign, size_t jobs)
{
    for (size_t i = 0; i < jobs; i++)
        hire(campaign, &campaign->workers[i]);
    int status;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        struct worker *worker = campaign->workers;
        while (worker->process != ended)
            worker++;
        if (status == 0)
            continue;
        bool hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
        report(campaign, worker->run, hung ? "it hung" : "it crashed");
        if (campaign->next < campaign->end)
            hire(campaign, worker);
    }
}

/* Returns how many are zero. */
static size_t print_tallies(const struct campaign *campaign)
{
    struct tally sum = {0};
    size_t zeros = 0;
    for (size_t i = 0; i < MAX_JOBS; i++)
        tally_sum(&sum, &campaign->workers[i].tally);
#define TALLY(name)                                \
    printf("%14" PRIu64 " " #name "\n", sum.name); \
    zeros += sum.name == 0;
#include "tests/sim/tallies.def"
#undef TALLY
    return zeros;
}

int main(int argument_count, char **arguments)
{
    uint64_t jobs = argument_count > 3 ? strtoull(arguments[3], NULL, 10) : 1;
    uint64_t count = argument_count > 2 ? strtoull(arguments[2], NULL, 10) : 0;
    if (count == 0 || argument_count > 4 || jobs < 1 || jobs > MAX_JOBS) {
        fprintf(stderr, "usage: swarm FIRST COUNT [JOBS], with 1 to %d jobs\n", MAX_JOBS);
        return 2;
    }
    struct campaign *campaign =
        mmap(NULL, sizeof *campaign, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT(campaign != MAP_FAILED);
    const char *seed = secure_getenv("LEAT_SEED");
    campaign->seed = seed == NULL ? 1 : strtoull(seed, NULL, 10);
    campaign->next = strtoull(arguments[1], NULL, 10);
    campaign->end = campaign->next + count;
    keep_freed_memory();
    oversee(campaign, jobs);

    bool reached_all = print_tallies(campaign) == 0 || count < RUNS_THAT_REACH_ALL;
    printf("%" PRIu64 " runs, %" PRIu64 " failed%s\n", count, (uint64_t)campaign->failures,
           reached_all ? "" : "; a branch was never reached");
    return campaign->failures == 0 && reached_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
