#include "tests/bench/client.h"

#include <leat/leat.h>

enum {
    RECORDS_PER_CALL = 256
};

int64_t client_produce(struct job *job)
{
    leat_client *client;
    leat_error err;
    leat_options *options = LEAT_OPTIONS(.linger_ms = LINGER_MS,
                                         .transactional_id = job->transactions ? job->topic : NULL);
    check_leat(leat_connect(job->broker, options, &client, &err), &err);
    leat_record record = {.value = bytes_of(job->value, VALUE_BYTES)};
    while (job->done < job->total) {
        job_advance(job);
        if (job->transactions)
            check_leat(leat_begin_transaction(client, LEAT_SECONDS(PATIENCE_S), &err), &err);
        check_leat(leat_send(client, job->topic, &record, &err), &err);
        if (job->transactions)
            check_leat(leat_commit_transaction(client, LEAT_SECONDS(PATIENCE_S), &err), &err);
    }
    check_leat(leat_flush(client, LEAT_SECONDS(PATIENCE_S), &err), &err);
    int64_t finished_ns = now_ns();
    leat_close(client);
    return finished_ns;
}

int64_t client_consume(struct job *job)
{
    leat_client *client;
    leat_consumer *consumer;
    leat_error err;
    check_leat(leat_connect(job->broker, NULL, &client, &err), &err);
    check_leat(leat_subscribe(client, job->topic, NULL, &consumer, &err), &err);
    while (job->done < job->total) {
        leat_record records[RECORDS_PER_CALL];
        size_t count;
        check_leat(leat_receive_many(consumer, LEAT_SECONDS(PATIENCE_S), records, COUNT_OF(records),
                                     &count, &err),
                   &err);
        for (size_t i = 0; i < count; i++)
            job_receive(job, records[i].value.data, records[i].value.size);
    }
    int64_t finished_ns = now_ns();
    leat_close(client);
    return finished_ns;
}

static void on_delivery(void *context, const leat_delivery *delivery)
{
    (void)context;
    if (delivery->error != NULL)
        die("%s", delivery->error->message);
    steady_acknowledged(delivery->token);
}

void client_send_steadily(struct steady *steady)
{
    leat_client *client;
    leat_error err;
    leat_options *options =
        LEAT_OPTIONS(.on_delivery = on_delivery, .request_timeout_ms = steady->timeout_ms,
                     .connect_timeout_ms = steady->timeout_ms);
    check_leat(leat_connect(steady->broker, options, &client, &err), &err);
    while (steady_advance(steady)) {
        leat_record record = {.value = leat_str(steady->value),
                              .partition = steady->partition,
                              .flags = LEAT_SEND_TO_PARTITION,
                              .token = steady->token};
        check_leat(leat_send(client, steady->topic, &record, &err), &err);
    }
    check_leat(leat_flush(client, LEAT_SECONDS(PATIENCE_S), &err), &err);
    leat_close(client);
}

const char *client_version(void)
{
    return leat_version();
}
