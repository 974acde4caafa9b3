#include "tests/sim/job_model.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void model_free(struct job_model *model)
{
    free(model->events.items);
    free(model->windows.items);
    free(model->writers.items);
}

static struct window_sum *find_window(const struct job_model *model, int64_t key, int64_t start_ms)
{
    for (size_t i = model->windows.count; i-- > 0;)
        if (model->windows.items[i].key == key && model->windows.items[i].start_ms == start_ms)
            return &model->windows.items[i];
    return NULL;
}

static void add_to_window(struct job_model *model, int64_t key, int64_t size_ms,
                          const struct job_event *event, int64_t weight)
{
    int64_t start_ms = event->time_ms / size_ms * size_ms;
    struct window_sum *window = find_window(model, key, start_ms);
    if (window == NULL)
        *(window = VECTOR_PUSH(&model->windows)) = (struct window_sum){key, .start_ms = start_ms};
    window->count += weight;
    window->sum += weight * event->value;
}

static void add_to_windows(struct job_model *model, const struct job_event *event, int64_t weight)
{
    add_to_window(model, event->key, WINDOW_MS, event, weight);
    add_to_window(model, KEYS, SPAN_MS, event, weight);
}

static bool is_readable(const struct job_event *event)
{
    return event->flaw == FLAW_NONE || event->flaw == FLAW_REFUSED;
}

static void add_event(struct job_model *model, struct job_event event)
{
    int64_t *greatest_ms = &model->greatest_ms[event.partition];
    if (is_readable(&event)) {
        event.is_late = (event.time_ms / WINDOW_MS + 1) * WINDOW_MS <= *greatest_ms - DELAY_MS;
        *greatest_ms = MAX(*greatest_ms, event.time_ms);
    }
    if (is_readable(&event) && !event.is_late)
        add_to_windows(model, &event, 1);
    *VECTOR_PUSH(&model->events) = event;
}

void model_draw_event(struct job_model *model, struct rng *rng)
{
    struct job_event event = {0};
    model->now_ms += (int64_t)rng_below(rng, 20);
    event.partition = (int32_t)rng_below(rng, EVENT_PARTITIONS);
    event.key = (int64_t)rng_below(rng, KEYS);
    event.value = (int64_t)rng_below(rng, 1000);
    uint64_t disorder_ms = rng_one_in(rng, 5) ? 3 * WINDOW_MS : DELAY_MS;
    event.time_ms = model->now_ms - (int64_t)rng_below(rng, disorder_ms);
    if (rng_one_in(rng, 10))
        event.flaw = (enum flaw)(1 + rng_below(rng, FLAW_REFUSED));
    if (event.flaw == FLAW_REFUSED)
        event.value = -1 - event.value;
    add_event(model, event);
}

void model_close(struct job_model *model)
{
    model->closed_ms = (model->now_ms / SPAN_MS + 1) * SPAN_MS;
    for (int32_t key = 0; key < KEYS; key++)
        add_event(model, (struct job_event){key % EVENT_PARTITIONS, key,
                                            .time_ms = model->closed_ms + DELAY_MS});
}

void event_format(const struct job_event *event, int64_t id, struct buffer *out)
{
    buffer_format(out, "{\"id\":%" PRId64 ",\"k\":%" PRId64 ",\"v\":%" PRId64, id, event->key,
                  event->value);
    if (event->flaw != FLAW_NO_TIME)
        buffer_format(out, ",\"t\":%" PRId64, event->time_ms);
    buffer_text(out, event->flaw == FLAW_MALFORMED ? ",]" : "}");
}

static struct job_event *event_of(struct job_model *model, int64_t id)
{
    if (id >= 0 && (size_t)id < model->events.count)
        return &model->events.items[id];
    history_fail(model->history, "J1: an event that was never committed took effect");
    return NULL;
}

static bool has_deed(const struct job_event *event, int64_t id, bool is_alarm)
{
    return event->flaw == FLAW_NONE && (!is_alarm || id % ALARM_EVERY == 0);
}

static struct job_event *event_behind(struct job_model *model, const struct deed *deed)
{
    struct job_event *event = event_of(model, deed->id);
    if (event == NULL || (event->key == deed->key && has_deed(event, deed->id, deed->is_alarm)))
        return event;
    history_fail(model->history, "J1: event %" PRId64 " has a result that it should not", deed->id);
    return NULL;
}

static void count_sighting(struct job_model *model, unsigned *seen, const char *what, int64_t which)
{
    if (++*seen > 1 && model->guarantee != LEAT_AT_LEAST_ONCE)
        history_fail(model->history, "%s %" PRId64 " came twice", what, which);
}

/* `cause` is the deed of the event itself. */
static void follow(struct job_model *model, struct key_chain *chain, const struct deed *deed,
                   const struct deed *cause)
{
    const struct job_event *event = &model->events.items[deed->id];
    struct deed *last = &chain->last;
    /* The end of the input fires the timers that are left. */
    bool is_due = model->closed_ms == INT64_MAX || deed->now_ms >= cause->now_ms + ALARM_AFTER_MS;
    bool is_in_turn = deed->is_alarm ? cause->number != 0 && cause->number < deed->number && is_due
                                     : deed->id >= chain->next_ids[event->partition];
    if (!deed->is_alarm) {
        last->digest = digest_with(last->digest, event->value);
        last->switches ^= 1 << event->value % SWITCHES;
        chain->next_ids[event->partition] = deed->id + 1;
    }
    if (++last->number != deed->number || last->digest != deed->digest ||
        last->switches != deed->switches || !is_in_turn)
        history_fail(model->history,
                     "J2: result %" PRId64 " of key %" PRId64 ", for event %" PRId64
                     ", does not follow from the %" PRId64 " before it",
                     deed->number, deed->key, deed->id, last->number - 1);
}

void model_see_deed(struct job_model *model, const struct deed *deed)
{
    struct job_event *event = event_behind(model, deed);
    if (event == NULL)
        return;
    count_sighting(model, &event->deeds[deed->is_alarm],
                   deed->is_alarm ? "J1: the timer of event" : "J1: event", deed->id);
    event->read[deed->is_alarm] = *deed;
    if (model->guarantee == LEAT_EXACTLY_ONCE)
        follow(model, &model->chains[deed->key], deed, event->read);
}

static void check_window(struct job_model *model, const struct window_sum *result,
                         const struct window_sum *wanted)
{
    if (wanted == NULL || wanted->count != result->count || wanted->sum != result->sum)
        history_fail(model->history,
                     "J3: window %" PRId64 " of key %" PRId64 " has %" PRId64
                     " events, which add up to %" PRId64 ", and that is wrong",
                     result->start_ms, result->key, result->count, result->sum);
}

void model_see_window(struct job_model *model, const struct window_sum *result)
{
    struct window_sum *wanted = find_window(model, result->key, result->start_ms);
    if (wanted == NULL || !model->idles)
        check_window(model, result, wanted);
    if (wanted == NULL)
        return;
    count_sighting(model, &wanted->seen, "J3: window", result->start_ms);
    if (model->idles) {
        wanted->count -= result->count;
        wanted->sum -= result->sum;
        return;
    }
    int64_t end_ms = result->start_ms + (result->key == KEYS ? SPAN_MS : WINDOW_MS);
    for (size_t i = 0; model->closed_ms != INT64_MAX && i < EVENT_PARTITIONS; i++)
        if (model->greatest_ms[i] - DELAY_MS < end_ms)
            history_fail(model->history, "J3: window %" PRId64 " fired early", result->start_ms);
}

void model_see_late(struct job_model *model, int64_t id)
{
    struct job_event *event = event_of(model, id);
    if (event != NULL && !event->is_late && model->idles)
        add_to_windows(model, event, -1);
    else if (event != NULL && !event->is_late)
        history_fail(model->history, "J4: event %" PRId64 " is not late", id);
    if (event != NULL)
        count_sighting(model, &event->late_reports, "J4: late event", id);
}

void model_see_dead_letter(struct job_model *model, int64_t id)
{
    struct job_event *event = event_of(model, id);
    if (event != NULL && event->flaw == FLAW_NONE)
        history_fail(model->history, "J4: event %" PRId64 " is not bad", id);
    if (event != NULL)
        count_sighting(model, &event->dead_letters, "J4: bad event", id);
}

bool model_admit_epoch(struct job_model *model, const char *writer, int64_t number)
{
    size_t at = 0;
    while (at < model->writers.count && strcmp(model->writers.items[at].name, writer) != 0)
        at++;
    if (at == model->writers.count)
        *VECTOR_PUSH(&model->writers) = (struct store_writer){.number = INT64_MIN};
    struct store_writer *known = &model->writers.items[at];
    snprintf(known->name, sizeof known->name, "%s", writer);
    if (number <= known->number)
        return false;
    known->number = number;
    return true;
}

void model_see_stored(struct job_model *model, const struct deed *deed)
{
    struct job_event *event = event_behind(model, deed);
    if (event != NULL && event->stored[deed->is_alarm].number != 0)
        history_fail(model->history, "J5: %s %" PRId64 " was stored twice",
                     deed->is_alarm ? "the timer of event" : "event", deed->id);
    if (event != NULL)
        event->stored[deed->is_alarm] = *deed;
}

static bool lacks(leat_error *lack, const char *what, int64_t which)
{
    error_set(lack, LEAT_AGAIN, "%s %" PRId64, what, which);
    return false;
}

bool model_is_complete(const struct job_model *model, bool whole, leat_error *lack)
{
    bool of_topics = model->has_topics && (whole || model->guarantee != LEAT_AT_MOST_ONCE);
    for (int64_t id = 0; (size_t)id < model->events.count; id++) {
        const struct job_event *event = &model->events.items[id];
        for (int is_alarm = 0; is_alarm < 2 && has_deed(event, id, is_alarm); is_alarm++) {
            if (of_topics && event->deeds[is_alarm] == 0)
                return lacks(lack, is_alarm ? "the timer of event" : "the result of event", id);
            if (event->stored[is_alarm].number == 0)
                return lacks(lack, "a stored result of event", id);
        }
        if (of_topics && event->is_late && event->late_reports == 0)
            return lacks(lack, "late event", id);
        if (of_topics && event->flaw != FLAW_NONE && event->dead_letters == 0)
            return lacks(lack, "bad event", id);
    }
    for (size_t i = 0; of_topics && i < model->windows.count; i++) {
        const struct window_sum *window = &model->windows.items[i];
        bool is_open = model->idles ? window->count != 0 || window->sum != 0 : window->seen == 0;
        if (window->start_ms < model->closed_ms && is_open)
            return lacks(lack, "window", window->start_ms);
    }
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_i64(&((const struct deed *)a)->number, &((const struct deed *)b)->number);
}

/* Writers store their epochs apart, so the order of a key's results is in their numbers alone. */
void model_audit(struct job_model *model)
{
    VECTOR(struct deed) stored = {0};
    for (size_t id = 0; id < model->events.count; id++) {
        const struct job_event *event = &model->events.items[id];
        for (size_t is_alarm = 0; is_alarm < 2; is_alarm++) {
            const struct deed *deed = &event->stored[is_alarm];
            if (deed->number != 0)
                *VECTOR_PUSH(&stored) = *deed;
            if (event->deeds[is_alarm] > 0 && model->guarantee != LEAT_AT_LEAST_ONCE &&
                memcmp(deed, &event->read[is_alarm], sizeof *deed) != 0)
                history_fail(model->history, "J5: what was stored for event %zu was not committed",
                             id);
        }
    }
    struct key_chain chains[KEYS] = {0};
    if (stored.count > 0)
        qsort(stored.items, stored.count, sizeof *stored.items, compare_numbers);
    for (size_t i = 0; i < stored.count; i++) {
        const struct deed *deed = &stored.items[i];
        follow(model, &chains[deed->key], deed, model->events.items[deed->id].stored);
    }
    free(stored.items);
}
