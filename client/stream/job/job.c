/* A crew on real threads. The caller's is the foreman, and each client has one of its own. */
#include "client/stream/job/crew.h"
#include "client/stream/job/names.h"
#include "client/stream/run/control.h"
#include "client/stream/run/runtimes.h"
#include "common/base/error.h"
#include "common/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LONGEST_SLEEP_MS 60000

struct hand {
    struct shell *shell;
    int fd;
    atomic_bool rung;
    pthread_t thread;
};

struct shell {
    struct site site;
    struct crew *crew;
    struct hand *hands; /* The foreman's, and then the workers'. */
    size_t hand_count;
    size_t thread_count;
    atomic_bool over;
};

static void ring(void *context)
{
    struct hand *hand = context;
    if (!atomic_exchange(&hand->rung, true))
        (void)eventfd_write(hand->fd, 1);
}

/* A bell that is rung from here on is heard by the step that follows, or ends the next sleep. */
static void sleep_until(struct hand *hand, int64_t wake_ms, const int *fds, size_t count)
{
    struct pollfd polled[WORKER_FDS_MAX + 1] = {{.fd = hand->fd, .events = POLLIN}};
    int64_t now_ms = clock_now_ms(&system_clock);
    if (wake_ms <= now_ms)
        return;
    for (size_t i = 0; i < count; i++)
        polled[i + 1] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    (void)poll(polled, count + 1, (int)MIN(wake_ms - now_ms, LONGEST_SLEEP_MS));
    eventfd_t rings;
    if (polled[0].revents != 0 && eventfd_read(hand->fd, &rings) == 0)
        atomic_store(&hand->rung, false);
}

static void *work(void *context)
{
    struct hand *hand = context;
    struct shell *shell = hand->shell;
    while (!atomic_load(&shell->over)) {
        int fds[WORKER_FDS_MAX];
        struct moment moment = moment_of(&shell->site);
        size_t count = crew_work(shell->crew, (size_t)(hand - shell->hands) - 1, &moment, fds);
        sleep_until(hand, moment.wake_ms, fds, count);
    }
    return NULL;
}

static leat_status start_workers(struct shell *shell, leat_error *err)
{
    for (; shell->thread_count < crew_workers_wanted(shell->crew); shell->thread_count++) {
        struct hand *hand = &shell->hands[shell->thread_count + 1];
        LEAT_TRY(thread_start(&hand->thread, "leat-job", work, hand, err));
    }
    return LEAT_OK;
}

static leat_status oversee(struct shell *shell, leat_pipeline *pipeline, leat_error *err)
{
    for (;;) {
        int stop_fd = control_stop_fd(pipeline);
        bool was_stopped = control_is_stopped(pipeline);
        struct moment moment = moment_of(&shell->site);
        leat_status status = crew_step(shell->crew, &moment, err);
        if (status != LEAT_AGAIN)
            return status;
        LEAT_TRY(start_workers(shell, err));
        sleep_until(shell->hands, moment.wake_ms, &stop_fd, was_stopped ? 0 : 1);
    }
}

static leat_status connect_client(struct site *site, const char *brokers,
                                  const leat_options *options, struct bell bell,
                                  leat_client **client, leat_error *err)
{
    (void)site;
    struct client_hooks hooks = {.changed = bell.ring, .context = bell.context};
    return client_open_with_thread(brokers, options, &hooks, client, err);
}

static void disconnect_client(struct site *site, leat_client *client, void *memory)
{
    (void)site;
    leat_close(client);
    free(memory);
}

/* NULL if the user has no cache. */
static char *folder_for(const leat_job *job)
{
    if (job->folder != NULL)
        return mem_format("%s/%s", job->folder, job->name);
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (cache != NULL && cache[0] == '/')
        return mem_format("%s/leat/jobs/%s", cache, job->name);
    return home != NULL && home[0] == '/' ? mem_format("%s/.cache/leat/jobs/%s", home, job->name)
                                          : NULL;
}

/* They only save time, so a job does without them unless it was told where they go. */
static leat_status open_local_files(leat_pipeline *pipeline, const leat_job *job, struct fs **fs,
                                    leat_error *err)
{
    leat_error error;
    char *folder = job->no_local_files ? NULL : folder_for(job);
    leat_status status = folder == NULL ? LEAT_OK : posix_fs_open(folder, true, fs, &error);
    free(folder);
    if (status == LEAT_OK)
        return LEAT_OK;
    *fs = NULL;
    error_wrap(&error, "job %s cannot keep local copies of its snapshots", job->name);
    if (job->folder != NULL)
        return error_copy(err, &error);
    LOG_WARNING(&pipeline->logger, "%s", error.message);
    return LEAT_OK;
}

static leat_status start(struct shell *shell, leat_pipeline *pipeline, const leat_job *job,
                         struct bell *bells, leat_error *err)
{
    LEAT_TRY(job_check_name("job", job->name, err));
    LEAT_TRY(open_local_files(pipeline, job, &shell->site.fs, err));
    for (; shell->hand_count <= (size_t)job->threads; shell->hand_count++) {
        struct hand *hand = &shell->hands[shell->hand_count];
        hand->shell = shell;
        hand->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (hand->fd < 0)
            return error_system(err, errno, "make a descriptor for a thread");
        bells[shell->hand_count] = (struct bell){ring, hand};
    }
    return crew_new(&shell->site, pipeline, job, bells, &shell->crew, err);
}

leat_status job_run(leat_pipeline *pipeline, const leat_job *job, leat_error *err)
{
    size_t count = (size_t)job->threads + 1;
    struct shell shell = {.site = {.clock = &system_clock,
                                   .connect = connect_client,
                                   .disconnect = disconnect_client},
                          .hands = mem_zalloc(count, sizeof *shell.hands)};
    struct bell *bells = mem_zalloc(count, sizeof *bells);
    leat_status status = start(&shell, pipeline, job, bells, err);
    if (status == LEAT_OK)
        status = oversee(&shell, pipeline, err);

    atomic_store(&shell.over, true);
    for (size_t i = 1; i <= shell.thread_count; i++) {
        ring(&shell.hands[i]);
        pthread_join(shell.hands[i].thread, NULL);
    }
    crew_free(shell.crew);
    for (size_t i = 0; i < shell.hand_count; i++)
        close(shell.hands[i].fd);
    if (shell.site.fs != NULL)
        posix_fs_close(shell.site.fs);
    free(shell.hands);
    free(bells);
    return status;
}
