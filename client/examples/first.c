/* The first program: sends a record, reads it in a group, and commits.
 *
 *     cc first.c $(pkg-config --cflags --libs leat) -o first && ./first 127.0.0.1:9092 */
#include <leat/leat.h>

#include <stdio.h>

static leat_status send_and_receive(leat_client *client, leat_error *err)
{
    leat_consumer *orders;
    leat_record order = {.key = leat_str("alice"), .value = leat_str("2 lamps")};
    LEAT_TRY(leat_send(client, "orders", &order, err));
    LEAT_TRY(leat_flush(client, LEAT_SECONDS(30), err));
    LEAT_TRY(leat_subscribe(client, "orders", LEAT_SUBSCRIPTION(.group = "billing"), &orders, err));
    LEAT_TRY(leat_receive(orders, LEAT_SECONDS(30), &order, err));
    printf("%.*s\n", (int)order.value.size, (const char *)order.value.data);
    return leat_commit(orders, err);
}

int main(int argc, char **argv)
{
    leat_client *client;
    leat_error err;
    leat_status status = leat_connect(argc > 1 ? argv[1] : NULL, NULL, &client, &err);
    if (status == LEAT_OK)
        status = send_and_receive(client, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
