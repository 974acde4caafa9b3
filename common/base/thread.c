/* A thread inherits its signal mask, so the mask is set around its creation. */
#include "common/base/thread.h"

#include "common/base/error.h"

#include <signal.h>
#include <stdio.h>

leat_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument),
                         void *argument, leat_error *err)
{
    char short_name[16];
    snprintf(short_name, sizeof short_name, "%.15s", name);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0)
        return error_system(err, failure, "start the thread %s", short_name);
    pthread_setname_np(*thread, short_name);
    return LEAT_OK;
}
