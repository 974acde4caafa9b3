/* The tree is first written out as a graph of nodes, with every repetition and permutation
 * expanded. A position is a node that follows a step, and its moves are the steps that can be
 * reached from there without taking a row. */
#include "client/stream/pattern/automaton.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

#include <stdlib.h>

enum node_kind {
    NODE_ACCEPT,
    NODE_STEP,
    NODE_GAP,
    NODE_FORK,
};

struct node {
    enum node_kind kind;
    uint32_t detail; /* The step, the gap, or the branch that is less preferred. */
    uint32_t next;
    uint32_t position;   /* 0 until it has one. */
    uint32_t visited_by; /* The position whose search last came here, plus 1, */
    uint64_t visits;     /* and the gaps that it came with. */
};

struct visit {
    uint32_t node;
    uint32_t gap;
};

struct draft {
    VECTOR(struct node) nodes;
    VECTOR(struct gap) gaps;
    VECTOR(uint32_t) position_nodes;
    VECTOR(struct position) positions;
    VECTOR(struct move) moves;
    VECTOR(struct visit) stack;
    const char *problem;
};

#define TEXT_OF(number) #number
#define TEXT(macro) TEXT_OF(macro)

static uint32_t add_node(struct draft *draft, enum node_kind kind, uint32_t detail, uint32_t next)
{
    if (draft->nodes.count >= AUTOMATON_NODES_MAX)
        draft->problem = "has more than " TEXT(AUTOMATON_NODES_MAX) " parts once its repetitions "
                                                                    "and orders are written out";
    *VECTOR_PUSH(&draft->nodes) = (struct node){.kind = kind, .detail = detail, .next = next};
    return (uint32_t)draft->nodes.count - 1;
}

static bool gaps_equal(const struct gap *a, const struct gap *b)
{
    return a->contiguity == b->contiguity && a->absent == b->absent && a->min_ms == b->min_ms &&
           a->max_ms == b->max_ms;
}

static uint32_t add_gap(struct draft *draft, const struct gap *gap, uint32_t next)
{
    uint32_t number = 0;
    while (number < draft->gaps.count && !gaps_equal(&draft->gaps.items[number], gap))
        number++;
    if (number == GAPS_MAX)
        draft->problem = "has more than " TEXT(GAPS_MAX) " different gaps";
    else if (number == draft->gaps.count)
        *VECTOR_PUSH(&draft->gaps) = *gap;
    return add_node(draft, NODE_GAP, number, next);
}

static bool can_be_empty(const struct term *term)
{
    if (term->kind == TERM_STEP)
        return false;
    if (term->kind == TERM_REPETITION && term->min == 0)
        return true;
    size_t empty = 0;
    for (size_t i = 0; i < term->part_count; i++)
        empty += can_be_empty(&term->parts[i]);
    return term->kind == TERM_CHOICE ? empty > 0 : empty == term->part_count;
}

/* Each of these writes a term that goes on to the node `next`, and returns its first node. */
static uint32_t write_term(struct draft *draft, const struct term *term, uint32_t next);

/* `order` is NULL for the parts' own. */
static uint32_t write_sequence(struct draft *draft, const struct term *term, const size_t *order,
                               uint32_t next)
{
    for (size_t i = term->part_count; i-- > 0;) {
        next = write_term(draft, &term->parts[order == NULL ? i : order[i]], next);
        if (i > 0)
            next = add_gap(draft, &term->gap, next);
    }
    return next;
}

static uint32_t write_choice(struct draft *draft, const struct term *term, uint32_t next)
{
    uint32_t rest = write_term(draft, &term->parts[term->part_count - 1], next);
    for (size_t i = term->part_count - 1; i-- > 0;)
        rest = add_node(draft, NODE_FORK, rest, write_term(draft, &term->parts[i], next));
    return rest;
}

/* Writes every order that starts with the first `fixed` of `order`. */
static uint32_t write_orders(struct draft *draft, const struct term *term, size_t *order,
                             size_t fixed, uint32_t next)
{
    if (fixed == term->part_count)
        return write_sequence(draft, term, order, next);
    uint32_t used = 0;
    for (size_t i = 0; i < fixed; i++)
        used |= 1U << order[i];
    uint32_t rest = UINT32_MAX;
    for (size_t part = term->part_count; part-- > 0;) {
        if (used & 1U << part)
            continue;
        order[fixed] = part;
        uint32_t first = write_orders(draft, term, order, fixed + 1, next);
        rest = rest == UINT32_MAX ? first : add_node(draft, NODE_FORK, rest, first);
    }
    return rest;
}

static uint32_t write_permutation(struct draft *draft, const struct term *term, uint32_t next)
{
    size_t order[PERMUTATION_PARTS_MAX] = {0};
    if (term->part_count <= PERMUTATION_PARTS_MAX)
        return write_orders(draft, term, order, 0, next);
    draft->problem = "has more than " TEXT(PERMUTATION_PARTS_MAX) " parts that come in any order";
    return next;
}

static void aim_fork(struct node *fork, const struct term *term, uint32_t again, uint32_t done)
{
    fork->next = term->reluctant ? done : again;
    fork->detail = term->reluctant ? again : done;
}

static uint32_t add_option(struct draft *draft, const struct term *term, uint32_t again,
                           uint32_t done)
{
    uint32_t fork = add_node(draft, NODE_FORK, 0, 0);
    aim_fork(&draft->nodes.items[fork], term, again, done);
    return fork;
}

static uint32_t write_repetition(struct draft *draft, const struct term *term, uint32_t next)
{
    uint32_t first;
    uint32_t copies = term->max;
    if (term->max == UNBOUNDED) {
        if (can_be_empty(term->parts))
            draft->problem = "repeats without limit a part that can match no rows";
        uint32_t fork = add_node(draft, NODE_FORK, 0, 0);
        first = write_term(draft, term->parts, fork);
        uint32_t again = add_gap(draft, &term->gap, first);
        aim_fork(&draft->nodes.items[fork], term, again, next);
        copies = MAX(term->min, 1);
    } else {
        first = write_term(draft, term->parts, next);
    }
    for (uint32_t done = copies - 1; done > 0 && draft->problem == NULL; done--) {
        uint32_t after = add_gap(draft, &term->gap, first);
        if (done >= term->min)
            after = add_option(draft, term, after, next);
        first = write_term(draft, term->parts, after);
    }
    return term->min == 0 ? add_option(draft, term, first, next) : first;
}

static uint32_t write_term(struct draft *draft, const struct term *term, uint32_t next)
{
    if (draft->problem != NULL)
        return next;
    switch (term->kind) {
    case TERM_STEP:
        return add_node(draft, NODE_STEP, term->step, next);
    case TERM_SEQUENCE:
        return write_sequence(draft, term, NULL, next);
    case TERM_CHOICE:
        return write_choice(draft, term, next);
    case TERM_PERMUTATION:
        return write_permutation(draft, term, next);
    case TERM_REPETITION:
        return write_repetition(draft, term, next);
    }
    return next;
}

static uint32_t position_at(struct draft *draft, uint32_t node)
{
    if (draft->nodes.items[node].position == 0) {
        draft->nodes.items[node].position = (uint32_t)draft->position_nodes.count;
        *VECTOR_PUSH(&draft->position_nodes) = node;
    }
    return draft->nodes.items[node].position;
}

static bool is_first_visit(struct node *node, uint32_t position, uint32_t gap)
{
    if (node->visited_by != position + 1)
        node->visits = 0;
    node->visited_by = position + 1;
    uint64_t before = node->visits;
    node->visits |= (uint64_t)1 << gap;
    return node->visits != before;
}

/* Depth first, which is the order of preference. */
static void find_moves(struct draft *draft, uint32_t number)
{
    struct position position = {.first_move = (uint32_t)draft->moves.count};
    *VECTOR_PUSH(&draft->stack) = (struct visit){draft->position_nodes.items[number], 0};
    while (draft->stack.count > 0) {
        struct visit visit = draft->stack.items[--draft->stack.count];
        struct node *node = &draft->nodes.items[visit.node];
        if (!is_first_visit(node, number, visit.gap))
            continue;
        switch (node->kind) {
        case NODE_ACCEPT:
            position.accepts = true;
            break;
        case NODE_GAP:
            *VECTOR_PUSH(&draft->stack) = (struct visit){node->next, node->detail};
            break;
        case NODE_FORK:
            *VECTOR_PUSH(&draft->stack) = (struct visit){node->detail, visit.gap};
            *VECTOR_PUSH(&draft->stack) = (struct visit){node->next, visit.gap};
            break;
        case NODE_STEP:
            *VECTOR_PUSH(&draft->moves) =
                (struct move){node->detail, visit.gap, position_at(draft, node->next)};
            position.move_count++;
            position.preferred_count += !position.accepts;
            break;
        }
    }
    *VECTOR_PUSH(&draft->positions) = position;
    if (draft->moves.count > AUTOMATON_MOVES_MAX)
        draft->problem =
            "has more than " TEXT(AUTOMATON_MOVES_MAX) " ways from one step to another";
}

static uint32_t checksum_of(const struct draft *draft)
{
    struct buffer shape = {0};
    for (size_t i = 0; i < draft->nodes.count; i++) {
        buffer_u8(&shape, (uint8_t)draft->nodes.items[i].kind);
        buffer_u32(&shape, draft->nodes.items[i].detail);
        buffer_u32(&shape, draft->nodes.items[i].next);
    }
    for (size_t i = 0; i < draft->gaps.count; i++) {
        buffer_u8(&shape, (uint8_t)draft->gaps.items[i].contiguity);
        buffer_u32(&shape, draft->gaps.items[i].absent);
        buffer_i64(&shape, draft->gaps.items[i].min_ms);
        buffer_i64(&shape, draft->gaps.items[i].max_ms);
    }
    uint32_t checksum = crc32c(0, shape.data, shape.size);
    buffer_free(&shape);
    return checksum;
}

#define KEEP(arena, vector)                                                                      \
    ((const void *)arena_copy(arena,                                                             \
                              bytes_of((vector).items, (vector).count * sizeof *(vector).items)) \
         .data)

leat_status automaton_build(const struct term *pattern, struct arena *arena,
                            struct automaton *automaton, leat_error *err)
{
    struct draft draft = {0};
    if (can_be_empty(pattern))
        draft.problem = "can match no rows at all";
    uint32_t start = write_term(&draft, pattern, add_node(&draft, NODE_ACCEPT, 0, 0));
    *VECTOR_PUSH(&draft.position_nodes) = start;
    for (uint32_t i = 0; i < draft.position_nodes.count && draft.problem == NULL; i++)
        find_moves(&draft, i);
    if (draft.problem == NULL)
        *automaton =
            (struct automaton){KEEP(arena, draft.positions), KEEP(arena, draft.moves),
                               KEEP(arena, draft.gaps), draft.gaps.count, checksum_of(&draft)};
    free(draft.nodes.items);
    free(draft.gaps.items);
    free(draft.position_nodes.items);
    free(draft.positions.items);
    free(draft.moves.items);
    free(draft.stack.items);
    if (draft.problem != NULL)
        return error_set(err, LEAT_INVALID, "the pattern %s", draft.problem);
    return LEAT_OK;
}
