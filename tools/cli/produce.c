/* `leat produce`: its flags, and the plan that they add up to. */
#include "tools/cli/produce_sender.h"

#include "common/base/error.h"
#include "tools/cli/session.h"
#include "tools/cli/signals.h"

#include <stdlib.h>

#define NOT_GIVEN (-1)

struct options {
    const char *key;
    const char *time;
    const char *key_separator;
    const char *state;
    const char *encoding;
    const char *time_zone;
    const char *delimiter;
    struct words headers;
    struct words nulls;
    struct words text;
    int64_t partition;
    int64_t timeout_s;
    int64_t row_bytes_max;
    int64_t header_line;
    int64_t data_line;
    struct csv_options csv; /* The fields that flags set directly. */
    int format;
    int compression;
    int acks;
    int date_order;
    int time_unit;
    int decimal_mark;
    bool tombstones;
    bool follow;
    bool from_start;
    bool skip_bad;
    bool dry_run;
    bool quiet;
    bool keep_blank_lines;
};

/* Each is in the order of the enum that it sets. */
static const char *const formats[] = {"lines", "json", "csv", "tsv", NULL};
static const char *const compressions[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};
static const char *const acks[] = {"all", "1", "0", NULL};
static const char *const date_orders[] = {"", "dmy", "mdy", NULL};
static const char *const time_units[] = {"", "s", "ms", "us", "ns", "days", NULL};
static const char *const decimal_marks[] = {"", ".", ",", NULL};

#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct options, field)

static const struct flag flags[] = {
    {OPTION("format", 0, FLAG_CHOICE, format), .choices = formats,
     .help = "What the input is (default: by the file's extension, else lines)."},
    {OPTION("key", 'k', FLAG_TEXT, key), .value_name = "FIELD",
     .help = "The column or JSON field that is the key. Dots reach into nested JSON."},
    {OPTION("time", 0, FLAG_TEXT, time), .value_name = "FIELD",
     .help = "The column or JSON field that is the record's time (default: now)."},
    {OPTION("key-separator", 'K', FLAG_TEXT, key_separator), .value_name = "TEXT",
     .help = "In lines, what stands between the key and the value; 'tab' for a tab."},
    {OPTION("tombstones", 0, FLAG_SWITCH, tombstones),
     .help = "With --key-separator, send an empty value as null, which deletes its key."},
    {OPTION("partition", 'p', FLAG_NUMBER, partition), .value_name = "P", .max = INT32_MAX,
     .help = "Send everything to this partition."},
    {OPTION("header", 'H', FLAG_LIST, headers), .value_name = "NAME=VALUE",
     .help = "A header for every record."},
    {OPTION("compression", 'z', FLAG_CHOICE, compression), .choices = compressions,
     .help = "How batches are compressed (default none)."},
    {OPTION("acks", 0, FLAG_CHOICE, acks), .choices = acks,
     .help = "Wait for all replicas (the default), for the leader, or for nothing."},
    {OPTION("timeout", 0, FLAG_NUMBER, timeout_s), .value_name = "SECONDS", .min = 1,
     .max = INT32_MAX / 1000,
     .help = "How long a record may wait for a broker (default 120; 24 days with --follow)."},
    {OPTION("follow", 'F', FLAG_SWITCH, follow),
     .help = "Keep reading as the files grow and rotate, and resume where the last run ended."},
    {OPTION("state", 0, FLAG_TEXT, state), .value_name = "DIR", .variable = "LEAT_STATE_DIR",
     .help = "Where --follow keeps its positions (default ~/.local/state/leat/follow)."},
    {OPTION("from-start", 0, FLAG_SWITCH, from_start),
     .help = "With --follow, ignore the position that is kept."},
    {OPTION("skip-bad", 0, FLAG_SWITCH, skip_bad), .help = "Skip and count bad rows."},
    {OPTION("dry-run", 0, FLAG_SWITCH, dry_run),
     .help = "Print the records instead of sending them. Needs no broker."},
    {OPTION("quiet", 'q', FLAG_SWITCH, quiet), .help = "Print no notes, progress or summary."},
    {OPTION("encoding", 0, FLAG_TEXT, encoding), .value_name = "NAME",
     .help =
         "Such as utf-8, utf-16, windows-1252 or shift_jis; 'binary' leaves lines as they are."},
    {OPTION("max-row-bytes", 0, FLAG_NUMBER, row_bytes_max), .value_name = "BYTES", .min = 1,
     .max = 1 << 28, .help = "The longest row (default 1048576)."},
    {OPTION("keep-blank-lines", 0, FLAG_SWITCH, keep_blank_lines),
     .help = "In lines, send blank ones too."},
    {OPTION("date-order", 0, FLAG_CHOICE, date_order), .choices = date_orders,
     .help = "Whether 01/02/2024 has the day or the month first."},
    {OPTION("time-zone", 0, FLAG_TEXT, time_zone), .value_name = "ZONE",
     .help = "The zone of a --time without an offset, as Europe/Paris or +05:30 (default UTC)."},
    {OPTION("time-unit", 0, FLAG_CHOICE, time_unit), .choices = time_units,
     .help = "What a numeric --time counts since 1970; days are a spreadsheet's, since 1900."},
    {OPTION("delimiter", 'd', FLAG_TEXT, delimiter), .value_name = "CHARACTER",
     .help = "CSV: what stands between cells; 'tab' for a tab."},
    {OPTION("decimal-mark", 0, FLAG_CHOICE, decimal_mark), .choices = decimal_marks,
     .help = "CSV: what stands before the decimals."},
    {OPTION("no-quotes", 0, FLAG_SWITCH, csv.no_quotes), .help = "CSV: quotes are ordinary text."},
    {OPTION("header-line", 0, FLAG_NUMBER, header_line), .value_name = "N", .min = 1,
     .help = "CSV: the line that names the columns."},
    {OPTION("data-line", 0, FLAG_NUMBER, data_line), .value_name = "N", .min = 1,
     .help = "CSV: the first line to send."},
    {OPTION("no-header", 0, FLAG_SWITCH, csv.no_header), .help = "CSV: the first row is data."},
    {OPTION("columns", 0, FLAG_TEXT, csv.columns), .value_name = "NAME,...",
     .help = "CSV: names for the columns, in place of the header's."},
    {OPTION("keep-case", 0, FLAG_SWITCH, csv.keep_case),
     .help = "CSV: do not put names such as PRICE and Price in lower case."},
    {OPTION("null", 0, FLAG_LIST, nulls), .value_name = "TEXT",
     .help = "CSV: a cell that means null, in place of NA and its like."},
    {OPTION("text", 0, FLAG_LIST, text), .value_name = "COLUMN",
     .help = "CSV: keep this column as text; '*' for all."},
    {OPTION("skip-totals", 0, FLAG_SWITCH, csv.skip_totals),
     .help = "CSV: leave out rows that begin with Total."},
    {0},
};

/* A tab is hard to type. */
static const char *spelt_out(const char *text)
{
    return text != NULL && (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0) ? "\t" : text;
}

static leat_status check_input(struct invocation *call, const struct produce_plan *plan,
                               const char *path, leat_error *err)
{
    const struct options *options = call->options;
    enum row_format format = plan->has_format ? plan->reading.format : row_format_of(path);
    bool is_piped = strcmp(path, STANDARD_INPUT) == 0;
    const char *name = is_piped ? "standard input" : path;
    if (options->follow && is_piped)
        return command_misuse(call, err,
                              "--follow needs a FILE; a pipe is sent as it fills anyway");
    if (format == FORMAT_LINES && (options->key != NULL || options->time != NULL))
        return command_misuse(call, err,
                              "%s names a field, but %s is read as plain lines; give "
                              "--format json or csv",
                              options->key != NULL ? "--key" : "--time", name);
    if (format != FORMAT_LINES && options->key_separator != NULL)
        return command_misuse(call, err, "--key-separator is for --format lines; for %s give --key",
                              name);
    bool describes_table = options->delimiter != NULL || options->csv.columns != NULL ||
                           options->csv.no_header || options->header_line > 0 ||
                           options->data_line > 0;
    if (describes_table && (format == FORMAT_LINES || format == FORMAT_JSON))
        return command_misuse(call, err,
                              "some flags are for CSV, but %s is read as %s; give --format csv",
                              name, formats[format]);
    return LEAT_OK;
}

static leat_status check_usage(struct invocation *call, const struct produce_plan *plan,
                               leat_error *err)
{
    const struct options *options = call->options;
    const char *delimiter = spelt_out(options->delimiter);
    if (delimiter != NULL && (strlen(delimiter) != 1 || strchr("\"\r\n", *delimiter) != NULL ||
                              (uint8_t)*delimiter >= 0x80))
        return command_misuse(call, err,
                              "--delimiter takes one ASCII character but a quote, or 'tab'");
    if (options->tombstones && options->key_separator == NULL)
        return command_misuse(call, err, "--tombstones needs --key-separator");
    if (options->from_start && !options->follow)
        return command_misuse(call, err, "--from-start needs --follow");
    if (options->csv.no_header && options->header_line > 0)
        return command_misuse(call, err, "--no-header contradicts --header-line; see --data-line");
    for (size_t i = 0; i < options->headers.count; i++)
        if (strchr(options->headers.items[i], '=') == NULL)
            return command_misuse(call, err, "--header takes NAME=VALUE, not '%s'",
                                  options->headers.items[i]);
    for (size_t i = 0; i < plan->path_count; i++)
        LEAT_TRY(check_input(call, plan, plan->paths[i], err));
    struct row_reader *trial;
    leat_error cause;
    struct read_options reading = plan->reading;
    reading.format = plan->has_format ? reading.format : row_format_of(plan->paths[0]);
    if (row_reader_open(&reading, &trial, &cause) != LEAT_OK)
        return command_misuse(call, err, "%s", cause.message);
    row_reader_close(trial);
    return LEAT_OK;
}

static struct read_options reading_of(const struct options *options, struct arena *arena)
{
    const char **fields = ARENA_NEW(arena, const char *, 2);
    struct read_options reading = {
        .format = options->format == NOT_GIVEN ? FORMAT_LINES : (enum row_format)options->format,
        .encoding = options->encoding,
        .row_bytes_max = (size_t)options->row_bytes_max,
        .keep_blank_lines = options->keep_blank_lines,
        .csv = options->csv,
        .fields.items = fields,
    };
    if (options->key != NULL)
        fields[reading.fields.count++] = options->key;
    if (options->time != NULL)
        fields[reading.fields.count++] = options->time;
    if (options->delimiter != NULL)
        reading.csv.delimiter = *spelt_out(options->delimiter);
    reading.csv.decimal_mark = *decimal_marks[options->decimal_mark];
    reading.csv.date_order = (enum date_order)options->date_order;
    reading.csv.header_line = (uint64_t)options->header_line;
    reading.csv.data_line = (uint64_t)options->data_line;
    reading.csv.nulls = (struct word_list){options->nulls.items, options->nulls.count};
    reading.csv.text = (struct word_list){options->text.items, options->text.count};
    return reading;
}

static leat_record common_record_of(const struct options *options, struct arena *arena)
{
    leat_header *headers = ARENA_NEW(arena, leat_header, options->headers.count);
    for (size_t i = 0; i < options->headers.count; i++) {
        const char *text = options->headers.items[i];
        size_t name_size = strcspn(text, "=");
        headers[i] = (leat_header){bytes_of(text, name_size), leat_str(text + name_size + 1)};
    }
    leat_record record = {.headers = headers, .header_count = options->headers.count};
    if (options->partition != NOT_GIVEN) {
        record.partition = (int32_t)options->partition;
        record.flags = LEAT_SEND_TO_PARTITION;
    }
    return record;
}

static struct produce_plan plan_of(const struct invocation *call, struct arena *arena)
{
    static const char *const piped[] = {STANDARD_INPUT};
    const struct options *options = call->options;
    size_t file_count = call->arguments.count - 1;
    return (struct produce_plan){
        .topic = call->arguments.items[0],
        .paths = file_count > 0 ? call->arguments.items + 1 : piped,
        .path_count = MAX(file_count, 1),
        .reading = reading_of(options, arena),
        .has_format = options->format != NOT_GIVEN,
        .key_field = options->key,
        .time_field = options->time,
        .times = {(enum date_order)options->date_order, (enum time_unit)options->time_unit, NULL},
        .key_separator = spelt_out(options->key_separator),
        .tombstones = options->tombstones,
        .skip_bad = options->skip_bad,
        .quiet = options->quiet,
        .state_folder = options->state,
        .from_start = options->from_start,
    };
}

static leat_status connect_sender(struct session *session, const struct invocation *call,
                                  struct sender *sender, leat_error *err)
{
    const struct options *options = call->options;
    leat_options *client = &session->options;
    client->linger_ms = 5;
    client->delivery_timeout_ms = options->follow ? INT32_MAX : 0;
    LEAT_TRY(session_configure(session, call, err));
    if (options->compression != NOT_GIVEN)
        client->compression = (leat_compression)options->compression;
    if (options->acks != NOT_GIVEN)
        client->acks = (leat_acks)options->acks;
    if (options->timeout_s > 0)
        client->delivery_timeout_ms = LEAT_SECONDS(options->timeout_s);
    if (options->row_bytes_max > (int64_t)ROW_BYTES_DEFAULT_MAX) {
        /* A row grows by its key, and by its names where it becomes JSON. */
        client->max_request_bytes = MAX(client->max_request_bytes, options->row_bytes_max * 2);
        client->buffer_bytes = MAX(client->max_request_bytes * 2, (int64_t)32 << 20);
    }
    client->close_timeout_ms = 1; /* By then we have waited, and have said what is in doubt. */
    client->on_delivery = sender_on_delivery;
    client->reports_in_step = true;
    client->context = sender;
    LEAT_TRY(session_connect(session, err));
    sender->client = session->client;
    session_stop_on_signal(session);
    return LEAT_OK;
}

static leat_status carry_out(const struct invocation *call, const struct produce_plan *plan,
                             leat_error *err)
{
    const struct options *options = call->options;
    if (!options->follow)
        LEAT_TRY(produce_check_inputs(plan, err));
    struct session session = {0};
    struct sender sender = {.plan = plan};
    leat_status status = LEAT_OK;
    if (options->dry_run)
        signals_catch(NULL, NULL);
    else
        status = connect_sender(&session, call, &sender, err);
    if (status == LEAT_OK) {
        status = options->follow ? produce_follow(&sender, err) : produce_inputs(&sender, err);
        status = sender_report(&sender, status, err);
    }
    session_close(&session);
    sender_free(&sender);
    return status;
}

static leat_status run(struct invocation *call, leat_error *err)
{
    const struct options *options = call->options;
    struct arena arena = {0};
    struct time_zone *zone = NULL;
    struct produce_plan plan = plan_of(call, &arena);
    leat_status status = check_usage(call, &plan, err);
    if (status == LEAT_OK && options->time_zone != NULL) {
        status = time_zone_open(options->time_zone, &zone, err);
        call->misused = status != LEAT_OK;
    }
    if (status == LEAT_OK) {
        plan.times.zone = zone;
        plan.common = common_record_of(options, &arena);
        status = carry_out(call, &plan, err);
    }
    time_zone_free(zone);
    arena_free(&arena);
    return status;
}

const struct command produce_command = {
    .name = "produce",
    .summary = "Send lines, JSON or CSV to a topic",
    .arguments = "TOPIC [FILE...]",
    .description =
        "Sends each row of the files, or of standard input, as one record. A line is sent as it "
        "is, a JSON array gives a record for each item, and a CSV row becomes a JSON object.\n"
        "Encodings, delimiters, decimal marks and the header are found out; what is ambiguous "
        "stops it with the flag to give. A bad row stops it too, once every row before has been "
        "acknowledged.",
    .examples = "echo hello | leat produce greetings\n"
                "leat produce weather weather.csv --key origin --time time_hour\n"
                "leat produce quakes quakes.jsonl --key id --time properties.time -z zstd\n"
                "leat produce sales export.csv --date-order dmy --dry-run | head\n"
                "leat produce logs /var/log/app.log --follow\n",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .flags = flags,
    .defaults = &(const struct options){.format = NOT_GIVEN,
                                        .partition = NOT_GIVEN,
                                        .compression = NOT_GIVEN,
                                        .acks = NOT_GIVEN},
    .options_size = sizeof(struct options),
    .connects = true,
    .run = run,
};
