#include "tools/cli/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

/* timeout(1) and some supervisors signal both a process and its group: that is one request. */
enum {
    SAME_REQUEST_MS = 1000
};

/* The program's one mutable global, since a signal handler is given no context. */
static struct {
    void (*_Atomic stop)(void *context);
    void *_Atomic context;
    atomic_int number;
    _Atomic int64_t received_ms;
    int fd;
} caught = {.fd = -1};

static void on_signal(int number)
{
    int saved_errno = errno;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;

    if (caught.number == 0) {
        caught.received_ms = now_ms;
        caught.number = number;
        (void)eventfd_write(caught.fd, 1);
        void (*stop)(void *) = caught.stop;
        if (stop != NULL)
            stop(caught.context);
    } else if (now_ms - caught.received_ms >= SAME_REQUEST_MS) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    errno = saved_errno;
}

void signals_catch(void (*stop)(void *context), void *context)
{
    caught.stop = NULL;
    caught.context = context;
    caught.stop = stop;
    if (stop != NULL && caught.number != 0)
        stop(context);
    if (caught.fd >= 0)
        return;

    caught.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup it stays ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

int signals_received(void)
{
    return caught.number;
}

int signals_fd(void)
{
    return caught.fd;
}

bool signals_wait(int timeout_ms)
{
    struct pollfd wait = {caught.fd, POLLIN, 0};
    while (caught.number == 0 && poll(&wait, 1, timeout_ms) < 0 && errno == EINTR)
        continue;
    return caught.number != 0;
}
