/* A member of a group: prints its share of the records until Ctrl-C. Start several. Commits are
 * automatic, and cover only records that have been printed.
 *
 *     group BROKERS TOPICS GROUP */
#include <leat/leat.h>

#include <signal.h>
#include <stdio.h>

static leat_client *client;

static void stop(int signal_number)
{
    (void)signal_number;
    leat_stop(client); /* NOLINT(bugprone-signal-handler): it is made for this. */
}

static void announce(void *context, leat_consumer *consumer, leat_rebalance change,
                     const leat_offset *partitions, size_t count)
{
    (void)context, (void)consumer;
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "%s %s-%d\n", change == LEAT_ASSIGNED ? "reading" : "leaving",
                partitions[i].topic, (int)partitions[i].partition);
}

static leat_status print_records(const char *topics, const char *group, leat_error *err)
{
    leat_consumer *consumer;
    leat_subscription *subscription = LEAT_SUBSCRIPTION(.group = group, .on_rebalance = announce);
    LEAT_TRY(leat_subscribe(client, topics, subscription, &consumer, err));
    for (;;) {
        leat_record record;
        leat_status status = leat_receive(consumer, LEAT_FOREVER, &record, err);
        if (status == LEAT_OK)
            printf("%.*s\n", (int)record.value.size, (const char *)record.value.data);
        else if (status == LEAT_OUT_OF_RANGE) /* Retention got there first. Reading goes on. */
            fprintf(stderr, "%s\n", err->message);
        else
            return status == LEAT_STOPPED ? LEAT_OK : status;
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: group BROKERS TOPICS GROUP\n", stderr);
        return 2;
    }
    leat_error err;
    leat_status status = leat_connect(argv[1], NULL, &client, &err);
    if (status == LEAT_OK) {
        signal(SIGINT, stop);
        status = print_records(argv[2], argv[3], &err);
        signal(SIGINT, SIG_DFL); /* The handler must not outlive the client. */
    }
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
