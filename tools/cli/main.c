/* The `leat` program: the list of its commands. */
#include "tools/cli/command.h"
#include "tools/cli/output.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static leat_status print_version(struct invocation *call, leat_error *err)
{
    (void)call;
    return output_format(err, "leat %s\n", PACKAGE_VERSION);
}

static const struct command version_command = {
    .name = "version",
    .summary = "Print the version (also --version)",
    .examples = "leat --version\n",
    .run = print_version,
};

/* In the order that help shows them. */
static const struct command *const commands[] = {
    &serve_command,
    &topic_command,
    &produce_command,
    &consume_command,
    &group_command,
    &transaction_command,
    &job_command,
    &cluster_command,
    &mirror_command,
    &bench_command,
    &log_command,
    &version_command,
    NULL,
};

static const struct command program = {
    .name = "leat",
    .description = "Leat is a log broker that speaks the Kafka protocol. Its client commands work "
                   "with any Kafka broker.",
    .examples = "leat serve &\n"
                "leat topic create orders -p 4\n"
                "leat produce orders orders.csv --key customer\n"
                "leat consume orders --group billing\n"
                "leat group describe billing\n",
    .subcommands = commands,
};

/* A closed standard stream would hand its number to the next socket or data file, and our output
 * with it. Each is held by a descriptor on which its use fails. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int count, char **words)
{
    reserve_standard_streams();
    /* Each write reports its own failure. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    if (count > 1 && strcmp(words[1], "--version") == 0)
        words[1] = (char *)version_command.name;
    return command_main(&program, words + (count > 0));
}
