/* An intrusive, circular, doubly linked list. A head needs list_init(); a zeroed node is unlinked.
 */
#pragma once

#include "common/base/base.h"

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
    return node->next != NULL;
}

/* Puts `node` last; or, given a member for `head`, just before that member. */
static inline void list_push(struct list *head, struct list *node)
{
    node->previous = head->previous;
    node->next = head;
    head->previous->next = node;
    head->previous = node;
}

/* Harmless on a node that is in no list. */
static inline void list_remove(struct list *node)
{
    if (node->next == NULL)
        return;
    node->previous->next = node->next;
    node->next->previous = node->previous;
    node->next = node->previous = NULL;
}

/* Unlinks and returns the first node, or NULL. */
static inline struct list *list_pop(struct list *head)
{
    struct list *node = head->next;
    if (node == head)
        return NULL;
    head->next = node->next;
    node->next->previous = head;
    node->next = node->previous = NULL;
    return node;
}

/* The body may remove `node`, and no other. */
#define LIST_EACH(node, head)                                                                 \
    for (struct list * (node) = (head)->next, *node##_after = (node)->next; (node) != (head); \
         (node) = node##_after, node##_after = (node)->next)
