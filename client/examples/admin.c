/* Makes sure that a topic exists, then prints how far a group is behind in each of its partitions.
 *
 *     admin BROKERS TOPIC GROUP */
#include <leat/leat.h>

#include <inttypes.h>
#include <stdio.h>

static void print_lag(const leat_offset *end, const leat_offsets *committed)
{
    int64_t next = 0;
    for (const leat_offset *at = committed->items; at < committed->items + committed->count; at++)
        if (at->partition == end->partition && strcmp(at->topic, end->topic) == 0)
            next = at->offset;
    printf("%s-%" PRId32 " lag %" PRId64 "\n", end->topic, end->partition, end->offset - next);
}

static leat_status show(leat_client *client, const char *topic, const char *group, leat_error *err)
{
    leat_setting a_day = {"retention.ms", "86400000"};
    leat_status status = leat_create_topic(
        client, topic, LEAT_NEW_TOPIC(.partitions = 3, .settings = &a_day, .setting_count = 1),
        err);
    if (status != LEAT_OK && status != LEAT_EXISTS)
        return status;

    leat_offsets *committed;
    leat_offsets *ends;
    LEAT_TRY(leat_get_group_offsets(client, group, &committed, err));
    status = leat_find_offsets(client, topic, leat_at(LEAT_LATEST, 0), &ends, err);
    for (size_t i = 0; status == LEAT_OK && i < ends->count; i++)
        print_lag(&ends->items[i], committed);
    leat_free(ends);
    leat_free(committed);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: admin BROKERS TOPIC GROUP\n", stderr);
        return 2;
    }
    leat_client *client;
    leat_error err;
    leat_status status = leat_connect(argv[1], NULL, &client, &err);
    if (status == LEAT_OK)
        status = show(client, argv[2], argv[3], &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    return status != LEAT_OK;
}
