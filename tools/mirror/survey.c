/* Which topics there are to copy, whether the target may take each, and making it ready to.
 * A survey judges afresh each time, so a fault ends when its cause does. */
#include "tools/mirror/state.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdio.h>
#include <stdlib.h>

static int compare_name(const void *name, const void *topic)
{
    return strcmp(name, (*(leat_topic *const *)topic)->name);
}

static const leat_topic *topics_find(const leat_topics *topics, const char *name)
{
    leat_topic *const *found = (leat_topic *const *)bsearch(
        name, (const void *)topics->items, topics->count, sizeof(leat_topic *), compare_name);
    return found == NULL ? NULL : *found;
}

static struct uuid id_of(const leat_topic *topic)
{
    struct uuid id;
    return topic != NULL && uuid_parse(leat_str(topic->id), &id) ? id : (struct uuid){{0}};
}

static bool is_wanted(const struct copier *copier, const leat_topic *topic)
{
    if (topic->internal || strncmp(topic->name, ATLAS_PREFIX, strlen(ATLAS_PREFIX)) == 0)
        return false;
    leat_bytes rest = leat_str(copier->options.topics);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (topic_matches(item, leat_str(topic->name)))
            return true;
    return copier->options.topics == NULL;
}

bool copier_names(const struct copier *copier, const char *topic)
{
    leat_bytes rest = leat_str(copier->options.topics);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (bytes_is(item, topic))
            return true;
    return false;
}

static void copy_clear(struct copy *copy)
{
    for (size_t i = 0; i < copy->strands.count; i++) {
        free(copy->strands.items[i]->shifts.items);
        free(copy->strands.items[i]);
    }
    free((void *)copy->strands.items);
    *copy = (struct copy){.name = copy->name, .strikes = copy->strikes};
}

void copy_free(struct copy *copy)
{
    copy_clear(copy);
    free(copy->name);
    free(copy);
}

static void set_leaders(struct copy *copy, enum side side, const leat_topic *topic)
{
    bool same = topic != NULL && uuid_equal(id_of(topic), copy->ids[side]);
    for (size_t i = 0; i < copy->strands.count; i++)
        copy->strands.items[i]->at[side] =
            (struct site){copy->name, copy->ids[side],
                          same && i < topic->partition_count ? topic->partitions[i]->leader : -1};
}

/* Starts over if either is not the topic that it was. */
static void identify(struct copy *copy, const leat_topic *source, const leat_topic *target)
{
    if (!uuid_equal(id_of(source), copy->ids[SOURCE]) ||
        !uuid_equal(id_of(target), copy->ids[TARGET]))
        copy_clear(copy);
    copy->ids[SOURCE] = id_of(source);
    copy->ids[TARGET] = id_of(target);
    while (copy->strands.count < source->partition_count) {
        struct strand *strand = NEW(struct strand);
        *strand = (struct strand){
            .copy = copy, .index = (int32_t)copy->strands.count, .source_end = -1, .epoch = -1};
        *VECTOR_PUSH(&copy->strands) = strand;
        if (copy->atlas.position > 0)
            atlas_forget(copy);
    }
    set_leaders(copy, SOURCE, source);
    set_leaders(copy, TARGET, target);
}

static struct claim our_claim(const struct copier *copier, const struct copy *copy)
{
    struct claim claim = {0};
    (void)snprintf(claim.source, sizeof claim.source, "%.100s/%s", copier->source_id,
                   uuid_format(copy->ids[SOURCE]).text);
    return claim;
}

static leat_status is_unused(struct copier *copier, const char *topic, bool *unused,
                             leat_error *err)
{
    leat_offsets *ends;
    LEAT_TRY(
        leat_find_offsets(copier->clients[TARGET], topic, leat_at(LEAT_LATEST, 0), &ends, err));
    *unused = true;
    for (size_t i = 0; i < ends->count; i++)
        *unused &= ends->items[i].offset == 0;
    leat_free(ends);
    return LEAT_OK;
}

bool claim_is_of_source(const struct copier *copier, const struct claim *claim)
{
    size_t size = strlen(copier->source_id);
    return strncmp(claim->source, copier->source_id, size) == 0 && claim->source[size] == '/';
}

static void judge_claim(const struct copier *copier, struct copy *copy, bool unused)
{
    const char *theirs = copy->claim.source;
    if (strcmp(theirs, our_claim(copier, copy).source) == 0 || (theirs[0] == '\0' && unused))
        return;
    if (theirs[0] == '\0' || copy->claim.promoted)
        error_set(&copy->fault, LEAT_EXISTS,
                  "topic '%s' at the target holds other data; delete it there, or name only the "
                  "other topics",
                  copy->name);
    else if (claim_is_of_source(copier, &copy->claim))
        error_set(&copy->fault, LEAT_EXISTS,
                  "topic '%s' was deleted and created again at the source; " START_OVER, copy->name,
                  copy->name);
    else
        error_set(&copy->fault, LEAT_EXISTS,
                  "topic '%s' at the target is a mirror of another cluster's (%s)", copy->name,
                  theirs);
}

/* Sets or clears the copy's fault, and changes nothing in the cluster. */
static leat_status inspect(struct copier *copier, struct copy *copy, const leat_topic *source,
                           const leat_topic *target, leat_error *err)
{
    if (source != NULL)
        identify(copy, source, target);
    if (copy->broken)
        return LEAT_OK;
    copy->fault.status = LEAT_OK;
    if (target != NULL && !uuid_is_zero(copy->ids[TARGET]))
        LEAT_TRY(copier->target->read_claim(copier, copy, err));
    if (source == NULL && !copy->claim.promoted)
        error_set(&copy->fault, LEAT_NOT_FOUND,
                  "topic '%s' is not at the source; if it was deleted there, delete its copy too, "
                  "or keep that with " BY_FORCE,
                  copy->name, copy->name);
    if (source == NULL || target == NULL)
        return LEAT_OK;
    if (uuid_is_zero(copy->ids[TARGET]))
        return error_set(err, LEAT_UNSUPPORTED, "the target has no topic ids; it needs Kafka 2.8");
    bool unused = false;
    if (copy->claim.source[0] == '\0')
        LEAT_TRY(is_unused(copier, copy->name, &unused, err));
    /* Another copier may have just begun. */
    if (copy->claim.source[0] == '\0' && !unused)
        LEAT_TRY(copier->target->read_claim(copier, copy, err));
    judge_claim(copier, copy, unused);
    if (copy->fault.status == LEAT_OK && !copy->claim.promoted &&
        target->partition_count > source->partition_count)
        error_set(&copy->fault, LEAT_EXISTS,
                  "topic '%s' has %zu partitions at the target, and only %zu at the source; delete "
                  "it at the target",
                  copy->name, target->partition_count, source->partition_count);
    return LEAT_OK;
}

/* Sets `*changed` if the target's topics are no longer as listed. */
static leat_status prepare(struct copier *copier, struct copy *copy, const leat_topic *target,
                           bool *changed, leat_error *err)
{
    struct claim claim = our_claim(copier, copy);
    int32_t partitions = (int32_t)copy->strands.count;
    if (target == NULL) {
        *changed = true;
        leat_status status = copier->target->create(copier, copy, claim.source, partitions, err);
        return status == LEAT_EXISTS ? LEAT_OK : status;
    }
    if (copy->claim.source[0] == '\0')
        LEAT_TRY(copier->target->write_claim(copier, copy, &claim, err));
    LEAT_TRY(copy_settings(copier, copy, false, err));
    if (target->partition_count < copy->strands.count) {
        *changed = true;
        leat_status status =
            leat_add_partitions(copier->clients[TARGET], copy->name, partitions, err);
        /* Another copier may have added them. */
        return status == LEAT_OK || err->kafka_code == KAFKA_INVALID_PARTITIONS ? LEAT_OK : status;
    }
    copy->active = true;
    return LEAT_OK;
}

static void enlist(struct copier *copier, leat_bytes name)
{
    if (table_get(&copier->copies, name) != NULL)
        return;
    struct copy *copy = NEW(struct copy);
    copy->name = mem_format("%.*s", BYTES_ARG(name));
    table_put(&copier->copies, leat_str(copy->name), copy);
}

static leat_status enlist_all(struct copier *copier, const leat_topics *sources, leat_error *err)
{
    leat_bytes rest = leat_str(copier->options.topics);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (!topic_is_pattern(item))
            enlist(copier, item);
    for (size_t i = 0; i < sources->count; i++) {
        leat_bytes name = leat_str(sources->items[i]->name);
        if (is_wanted(copier, sources->items[i]))
            enlist(copier, name);
        else if (table_get(&copier->copies, name) != NULL)
            return error_set(err, LEAT_INVALID, "topic '%s' is internal, and cannot be copied",
                             sources->items[i]->name);
    }
    return LEAT_OK;
}

/* An error that will not pass is that one topic's fault. */
static leat_status blame(struct copy *copy, leat_status status, const leat_error *err)
{
    if (status == LEAT_OK || status == LEAT_STOPPED || err->retriable)
        return status;
    copy->fault = *err;
    return LEAT_OK;
}

static leat_status survey(struct copier *copier, leat_topics *const *lists, bool strict,
                          bool *changed, leat_error *err)
{
    LEAT_TRY(enlist_all(copier, lists[SOURCE], err));
    TABLE_EACH (struct copy, copy, &copier->copies) {
        const leat_topic *source = topics_find(lists[SOURCE], copy->name);
        const leat_topic *target = topics_find(lists[TARGET], copy->name);
        if (source == NULL && target == NULL && !copier_names(copier, copy->name)) {
            copy_free(table_remove(&copier->copies, leat_str(copy->name)));
            continue;
        }
        LEAT_TRY(blame(copy, inspect(copier, copy, source, target, err), err));
        copy->active &= copy->fault.status == LEAT_OK && !copy->claim.promoted;
        if (strict && copy->fault.status != LEAT_OK)
            return error_copy(err, &copy->fault);
    }
    TABLE_EACH (struct copy, copy, &copier->copies) {
        const leat_topic *target = topics_find(lists[TARGET], copy->name);
        if (copy->fault.status == LEAT_OK && !copy->claim.promoted)
            LEAT_TRY(blame(copy, prepare(copier, copy, target, changed, err), err));
        if (strict && copy->fault.status != LEAT_OK)
            return error_copy(err, &copy->fault);
        copy->strikes = copy->fault.status == LEAT_OK ? 0 : copy->strikes + 1;
    }
    return LEAT_OK;
}

/* NULL on failure. */
static leat_topics *list_topics(struct copier *copier, enum side side, leat_error *err)
{
    leat_topics *list = NULL;
    if (client_is_stopped(copier->clients[side]))
        client_stopped_error(err);
    else if (leat_describe_topics(copier->clients[side], NULL, &list, err) != LEAT_OK)
        error_wrap(err, "the %s", side == SOURCE ? "source" : "target");
    return list;
}

leat_status copier_survey(struct copier *copier, bool strict, leat_error *err)
{
    /* To create a topic, to see it and add partitions, and to see those. */
    for (int pass = 0; pass < 3; pass++) {
        leat_topics *lists[2] = {NULL, NULL};
        bool changed = false;
        if ((lists[TARGET] = list_topics(copier, TARGET, err)) == NULL)
            return err->status;
        lists[SOURCE] = list_topics(copier, SOURCE, err);
        leat_status status =
            lists[SOURCE] == NULL ? err->status : survey(copier, lists, strict, &changed, err);
        leat_free(lists[SOURCE]);
        leat_free(lists[TARGET]);
        if (status != LEAT_OK || !changed)
            return status;
    }
    error_set(err, LEAT_TIMEOUT, "the target does not yet list the topics that were created there");
    err->retriable = true;
    return LEAT_TIMEOUT;
}

leat_status copier_find_leaders(struct copier *copier, leat_error *err)
{
    for (enum side side = SOURCE; side <= TARGET; side++) {
        leat_topics *list = list_topics(copier, side, err);
        if (list == NULL)
            return err->status;
        TABLE_EACH (struct copy, copy, &copier->copies)
            set_leaders(copy, side, topics_find(list, copy->name));
        leat_free(list);
    }
    return LEAT_OK;
}
