#include "tests/unit/stream/pattern/naive.h"

#include "common/base/arena.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* What remains to be matched. */
struct rest {
    const struct shape *shape;
    int done;         /* Parts or repetitions. */
    const int *order; /* Of the parts, once that is chosen. */
    const struct rest *then;
};

/* A step that may come next, or with no letter the end of the pattern. */
struct option {
    char letter;
    const struct naive_gap *gap;
    const struct rest *then;
};
typedef VECTOR(struct option) option_list;

struct path {
    int rows[STORY_MAX];
    char letters[STORY_MAX];
    int count;
};

struct attempt {
    const struct naive_search *search;
    const struct story *story;
    struct arena arena;
    VECTOR(struct path) matches; /* In order of preference. */
    /* The path that failed last, and when: twice the time, plus 1 if that ran out. */
    struct path last_failure;
    long failed_at;
    long paths;
};

static const struct rest *rest_of(struct attempt *attempt, struct rest rest)
{
    struct rest *copy = ARENA_NEW(&attempt->arena, struct rest, 1);
    *copy = rest;
    return copy;
}

static void list_options(struct attempt *attempt, const struct rest *rest,
                         const struct naive_gap *gap, option_list *options);

static void enter_part(struct attempt *attempt, const struct rest *rest, const struct shape *part,
                       const struct naive_gap *gap, option_list *options)
{
    struct rest after = *rest;
    after.done++;
    list_options(attempt, &(struct rest){.shape = part, .then = rest_of(attempt, after)},
                 rest->done > 0 ? &rest->shape->gap : gap, options);
}

static void list_options(struct attempt *attempt, const struct rest *rest,
                         const struct naive_gap *gap, option_list *options)
{
    static const int orders[][PARTS_MAX] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                            {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    const struct shape *shape = rest == NULL ? NULL : rest->shape;
    if (shape == NULL) {
        *VECTOR_PUSH(options) = (struct option){0};
    } else if (shape->kind == STEP) {
        *VECTOR_PUSH(options) = (struct option){shape->letter, gap, rest->then};
    } else if (shape->kind == ANY_OF) {
        for (int i = 0; i < shape->count; i++)
            list_options(attempt, &(struct rest){.shape = shape->parts[i], .then = rest->then}, gap,
                         options);
    } else if (shape->kind == REPEAT) {
        bool may_stop = rest->done >= shape->min;
        if (may_stop && shape->reluctant)
            list_options(attempt, rest->then, gap, options);
        if (shape->max == 0 || rest->done < shape->max)
            enter_part(attempt, rest, shape->parts[0], gap, options);
        if (may_stop && !shape->reluctant)
            list_options(attempt, rest->then, gap, options);
    } else if (rest->order == NULL) {
        for (size_t i = 0; i < (shape->kind == THEN ? 1 : COUNT_OF(orders)); i++)
            if (shape->count == 3 || orders[i][2] == 2)
                list_options(attempt, &(struct rest){shape, 0, orders[i], rest->then}, gap,
                             options);
    } else if (rest->done < shape->count) {
        enter_part(attempt, rest, shape->parts[rest->order[rest->done]], gap, options);
    } else {
        list_options(attempt, rest->then, gap, options);
    }
}

static int time_of(const struct attempt *attempt, int row)
{
    return attempt->story->rows[row].time_ms;
}

static bool meets(const struct attempt *attempt, const struct path *path, char letter, int row)
{
    if (letter == PARITY_STEP)
        return path->count == 0 ||
               (time_of(attempt, row) - time_of(attempt, path->rows[0])) % 2 == 0;
    return letter != '\0' && strchr(attempt->story->rows[row].letters, letter) != NULL;
}

static void note_failure(struct attempt *attempt, const struct path *path, long at)
{
    if (at > attempt->failed_at) {
        attempt->failed_at = at;
        attempt->last_failure = *path;
    }
}

static void complete(struct attempt *attempt, const struct path *path)
{
    int last = path->rows[path->count - 1];
    for (int row = last + 1; row < attempt->story->count; row++) {
        if (time_of(attempt, row) <= time_of(attempt, last) + attempt->search->absent_ms &&
            meets(attempt, path, attempt->search->absent, row)) {
            note_failure(attempt, path, 2L * time_of(attempt, row));
            return;
        }
    }
    *VECTOR_PUSH(&attempt->matches) = *path;
}

/* INT_MIN if no option is left, and INT_MAX if time sets no limit. */
static int deadline_ms(const struct attempt *attempt, const struct path *path,
                       const option_list *options)
{
    int latest_ms = INT_MIN;
    int last_ms = time_of(attempt, path->rows[path->count - 1]);
    for (const struct option *option = options->items; option < options->items + options->count;
         option++)
        if (option->letter != '\0')
            latest_ms =
                MAX(latest_ms, option->gap->max_ms == 0 ? INT_MAX : last_ms + option->gap->max_ms);
    int within_ms = attempt->search->within_ms;
    return within_ms == 0 ? latest_ms : MIN(latest_ms, time_of(attempt, path->rows[0]) + within_ms);
}

static void take(struct attempt *attempt, struct path path, const struct option *option, int row);

/* An option that can no longer be taken loses its letter. */
static void go_on(struct attempt *attempt, const struct path *path, option_list *options)
{
    int last = path->rows[path->count - 1];
    struct option *end = options->items + options->count;
    int until_ms = deadline_ms(attempt, path, options);
    for (int row = last + 1; row < attempt->story->count && time_of(attempt, row) <= until_ms;
         row++) {
        int apart_ms = time_of(attempt, row) - time_of(attempt, last);
        bool taken = false;
        for (const struct option *option = options->items; option < end; option++) {
            if (meets(attempt, path, option->letter, row) && apart_ms >= option->gap->min_ms &&
                (option->gap->max_ms == 0 || apart_ms <= option->gap->max_ms)) {
                take(attempt, *path, option, row);
                taken = true;
            }
        }
        for (struct option *option = options->items; option < end; option++)
            if (option->letter != '\0' && (option->gap->contiguity == LEAT_STRICT ||
                                           (option->gap->contiguity == LEAT_RELAXED && taken) ||
                                           meets(attempt, path, option->gap->absent, row)))
                option->letter = '\0';
        until_ms = deadline_ms(attempt, path, options);
        if (until_ms < time_of(attempt, row)) {
            note_failure(attempt, path, 2L * time_of(attempt, row));
            return;
        }
    }
    if (until_ms != INT_MIN)
        note_failure(attempt, path, 2L * until_ms + (until_ms != INT_MAX));
}

static void take(struct attempt *attempt, struct path path, const struct option *option, int row)
{
    if (++attempt->paths > PATHS_MAX)
        return;
    path.rows[path.count] = row;
    path.letters[path.count++] = option->letter;
    option_list options = {0};
    list_options(attempt, option->then, NULL, &options);
    size_t end = 0;
    while (end < options.count && options.items[end].letter != '\0')
        end++;
    bool completes = end < options.count;
    if (attempt->search->absent == '\0' && attempt->search->skip != LEAT_SKIP_NOTHING)
        options.count = end;
    if (completes && end == 0)
        complete(attempt, &path);
    go_on(attempt, &path, &options);
    if (completes && end > 0)
        complete(attempt, &path);
    free(options.items);
}

static void add(const struct attempt *attempt, const struct path *path, const char *outcome,
                struct bag *found)
{
    char text[STORY_MAX * 16] = "";
    for (int i = 0; i < path->count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%c%d ", path->letters[i],
                 time_of(attempt, path->rows[i]));
    bag_add(found, 1, "[%s%s]", text, outcome);
}

static int next_start(const struct naive_search *search, const struct path *match)
{
    int next = search->skip == LEAT_SKIP_PAST_LAST ? match->rows[match->count - 1] + 1 : 0;
    for (int i = 0; i < match->count; i++) {
        if (match->letters[i] == search->skip_step) {
            next = match->rows[i];
            if (search->skip == LEAT_SKIP_TO_FIRST)
                break;
        }
    }
    return MAX(next, match->rows[0] + 1);
}

bool naive_find(const struct naive_search *search, const struct story *story, struct bag *found)
{
    struct attempt attempt = {.search = search, .story = story};
    option_list first = {0};
    list_options(&attempt, &(struct rest){.shape = search->shape}, NULL, &first);
    for (int start = 0; start < story->count;) {
        attempt.matches.count = 0;
        attempt.failed_at = 0;
        for (size_t i = 0; i < first.count; i++)
            if (meets(&attempt, &(struct path){0}, first.items[i].letter, start))
                take(&attempt, (struct path){0}, &first.items[i], start);
        const struct path *matches = attempt.matches.items;
        for (size_t i = 0;
             i < attempt.matches.count && (i == 0 || search->skip == LEAT_SKIP_NOTHING); i++) {
            size_t same = 0;
            while (memcmp(&matches[same], &matches[i], sizeof *matches) != 0)
                same++;
            if (same == i)
                add(&attempt, &matches[i], "", found);
        }
        if (attempt.matches.count == 0 && attempt.failed_at % 2 == 1)
            add(&attempt, &attempt.last_failure, "timeout ", found);
        start = attempt.matches.count == 0 ? start + 1 : next_start(search, matches);
    }
    free(first.items);
    free(attempt.matches.items);
    arena_free(&attempt.arena);
    return attempt.paths <= PATHS_MAX;
}
