#include "tests/bench/client.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

bool steady_advance(struct steady *steady)
{
    if (steady->sent == 0)
        steady->began_ns = now_ns();
    sleep_until(steady->began_ns + steady->sent * NS_PER_S / steady->records_per_s);
    int64_t number = steady->sent++;
    steady->token = (void *)(intptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
    steady->partition = (int32_t)(number % steady->partitions);
    snprintf(steady->value, sizeof steady->value, "%lld", (long long)number);
    return poll(&(struct pollfd){.fd = fileno(stdin), .events = POLLIN}, 1, 0) == 0;
}

void steady_acknowledged(const void *token)
{
    printf("%lld %lld\n", (long long)(intptr_t)token, (long long)now_ns());
    fflush(stdout);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "version") == 0)
        return puts(client_version()) < 0;
    if (strcmp(mode, "steady") == 0) {
        client_send_steadily(
            &(struct steady){.broker = argument_text(arguments, "broker"),
                             .topic = argument_text(arguments, "topic"),
                             .partitions = argument_number(arguments, "partitions", 1),
                             .records_per_s = argument_number(arguments, "records_per_s", 1),
                             .timeout_ms = argument_number(arguments, "timeout_ms", 0)});
        return 0;
    }
    bool produces = strcmp(mode, "produce") == 0;
    if (!produces && strcmp(mode, "consume") != 0)
        die("usage: version | produce|consume broker= topic= [records=1] [transactions=0] |\n"
            "steady broker= topic= [partitions=1] [records_per_s=1] [timeout_ms=0]");

    struct job job = {.broker = argument_text(arguments, "broker"),
                      .topic = argument_text(arguments, "topic"),
                      .total = argument_number(arguments, "records", 1),
                      .transactions = argument_number(arguments, "transactions", 0) != 0};
    struct buffer text = {0};
    write_events(1, VALUE_BYTES, &text);
    memcpy(job.value, text.data, VALUE_BYTES);
    buffer_free(&text);

    int64_t began_ns = now_ns();
    int64_t finished_ns = produces ? client_produce(&job) : client_consume(&job);
    printf("{\"records\": %lld, \"seconds\": %.6f, \"finished_at\": %.6f, \"peak_rss_mb\": %.1f}\n",
           (long long)job.done, seconds_of(finished_ns - began_ns), seconds_of(finished_ns),
           peak_rss_mb());
    return 0;
}
