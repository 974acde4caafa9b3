/* The controller's turns. Each writes one command: that of the first duty with something to do, or
 * else that of the next change. An idle controller has no timer running. */
#include "broker/cluster/duties.h"

#include "broker/cluster/catalog.h"
#include "broker/quorum/quorum.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define PLANNER_HEARTBEATS 2

void controller_wake(struct controller *controller)
{
    if (controller->turn_queued || controller->term == 0)
        return;
    controller->turn_queued = true;
    loop_defer(controller->broker->control, &controller->turn);
}

void controller_wake_at(struct controller *controller, int64_t when_us)
{
    controller->alarm_us = MIN(controller->alarm_us, when_us);
}

bool controller_has_reached(struct controller *controller, int64_t when_us)
{
    if (controller->now_us < when_us)
        controller_wake_at(controller, when_us);
    return controller->now_us >= when_us;
}

static void count_commit(struct controller *controller)
{
    const struct command_effects *effects = &controller->metadata->last;
    const struct controller_statistics *proposed = &controller->proposed;
    struct controller_statistics *sum = &controller->statistics;
    sum->registrations += proposed->registrations;
    sum->returns += proposed->returns;
    sum->fences += proposed->fences;
    sum->stops += proposed->stops;
    sum->in_sync_granted += proposed->in_sync_granted;
    sum->in_sync_refused += proposed->in_sync_refused;
    sum->in_sync_elections += (uint64_t)effects->elections[ELECTION_IN_SYNC];
    sum->eligible_elections += (uint64_t)effects->elections[ELECTION_ELIGIBLE];
    sum->sole_elections += (uint64_t)effects->elections[ELECTION_SOLE];
    sum->surveyed_elections += (uint64_t)effects->elections[ELECTION_SURVEYED];
    sum->crashed_elections += (uint64_t)effects->elections[ELECTION_CRASHED];
    sum->unclean_elections += (uint64_t)effects->elections[ELECTION_UNCLEAN];
    sum->preferred_elections += (uint64_t)effects->elections[ELECTION_PREFERRED];
    sum->moves_completed += (uint64_t)effects->moves_completed;
}

struct controller_statistics controller_statistics(struct controller *controller)
{
    pthread_mutex_lock(&controller->statistics_lock);
    struct controller_statistics statistics = controller->statistics;
    pthread_mutex_unlock(&controller->statistics_lock);
    return statistics;
}

static void finish(struct controller *controller, int16_t error)
{
    struct change *change = controller->current;
    controller->current = NULL;
    proposal_free(&controller->proposal);
    if (change != NULL)
        change->done(change, error);
}

/* A node that has yet to start would otherwise wait in silence, with no one to take over. */
static void note_unwritten_duty(struct controller *controller)
{
    struct broker *broker = controller->broker;
    leat_error failure;
    kafka_error_set(&failure, KAFKA_STORAGE_ERROR,
                    "cannot write to the metadata log in %s; is its disk full?",
                    broker->options.fs->root);
    if (!broker->ready)
        broker->options.failed(broker->options.context, &failure);
    else
        LOG_WARNING(broker->logger, "%s", failure.message);
    controller->duties_resume_us =
        clock_now_us(broker->clock) + (int64_t)broker->settings->session_ms * 1000;
}

static void on_written(void *context, enum quorum_outcome outcome)
{
    struct controller *controller = context;
    controller->writing = false;
    pthread_mutex_lock(&controller->statistics_lock);
    if (outcome == QUORUM_APPLIED)
        count_commit(controller);
    controller->statistics.unknown_outcomes += outcome == QUORUM_UNKNOWN;
    pthread_mutex_unlock(&controller->statistics_lock);

    int16_t error = outcome == QUORUM_APPLIED ? KAFKA_NONE : KAFKA_REQUEST_TIMED_OUT;
    if (outcome == QUORUM_REFUSED) {
        struct quorum_status status = quorum_status(controller->broker->quorum);
        error = status.deciding && status.term == controller->term ? KAFKA_STORAGE_ERROR
                                                                   : KAFKA_NOT_CONTROLLER;
    }
    if (error == KAFKA_STORAGE_ERROR && controller->current == NULL)
        note_unwritten_duty(controller);
    finish(controller, error);
    controller_wake(controller);
}

static struct proposal *begin(struct controller *controller)
{
    proposal_free(&controller->proposal);
    controller->proposed = (struct controller_statistics){0};
    controller->proposal =
        (struct proposal){.metadata = controller->metadata,
                          .settings = catalog_settings_in_force(controller->broker->catalog),
                          .clock = controller->broker->clock,
                          .survey = &controller->survey};
    roster_describe(controller, &controller->proposal);
    return &controller->proposal;
}

/* False if the proposal has nothing to write. */
static bool write_proposal(struct controller *controller)
{
    const struct proposal *proposal = &controller->proposal;
    if (proposal->entry_count == 0 || proposal->dry_run)
        return false;
    controller->writing = true;
    controller->duty_went_last = controller->current == NULL;
    quorum_propose(controller->broker->quorum, buffer_bytes(&proposal->command), on_written,
                   controller);
    return true;
}

static bool is_founded(const struct controller *controller)
{
    return metadata_topic(controller->metadata, leat_str(OFFSETS_TOPIC)) != NULL;
}

/* Applying reads no node's settings, so the controller's default goes into the log. */
static void plan_defaults(struct controller *controller, struct proposal *proposal)
{
    int32_t wanted = proposal->settings->topic_defaults.min_in_sync_replicas;
    if (wanted != controller->metadata->min_in_sync)
        proposal_add(proposal, &(struct entry){ENTRY_DEFAULTS, .defaults = {wanted}});
}

static void found(struct controller *controller, struct proposal *proposal)
{
    leat_error err;
    if (propose_offsets_topic(proposal, &err) != LEAT_OK)
        LOG_WARNING(controller->broker->logger, "cannot create " OFFSETS_TOPIC " yet: %s",
                    err.message);
}

static void plan_founding(struct controller *controller, struct proposal *proposal)
{
    if (!is_founded(controller) && proposal->up.count > 0 && !roster_awaits_newcomer(controller))
        found(controller, proposal);
}

/* A node that knows of no other founds as it registers, so that its first start takes one sync. */
static void plan_attendance(struct controller *controller, struct proposal *proposal)
{
    plan_roll_call(controller, proposal);
    if (proposal->entry_count > 0 && controller->metadata->nodes.count == 0 &&
        peers_list(controller->broker->peers).count == 0)
        found(controller, proposal);
}

static void plan_moves(struct controller *controller, struct proposal *proposal)
{
    if (controller->planner == NULL || !controller->planner_has_news ||
        controller->metadata->nodes.count < 2 || roster_awaits_newcomer(controller) ||
        !controller_has_reached(controller, controller->planner_due_us))
        return;
    controller->planner_has_news = false;
    controller->planner_due_us =
        controller->now_us + (int64_t)PLANNER_HEARTBEATS * proposal->settings->heartbeat_ms * 1000;
    controller->planner(proposal);
}

typedef void duty(struct controller *controller, struct proposal *proposal);

/* Each is decided against the committed state, so the first with entries has the command to itself.
 */
static bool do_first_of(struct controller *controller, duty *const *duties, size_t count)
{
    if (!controller_has_reached(controller, controller->duties_resume_us))
        return false;
    struct proposal *proposal = begin(controller);
    for (size_t i = 0; i < count && proposal->entry_count == 0; i++)
        duties[i](controller, proposal);
    return write_proposal(controller);
}

static bool do_urgent_duty(struct controller *controller)
{
    static duty *const duties[] = {plan_attendance, plan_elections, plan_defaults, plan_founding,
                                   plan_disk_trial};
    return do_first_of(controller, duties, COUNT_OF(duties));
}

static bool do_routine_duty(struct controller *controller)
{
    static duty *const duties[] = {plan_producer_ids, plan_preferred_leaders, plan_moves,
                                   plan_in_sync_sets};
    /* When all disks stall, a leader whose last sync just got through asks to evict the rest. */
    return majority_can_store(controller) && do_first_of(controller, duties, COUNT_OF(duties));
}

static bool do_change(struct controller *controller)
{
    if (list_is_empty(&controller->waiting) || roster_awaits_newcomer(controller))
        return false;
    while (!list_is_empty(&controller->waiting)) {
        controller->current = CONTAINER_OF(list_pop(&controller->waiting), struct change, link);
        controller->current->plan(controller->current, begin(controller));
        if (write_proposal(controller))
            return true;
        finish(controller, KAFKA_NONE);
    }
    return false;
}

static void take_turn(struct task *task)
{
    struct controller *controller = CONTAINER_OF(task, struct controller, turn);
    struct broker *broker = controller->broker;
    controller->turn_queued = false;
    if (broker->halted || controller->writing || controller->term == 0 ||
        !quorum_status(broker->quorum).deciding)
        return;
    controller->now_us = clock_now_us(broker->clock);
    controller->alarm_us = INT64_MAX;
    timer_stop(controller->alarm);
    roster_expel_removed(controller);
    /* Changes and routine duties alternate, so that a stream of either cannot starve the other. */
    if (do_urgent_duty(controller) || (controller->duty_went_last && do_change(controller)) ||
        do_routine_duty(controller) || do_change(controller))
        return;
    proposal_free(&controller->proposal);
    if (controller->alarm_us != INT64_MAX)
        timer_start(controller->alarm, (controller->alarm_us - controller->now_us + 999) / 1000);
}

static void on_alarm(void *context)
{
    controller_wake(context);
}

static void step_down(struct controller *controller)
{
    controller->term = 0;
    timer_stop(controller->alarm);
    roster_clear(controller);
    elections_clear(controller);
    wishes_clear(controller);
    while (!list_is_empty(&controller->waiting)) {
        struct change *change = CONTAINER_OF(list_pop(&controller->waiting), struct change, link);
        change->done(change, KAFKA_NOT_CONTROLLER);
    }
}

static void follow_quorum(struct controller *controller)
{
    struct quorum_status status = quorum_status(controller->broker->quorum);
    int32_t term = status.deciding ? status.term : 0;
    if (term == controller->term)
        return;
    if (controller->term != 0)
        step_down(controller);
    controller->term = term;
    controller->deciding_since_us = clock_now_us(controller->broker->clock);
}

void controller_review(struct controller *controller)
{
    follow_quorum(controller);
    controller->planner_has_news = true;
    controller_wake(controller);
}

void controller_submit(struct controller *controller, struct change *change)
{
    follow_quorum(controller);
    if (controller->term == 0) {
        change->done(change, KAFKA_NOT_CONTROLLER);
        return;
    }
    list_push(&controller->waiting, &change->link);
    controller_wake(controller);
}

void controller_set_planner(struct controller *controller, void (*plan)(struct proposal *proposal))
{
    controller->planner = plan;
}

static void on_peer_changed(void *context, int32_t node)
{
    (void)node;
    controller_review(context);
}

/* A node may start again so quickly that it is never down. */
static void on_session_opened(void *context, const struct peer_session *session)
{
    on_peer_changed(context, session->identity.node);
}

struct controller *controller_new(struct broker *broker, const struct metadata *metadata)
{
    struct controller *controller = NEW(struct controller);
    controller->broker = broker;
    controller->metadata = metadata;
    controller->turn.run = take_turn;
    controller->alarm = timer_new(broker->control, on_alarm, controller);
    list_init(&controller->waiting);
    pthread_mutex_init(&controller->statistics_lock, NULL);
    peers_observe(broker->peers, &(struct peer_observer){.context = controller,
                                                         .opened = on_session_opened,
                                                         .state_changed = on_peer_changed});
    roster_listen(controller);
    stalls_listen(controller);
    elections_listen(controller);
    wishes_listen(controller);
    return controller;
}

void controller_free(struct controller *controller)
{
    if (controller == NULL)
        return;
    roster_clear(controller);
    elections_clear(controller);
    wishes_clear(controller);
    proposal_free(&controller->proposal);
    timer_free(controller->alarm);
    pthread_mutex_destroy(&controller->statistics_lock);
    free(controller);
}
