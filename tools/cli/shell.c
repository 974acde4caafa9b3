#include "tools/cli/shell.h"

#include "common/base/arena.h"
#include "common/base/error.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char **make_environment(const struct shell_job *job, struct arena *arena)
{
    size_t inherited = 0;
    while (environ[inherited] != NULL)
        inherited++;
    char **result = ARENA_NEW(arena, char *, inherited + job->variable_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < inherited; i++)
        if (strncmp(environ[i], job->prefix, strlen(job->prefix)) != 0)
            result[count++] = environ[i];
    for (size_t i = 0; i < job->variable_count; i++) {
        leat_bytes value = job->variables[i].value;
        if (value.data == NULL || value.size > SHELL_MAX_VARIABLE_BYTES ||
            memchr(value.data, '\0', value.size) != NULL)
            continue;
        leat_bytes entry =
            arena_format(arena, "%s%s=%.*s", job->prefix, job->variables[i].name, BYTES_ARG(value));
        result[count++] = (char *)entry.data;
    }
    return result;
}

/* A file in memory rather than a pipe: the command may read all, some or none of it, and neither
 * side ever waits for the other. */
static leat_status make_input(leat_bytes input, int *fd, leat_error *err)
{
    *fd = memfd_create("record", MFD_CLOEXEC);
    if (*fd < 0)
        return error_system(err, errno, "make the command's input");
    for (size_t done = 0; done < input.size;) {
        ssize_t count = pwrite(*fd, input.data + done, input.size - done, (off_t)done);
        if (count < 0 && errno != EINTR)
            return error_system(err, errno, "write the command's input");
        done += (size_t)MAX(count, 0);
    }
    return LEAT_OK;
}

static leat_status spawn(const struct shell_job *job, int input, pid_t *child, leat_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

    /* What this program ignores, the command would ignore too. */
    sigset_t ignored;
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    struct arena arena = {0};
    char *const words[] = {"sh", "-c", (char *)job->command, NULL};
    int failure =
        posix_spawn(child, "/bin/sh", &actions, &attributes, words, make_environment(job, &arena));
    arena_free(&arena);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure == 0 ? LEAT_OK : error_system(err, failure, "start /bin/sh");
}

static leat_status wait_for(pid_t child, leat_error *err)
{
    int outcome;
    while (waitpid(child, &outcome, 0) < 0)
        if (errno != EINTR)
            return error_system(err, errno, "wait for the command");
    if (WIFSIGNALED(outcome))
        return error_set(err, LEAT_IO, "the command was killed by signal %d", WTERMSIG(outcome));
    if (WEXITSTATUS(outcome) != 0)
        return error_set(err, LEAT_IO, "the command exited with status %d", WEXITSTATUS(outcome));
    return LEAT_OK;
}

leat_status shell_run(const struct shell_job *job, leat_error *err)
{
    /* If our parent left SIGCHLD ignored, the command's status would be thrown away. */
    (void)signal(SIGCHLD, SIG_DFL);
    int input;
    pid_t child = 0;
    leat_status status = make_input(job->input, &input, err);
    if (status == LEAT_OK)
        status = spawn(job, input, &child, err);
    if (input >= 0)
        close(input);
    return status == LEAT_OK ? wait_for(child, err) : status;
}
