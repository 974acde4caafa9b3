#include "client/stream/job/journal.h"

#include "client/stream/job/names.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ODD_MIXER 0x9e3779b97f4a7c15

void journal_begin_epoch(struct journal *journal)
{
    journal->events.size = 0;
    journal->split = NULL;
    journal->has_input = false;
    journal->input_bytes = journal->input_sum = journal->output_sum = 0;
}

/* The hashes do not depend on each other, so the processor works on several at once. */
static uint64_t fold(uint64_t sum, uint64_t value)
{
    return ((sum << 23 | sum >> 41) ^ value) * ODD_MIXER;
}

static uint64_t hash_of(leat_bytes bytes)
{
    return bytes.data == NULL ? 1 : XXH3_64bits(bytes.data, bytes.size);
}

static uint64_t fold_record(uint64_t sum, const leat_record *record)
{
    for (size_t i = 0; i < record->header_count; i++)
        sum = fold(fold(sum, hash_of(record->headers[i].name)), hash_of(record->headers[i].value));
    return fold(sum,
                fold(hash_of(record->key) + (uint64_t)record->time_ms, hash_of(record->value)));
}

void journal_sum_record(struct journal *journal, const char *topic, const leat_record *record)
{
    if (journal->sums)
        journal->output_sum = fold_record(journal->output_sum + hash_of(leat_str(topic)), record);
}

void journal_sum_bytes(struct journal *journal, leat_bytes output)
{
    if (journal->sums)
        journal->output_sum = fold(journal->output_sum, hash_of(output));
}

void journal_sum_parcel(struct journal *journal, uint32_t task, leat_bytes parcel)
{
    if (journal->sums)
        journal->output_sum = fold(journal->output_sum + task, hash_of(parcel));
}

static void write_event(struct journal *journal, const struct event *event)
{
    struct buffer *out = &journal->events;
    if (!journal->writes)
        return;
    if (event->split != NULL && event->split != journal->split) {
        buffer_uvarint(out, EVENT_SPLIT);
        buffer_uvarint(out, event->source->op.vertex->number);
        put_bytes(out, leat_str(event->split->input));
        put_signed(out, event->split->partition);
        journal->split = event->split;
    }
    buffer_uvarint(out, event->kind);
    put_signed(out, event->value);
}

void journal_tick(struct journal *journal, bool always)
{
    if (journal->due_ms <= journal->clock_ms && !always)
        return;
    journal->clock_ms = journal->due_ms;
    write_event(journal, &(struct event){.kind = EVENT_TICK, .value = journal->due_ms});
    (void)flow_tick(journal->flow, journal->due_ms);
}

void journal_records(struct journal *journal, struct source *source, struct split *split,
                     const leat_record *records, size_t count)
{
    journal_tick(journal, false);
    int64_t span = records[count - 1].offset + 1 - split->next_offset;
    write_event(journal, &(struct event){EVENT_RECORDS, span, source, split});
    journal->has_input = true;
    uint64_t sum = journal->input_sum;
    uint64_t bytes = 0;
    for (size_t i = 0; journal->sums && i < count; i++) {
        sum = fold_record(sum + (uint64_t)records[i].offset, &records[i]);
        bytes += records[i].key.size + records[i].value.size;
    }
    journal->input_sum = sum;
    journal->input_bytes += bytes;
    source_push(source, split, records, count);
}

void journal_parcel(struct journal *journal, leat_bytes parcel)
{
    journal_tick(journal, false);
    write_event(journal, &(struct event){.kind = EVENT_PARCEL});
    journal->has_input = true;
    journal->input_bytes += parcel.size;
    if (journal->sums)
        journal->input_sum = fold(journal->input_sum, hash_of(parcel));
    flow_receive(journal->flow, parcel);
}

void journal_play(struct journal *journal, const struct event *event)
{
    if (event->kind == EVENT_TICK) {
        journal->due_ms = event->value;
        journal_tick(journal, true);
        return;
    }
    journal_tick(journal, false);
    write_event(journal, event);
    if (event->kind == EVENT_SKIP) {
        event->split->next_offset = event->value;
        split_changed(event->source, event->split);
    } else if (event->kind == EVENT_QUIET) {
        source_note_quiet(event->source, event->split, event->value);
    } else if (event->kind == EVENT_CAUGHT_UP) {
        source_note_caught_up(event->source, event->split);
    } else {
        ASSERT(event->kind == EVENT_END);
        source_end_split(event->source, event->split);
    }
    journal->has_input |= event->kind != EVENT_QUIET;
}

static void read_split(const struct journal *journal, const leat_pipeline *pipeline,
                       struct reader *in, struct event *event)
{
    uint32_t number = take_up_to(in, (uint32_t)pipeline->vertices.count - 1, "vertex");
    leat_bytes input = take_bytes(in, "input");
    int32_t partition = (int32_t)take_signed(in, "partition");
    const struct vertex *vertex = pipeline->vertices.items[number];
    struct op *op = flow_operator(journal->flow, vertex);
    struct job_name name = {{0}};
    event->split = NULL;
    if (op == NULL || vertex->type != &topic_source_type || input.size == 0 ||
        input.size >= sizeof name.text)
        return;
    memcpy(name.text, input.data, input.size);
    event->source = CONTAINER_OF(op, struct source, op);
    event->split = source_find(event->source, name.text, partition);
}

bool journal_read(const struct journal *journal, const leat_pipeline *pipeline, struct reader *in,
                  struct event *event)
{
    while ((event->kind = (enum event_kind)take_up_to(in, EVENT_PARCEL, "kind")) == EVENT_SPLIT &&
           in->failed_field == NULL)
        read_split(journal, pipeline, in, event);
    event->value = take_signed(in, "value");
    return in->failed_field == NULL &&
           (event->split != NULL || event->kind == EVENT_TICK || event->kind == EVENT_PARCEL);
}
