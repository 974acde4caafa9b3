/* Sends each line of its input, keyed by its first word, in compressed batches. The delivery
 * reports say where each line went.
 *
 *     produce BROKERS TOPIC < lines */
#include <leat/leat.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Runs on the client's thread. The token is the line, which the record has kept alive. */
static void report(void *context, const leat_delivery *delivery)
{
    char *line = delivery->token;
    if (delivery->error != NULL)
        fprintf(context, "%s: %s\n", line, delivery->error->message);
    else
        fprintf(context, "%s: partition %" PRId32 ", offset %" PRId64 "\n", line,
                delivery->partition, delivery->offset);
    free(line);
}

static leat_status send_lines(leat_client *client, const char *topic, leat_error *err)
{
    leat_header source = {leat_str("source"), leat_str("standard input")};
    for (char line[4096]; fgets(line, sizeof line, stdin) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        leat_record record = {.key = {(const uint8_t *)line, strcspn(line, " ")},
                              .value = leat_str(line),
                              .headers = &source,
                              .header_count = 1,
                              .token = strdup(line)};
        if (leat_send(client, topic, &record, err) != LEAT_OK) {
            free(record.token); /* A record that is refused gets no report. */
            return err->status;
        }
    }
    return leat_flush(client, LEAT_FOREVER, err);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: produce BROKERS TOPIC < lines\n", stderr);
        return 2;
    }
    leat_options *options = LEAT_OPTIONS(.compression = LEAT_COMPRESSION_LZ4, .linger_ms = 5,
                                         .on_delivery = report, .context = stdout);
    leat_client *client;
    leat_error err;
    leat_status status = leat_connect(argv[1], options, &client, &err);
    if (status == LEAT_OK)
        status = send_lines(client, argv[2], &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
