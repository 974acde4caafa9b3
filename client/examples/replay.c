/* Reads a topic alone, from a point in time to its end, many records a call.
 *
 *     replay BROKERS TOPIC MILLISECONDS_SINCE_1970 */
#include <leat/leat.h>

#include <stdio.h>
#include <stdlib.h>

static leat_status replay(leat_client *client, const char *topic, int64_t time_ms, leat_error *err)
{
    leat_topics *described;
    LEAT_TRY(leat_describe_topics(client, topic, &described, err));
    size_t unfinished = 0;
    for (size_t i = 0; i < described->count; i++)
        unfinished += described->items[i]->partition_count;
    leat_free(described);

    leat_consumer *consumer;
    leat_subscription *from_then =
        LEAT_SUBSCRIPTION(.from = leat_at(LEAT_AT_TIME, time_ms), .report_ends = true);
    LEAT_TRY(leat_subscribe(client, topic, from_then, &consumer, err));
    while (unfinished > 0) {
        leat_record records[256];
        size_t count;
        leat_status status = leat_receive_many(consumer, LEAT_FOREVER, records, 256, &count, err);
        if (status == LEAT_END) {
            status = leat_pause(consumer, records->topic, records->partition, err);
            unfinished--;
        }
        LEAT_TRY(status);
        for (size_t i = 0; i < count; i++)
            printf("%.*s\n", (int)records[i].value.size, (const char *)records[i].value.data);
    }
    return LEAT_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: replay BROKERS TOPIC MILLISECONDS_SINCE_1970\n", stderr);
        return 2;
    }
    leat_client *client;
    leat_error err;
    leat_status status = leat_connect(argv[1], NULL, &client, &err);
    if (status == LEAT_OK)
        status = replay(client, argv[2], strtoll(argv[3], NULL, 10), &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
