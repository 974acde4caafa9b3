/* Copies one topic to another inside a poll() loop, until its standard input ends. No call in the
 * loop waits: when the buffer is full, the record in hand is kept for the next turn.
 *
 *     event_loop BROKERS FROM TO */
#include <leat/leat.h>

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

struct copier {
    leat_client *client;
    leat_consumer *consumer;
    const char *to;
    leat_record record;
    bool has_record;
};

static leat_status copy_what_is_ready(struct copier *copier, leat_error *err)
{
    leat_status status = leat_step(copier->client, err);
    while (status == LEAT_OK) {
        if (copier->has_record) {
            copier->record.flags = LEAT_SEND_NO_WAIT;
            status = leat_send(copier->client, copier->to, &copier->record, err);
        } else {
            status = leat_receive(copier->consumer, 0, &copier->record, err);
        }
        copier->has_record ^= status == LEAT_OK;
    }
    return status == LEAT_AGAIN || status == LEAT_TIMEOUT ? LEAT_OK : status;
}

static leat_status run(struct copier *copier, const char *from, leat_error *err)
{
    LEAT_TRY(leat_subscribe(copier->client, from, NULL, &copier->consumer, err));
    struct pollfd watched[] = {{leat_fd(copier->client), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    for (char input[256]; poll(watched, 2, -1) > 0;) {
        if (watched[0].revents != 0)
            LEAT_TRY(copy_what_is_ready(copier, err));
        if (watched[1].revents != 0 && read(STDIN_FILENO, input, sizeof input) <= 0)
            break;
    }
    return leat_flush(copier->client, LEAT_SECONDS(30), err);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: event_loop BROKERS FROM TO\n", stderr);
        return 2;
    }
    struct copier copier = {.to = argv[3]};
    leat_error err;
    leat_status status =
        leat_connect(argv[1], LEAT_OPTIONS(.connect_later = true), &copier.client, &err);
    if (status == LEAT_OK)
        status = run(&copier, argv[2], &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(copier.client);
    return status != LEAT_OK;
}
