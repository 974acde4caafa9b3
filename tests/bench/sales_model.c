/* What the stream workloads must give, worked out in arrays and from no JSON. */
#include "tests/bench/sales.h"

#include <stdio.h>
#include <stdlib.h>

struct query {
    int64_t size_ms; /* 0 for a running aggregate. */
    int64_t slide_ms;
    bool counts;
    bool maximises;
    /* The input goes on, so a window that its last sale has not closed gives nothing. */
    bool endless;
};

/* Of one item in one slide. */
struct cell {
    int64_t total;
    int32_t count;
    int32_t most;
};

static void cell_add(struct cell *cell, struct cell more)
{
    cell->total += more.total;
    cell->count += more.count;
    cell->most = MAX(cell->most, more.most);
}

static struct cell cell_of(struct sale sale)
{
    return (struct cell){sale.price, 1, (int32_t)sale.price};
}

static struct result result_of(const struct query *query, int64_t item, int64_t start_ms,
                               struct cell cell)
{
    return (struct result){item, start_ms, query->counts ? cell.count : 0, cell.total,
                           query->maximises ? cell.most : 0};
}

/* Every sale gives a result. Those before `from` are only added up. */
static void model_running(const struct sales *sales, const struct query *query,
                          struct digest *digest)
{
    struct cell *cells = mem_zalloc((size_t)sales->items, sizeof *cells);
    for (int64_t number = 0; number < sales->until; number++) {
        struct sale sale = sale_at(sales, number);
        cell_add(&cells[sale.item], cell_of(sale));
        if (number >= sales->from)
            digest_add(digest, result_of(query, sale.item, 0, cells[sale.item]));
    }
    free(cells);
}

/* An item and those that replace it share a row of cells. */
static void model_windows(const struct sales *sales, const struct query *query,
                          struct digest *digest)
{
    int64_t last_ms = sale_at(sales, sales->until - 1).time_ms;
    int64_t slides = (last_ms - sales->start_ms) / query->slide_ms + 1;
    int64_t span = query->size_ms / query->slide_ms;
    struct cell *cells = mem_zalloc((size_t)(sales->items * slides), sizeof *cells);
    for (int64_t number = sales->from; number < sales->until; number++) {
        struct sale sale = sale_at(sales, number);
        int64_t slide = (sale.time_ms - sales->start_ms) / query->slide_ms;
        cell_add(&cells[sale.item % sales->items * slides + slide], cell_of(sale));
    }
    for (int64_t row = 0; row < sales->items; row++) {
        for (int64_t first = 1 - span; first < (query->endless ? slides - span : slides); first++) {
            struct cell window = {0};
            for (int64_t slide = MAX(first, 0); slide < MIN(first + span, slides); slide++)
                cell_add(&window, cells[row * slides + slide]);
            int64_t item = row + (sales->fresh_ms > 0 ? first * sales->items : 0);
            if (window.count > 0)
                digest_add(digest, result_of(query, item, sales->start_ms + first * query->slide_ms,
                                             window));
        }
    }
    free(cells);
}

static bool can_model(const struct sales *sales, const struct query *query)
{
    bool tumbles_with_items =
        query->size_ms == sales->fresh_ms && query->slide_ms == query->size_ms;
    return (sales->fresh_ms == 0 || tumbles_with_items) &&
           (query->size_ms == 0 || (query->slide_ms > 0 && query->size_ms % query->slide_ms == 0 &&
                                    sales->start_ms % query->slide_ms == 0));
}

void run_model(char **arguments)
{
    struct sales sales = sales_of(arguments);
    struct query query = {.size_ms = argument_number(arguments, "size_ms", 0),
                          .counts = argument_number(arguments, "counts", 0) != 0,
                          .maximises = argument_number(arguments, "maximises", 0) != 0,
                          .endless = argument_number(arguments, "endless", 0) != 0};
    query.slide_ms = argument_number(arguments, "slide_ms", query.size_ms);
    if (!can_model(&sales, &query))
        die("slide_ms must divide size_ms and start_ms, and equal both size_ms and any fresh_ms");

    struct digest digest = {0};
    (query.size_ms == 0 ? model_running : model_windows)(&sales, &query, &digest);
    printf("{");
    digest_print(&digest);
    puts("}");
}
