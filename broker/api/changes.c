#include "broker/api/changes.h"

#include "broker/api/forwarder.h"

struct request_change {
    struct change change;
    struct outcomes outcomes;
    bool dry_run;
    change_decide *decide;
};

static void *field_of(struct outcomes outcomes, size_t row, size_t offset)
{
    return (char *)outcomes.rows + row * outcomes.row_size + offset;
}

static bool is_refused(struct outcomes outcomes, size_t row)
{
    return *(int16_t *)field_of(outcomes, row, outcomes.error_offset) != KAFKA_NONE;
}

void outcome_refuse(struct outcomes outcomes, size_t row, int16_t error, const char *message)
{
    if (is_refused(outcomes, row))
        return;
    *(int16_t *)field_of(outcomes, row, outcomes.error_offset) = error;
    /* Past the limit, words would make the reply many times larger than the request. */
    if (row <= MAX_CHANGED)
        *(leat_bytes *)field_of(outcomes, row, outcomes.message_offset) = leat_str(message);
}

void outcomes_refuse_all(struct outcomes outcomes, int16_t error, const char *message)
{
    for (size_t row = 0; row < outcomes.count; row++)
        outcome_refuse(outcomes, row, error, message);
}

/* Stands between the controller and a request's own change. */
struct submission {
    struct change change;
    struct change *inner;
};

static void plan_submission(struct change *change, struct proposal *proposal)
{
    struct change *inner = CONTAINER_OF(change, struct submission, change)->inner;
    inner->plan(inner, proposal);
}

static void end_submission(struct change *change, int16_t error)
{
    struct change *inner = CONTAINER_OF(change, struct submission, change)->inner;
    if (error == KAFKA_NOT_CONTROLLER)
        forwarder_reroute(change->context);
    else
        inner->done(inner, error);
}

void request_submit(struct request *request, struct change *change)
{
    if (request->refusal != KAFKA_NONE) {
        change->done(change, request->refusal);
        return;
    }
    struct submission *submission = ARENA_NEW(&request->arena, struct submission, 1);
    *submission = (struct submission){
        {.plan = plan_submission, .done = end_submission, .context = request}, change};
    controller_submit(request->broker->controller, &submission->change);
}

const char *change_error_text(int16_t error)
{
    switch (error) {
    case KAFKA_NOT_CONTROLLER:
        return "this node could not pass the request to a controller, and nothing was changed: "
               "see `leat cluster status`";
    case KAFKA_REQUEST_TIMED_OUT:
        return "the controller was lost before it answered, so the change may or may not be made";
    case KAFKA_UNSUPPORTED_VERSION:
        return "the controller runs a release that does not understand this request";
    default:
        return "the controller could not write the change to its disk, and made none";
    }
}

static void plan(struct change *change, struct proposal *proposal)
{
    struct request_change *waiting = CONTAINER_OF(change, struct request_change, change);
    struct request *request = change->context;
    proposal->dry_run = waiting->dry_run;
    for (size_t row = 0; row < waiting->outcomes.count; row++) {
        leat_error err;
        if (is_refused(waiting->outcomes, row) ||
            waiting->decide(request, proposal, row, &err) == LEAT_OK)
            continue;
        leat_bytes message = arena_copy(&request->arena, leat_str(err.message));
        outcome_refuse(waiting->outcomes, row, err.kafka_code, (const char *)message.data);
    }
}

static void done(struct change *change, int16_t error)
{
    struct request_change *waiting = CONTAINER_OF(change, struct request_change, change);
    if (error != KAFKA_NONE)
        outcomes_refuse_all(waiting->outcomes, error, change_error_text(error));
    request_reply(change->context);
}

void request_change(struct request *request, struct outcomes outcomes, bool dry_run,
                    change_decide *decide)
{
    if (outcomes.count > MAX_CHANGED) {
        outcomes_refuse_all(outcomes, KAFKA_POLICY_VIOLATION,
                            "one request may name 10000 topics: send several");
        request_reply(request);
        return;
    }
    struct request_change *waiting = ARENA_NEW(&request->arena, struct request_change, 1);
    *waiting = (struct request_change){
        .change = {.plan = plan, .done = done, .context = request},
        .outcomes = outcomes,
        .dry_run = dry_run,
        .decide = decide,
    };
    request_submit(request, &waiting->change);
}

bool is_repeat(struct table *seen, leat_bytes key, size_t *row, struct arena *arena)
{
    size_t *first = table_get(seen, key);
    if (first != NULL) {
        *row = *first;
        return true;
    }
    first = ARENA_NEW(arena, size_t, 1);
    *first = *row;
    table_put(seen, key, first);
    return false;
}
