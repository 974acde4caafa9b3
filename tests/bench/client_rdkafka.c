/* librdkafka by its cheapest calls: a topic handle, reports for failures only, and the callback
 * consumer, which takes the queue's lock once for many records. */
#include "tests/bench/client.h"

#include <librdkafka/rdkafka.h>
#include <stdio.h>

static void set(rd_kafka_conf_t *settings, const char *name, const char *value)
{
    char message[256];
    if (rd_kafka_conf_set(settings, name, value, message, sizeof message) != RD_KAFKA_CONF_OK)
        die("%s", message);
}

static rd_kafka_t *open_client(rd_kafka_type_t type, rd_kafka_conf_t *settings, const char *broker)
{
    char message[256];
    set(settings, "bootstrap.servers", broker);
    rd_kafka_t *client = rd_kafka_new(type, settings, message, sizeof message);
    if (client == NULL)
        die("%s", message);
    return client;
}

static void check_rdkafka(rd_kafka_resp_err_t error)
{
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
        die("%s", rd_kafka_err2str(error));
}

static void on_failure(rd_kafka_t *client, const rd_kafka_message_t *message, void *context)
{
    (void)client, (void)context;
    check_rdkafka(message->err);
}

int64_t client_produce(struct job *job)
{
    char linger[16];
    snprintf(linger, sizeof linger, "%d", LINGER_MS);
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    set(settings, "linger.ms", linger);
    set(settings, "enable.idempotence", "true");
    set(settings, "socket.nagle.disable", "true");
    set(settings, "delivery.report.only.error", "true");
    rd_kafka_conf_set_dr_msg_cb(settings, on_failure);
    rd_kafka_t *client = open_client(RD_KAFKA_PRODUCER, settings, job->broker);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, job->topic, NULL);

    while (job->done < job->total) {
        job_advance(job);
        while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, job->value,
                                VALUE_BYTES, NULL, 0, NULL) != 0) {
            if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL)
                check_rdkafka(rd_kafka_last_error());
            rd_kafka_poll(client, 1);
        }
    }
    check_rdkafka(rd_kafka_flush(client, PATIENCE_S * 1000));
    int64_t finished_ns = now_ns();
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
    return finished_ns;
}

static void on_record(rd_kafka_message_t *message, void *job)
{
    check_rdkafka(message->err);
    job_receive(job, message->payload, message->len);
}

int64_t client_consume(struct job *job)
{
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    set(settings, "check.crcs", "true");
    set(settings, "enable.auto.commit", "false");
    /* The default pauses fetching for a second whenever the queue is full. */
    set(settings, "fetch.queue.backoff.ms", "1");
    rd_kafka_t *client = open_client(RD_KAFKA_CONSUMER, settings, job->broker);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, job->topic, NULL);

    if (rd_kafka_consume_start(topic, 0, 0) != 0)
        check_rdkafka(rd_kafka_last_error());
    while (job->done < job->total) {
        if (rd_kafka_consume_callback(topic, 0, PATIENCE_S * 1000, on_record, job) <= 0)
            die("only %lld records arrived", (long long)job->done);
    }
    int64_t finished_ns = now_ns();
    rd_kafka_consume_stop(topic, 0);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
    return finished_ns;
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *context)
{
    on_failure(client, message, context);
    steady_acknowledged(message->_private);
}

/* Reports are polled for once a record, which may add that interval to a pause. */
void client_send_steadily(struct steady *steady)
{
    static const char *const timeouts[] = {"request.timeout.ms", "socket.timeout.ms",
                                           "socket.connection.setup.timeout.ms"};
    char timeout[24];
    snprintf(timeout, sizeof timeout, "%lld", (long long)steady->timeout_ms);
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    set(settings, "enable.idempotence", "true");
    for (size_t i = 0; i < COUNT_OF(timeouts) && steady->timeout_ms > 0; i++)
        set(settings, timeouts[i], timeout);
    rd_kafka_conf_set_dr_msg_cb(settings, on_delivery);
    rd_kafka_t *client = open_client(RD_KAFKA_PRODUCER, settings, steady->broker);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, steady->topic, NULL);
    while (steady_advance(steady)) {
        if (rd_kafka_produce(topic, steady->partition, RD_KAFKA_MSG_F_COPY, steady->value,
                             strlen(steady->value), NULL, 0, steady->token) != 0)
            check_rdkafka(rd_kafka_last_error());
        rd_kafka_poll(client, 0);
    }
    check_rdkafka(rd_kafka_flush(client, PATIENCE_S * 1000));
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
}

const char *client_version(void)
{
    return rd_kafka_version_str();
}
