/* How answers get from any thread to the task that asked. A call has two holders, the task and the
 * user, and is freed by whichever lets go last. The mailbox lives as long as the task or any call,
 * and knows nothing of the pipeline, so an answer is safe however late it is. */
#pragma once

#include <leat/stream.h>

#include "common/base/list.h"

struct mailbox;

struct leat_call {
    struct mailbox *mailbox;
    void *asker;

    /* Under the mailbox's lock. */
    struct list link; /* Among those that have been ended, and not yet taken. */
    bool ended;
    bool released;

    /* The user's thread writes these before it ends the call. The values have not been checked. */
    char *failure; /* NULL if it has an answer. */
    leat_value *values;
    size_t count;
};

MUST_USE leat_status mailbox_open(struct mailbox **mailbox, leat_error *err);
/* After every call has been released. Harmless on NULL. */
void mailbox_close(struct mailbox *mailbox);
/* Readable while mailbox_take() may have something. */
int mailbox_fd(const struct mailbox *mailbox);

leat_call *mailbox_call(struct mailbox *mailbox, void *asker);
/* The call that was ended first of those not yet taken or released, or NULL. */
leat_call *mailbox_take(struct mailbox *mailbox);
/* The task is done with it, whether or not it has been ended. */
void mailbox_release(leat_call *call);
