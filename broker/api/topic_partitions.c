/* DescribeTopicPartitions: what Metadata says of topics, a page at a time and in the order of their
 * names, with the replicas that could lead although they are out of sync. */
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"
#include "broker/api/operations.h"

#include <stdlib.h>

enum {
    MAX_PAGE_PARTITIONS = 2000 /* Kafka's default for max.request.partition.size.limit. */
};

struct page {
    struct request *request;
    struct describe_topic_partitions_response *response;
    struct node_list *nodes;
    int32_t room; /* In partitions. */
};

static int name_order(leat_bytes a, leat_bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static int by_name(const void *a, const void *b)
{
    return name_order(*(const leat_bytes *)a, *(const leat_bytes *)b);
}

/* Those asked for, or else all of `every`: from the cursor on, sorted, and each once. */
static struct wire_strings names_of(struct request *request, struct topic_list every)
{
    const struct describe_topic_partitions_request *body = request->body;
    size_t count = body->topics.count + every.count;
    leat_bytes *names = ARENA_NEW(&request->arena, leat_bytes, count);
    for (size_t i = 0; i < count; i++)
        names[i] = every.count > 0 ? every.items[i]->name : body->topics.items[i].name;
    qsort(names, count, sizeof *names, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if ((body->cursor == NULL || name_order(names[i], body->cursor->topic) >= 0) &&
            (kept == 0 || !bytes_equal(names[i], names[kept - 1])))
            names[kept++] = names[i];
    }
    return (struct wire_strings){names, kept};
}

static struct paged_partition describe_partition(const struct page *page, const struct topic *topic,
                                                 int32_t index)
{
    struct arena *arena = &page->request->arena;
    struct assignment assignment = partition_assignment(topic->partitions[index]);
    replica_set offline = 0;
    for (size_t i = 0; i < assignment.replica_count; i++) {
        const struct listed_node *node = node_list_find(page->nodes, assignment.replicas[i]);
        offline |= node == NULL || !node->live ? replica_bit(i) : 0;
    }
    bool is_led = (assignment_bit_of(&assignment, assignment.leader) & ~offline) != 0;
    return (struct paged_partition){
        .index = index,
        .leader = is_led ? assignment.leader : NO_NODE,
        .leader_epoch = assignment.leader_epoch,
        .replicas = assignment_nodes(&assignment, assignment_all(&assignment), arena),
        .in_sync = assignment_nodes(&assignment, assignment.in_sync, arena),
        .eligible = assignment_nodes(&assignment, assignment.eligible, arena),
        .once_eligible =
            assignment_nodes(&assignment, assignment.crashed | assignment.doubted, arena),
        .offline = assignment_nodes(&assignment, offline, arena),
    };
}

static struct paged_topic *add_row(struct page *page, leat_bytes name, int16_t error)
{
    struct paged_topic *row = &page->response->topics.items[page->response->topics.count++];
    *row = (struct paged_topic){.error = error,
                                .name = arena_copy(&page->request->arena, name),
                                .internal = topic_name_is_internal(name),
                                .operations = TOPIC_OPERATIONS};
    return row;
}

static void end_page(struct page *page, leat_bytes name, int32_t index)
{
    struct arena *arena = &page->request->arena;
    page->response->next = ARENA_NEW(arena, struct page_cursor, 1);
    *page->response->next = (struct page_cursor){arena_copy(arena, name), index};
}

static void add_topic(struct page *page, const struct topic *topic, int32_t first)
{
    struct paged_topic *row = add_row(page, topic->name, KAFKA_NONE);
    int32_t left = MAX(0, topic->partition_count - first);
    int32_t count = MIN(left, page->room);
    row->id = topic->id;
    row->partitions.count = (size_t)count;
    row->partitions.items = ARENA_NEW(&page->request->arena, struct paged_partition, (size_t)count);
    for (int32_t i = 0; i < count; i++)
        row->partitions.items[i] = describe_partition(page, topic, first + i);
    page->room -= count;
    if (count < left)
        end_page(page, topic->name, first + count);
}

static int16_t error_for_missing(const struct request *request, leat_bytes name)
{
    if (topic_name_fault(name) != NULL)
        return KAFKA_INVALID_TOPIC_EXCEPTION;
    return request->freshness == FRESHNESS_DOUBTED ? KAFKA_LEADER_NOT_AVAILABLE
                                                   : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}

static void add_name(struct page *page, leat_bytes name)
{
    const struct describe_topic_partitions_request *body = page->request->body;
    bool resumes = body->cursor != NULL && bytes_equal(body->cursor->topic, name);
    struct topic *topic = catalog_find(page->request->broker->catalog, name);
    if (topic != NULL)
        add_topic(page, topic, resumes ? body->cursor->partition : 0);
    else if (body->topics.count > 0)
        add_row(page, name, error_for_missing(page->request, name));
    topic_release(topic);
}

static bool cursor_fits(const struct describe_topic_partitions_request *body)
{
    if (body->cursor == NULL)
        return true;
    bool named = body->topics.count == 0;
    for (size_t i = 0; i < body->topics.count; i++)
        named = named || bytes_equal(body->topics.items[i].name, body->cursor->topic);
    return named && body->cursor->partition >= 0;
}

static void refuse_all(struct request *request)
{
    const struct describe_topic_partitions_request *body = request->body;
    struct describe_topic_partitions_response *response = request->response;
    response->topics.count = body->topics.count;
    response->topics.items = ARENA_NEW(&request->arena, struct paged_topic, body->topics.count);
    for (size_t i = 0; i < body->topics.count; i++)
        response->topics.items[i] = (struct paged_topic){.error = KAFKA_INVALID_REQUEST,
                                                         .name = body->topics.items[i].name,
                                                         .operations = NOT_ASKED};
    request_reply(request);
}

void serve_describe_topic_partitions(struct request *request)
{
    const struct describe_topic_partitions_request *body = request->body;
    struct catalog *catalog = request->broker->catalog;
    if (!cursor_fits(body)) {
        refuse_all(request);
        return;
    }
    if (!await_overview(request, serve_describe_topic_partitions))
        return;
    struct topic_list every =
        body->topics.count == 0 ? catalog_list(catalog) : (struct topic_list){0};
    struct wire_strings names = names_of(request, every);
    struct page page = {.request = request,
                        .response = request->response,
                        .nodes = catalog_nodes(catalog),
                        .room = MAX(1, MIN(body->max_partitions, MAX_PAGE_PARTITIONS))};
    page.response->topics.items = ARENA_NEW(&request->arena, struct paged_topic, names.count);
    for (size_t i = 0; i < names.count && page.response->next == NULL; i++) {
        if (page.room == 0)
            end_page(&page, names.items[i], 0);
        else
            add_name(&page, names.items[i]);
    }
    node_list_release(page.nodes);
    topic_list_release(&every);
    request_reply(request);
}
