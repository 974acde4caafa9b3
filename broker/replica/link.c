#include "broker/replica/link.h"

#include "broker/replica/follower.h"
#include "broker/replica/leader.h"
#include "broker/replica/partition_private.h"
#include "broker/replica/repair.h"
#include "common/base/error.h"

#include <stdlib.h>

#define NEWS_DELAY_MS 20

static leat_bytes key_of(const struct log_id *id)
{
    _Static_assert(sizeof *id == sizeof id->topic + sizeof id->partition, "no padding");
    return bytes_of(id, sizeof *id);
}

void link_add(struct link *link, const struct log_id *id, struct partition *partition)
{
    pthread_mutex_lock(&link->lock);
    void *replaced = table_put(&link->partitions, key_of(id), partition_retain(partition));
    pthread_mutex_unlock(&link->lock);
    ASSERT(replaced == NULL);
}

void link_remove(struct link *link, const struct log_id *id)
{
    pthread_mutex_lock(&link->lock);
    struct partition *partition = table_remove(&link->partitions, key_of(id));
    pthread_mutex_unlock(&link->lock);
    partition_release(partition);
}

/* To release, or NULL. */
static struct partition *find(struct link *link, const struct log_id *id)
{
    pthread_mutex_lock(&link->lock);
    struct partition *partition = table_get(&link->partitions, key_of(id));
    if (partition != NULL)
        partition_retain(partition);
    pthread_mutex_unlock(&link->lock);
    return partition;
}

static void visit_all(struct link *link, void (*visit)(void *link, struct partition *partition))
{
    struct agenda all;
    agenda_init(&all);
    pthread_mutex_lock(&link->lock);
    TABLE_EACH (struct partition, partition, &link->partitions)
        agenda_add(&all, partition);
    pthread_mutex_unlock(&link->lock);
    agenda_visit(&all, visit, link);
    agenda_destroy(&all);
}

/* ---- Sessions ---- */

static void greet(void *link, struct partition *partition)
{
    leader_session_opened(partition, link);
    follower_session_changed(partition, link);
}

static void part(void *link, struct partition *partition)
{
    leader_session_closed(partition, link);
    follower_session_changed(partition, link);
}

static void review(void *link, struct partition *partition)
{
    leader_review(partition, link);
}

static void end_session(struct link *link)
{
    if (!link->open)
        return;
    link->open = false;
    data_lane_close(&link->live);
    data_lane_close(&link->bulk);
    catch_up_go_on(&link->catch_up); /* It may be waiting for the lane to drain. */
    visit_all(link, part);
}

/* Crosses between the control loop and the link's. */
struct notice {
    struct task task;
    struct link *link;
    uint64_t session;
    uint64_t incarnation;
    socket_handle live;
    socket_handle bulk;
    leat_error reason;
};

static void post(struct loop *loop, void (*run)(struct task *task), const struct notice *notice)
{
    struct notice *copy = NEW(struct notice);
    *copy = *notice;
    copy->task.run = run;
    loop_post(loop, &copy->task);
}

static struct notice take_notice(struct task *task)
{
    struct notice *posted = CONTAINER_OF(task, struct notice, task);
    struct notice notice = *posted;
    free(posted);
    return notice;
}

static bool is_halted(const struct link *link)
{
    return link->replication->broker->halted;
}

static void run_open(struct task *task)
{
    struct notice notice = take_notice(task);
    struct link *link = notice.link;
    end_session(link);
    link->open = true;
    link->session = notice.session;
    link->incarnation = notice.incarnation;
    /* Even after a halt, so that the sockets get closed. */
    data_lane_open(&link->live, notice.live);
    data_lane_open(&link->bulk, notice.bulk);
    if (!is_halted(link))
        visit_all(link, greet);
}

static void run_close(struct task *task)
{
    struct link *link = take_notice(task).link;
    if (!is_halted(link))
        end_session(link);
}

static void run_review(struct task *task)
{
    struct link *link = take_notice(task).link;
    if (!is_halted(link))
        visit_all(link, review);
}

static void run_break(struct task *task)
{
    struct notice notice = take_notice(task);
    if (!is_halted(notice.link))
        peers_break(notice.link->replication->broker->peers, notice.link->node, notice.session,
                    notice.reason.message);
}

void link_open(struct link *link, const struct peer_session *session, socket_handle live,
               socket_handle bulk)
{
    post(link->shard->loop, run_open,
         &(struct notice){.link = link,
                          .session = session->number,
                          .incarnation = session->identity.incarnation,
                          .live = live,
                          .bulk = bulk});
}

void link_close(struct link *link)
{
    post(link->shard->loop, run_close, &(struct notice){.link = link});
}

void link_review(struct link *link)
{
    post(link->shard->loop, run_review, &(struct notice){.link = link});
}

static void on_broken(void *context, const leat_error *reason)
{
    struct link *link = context;
    if (is_halted(link))
        return;
    post(link->replication->broker->control, run_break,
         &(struct notice){.link = link, .session = link->session, .reason = *reason});
    end_session(link);
}

/* ---- Messages ---- */

static void deliver_to_partition(struct link *link, const struct message *message)
{
    struct partition *partition = find(link, &message->id);
    bool heard = false;
    if (partition != NULL) {
        struct log *log = partition_lock(partition);
        heard = message->epoch == partition->assignment.leader_epoch &&
                (leader_receive(partition, link, message) ||
                 follower_receive(partition, link, message));
        log_unlock(log);
        partition_release(partition);
    }
    if (!heard)
        link->replication->figures.fenced_messages++;
}

static void deliver(struct link *link, const struct message *message)
{
    if (message->kind == MESSAGE_ASK_REPAIR)
        repair_answer(link, message);
    else if (message->kind == MESSAGE_REPAIR)
        repairer_receive(link->replication->repairer, link, message);
    else
        deliver_to_partition(link, message);
}

/* A few partitions that wait for the store hold up no others. When much is waiting, the disk is
 * behind, and the sender has to wait too. */
static bool on_frame(void *context, leat_bytes body)
{
    struct link *link = context;
    if (list_is_linked(&link->retry.link) &&
        link->backlog_bytes > link->replication->queue_bytes / 2)
        return false;
    for (struct reader in = reader_of(body); in.left > 0;) {
        struct message message;
        leat_error reason;
        if (message_read(&in, &message, &reason) != LEAT_OK) {
            on_broken(link, &reason);
            break;
        }
        deliver(link, &message);
    }
    return true;
}

static void on_drained(void *context)
{
    struct link *link = context;
    catch_up_go_on(&link->catch_up);
}

static const struct data_lane_handler live_events = {.frame = on_frame, .broken = on_broken};
static const struct data_lane_handler bulk_events = {on_frame, on_drained, on_broken};

void link_retry_later(struct link *link, struct partition *partition)
{
    agenda_add(&link->blocked, partition);
    if (!list_is_linked(&link->retry.link))
        shard_retry_later(link->shard, &link->retry);
}

static void go_on(void *link, struct partition *partition)
{
    follower_go_on(partition, link);
}

static void run_retry(struct retry *retry)
{
    struct link *link = CONTAINER_OF(retry, struct link, retry);
    agenda_visit(&link->blocked, go_on, link);
    data_lane_resume(&link->live);
    data_lane_resume(&link->bulk);
}

void link_tell_soon(struct link *link, struct partition *partition)
{
    if (agenda_add(&link->news, partition))
        bell_ring(&link->start_news);
}

static void tell(void *link, struct partition *partition)
{
    leader_tell_news(partition, link);
}

static void on_news_timer(void *context)
{
    struct link *link = context;
    if (is_halted(link))
        return;
    if (data_lane_unsent_bytes(&link->live) < link->replication->queue_bytes)
        agenda_visit(&link->news, tell, link);
    if (agenda_size(&link->news) > 0)
        timer_start(link->news_timer, NEWS_DELAY_MS);
}

static void start_news(struct bell *bell)
{
    struct link *link = CONTAINER_OF(bell, struct link, start_news);
    if (link->news_timer == NULL)
        link->news_timer = timer_new(link->shard->loop, on_news_timer, link);
    timer_start(link->news_timer, NEWS_DELAY_MS);
}

/* ---- Life cycle ---- */

struct link *link_new(struct replication *replication, struct shard *shard, int32_t node)
{
    struct broker *broker = replication->broker;
    struct link *link = NEW(struct link);
    link->replication = replication;
    link->shard = shard;
    link->node = node;
    link->last_attempt = (uint32_t)clock_random(broker->clock);
    link->retry.run = run_retry;
    pthread_mutex_init(&link->lock, NULL);
    data_lane_init(&link->live, shard->loop, &broker->halted, &live_events, link);
    data_lane_init(&link->bulk, shard->loop, &broker->halted, &bulk_events, link);
    catch_up_init(&link->catch_up, link);
    agenda_init(&link->news);
    agenda_init(&link->blocked);
    bell_init(&link->start_news, shard->loop, &broker->halted, start_news);
    return link;
}

static void resign(void *link, struct partition *partition)
{
    (void)link;
    partition_resign(partition);
}

void link_resign_all(struct link *link)
{
    visit_all(link, resign);
}

void link_free(struct link *link)
{
    list_remove(&link->retry.link);
    data_lane_destroy(&link->live);
    data_lane_destroy(&link->bulk);
    catch_up_destroy(&link->catch_up);
    agenda_destroy(&link->news);
    agenda_destroy(&link->blocked);
    timer_free(link->news_timer);
    table_free(&link->partitions);
    pthread_mutex_destroy(&link->lock);
    free(link);
}
