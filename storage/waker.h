/* Wakes logs that are about to be written (see log_private.h), on a worker, since their last block
 * may have to come from the disk. For the same reason it searches for the places to cut logs at. */
#pragma once

#include "storage/log.h"

struct store;
struct waker;

struct waker *waker_new(struct store *store);
void waker_free(struct waker *waker);
/* With the log's lock held. The store's `unblocked` hook follows once the log is awake. */
void waker_call(struct waker *waker, struct log *log, bool unjournalled);
/* Likewise runs the log's `cut_search`. */
void waker_search(struct waker *waker, struct log *log);
