#include "client/stream/connect/file_set.h"

#include "client/stream/connect/quiet.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_followed(const struct file_set *set)
{
    return set->options->follow != LEAT_FOLLOW_NOTHING;
}

void file_set_shut(struct file_set *set, struct input_file *file)
{
    size_t kept = 0;
    for (size_t i = 0; i < OPEN_FILES_MAX; i++) {
        struct input_file *other = set->open[i];
        set->open[i] = NULL;
        if (other != file && other != NULL)
            set->open[kept++] = other;
    }
    input_file_close(file);
    if (set->current == file)
        set->current = NULL;
}

void file_set_give_turn(struct file_set *set, struct input_file *file)
{
    size_t index = 0;
    while (index < OPEN_FILES_MAX - 1 && set->open[index] != file)
        index++;
    if (set->open[index] != file && set->open[index] != NULL)
        input_file_close(set->open[index]);
    memmove(set->open + 1, set->open, index * sizeof(struct input_file *));
    set->open[0] = set->current = file;
}

/* Fails the flow, or warns and returns true. */
static bool accepts(struct file_set *set, const struct input_file *file, const char *change)
{
    struct op *op = &set->source->op;
    uint64_t line = MAX(file->place.position.line, 1);
    if (set->options->accept_changes)
        LOG_WARNING(&op->vertex->pipeline->logger, "%s: %s, read up to line %" PRIu64 ", %s",
                    op->vertex->name, file->split->input, line, change);
    else
        operator_fail(op, LEAT_INVALID,
                      "%s, read up to line %" PRIu64 ", %s; put it back, or set .accept_changes",
                      file->split->input, line, change);
    return set->options->accept_changes;
}

void file_set_start_over(struct file_set *set, struct input_file *file)
{
    if (!accepts(set, file, "has been cut short, changed or replaced"))
        return;
    file_set_shut(set, file);
    struct split *split = file->split;
    if (split->ended) {
        char *path = mem_strdup(split->input);
        source_forget_split(set->source, split);
        split = source_split(set->source, path, -1);
        free(path);
    }
    *file = (struct input_file){.split = split, .inode = file->inode, .seen = file->seen, .fd = -1};
    split->feeder = file;
    input_file_save(set->source, file);
    set->has_unread = true;
}

static void compare(struct file_set *set, struct input_file *file, const struct listed_file *listed)
{
    struct file_facts facts = listed->facts;
    if (memcmp(&facts, &file->seen, sizeof facts) == 0)
        return;
    if (facts.inode != file->seen.inode)
        file_set_shut(set, file);
    file->seen = facts;
    file->inode = facts.inode;
    if (!file->split->ended) {
        file->is_drained = false; /* Reading it checks it. */
        set->has_unread = true;
    } else if (facts.size != file->fingerprint.size || !input_file_matches(file, listed->path)) {
        file_set_start_over(set, file);
    }
}

/* A new file often gets the inode of one that was just removed, and may start as that did. */
static bool looks_like(const struct input_file *file, struct file_facts facts)
{
    if (facts.inode != file->inode)
        return false;
    bool was_seen = file->seen.inode != 0;
    return !file->split->ended || (facts.size == file->fingerprint.size &&
                                   (!was_seen || facts.changed_ns == file->seen.changed_ns));
}

/* Under another name it would be read twice, perhaps by another task. */
static const char *new_name_of(const struct input_file *file, const struct file_list *listing)
{
    for (size_t i = 0; i < listing->files.count && file->fingerprint.size > 0; i++) {
        const struct listed_file *listed = &listing->files.items[i];
        if (looks_like(file, listed->facts) && input_file_matches(file, listed->path))
            return listed->path;
    }
    return NULL;
}

/* Returns whether it may be forgotten. */
static bool may_vanish(struct file_set *set, const struct input_file *file,
                       const struct file_list *listing)
{
    const char *new_name = new_name_of(file, listing);
    if (new_name != NULL) {
        char *change = mem_format("has been renamed to %s, and would be read twice", new_name);
        bool is_accepted = accepts(set, file, change);
        free(change);
        return is_accepted;
    }
    bool has_more = !file->is_drained || input_file_has_grown(file);
    if (has_more)
        return accepts(set, file, "has vanished before it was all read");
    const struct vertex *vertex = set->source->op.vertex;
    if (!file->split->ended && file->place.position.offset < file->fingerprint.size)
        LOG_WARNING(&vertex->pipeline->logger,
                    "%s: %s has vanished, and ended in bytes that were not a whole row",
                    vertex->name, file->split->input);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct input_file *const *)a)->split->input,
                  (*(struct input_file *const *)b)->split->input);
}

static void add_new_files(struct file_set *set, const struct file_list *listing)
{
    struct source *source = set->source;
    size_t count = set->files.count;
    for (size_t i = 0; i < listing->files.count; i++) {
        const char *path = listing->files.items[i].path;
        if (source_owns(source, path, -1) && source_find(source, path, -1) == NULL)
            *VECTOR_PUSH(&set->files) = input_file_new(source, source_split(source, path, -1));
    }
    if (set->files.count > (set->has_scanned ? count : 1))
        qsort(set->files.items, set->files.count, sizeof(struct input_file *), compare_names);
}

static void review_files(struct file_set *set, const struct file_list *listing)
{
    struct source *source = set->source;
    size_t kept = 0;
    for (size_t i = 0; i < set->files.count; i++) {
        struct input_file *file = set->files.items[i];
        const struct listed_file *listed = file_list_find(listing, file->split->input);
        bool is_done = file->split->ended && !is_followed(set);
        if (listed != NULL && !is_done) {
            compare(set, file, listed);
        } else if (!is_done && may_vanish(set, file, listing)) {
            file_set_shut(set, file);
            source_forget_split(source, file->split);
            input_file_free(file);
            continue;
        }
        set->files.items[kept++] = file;
    }
    set->files.count = kept;
}

/* Those that have grown wake first, so that time never moves as if all were idle. */
static void note_quiet_files(struct file_set *set)
{
    struct source *source = set->source;
    for (size_t i = 0; i < set->files.count; i++) {
        struct input_file *file = set->files.items[i];
        if (!file->is_drained && file->split->quiet_ms > 0 &&
            file->seen.size > file->fingerprint.size)
            source_note_quiet(source, file->split, 0);
    }
    for (size_t i = 0; i < set->files.count; i++) {
        struct input_file *file = set->files.items[i];
        if (file->is_drained && !file->split->ended)
            note_quiet_for(source, file->split, operator_now(&source->op) - file->drained_ms);
    }
}

void file_set_scan(struct file_set *set)
{
    struct source *source = set->source;
    const char *path = source->config->input;
    bool is_new = !source->listed;
    struct file_list listing = {0};
    leat_error cause;
    leat_status status = file_list_take(&listing, path, &cause);
    if (status == LEAT_NOT_FOUND && !is_new && set->options->accept_changes)
        status = LEAT_OK;
    if (status == LEAT_OK && listing.files.count == 0 && is_new && !is_followed(set))
        status = error_set(&cause, LEAT_NOT_FOUND, "no file is found at %s%s", path,
                           listing.passed_over > 0 ? ", other than hidden or temporary ones" : "");
    if (status == LEAT_OK) {
        if (!source->complete)
            add_new_files(set, &listing);
        review_files(set, &listing);
        note_quiet_files(set);
        if (!set->has_scanned)
            source_listed(source, !is_followed(set));
    } else {
        operator_fail_with(&source->op, &cause);
    }
    file_list_free(&listing);
    set->has_scanned = true;
}

void file_set_open(struct file_set *set, struct source *source, const leat_files *options)
{
    *set = (struct file_set){.source = source, .options = options};
    TABLE_EACH (struct split, split, &source->splits)
        *VECTOR_PUSH(&set->files) = input_file_new(source, split);
}

void file_set_close(struct file_set *set)
{
    for (size_t i = 0; i < set->files.count; i++)
        input_file_free(set->files.items[i]);
    free(set->files.items);
}
