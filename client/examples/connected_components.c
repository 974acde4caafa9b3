/* The connected components of a graph whose edges keep coming. A component is named after its least
 * vertex. Each vertex offers that name to its neighbours, round a loop, until nothing changes. It
 * prints a vertex whenever its component changes. FILE has the columns a and b.
 *
 *     connected_components FILE */
#include <leat/stream.h>

#include <stdio.h>

/* Tells a vertex of a neighbour, or offers it a component. */
#define MESSAGE "vertex integer, neighbour integer, offer integer"

static void introduce(void *context, const leat_row *edge, leat_scope *scope)
{
    (void)context;
    leat_value a = leat_get(edge, "a");
    leat_value b = leat_get(edge, "b");
    LEAT_EMIT(scope, a, b, a);
    LEAT_EMIT(scope, b, a, b);
}

static void offer_to(leat_scope *scope, leat_value neighbour, leat_value component)
{
    leat_emit_to(scope, "offers", LEAT_VALUES(neighbour, leat_null(), component));
}

static void consider(void *context, const leat_row *message, leat_scope *scope)
{
    (void)context;
    leat_value component = leat_state_get(scope, "component");
    leat_value offer = leat_get(message, "offer");
    if (component.type == LEAT_NULL || offer.integer < component.integer) {
        component = offer;
        leat_state_set(scope, "component", component);
        LEAT_EMIT(scope, leat_get(message, "vertex"), component);
        for (leat_value known = leat_null(), yes; leat_state_next(scope, "known", &known, &yes);)
            offer_to(scope, known, component);
    }
    leat_value neighbour = leat_get(message, "neighbour");
    if (neighbour.type != LEAT_NULL) {
        leat_state_put(scope, "known", neighbour, leat_boolean(true));
        offer_to(scope, neighbour, component);
    }
}

static void find_components(leat_pipeline *pipeline, const char *path)
{
    leat_stream *edges =
        leat_from_files(pipeline, path, LEAT_SOURCE(.columns = "a integer, b integer"), NULL);
    leat_stream *messages = leat_loop(leat_flat_map(edges, MESSAGE, introduce, NULL), 0);
    leat_processor *vertex =
        LEAT_PROCESSOR(.columns = "vertex integer, component integer",
                       .state = "component integer, known map(integer, boolean)",
                       .on_row = consider);
    leat_stream *changes = leat_process(leat_key_by(messages, "vertex"), vertex);
    leat_feed_back(messages, leat_side_output(changes, "offers", MESSAGE));
    leat_print(changes, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: connected_components FILE\n", stderr);
        return 2;
    }
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    find_components(pipeline, argv[1]);
    leat_error err;
    leat_status status = leat_run(pipeline, NULL, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_pipeline_free(pipeline);
    return status != LEAT_OK;
}
