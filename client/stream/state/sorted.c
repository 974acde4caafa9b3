/* A page is an entry under the map's key and the page's number; the root, number 0, is under the
 * key alone.
 *
 *   page  header | for each item, the u32 offset of its end | items
 *   item  u32 name size | name | value
 *
 * In an inner page a value is a child's number, and a name is at most every name below that child;
 * the first name is not looked at. Pages split as they fill, and go when they are empty. */
#include "client/stream/state/sorted.h"

#include "client/stream/state/internal.h"

#define PAGE_BYTES 1024
#define FEWEST_TO_SPLIT 4 /* So that long names cannot make the tree a chain. */
#define ROOT 0

struct page_header {
    uint32_t count;
    uint32_t height; /* 0 for a leaf. */
    uint64_t total;  /* This and the next are the root's alone. */
    uint64_t last_page;
};

static const struct page_header *header_of(const uint8_t *page)
{
    return (const void *)page;
}

static const uint32_t *ends_of(const uint8_t *page)
{
    return (const void *)(header_of(page) + 1);
}

static uint32_t start_of(const uint8_t *page, uint32_t index)
{
    return index == 0 ? 0 : ends_of(page)[index - 1];
}

static const uint8_t *items_of(const uint8_t *page)
{
    return (const uint8_t *)(ends_of(page) + header_of(page)->count);
}

static struct sorted_item item_at(const uint8_t *page, uint32_t index)
{
    uint32_t start = start_of(page, index);
    const uint8_t *item = items_of(page) + start;
    uint32_t name_size = load_u32(item);
    return (struct sorted_item){
        {item + 4, name_size},
        {item + 4 + name_size, ends_of(page)[index] - start - 4 - name_size}};
}

static struct state_key key_of(struct sorted *map, uint64_t page)
{
    if (page == ROOT)
        return map->key;
    return state_subkey(map->table->state, &map->key, bytes_of(&page, sizeof page), &map->page_key);
}

static const uint8_t *read_page(struct sorted *map, uint64_t page)
{
    struct state_key key = key_of(map, page);
    return state_get(map->table, &key).data;
}

static void remove_page(struct sorted *map, uint64_t page)
{
    struct state_key key = key_of(map, page);
    state_remove(map->table, &key);
}

static uint64_t child_at(const uint8_t *page, uint32_t index)
{
    return load_u64(item_at(page, index).value.data);
}

static struct page_header *change_root(struct sorted *map)
{
    return state_change(map->table, &map->key).data;
}

void sorted_free(struct sorted *map)
{
    buffer_free(&map->page_key);
    buffer_free(&map->draft);
    buffer_free(&map->carried);
}

uint64_t sorted_count(struct sorted *map)
{
    const uint8_t *root = read_page(map, ROOT);
    return root == NULL ? 0 : header_of(root)->total;
}

/* ---- Finding --------------------------------------------------------------------------------- */

static struct sorted_step *enter(struct sorted *map, uint64_t page, const uint8_t *bytes)
{
    ASSERT(map->depth < SORTED_DEPTH_MAX && bytes != NULL);
    map->path[map->depth] = (struct sorted_step){page, 0, bytes};
    return &map->path[map->depth++];
}

/* NULL if the map is empty. */
static struct sorted_step *enter_root(struct sorted *map)
{
    map->depth = 0;
    const uint8_t *root = read_page(map, ROOT);
    return root == NULL ? NULL : enter(map, ROOT, root);
}

static struct sorted_step *enter_child(struct sorted *map, const struct sorted_step *step)
{
    uint64_t child = child_at(step->bytes, step->index);
    return enter(map, child, read_page(map, child));
}

/* Puts the cursor where `name` is or would go, perhaps just past a leaf's end. NULL if the map is
 * empty. */
static struct sorted_step *descend(struct sorted *map, leat_bytes name)
{
    struct sorted_step *step = enter_root(map);
    while (step != NULL) {
        bool is_leaf = header_of(step->bytes)->height == 0;
        uint32_t low = is_leaf ? 0 : 1;
        for (uint32_t high = header_of(step->bytes)->count; low < high;) {
            uint32_t middle = (low + high) / 2;
            int order = bytes_compare(item_at(step->bytes, middle).name, name);
            if (order < 0 || (order == 0 && !is_leaf))
                low = middle + 1;
            else
                high = middle;
        }
        step->index = is_leaf ? low : low - 1;
        if (is_leaf)
            break;
        step = enter_child(map, step);
    }
    return step;
}

static bool is_at(const struct sorted_step *leaf, leat_bytes name)
{
    return leaf != NULL && leaf->index < header_of(leaf->bytes)->count &&
           bytes_equal(item_at(leaf->bytes, leaf->index).name, name);
}

/* Goes down from the cursor's last step, by the first children or the last. */
static bool land(struct sorted *map, bool at_last, struct sorted_item *item)
{
    if (map->depth == 0)
        return false;
    struct sorted_step *step = &map->path[map->depth - 1];
    while (header_of(step->bytes)->height > 0) {
        step = enter_child(map, step);
        step->index = at_last ? header_of(step->bytes)->count - 1 : 0;
    }
    *item = item_at(step->bytes, step->index);
    return true;
}

leat_bytes sorted_get(struct sorted *map, leat_bytes name)
{
    const struct sorted_step *leaf = descend(map, name);
    return is_at(leaf, name) ? item_at(leaf->bytes, leaf->index).value : leat_str(NULL);
}

bool sorted_first(struct sorted *map, struct sorted_item *item)
{
    enter_root(map);
    return land(map, false, item);
}

bool sorted_last(struct sorted *map, struct sorted_item *item)
{
    struct sorted_step *root = enter_root(map);
    if (root != NULL)
        root->index = header_of(root->bytes)->count - 1;
    return land(map, true, item);
}

bool sorted_next(struct sorted *map, struct sorted_item *item)
{
    for (; map->depth > 0; map->depth--) {
        struct sorted_step *step = &map->path[map->depth - 1];
        if (++step->index < header_of(step->bytes)->count)
            break;
    }
    return land(map, false, item);
}

bool sorted_previous(struct sorted *map, struct sorted_item *item)
{
    while (map->depth > 0 && map->path[map->depth - 1].index-- == 0)
        map->depth--;
    return land(map, true, item);
}

bool sorted_at_or_after(struct sorted *map, leat_bytes name, struct sorted_item *item)
{
    const struct sorted_step *leaf = descend(map, name);
    if (leaf != NULL && leaf->index == header_of(leaf->bytes)->count)
        return sorted_next(map, item);
    return land(map, false, item);
}

bool sorted_before(struct sorted *map, leat_bytes name, struct sorted_item *item)
{
    descend(map, name);
    return sorted_previous(map, item);
}

/* ---- Changing -------------------------------------------------------------------------------- */

/* Replaces the draft with `page`, in which `added` (unless NULL) takes the place of the items in
 * [first, end). */
static void draft(struct sorted *map, const uint8_t *page, uint32_t first, uint32_t end,
                  const struct sorted_item *added)
{
    struct page_header header = *header_of(page);
    uint32_t old_count = header.count;
    header.count += (added != NULL) - (end - first);
    uint32_t added_bytes = added == NULL ? 0 : (uint32_t)(4 + added->name.size + added->value.size);
    uint32_t head_bytes = start_of(page, first);
    uint32_t tail_start = start_of(page, end);

    struct buffer *out = &map->draft;
    out->size = 0;
    buffer_put(out, &header, sizeof header);
    uint32_t *ends = (void *)buffer_extend(out, header.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < first; i++)
        *ends++ = ends_of(page)[i];
    if (added != NULL)
        *ends++ = head_bytes + added_bytes;
    for (uint32_t i = end; i < old_count; i++)
        *ends++ = ends_of(page)[i] - tail_start + head_bytes + added_bytes;
    buffer_put(out, items_of(page), head_bytes);
    if (added != NULL) {
        buffer_u32(out, (uint32_t)added->name.size);
        buffer_put(out, added->name.data, added->name.size);
        buffer_put(out, added->value.data, added->value.size);
    }
    buffer_put(out, items_of(page) + tail_start, start_of(page, old_count) - tail_start);
}

static void store_draft(struct sorted *map, uint64_t page)
{
    struct state_key key = key_of(map, page);
    state_put(map->table, &key, buffer_bytes(&map->draft));
}

static void store_root_of_one(struct sorted *map, struct page_header header,
                              struct sorted_item item)
{
    header.count = 0;
    draft(map, (const uint8_t *)&header, 0, 0, &item);
    store_draft(map, ROOT);
}

/* Puts a new root above the old one, which is `full`, and makes room for it in the path. */
static void grow_taller(struct sorted *map, const uint8_t *full)
{
    struct page_header above = *header_of(full);
    above.height++;
    above.last_page = change_root(map)->last_page + 1;
    uint8_t child[8];
    store_u64(child, above.last_page);
    store_root_of_one(map, above, (struct sorted_item){{0}, {child, sizeof child}});
    map->path[1] = (struct sorted_step){above.last_page, map->path[0].index, NULL};
    map->path[0].index = 0;
}

/* Stores the draft as the page at that step of the path, in two if it is too large. */
static void store_or_split(struct sorted *map, size_t level)
{
    for (;; level--) {
        uint32_t count = header_of(map->draft.data)->count;
        if (map->draft.size <= PAGE_BYTES || count < FEWEST_TO_SPLIT) {
            store_draft(map, map->path[level].page);
            return;
        }
        struct buffer full = map->draft;
        map->draft = map->carried;
        map->carried = full;
        if (level == 0) {
            grow_taller(map, full.data);
            level = 1;
        }
        /* Names often come in rising order, and then the left half is best left full. */
        bool is_leaf = header_of(full.data)->height == 0;
        uint32_t kept = is_leaf && map->path[level].index == count - 1 ? count - 1 : count / 2;
        uint8_t right[8];
        store_u64(right, ++change_root(map)->last_page);
        draft(map, full.data, kept, count, NULL);
        store_draft(map, map->path[level].page);
        draft(map, full.data, 0, kept, NULL);
        store_draft(map, load_u64(right));
        const struct sorted_step *parent = &map->path[level - 1];
        struct sorted_item link = {item_at(full.data, kept).name, {right, sizeof right}};
        draft(map, read_page(map, parent->page), parent->index + 1, parent->index + 1, &link);
    }
}

bool sorted_put(struct sorted *map, leat_bytes name, leat_bytes value)
{
    struct sorted_item item = {name, value};
    const struct sorted_step *leaf = descend(map, name);
    if (leaf == NULL) {
        store_root_of_one(map, (struct page_header){.total = 1}, item);
        return true;
    }
    bool is_new = !is_at(leaf, name);
    draft(map, leaf->bytes, leaf->index, leaf->index + !is_new, &item);
    store_or_split(map, map->depth - 1);
    if (is_new)
        change_root(map)->total++;
    map->depth = 0;
    return is_new;
}

/* A root with one child gives way to it. */
static void grow_shorter(struct sorted *map)
{
    for (const uint8_t *root = read_page(map, ROOT);
         header_of(root)->height > 0 && header_of(root)->count == 1; root = read_page(map, ROOT)) {
        uint64_t child = child_at(root, 0);
        draft(map, read_page(map, child), 0, 0, NULL);
        struct page_header *header = (void *)map->draft.data;
        header->total = header_of(root)->total;
        header->last_page = header_of(root)->last_page;
        remove_page(map, child);
        store_draft(map, ROOT);
    }
}

/* Removes the items [first, end) of the cursor's leaf. */
static void remove_items(struct sorted *map, uint32_t first, uint32_t end)
{
    uint32_t removed = end - first;
    for (size_t level = map->depth; level-- > 0;) {
        const struct sorted_step *step = &map->path[level];
        if (level + 1 < map->depth) {
            first = step->index;
            end = first + 1;
        }
        if (end - first == header_of(step->bytes)->count) {
            remove_page(map, step->page);
            continue;
        }
        draft(map, step->bytes, first, end, NULL);
        store_draft(map, step->page);
        change_root(map)->total -= removed;
        grow_shorter(map);
        break;
    }
    map->depth = 0;
}

bool sorted_remove(struct sorted *map, leat_bytes name)
{
    const struct sorted_step *leaf = descend(map, name);
    if (!is_at(leaf, name))
        return false;
    remove_items(map, leaf->index, leaf->index + 1);
    return true;
}

void sorted_remove_before(struct sorted *map, leat_bytes name)
{
    /* The name may lie in a page. Removing does not use `carried`. */
    map->carried.size = 0;
    buffer_put(&map->carried, name.data, name.size);
    name = buffer_bytes(&map->carried);
    for (struct sorted_item first;
         sorted_first(map, &first) && bytes_compare(first.name, name) < 0;) {
        const uint8_t *leaf = map->path[map->depth - 1].bytes;
        uint32_t end = 1;
        while (end < header_of(leaf)->count && bytes_compare(item_at(leaf, end).name, name) < 0)
            end++;
        remove_items(map, 0, end);
    }
}

static void remove_tree(struct sorted *map, uint64_t page)
{
    const uint8_t *bytes = read_page(map, page);
    if (bytes == NULL)
        return;
    for (uint32_t i = 0; header_of(bytes)->height > 0 && i < header_of(bytes)->count; i++)
        remove_tree(map, child_at(bytes, i));
    remove_page(map, page);
}

void sorted_clear(struct sorted *map)
{
    remove_tree(map, ROOT);
    map->depth = 0;
}
