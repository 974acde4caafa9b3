#include "tools/cli/produce_sender.h"

#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "common/base/error.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

enum {
    BAD_ROWS_SHOWN = 20,
    FLUSH_AFTER_SIGNAL_MS = 10000,
    PROGRESS_STEP_MS = 100,
};

static void show_notice(void *context, uint64_t line, const char *text)
{
    const struct row_source *source = context;
    /* A resumed reader looks at the start of its file again, of which all has been said. */
    if (!source->sender->plan->quiet && line >= source->done.line)
        output_note("note: %s:%" PRIu64 ": %s", source->name, line, text);
}

leat_status row_source_open(struct row_source *source, const struct sender *sender,
                            const char *path, const char *name, leat_error *err)
{
    const struct produce_plan *plan = sender->plan;
    *source = (struct row_source){sender, name, plan->reading, .done.line = 1};
    if (!plan->has_format)
        source->options.format = row_format_of(path);
    source->options.notices = (struct notices){show_notice, source};
    return row_reader_open(&source->options, &source->reader, err);
}

void row_source_close(struct row_source *source)
{
    row_reader_close(source->reader);
    source->reader = NULL;
}

void sender_on_delivery(void *context, const leat_delivery *delivery)
{
    struct sender *sender = context;
    struct receipt *receipt = delivery->token;
    if (delivery->error != NULL) {
        if (sender->failed++ == 0)
            sender->failure = *delivery->error;
        sender->in_doubt += delivery->maybe_stored;
        return;
    }
    sender->acknowledged++;
    if (receipt != NULL && !sender->has_flushed)
        receipt->outstanding--;
}

void sender_free(struct sender *sender)
{
    buffer_free(&sender->printed);
    buffer_free(&sender->key);
}

static leat_status take_key(struct sender *sender, const struct value *field, leat_record *record,
                            leat_error *err)
{
    if (field->kind == VALUE_MISSING)
        return error_set(err, LEAT_CORRUPT, "the row has no field %s, which --key names",
                         EXCERPT(leat_str(sender->plan->key_field)));
    record->key = field->spelling;
    if (field->kind == VALUE_NESTED) {
        sender->key.size = 0;
        json_compact(&sender->key, field->text);
        record->key = buffer_bytes(&sender->key);
    }
    return LEAT_OK;
}

static leat_status take_time(const struct produce_plan *plan, const struct value *field,
                             leat_record *record, leat_error *err)
{
    if (field->text.data == NULL)
        return error_set(err, LEAT_CORRUPT, "the row has no %s %s, which --time names",
                         field->kind == VALUE_MISSING ? "field" : "value for",
                         EXCERPT(leat_str(plan->time_field)));
    if (timestamp_parse(field->text, &plan->times, &record->time_ms, err) != LEAT_OK)
        return error_wrap(err, "--time %s", plan->time_field);
    if (record->time_ms < 0)
        return error_set(err, LEAT_CORRUPT, "--time %s: %s is before 1970, which no record can be",
                         plan->time_field, EXCERPT(field->spelling));
    record->flags |= LEAT_SEND_EXACT_TIME;
    return LEAT_OK;
}

static leat_status split_at_separator(const struct produce_plan *plan, leat_record *record,
                                      leat_error *err)
{
    leat_bytes line = record->value;
    leat_bytes separator = leat_str(plan->key_separator);
    const uint8_t *at = memmem(line.data, line.size, separator.data, separator.size);
    if (at == NULL)
        return error_set(err, LEAT_CORRUPT, "%s has no %s, which --key-separator names",
                         EXCERPT(line), EXCERPT(separator));
    record->key = bytes_of(line.data, (size_t)(at - line.data));
    record->value = bytes_of(at + separator.size, line.size - record->key.size - separator.size);
    if (plan->tombstones && record->value.size == 0)
        record->value.data = NULL;
    return LEAT_OK;
}

static void print_record(struct sender *sender, const leat_record *record, bool is_json)
{
    const struct produce_plan *plan = sender->plan;
    struct buffer *out = &sender->printed;
    bool has_key = plan->key_field != NULL || plan->key_separator != NULL;
    bool is_wrapped = has_key || plan->time_field != NULL;
    char time[TIMESTAMP_TEXT_BYTES];
    if (is_wrapped)
        buffer_u8(out, '{');
    if (has_key) {
        buffer_text(out, "\"key\":");
        render_json(out, record->key);
        buffer_u8(out, ',');
    }
    if (plan->time_field != NULL)
        buffer_format(out, "\"time\":\"%s\",", timestamp_format(record->time_ms, time));
    if (is_wrapped)
        buffer_text(out, "\"value\":");
    if (is_wrapped && !is_json)
        render_json(out, record->value);
    else
        buffer_put(out, record->value.data, record->value.size);
    buffer_text(out, is_wrapped ? "}\n" : "\n");
}

/* As the reader does, this gives LEAT_CORRUPT for a fault of the row alone. */
static leat_status send_row(struct sender *sender, const struct row_source *source,
                            const struct row *row, struct receipt *receipt, leat_error *err)
{
    const struct produce_plan *plan = sender->plan;
    const struct value *field = row->fields;
    leat_record record = plan->common;
    record.value = row->record;
    record.token = receipt;
    if (plan->key_field != NULL)
        LEAT_TRY(take_key(sender, field++, &record, err));
    if (plan->time_field != NULL)
        LEAT_TRY(take_time(plan, field, &record, err));
    if (plan->key_separator != NULL)
        LEAT_TRY(split_at_separator(plan, &record, err));

    if (sender->client == NULL) {
        print_record(sender, &record, source->options.format != FORMAT_LINES);
    } else {
        leat_status status = leat_send(sender->client, plan->topic, &record, err);
        if (status == LEAT_FULL)
            return LEAT_CORRUPT;
        if (status != LEAT_OK) /* A bad topic or partition is no fault of the input's. */
            return status == LEAT_STOPPED ? status : LEAT_REFUSED;
        if (receipt != NULL)
            receipt->outstanding++;
    }
    sender->sent++;
    return LEAT_OK;
}

static void skip_row(struct sender *sender, const leat_error *err)
{
    if (++sender->skipped <= BAD_ROWS_SHOWN && !sender->plan->quiet)
        output_note("skipped %s%s", err->message,
                    sender->skipped == BAD_ROWS_SHOWN ? " (further ones are only counted)" : "");
}

static leat_status send_rows(struct sender *sender, struct row_source *source,
                             struct receipt *receipt, leat_error *err)
{
    while (sender->failed == 0) {
        struct row row;
        leat_status status = row_reader_next(source->reader, &row, err);
        if (status == LEAT_AGAIN || status == LEAT_END)
            return status;
        if (status == LEAT_OK)
            status = send_row(sender, source, &row, receipt, err);
        if (status == LEAT_CORRUPT || status == LEAT_INVALID)
            (void)error_wrap(err, "%s:%" PRIu64, source->name, row.line);
        if (status == LEAT_CORRUPT && sender->plan->skip_bad) {
            skip_row(sender, err);
        } else if (status != LEAT_OK) {
            sender->stopped_at_bad_row = status == LEAT_CORRUPT;
            return status;
        }
        source->done = row.end;
    }
    return error_copy(err, &sender->failure);
}

leat_status sender_drain(struct sender *sender, struct row_source *source, struct receipt *receipt,
                         leat_error *err)
{
    leat_status status = send_rows(sender, source, receipt, err);
    if (sender->printed.size == 0)
        return status;
    leat_status written = output_write(buffer_bytes(&sender->printed), NULL, err);
    sender->printed.size = 0;
    if (written != LEAT_END)
        return written == LEAT_OK ? status : written;
    return error_set(err, LEAT_STOPPED, "standard output was closed");
}

leat_status sender_wait(struct sender *sender, int fd, int timeout_ms, leat_error *err)
{
    struct pollfd waits[] = {{fd, POLLIN, 0},
                             {sender->client == NULL ? -1 : leat_fd(sender->client), POLLIN, 0},
                             {signals_fd(), POLLIN, 0}};
    if (poll(waits, COUNT_OF(waits), timeout_ms) < 0 && errno != EINTR)
        return error_system(err, errno, "wait for input");
    if (signals_received() != 0)
        return error_set(err, LEAT_STOPPED, "interrupted");
    if (waits[1].revents != 0)
        LEAT_TRY(leat_step(sender->client, err));
    if (sender->failed > 0)
        return error_copy(err, &sender->failure);
    return waits[0].revents != 0 ? LEAT_OK : waits[1].revents != 0 ? LEAT_AGAIN : LEAT_TIMEOUT;
}

static uint64_t unreported(const struct sender *sender)
{
    return sender->sent - sender->acknowledged - sender->failed;
}

void sender_flush(struct sender *sender)
{
    if (sender->client == NULL || sender->has_flushed)
        return;
    /* The reports tell what a flush's own status would. */
    while (unreported(sender) > 0 && signals_received() == 0 &&
           leat_flush(sender->client, PROGRESS_STEP_MS, NULL) == LEAT_TIMEOUT)
        progress_update(&sender->progress, sender->progress.total, sender->acknowledged);
    if (unreported(sender) > 0 &&
        leat_flush(sender->client, FLUSH_AFTER_SIGNAL_MS, NULL) == LEAT_TIMEOUT &&
        sender->failed == 0)
        (void)error_set(&sender->failure, LEAT_TIMEOUT,
                        "interrupted, and the broker does not answer");
    sender->has_flushed = true;
}

static void describe_counts(const struct sender *sender, struct buffer *out)
{
    uint64_t done = sender->client == NULL ? sender->sent : sender->acknowledged;
    uint64_t in_doubt = sender->client == NULL ? 0 : sender->in_doubt + unreported(sender);
    buffer_format(out, "%" PRIu64 " record%s %s", done, plural(done),
                  sender->client == NULL ? "read, and none sent" : "acknowledged");
    if (sender->failed > sender->in_doubt)
        buffer_format(out, ", %" PRIu64 " not stored", sender->failed - sender->in_doubt);
    if (in_doubt > 0)
        buffer_format(out, ", %" PRIu64 " perhaps stored", in_doubt);
    if (sender->skipped > 0)
        buffer_format(out, ", %" PRIu64 " bad row%s skipped", sender->skipped,
                      plural(sender->skipped));
    if (sender->stopped_at_bad_row)
        buffer_format(out, "; --skip-bad skips such rows");
}

leat_status sender_report(struct sender *sender, leat_status status, leat_error *err)
{
    sender_flush(sender);
    progress_finish(&sender->progress);
    /* A lost record matters more than whatever else ended the reading. */
    if (sender->failure.status != LEAT_OK) {
        status = error_copy(err, &sender->failure);
        sender->stopped_at_bad_row = false;
    }
    struct buffer counts = {0};
    describe_counts(sender, &counts);
    if (status != LEAT_OK) {
        leat_error cause = *err;
        int room = (int)(sizeof cause.message - counts.size - sizeof "; ");
        (void)error_set(err, status, "%.*s; %s", room, cause.message, (const char *)counts.data);
    } else if (!sender->plan->quiet || sender->skipped > 0) {
        output_note("%s: %s", sender->plan->topic, (const char *)counts.data);
    }
    buffer_free(&counts);
    return status;
}
