#include "client/stream/keyed/mailbox.h"

#include "client/stream/plan/plan.h"
#include "common/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mailbox {
    atomic_size_t holders;
    int bell; /* Only calls that are not released ring it, so it can be closed with the task. */
    pthread_mutex_t lock;
    struct list ended;
    bool is_ringing;
};

leat_status mailbox_open(struct mailbox **mailbox, leat_error *err)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return error_system(err, errno, "eventfd");
    *mailbox = NEW(struct mailbox);
    atomic_init(&(*mailbox)->holders, 1);
    (*mailbox)->bell = bell;
    pthread_mutex_init(&(*mailbox)->lock, NULL);
    list_init(&(*mailbox)->ended);
    return LEAT_OK;
}

static void let_go(struct mailbox *mailbox)
{
    if (atomic_fetch_sub(&mailbox->holders, 1) > 1)
        return;
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox == NULL)
        return;
    close(mailbox->bell);
    let_go(mailbox);
}

int mailbox_fd(const struct mailbox *mailbox)
{
    return mailbox->bell;
}

leat_call *mailbox_call(struct mailbox *mailbox, void *asker)
{
    leat_call *call = NEW(leat_call);
    call->mailbox = mailbox;
    call->asker = asker;
    atomic_fetch_add(&mailbox->holders, 1);
    return call;
}

leat_call *mailbox_take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct list *link = list_pop(&mailbox->ended);
    if (link == NULL && mailbox->is_ringing) {
        eventfd_t count;
        (void)eventfd_read(mailbox->bell, &count);
        mailbox->is_ringing = false;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return link == NULL ? NULL : CONTAINER_OF(link, leat_call, link);
}

static void free_call(leat_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (type_has_bytes(call->values[i].type))
            bytes_free(call->values[i].bytes);
    let_go(call->mailbox);
    free(call->values);
    free(call->failure);
    free(call);
}

void mailbox_release(leat_call *call)
{
    pthread_mutex_lock(&call->mailbox->lock);
    list_remove(&call->link);
    call->released = true;
    bool is_last = call->ended;
    pthread_mutex_unlock(&call->mailbox->lock);
    if (is_last)
        free_call(call);
}

static void end_call(leat_call *call)
{
    struct mailbox *mailbox = call->mailbox;
    pthread_mutex_lock(&mailbox->lock);
    call->ended = true;
    bool is_last = call->released;
    if (!is_last) {
        list_push(&mailbox->ended, &call->link);
        if (!mailbox->is_ringing)
            (void)eventfd_write(mailbox->bell, 1);
        mailbox->is_ringing = true;
    }
    pthread_mutex_unlock(&mailbox->lock);
    if (is_last)
        free_call(call);
}

void leat_call_answer(leat_call *call, const leat_value *values, size_t count)
{
    if (count > COLUMNS_MAX) {
        leat_call_fail(call, "the answer has more values than a row may have columns");
        return;
    }
    call->values = mem_zalloc(count + 1, sizeof *values);
    call->count = count;
    for (size_t i = 0; i < count; i++) {
        call->values[i] = values[i];
        if (type_has_bytes(values[i].type))
            call->values[i].bytes = bytes_copy(values[i].bytes);
    }
    end_call(call);
}

void leat_call_fail(leat_call *call, const char *cause)
{
    call->failure = mem_strdup(cause == NULL ? "the call failed" : cause);
    end_call(call);
}
