/* bench-sales: makes the input of the stream workloads, and digests what comes out of them. */
#include "tests/bench/sales.h"

#include <leat/leat.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PATIENCE_MS LEAT_SECONDS(PATIENCE_S)

static void write_file(char **arguments)
{
    struct sales sales = sales_of(arguments);
    const char *path = argument_text(arguments, "file");
    FILE *file = fopen(path, "w");
    check_system(file != NULL, path);
    struct buffer lines = {0};
    for (int64_t number = sales.from; number < sales.until; number++) {
        sale_write(sale_at(&sales, number), &lines);
        buffer_u8(&lines, '\n');
        if (lines.size >= 1 << 20 || number + 1 == sales.until) {
            check_system(fwrite(lines.data, lines.size, 1, file) == 1, path);
            lines.size = 0;
        }
    }
    check_system(fclose(file) == 0, path);
    buffer_free(&lines);
    puts("{}");
}

static leat_client *connect_to_broker(char **arguments, const char *transactional_id)
{
    leat_client *client;
    leat_error err;
    leat_options *options = LEAT_OPTIONS(.linger_ms = 10, .transactional_id = transactional_id);
    check_leat(leat_connect(argument_text(arguments, "broker"), options, &client, &err), &err);
    return client;
}

/* A record's key is its item. With `at_once` they go in one transaction. */
static void send_records(char **arguments)
{
    struct sales sales = sales_of(arguments);
    const char *topic = argument_text(arguments, "topic");
    bool at_once = argument_number(arguments, "at_once", 0) != 0;
    leat_client *client = connect_to_broker(arguments, at_once ? topic : NULL);
    struct buffer key = {0};
    struct buffer value = {0};
    leat_error err;
    if (at_once)
        check_leat(leat_begin_transaction(client, PATIENCE_MS, &err), &err);
    for (int64_t number = sales.from; number < sales.until; number++) {
        struct sale sale = sale_at(&sales, number);
        key.size = value.size = 0;
        item_write(sale.item, &key);
        sale_write(sale, &value);
        leat_record record = {.key = buffer_bytes(&key), .value = buffer_bytes(&value)};
        check_leat(leat_send(client, topic, &record, &err), &err);
    }
    check_leat((at_once ? leat_commit_transaction : leat_flush)(client, PATIENCE_MS, &err), &err);
    leat_close(client);
    buffer_free(&key);
    buffer_free(&value);
    puts("{}");
}

/* What follows `label`, or nothing. */
static leat_bytes after(leat_bytes json, const char *label)
{
    const char *start = (const char *)json.data;
    const char *found = json.size == 0 ? NULL : memmem(start, json.size, label, strlen(label));
    if (found == NULL)
        return leat_str("");
    found += strlen(label);
    return bytes_of(found, json.size - (size_t)(found - start));
}

static int two_digits(leat_bytes text, size_t at)
{
    return (int)leading_number(bytes_of((const char *)text.data + at, 2));
}

/* "2023-11-14 22:13:20" in UTC, whatever stands between the numbers. 0 if there is none. */
static int64_t time_ms_of(leat_bytes text)
{
    if (text.size < strlen("2023-11-14 22:13:20"))
        return 0;
    return LEAT_SECONDS(timegm(&(struct tm){.tm_year = (int)leading_number(text) - 1900,
                                            .tm_mon = two_digits(text, 5) - 1,
                                            .tm_mday = two_digits(text, 8),
                                            .tm_hour = two_digits(text, 11),
                                            .tm_min = two_digits(text, 14),
                                            .tm_sec = two_digits(text, 17)}));
}

static void digest_json(struct digest *digest, leat_bytes json)
{
    digest_add(digest, (struct result){.item = leading_number(after(json, "\"" ITEM_PREFIX)),
                                       .start_ms = time_ms_of(after(json, "\"window_start\":\"")),
                                       .count = leading_number(after(json, "\"sales\":")),
                                       .total = leading_number(after(json, "\"total\":"))});
}

/* The arguments that follow the mode are the files. */
static void digest_files(char **arguments)
{
    struct digest digest = {0};
    char line[256];
    for (char **path = arguments + 2; *path != NULL; path++) {
        FILE *file = fopen(*path, "r");
        check_system(file != NULL, *path);
        while (fgets(line, sizeof line, file) != NULL)
            digest_json(&digest, leat_str(line));
        fclose(file);
    }
    printf("{");
    digest_print(&digest);
    puts("}");
}

/* Of the topic's one partition, open transactions included. */
static int64_t end_offset(leat_client *client, const char *topic)
{
    leat_offsets *ends;
    leat_error err;
    check_leat(leat_find_offsets(client, topic, leat_at(LEAT_LATEST, 0), &ends, &err), &err);
    int64_t offset = ends->items[0].offset;
    leat_free(ends);
    return offset;
}

static void print_end(char **arguments)
{
    leat_client *client = connect_to_broker(arguments, NULL);
    printf("{\"offset\": %lld}\n",
           (long long)end_offset(client, argument_text(arguments, "topic")));
    leat_close(client);
}

static void print_group(char **arguments)
{
    leat_client *client = connect_to_broker(arguments, NULL);
    leat_group *group;
    leat_error err;
    check_leat(leat_describe_group(client, argument_text(arguments, "name"), &group, &err), &err);
    printf("{\"stable\": %d}\n", strcmp(group->state, "Stable") == 0);
    leat_free(group);
    leat_close(client);
}

/* Reads committed records from `offset`: until it has `results` of them, or without that to the
 * end. It says how many lay before `mark`, and when it had the last. */
static void digest_topic(char **arguments)
{
    int64_t offset = argument_number(arguments, "offset", 0);
    int64_t wanted = argument_number(arguments, "results", INT64_MAX);
    int64_t mark = argument_number(arguments, "mark", 0);
    leat_client *client = connect_to_broker(arguments, NULL);
    leat_consumer *consumer;
    leat_error err;
    leat_offset place = {.topic = argument_text(arguments, "topic"), .offset = offset};
    check_leat(leat_subscribe(client, NULL, LEAT_SUBSCRIPTION(.report_ends = wanted == INT64_MAX),
                              &consumer, &err),
               &err);
    check_leat(leat_assign(consumer, &place, 1, &err), &err);

    struct digest digest = {0};
    int64_t before_mark = 0;
    while (digest.results < wanted) {
        leat_record record;
        leat_status status = leat_receive(consumer, PATIENCE_MS, &record, &err);
        if (status == LEAT_END)
            break;
        check_leat(status, &err);
        digest_json(&digest, record.value);
        before_mark += record.offset < mark;
        offset = record.offset + 1;
    }
    printf("{");
    digest_print(&digest);
    printf(", \"before_mark\": %lld, \"offset\": %lld, \"finished_at\": %.6f}\n",
           (long long)before_mark, (long long)offset, seconds_of(now_ns()));
    leat_close(client);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } modes[] = {{"write", write_file},   {"send", send_records},  {"model", run_model},
                 {"files", digest_files}, {"topic", digest_topic}, {"end", print_end},
                 {"group", print_group}};
    for (size_t i = 0; count > 1 && i < COUNT_OF(modes); i++) {
        if (strcmp(arguments[1], modes[i].name) == 0) {
            modes[i].run(arguments);
            return 0;
        }
    }
    die("usage: write file= SALES | send broker= topic= [at_once=0] SALES | group broker= name= |\n"
        "model SALES [size_ms=] [slide_ms=] [counts=0] [maximises=0] [endless=0] |\n"
        "files FILE... | topic broker= topic= [offset=0] [results=] [mark=0] | end broker= topic=\n"
        "SALES: [from=0] until= start_ms= per_s= items= [in_turn=0] [fresh_ms=0]");
}
