#include "broker/api/txn_enrol.h"

#include "broker/txn/courier.h"
#include "common/wire/kafka_error.h"

struct enrolling {
    struct txn_call call;
    struct request *request;
    void (*handler)(struct request *request);
    bool on_control; /* That is where the handler is to run. */
};

static void on_answer(struct txn_call *call)
{
    const struct enrolling *enrolling = CONTAINER_OF(call, struct enrolling, call);
    if (enrolling->on_control)
        request_move_to_control(enrolling->request, enrolling->handler);
    else
        request_move_home(enrolling->request, enrolling->handler);
}

static void ask_coordinator(struct request *request)
{
    courier_enrol(request->broker->courier, request->enrolment);
}

void request_enrol(struct request *request, leat_bytes id, struct txn_ask ask,
                   void (*handler)(struct request *request))
{
    struct enrolling *enrolling = ARENA_NEW(&request->arena, struct enrolling, 1);
    *enrolling = (struct enrolling){
        {.id = id, .ask = ask, .done = on_answer}, request, handler, request->away};
    request->enrolment = &enrolling->call;
    request_move_to_control(request, ask_coordinator);
}

int16_t enrolment_error(const struct txn_call *call, bool knows_abortable, int16_t passing)
{
    switch (call->error) {
    case KAFKA_NONE:
    case KAFKA_INVALID_PRODUCER_ID_MAPPING:
        return call->error;
    case KAFKA_TRANSACTION_ABORTABLE:
        return knows_abortable ? KAFKA_TRANSACTION_ABORTABLE : KAFKA_INVALID_TXN_STATE;
    case KAFKA_PRODUCER_FENCED:
        return KAFKA_INVALID_PRODUCER_EPOCH;
    default:
        return passing;
    }
}
