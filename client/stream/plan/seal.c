/* Checks a whole pipeline, and cuts it into stages. Vertices that a forward edge joins, or that lie
 * on one loop, are in one stage. */
#include "client/stream/io/source.h"
#include "common/base/error.h"

#include <stdlib.h>

static struct port *port_of(const struct edge *edge)
{
    return &edge->from->vertex->ports.items[edge->from->port];
}

static void link_edges(leat_pipeline *pipeline)
{
    size_t count = 0;
    for (size_t v = 0; v < pipeline->vertices.count; v++)
        count += pipeline->vertices.items[v]->inputs.count;
    pipeline->edges = PLAN_NEW(pipeline, struct edge *, count);
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        for (size_t i = 0; i < vertex->inputs.count; i++) {
            struct edge *edge = vertex->inputs.items[i];
            edge->number = (uint32_t)pipeline->edge_count;
            pipeline->edges[pipeline->edge_count++] = edge;
            port_of(edge)->edge_count++;
        }
    }
    for (size_t e = 0; e < count; e++) {
        struct port *port = port_of(pipeline->edges[e]);
        if (port->edges == NULL) {
            port->edges = PLAN_NEW(pipeline, struct edge *, port->edge_count);
            port->edge_count = 0;
        }
        port->edges[port->edge_count++] = pipeline->edges[e];
    }
}

/* Any record is a raw row, so that format may read them. */
static bool decodes_dead_letters(const struct vertex *vertex)
{
    const char *topic = vertex->pipeline->options.dead_letter_topic;
    const struct source_config *config = vertex->config;
    return topic != NULL && vertex->type == &topic_source_type && config->options.brokers == NULL &&
           config->options.format != LEAT_FORMAT_RAW && source_takes_topic(config, topic);
}

static void check_vertex(leat_pipeline *pipeline, struct vertex *vertex)
{
    if (plan_find(pipeline, vertex->name) != vertex)
        vertex_refuse(vertex, "two operators have this name");
    size_t readers = 0;
    for (size_t p = 0; p < vertex->ports.count; p++)
        readers += vertex->ports.items[p].edge_count;
    /* One that can be looked into may be there for that alone. */
    if (readers == 0 && !vertex->type->is_sink && vertex->type->look_up == NULL)
        vertex_refuse(vertex, "its rows go nowhere; end it with a sink such as leat_to_topic()");
    if (vertex->awaits_feedback)
        vertex_refuse(vertex, "nothing is fed back to it; call leat_feed_back()");
    if (decodes_dead_letters(vertex))
        vertex_refuse(
            vertex, "it reads the dead_letter_topic, %s, so a bad record would come back for ever",
            pipeline->options.dead_letter_topic);
}

static uint32_t root_of(uint32_t *parents, uint32_t vertex)
{
    while (parents[vertex] != vertex)
        vertex = parents[vertex] = parents[parents[vertex]];
    return vertex;
}

/* The earlier vertex is the root, so that stages are numbered in the order in which they start. */
static void unite(uint32_t *parents, uint32_t a, uint32_t b)
{
    a = root_of(parents, a);
    b = root_of(parents, b);
    parents[MAX(a, b)] = MIN(a, b);
}

static void unite_loop(leat_pipeline *pipeline, uint32_t *parents, struct vertex *tail)
{
    bool *after_head = mem_zalloc(pipeline->vertices.count, sizeof(bool));
    bool *before_tail = mem_zalloc(pipeline->vertices.count, sizeof(bool));
    after_head[tail->loop_head->number] = before_tail[tail->number] = true;
    for (size_t e = 0; e < pipeline->edge_count; e++) {
        const struct edge *forth = pipeline->edges[e];
        const struct edge *back = pipeline->edges[pipeline->edge_count - 1 - e];
        after_head[forth->to->number] |= after_head[forth->from->vertex->number];
        before_tail[back->from->vertex->number] |= before_tail[back->to->number];
    }
    if (!after_head[tail->number])
        vertex_refuse(tail->loop_head, "the rows that are fed back to it are not made from it");
    for (uint32_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        if (!after_head[v] || !before_tail[v])
            continue;
        if (vertex->type->poll != NULL)
            vertex_refuse(tail->loop_head, "%s cannot be inside a loop", vertex->name);
        unite(parents, v, tail->number);
    }
    free(after_head);
    free(before_tail);
}

static void cut_stages(leat_pipeline *pipeline)
{
    size_t count = pipeline->vertices.count;
    struct vertex **vertices = pipeline->vertices.items;
    uint32_t *parents = mem_zalloc(count, sizeof(uint32_t));
    for (uint32_t v = 0; v < count; v++)
        parents[v] = v;
    for (size_t e = 0; e < pipeline->edge_count; e++)
        if (pipeline->edges[e]->routing == ROUTING_FORWARD)
            unite(parents, pipeline->edges[e]->from->vertex->number,
                  pipeline->edges[e]->to->number);
    for (uint32_t v = 0; v < count; v++)
        if (vertices[v]->loop_head != NULL)
            unite_loop(pipeline, parents, vertices[v]);
    pipeline->solitary_stages = PLAN_NEW(pipeline, bool, count);
    for (uint32_t v = 0; v < count; v++) {
        uint32_t root = root_of(parents, v);
        vertices[v]->stage = root == v ? pipeline->stage_count++ : vertices[root]->stage;
        pipeline->solitary_stages[vertices[v]->stage] |= vertices[v]->solitary;
    }
    for (size_t e = 0; e < pipeline->edge_count; e++) {
        struct edge *edge = pipeline->edges[e];
        uint32_t stage = edge->to->stage;
        edge->shuffles = edge->routing != ROUTING_FORWARD &&
                         (stage != edge->from->vertex->stage || !pipeline->solitary_stages[stage]);
    }
    free(parents);
}

leat_status leat_pipeline_check(leat_pipeline *pipeline, leat_error *err)
{
    if (pipeline == NULL)
        return error_set(err, LEAT_INVALID, "the pipeline is NULL");
    if (!pipeline->sealed && pipeline->vertices.count == 0)
        plan_refuse(pipeline, "the pipeline is empty; start it with a source");
    if (!pipeline->sealed && pipeline->mistake.status == LEAT_OK) {
        link_edges(pipeline);
        for (size_t v = 0; v < pipeline->vertices.count; v++)
            check_vertex(pipeline, pipeline->vertices.items[v]);
        cut_stages(pipeline);
        pipeline->sealed = true;
    }
    return pipeline->mistake.status == LEAT_OK ? LEAT_OK : error_copy(err, &pipeline->mistake);
}
