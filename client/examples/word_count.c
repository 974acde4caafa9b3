/* Splits values at white space, and writes each word as a key with its running count as the value.
 * The counts are exact however often it is killed. It runs until SIGINT or SIGTERM.
 *
 *     word_count --brokers B --input TOPIC --output TOPIC --job NAME */
#include <leat/stream.h>

#include <signal.h>
#include <stdio.h>

struct flags {
    const char *brokers;
    const char *input;
    const char *output;
    const char *job;
};

static leat_pipeline *pipeline;

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static void split(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_bytes text = leat_get_bytes(row, "value");
    for (size_t start = 0, end; start < text.size; start = end + 1) {
        for (end = start; end < text.size && !is_space(text.data[end]);)
            end++;
        leat_bytes word = {text.data + start, end - start};
        if (word.size > 0)
            LEAT_EMIT(scope, leat_binary(word));
    }
}

static void count_words(const char *input, const char *output)
{
    leat_stream *lines = leat_from_topic(pipeline, input, NULL);
    leat_stream *words = leat_pure(leat_flat_map(lines, "word binary", split, NULL));
    leat_stream *counts = leat_aggregate(leat_key_by(words, "word"), "count(*) as total");
    leat_to_topic(counts, output,
                  LEAT_SINK(.format = LEAT_FORMAT_RAW, .key = "word", .value = "total"));
}

static bool parse(int argc, char **argv, struct flags *flags)
{
    for (int i = 1; i < argc; i += 2) {
        const char **flag = strcmp(argv[i], "--brokers") == 0  ? &flags->brokers
                            : strcmp(argv[i], "--input") == 0  ? &flags->input
                            : strcmp(argv[i], "--output") == 0 ? &flags->output
                            : strcmp(argv[i], "--job") == 0    ? &flags->job
                                                               : NULL;
        if (flag == NULL || i + 1 == argc)
            return false;
        *flag = argv[i + 1];
    }
    return flags->brokers && flags->input && flags->output && flags->job;
}

static void stop(int signal_number)
{
    signal(signal_number, stop);  /* Strict ISO C would forget the handler. */
    leat_pipeline_stop(pipeline); /* NOLINT(bugprone-signal-handler): it is made for this. */
}

int main(int argc, char **argv)
{
    struct flags flags = {0};
    if (!parse(argc, argv, &flags)) {
        fputs("usage: word_count --brokers B --input TOPIC --output TOPIC --job NAME\n", stderr);
        return 2;
    }
    pipeline = leat_pipeline_new(NULL);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    count_words(flags.input, flags.output);

    leat_error err;
    leat_status status =
        leat_run(pipeline, LEAT_JOB(.name = flags.job, .brokers = flags.brokers), &err);
    signal(SIGINT, SIG_IGN); /* The handler must not outlive the pipeline. */
    signal(SIGTERM, SIG_IGN);
    leat_pipeline_free(pipeline);
    if (status == LEAT_OK || status == LEAT_STOPPED)
        return 0;
    fprintf(stderr, "word_count: %s\n", err.message);
    return 1;
}
