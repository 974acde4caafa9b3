/* Waiters sleep on a futex rather than a condition variable, because leat_stop() has to wake them
 * from a signal handler. */
#include "client/core/wait.h"

#include "common/base/error.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_SLEEP_MS 3600000

static void wake_sleepers(leat_client *client)
{
    (void)syscall(SYS_futex, &client->changes, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void make_readable(leat_client *client)
{
    int fd = atomic_load(&client->fd);
    if (fd >= 0)
        (void)eventfd_write(fd, 1);
}

void client_unlock_and_wake(leat_client *client)
{
    bool has_sleepers = client->sleepers > 0;
    bool signal_fd = !client->fd_readable;
    client->changed = false;
    client->fd_readable = true;
    atomic_fetch_add(&client->changes, 1);
    pthread_mutex_unlock(&client->lock);

    if (has_sleepers)
        wake_sleepers(client);
    if (signal_fd)
        make_readable(client);
    if (client->hooks.changed != NULL)
        client->hooks.changed(client->hooks.context);
}

void leat_stop(leat_client *client)
{
    if (client == NULL)
        return;
    int saved_errno = errno;
    atomic_fetch_add(&client->stops, 1);
    atomic_fetch_add(&client->changes, 1);
    wake_sleepers(client);
    make_readable(client);
    errno = saved_errno;
}

leat_status client_stopped_error(leat_error *err)
{
    return error_set(err, LEAT_STOPPED, "stopped on request");
}

struct wait wait_begin(leat_client *client, int64_t timeout_ms)
{
    struct wait wait = {.stops = atomic_load(&client->stops)};
    if (timeout_ms < 0 || timeout_ms > INT64_MAX / 2)
        wait.deadline_ms = INT64_MAX;
    else if (timeout_ms == 0)
        wait.deadline_ms = INT64_MIN;
    else
        wait.deadline_ms = client_read_clock_ms(client) + timeout_ms;
    return wait;
}

static bool may_wait(const leat_client *client, const struct wait *wait)
{
    bool in_report = client->reporting && pthread_equal(client->reporter, pthread_self());
    if (in_report && (wait->runs_reports || !client->options.reports_in_step))
        return false;
    return client->has_thread || client->hooks.pump != NULL;
}

static void sleep_until_changed(leat_client *client, unsigned seen, int64_t limit_ms)
{
    struct timespec limit = {.tv_sec = limit_ms / 1000, .tv_nsec = limit_ms % 1000 * 1000000};
    client->sleepers++;
    client_unlock(client);
    if (client->has_thread)
        (void)syscall(SYS_futex, &client->changes, FUTEX_WAIT_PRIVATE, seen, &limit, NULL, 0);
    else
        client->hooks.pump(client->hooks.context);
    client_lock(client);
    client->sleepers--;
}

leat_status client_wait(leat_client *client, const struct wait *wait, leat_error *err)
{
    if (wait->runs_reports && client->options.reports_in_step && client_run_reports(client))
        return LEAT_OK;
    /* Read before the stops, so that a stop after that look ends the sleep at once. */
    unsigned seen = atomic_load(&client->changes);
    if (!wait->ignores_stop && atomic_load(&client->stops) != wait->stops)
        return client_stopped_error(err);
    int64_t now_ms = client_read_clock_ms(client);
    if (now_ms >= wait->deadline_ms) {
        error_set(err, LEAT_TIMEOUT, "timed out");
        if (err != NULL)
            err->retriable = true;
        return LEAT_TIMEOUT;
    }
    if (!may_wait(client, wait))
        return error_set(err, LEAT_INVALID,
                         "this call would wait, which a delivery or commit callback must not do");
    sleep_until_changed(client, seen, MIN(wait->deadline_ms - now_ms, LONGEST_SLEEP_MS));
    return LEAT_OK;
}

void client_queue_report(leat_client *client, struct report *report)
{
    list_push(&client->reports, &report->node);
    if (client->options.reports_in_step)
        client->changed = true;
}

bool client_run_reports(leat_client *client)
{
    if (client->reporting || list_is_empty(&client->reports))
        return false;
    client->reporting = true;
    client->reporter = pthread_self();
    for (struct list *node; (node = list_pop(&client->reports)) != NULL;) {
        struct report *report = CONTAINER_OF(node, struct report, node);
        pthread_mutex_unlock(&client->lock);
        report->run(client, report);
        client_lock(client);
    }
    client->reporting = false;
    client->changed = true;
    return true;
}

int leat_fd(leat_client *client)
{
    client_lock(client);
    if (atomic_load(&client->fd) < 0) {
        /* It starts readable, since nothing that happened before has been signalled. */
        atomic_store(&client->fd, eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
        client->fd_readable = true;
    }
    client_unlock(client);
    return atomic_load(&client->fd);
}

leat_status leat_step(leat_client *client, leat_error *err)
{
    int fd = atomic_load(&client->fd);
    eventfd_t count;
    if (fd >= 0)
        (void)eventfd_read(fd, &count);
    client_lock(client);
    client->fd_readable = false;
    if (client->options.reports_in_step)
        client_run_reports(client);
    client_unlock(client);
    return client_is_stopped(client) ? client_stopped_error(err) : LEAT_OK;
}
