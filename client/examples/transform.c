/* Consume, transform, produce: copies a topic in upper case until Ctrl-C, each record exactly once
 * whatever is killed. Start several, each with an ID of its own that it keeps over a restart.
 *
 *     transform BROKERS FROM TO GROUP ID */
#include <leat/leat.h>

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_RECORDS 1000

static leat_client *client;

static void stop(int signal_number)
{
    (void)signal_number;
    leat_stop(client); /* NOLINT(bugprone-signal-handler): it is made for this. */
}

static leat_status send_upper_case(const char *topic, leat_record record, leat_error *err)
{
    uint8_t *upper = malloc(record.value.size + 1);
    if (upper == NULL)
        abort();
    for (size_t i = 0; i < record.value.size; i++)
        upper[i] = (uint8_t)toupper(record.value.data[i]);
    if (record.value.data != NULL)
        record.value.data = upper;
    leat_status status = leat_send(client, topic, &record, err);
    free(upper);
    return status;
}

/* An empty transaction costs nothing and cannot time out, so it may begin before the wait. The
 * first must: it ends what a predecessor left open, whose offsets the consumer would wait for. */
static leat_status transact(leat_consumer *consumer, const char *topic, leat_error *err)
{
    static leat_record records[MOST_RECORDS];
    size_t count;
    LEAT_TRY(leat_begin_transaction(client, LEAT_FOREVER, err));
    LEAT_TRY(leat_receive_many(consumer, LEAT_FOREVER, records, MOST_RECORDS, &count, err));
    for (size_t i = 0; i < count; i++)
        LEAT_TRY(send_upper_case(topic, records[i], err));
    LEAT_TRY(leat_send_offsets(client, consumer, NULL, 0, err));
    return leat_commit_transaction(client, LEAT_FOREVER, err);
}

static leat_status copy(const char *from, const char *to, const char *group, leat_error *err)
{
    leat_consumer *consumer;
    LEAT_TRY(leat_subscribe(client, from, LEAT_SUBSCRIPTION(.group = group, .manual_commit = true),
                            &consumer, err));
    for (;;) {
        leat_status status = transact(consumer, to, err);
        if (status == LEAT_OK)
            continue;
        if (leat_get_transaction_state(client) != LEAT_TRANSACTION_ABORTABLE)
            return status;
        fprintf(stderr, "%s\n", err->message);
        LEAT_TRY(leat_abort_transaction(client, LEAT_FOREVER, err));
        LEAT_TRY(leat_rewind(consumer, err));
    }
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: transform BROKERS FROM TO GROUP ID\n", stderr);
        return 2;
    }
    leat_error err;
    leat_status status =
        leat_connect(argv[1], LEAT_OPTIONS(.transactional_id = argv[5]), &client, &err);
    if (status == LEAT_OK) {
        signal(SIGINT, stop);
        status = copy(argv[2], argv[3], argv[4], &err);
        signal(SIGINT, SIG_DFL); /* The handler must not outlive the client. */
    }
    if (status != LEAT_STOPPED)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_STOPPED;
}
