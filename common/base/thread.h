/* Starting a thread that stays out of the program's way. */
#pragma once

#include "common/base/base.h"

#include <pthread.h>

/* The thread has every signal blocked, and the first 15 bytes of `name`. Join or detach it. */
MUST_USE leat_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument),
                                  void *argument, leat_error *err);
