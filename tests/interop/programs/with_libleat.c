/* libleat behind the `member` and `produce` commands that clients.py describes. */
#include <leat/leat.h>

#include "common/base/bytes.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void announce(void *context, leat_consumer *consumer, leat_rebalance change,
                     const leat_offset *partitions, size_t count)
{
    (void)context, (void)consumer;
    char line[1024];
    int used = snprintf(line, sizeof line, "%s", change == LEAT_ASSIGNED ? "assigned" : "revoked");
    for (size_t i = 0; i < count && (size_t)used < sizeof line; i++)
        used += snprintf(line + used, sizeof line - (size_t)used, " [%" PRId32 "]",
                         partitions[i].partition);
    fprintf(stderr, "rebalanced: %s\n", line);
}

static void print_record(const leat_record *record)
{
    printf("%" PRId32 "\t%" PRId64 "\t%" PRId64 "\t%.*s\t%.*s\t", record->partition, record->offset,
           record->time_ms, BYTES_ARG(record->key), BYTES_ARG(record->value));
    for (size_t i = 0; i < record->header_count; i++)
        printf("%s%.*s=%.*s", i > 0 ? "," : "", BYTES_ARG(record->headers[i].name),
               BYTES_ARG(record->headers[i].value));
    putchar('\n');
}

static leat_status be_member(leat_client *client, const char *topic,
                             const leat_subscription *subscription, leat_error *err)
{
    leat_consumer *consumer;
    LEAT_TRY(leat_subscribe(client, topic, subscription, &consumer, err));
    struct pollfd watched[] = {{leat_fd(client), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents == 0) {
        leat_record record;
        leat_status status = leat_step(client, err);
        while (status == LEAT_OK && (status = leat_receive(consumer, 0, &record, err)) == LEAT_OK)
            print_record(&record);
        if (status != LEAT_TIMEOUT)
            return status;
        fflush(stdout);
    }
    return LEAT_OK;
}

static leat_status produce(leat_client *client, const char *topic, leat_error *err)
{
    leat_header header = {leat_str("source"), leat_str("weather")};
    for (char line[4096]; fgets(line, sizeof line, stdin) != NULL;) {
        char *rest = line;
        leat_record record = {.headers = &header, .header_count = 1};
        record.time_ms = strtoll(strsep(&rest, "\t"), NULL, 10);
        record.key = leat_str(strsep(&rest, "\t"));
        record.value = leat_str(strsep(&rest, "\n"));
        LEAT_TRY(leat_send(client, topic, &record, err));
    }
    return leat_flush(client, LEAT_FOREVER, err);
}

static leat_status run(char **words, leat_client **client, leat_error *err)
{
    static const char *const spellings[][2] = {{"codec", "compression.type"},
                                               {"group", "group.id"},
                                               {"assignor", "partition.assignment.strategy"}};
    leat_options *options = LEAT_OPTIONS(.connect_timeout_ms = LEAT_SECONDS(60));
    leat_subscription *subscription =
        LEAT_SUBSCRIPTION(.on_rebalance = announce, .heartbeat_interval_ms = 200,
                          .session_timeout_ms = 45000);
    for (char **word = &words[3]; *word != NULL; word++) {
        const char *name = strsep(word, "=");
        for (size_t i = 0; i < COUNT_OF(spellings); i++)
            name = strcmp(name, spellings[i][0]) == 0 ? spellings[i][1] : name;
        LEAT_TRY(leat_set_property(options, subscription, name, *word, err));
    }
    LEAT_TRY(leat_connect(words[1], options, client, err));
    if (strcmp(words[0], "produce") == 0)
        return produce(*client, words[2], err);
    return be_member(*client, words[2], subscription, err);
}

int main(int argc, char **argv)
{
    leat_client *client = NULL;
    leat_error err = {.message =
                          "usage: with-libleat produce|member ADDRESS TOPIC [NAME=VALUE]..."};
    leat_status status = argc < 4 ? LEAT_INVALID : run(argv + 1, &client, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
