#include "tools/cli/serve_machine.h"

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/thread.h"
#include "common/net/event_loop.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define READ_THREADS 8
#define MAX_DESCRIPTORS (1 << 20)
/* For the journal, checkpoints, HTTP, and the files that workers hold beyond the cache's bound. */
#define SPARE_DESCRIPTORS 96
#define DESCRIPTORS_PER_LOOP 4

static size_t count_loops(const struct settings *settings)
{
    if (settings->loop_count > 0)
        return MIN((size_t)settings->loop_count, MAX_LOOPS);
    size_t cores = process_cores();
    return MIN(cores, MAX_LOOPS);
}

/* Clients must never be able to take the descriptors that a checkpoint needs. */
static leat_status share_descriptors(struct settings *settings, size_t loop_count, leat_error *err)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {MAX(MIN(limit.rlim_max, MAX_DESCRIPTORS), limit.rlim_cur),
                            limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    int32_t needed = SPARE_DESCRIPTORS + DESCRIPTORS_PER_LOOP * (int32_t)loop_count;
    int32_t usable = (int32_t)MIN(limit.rlim_cur, MAX_DESCRIPTORS) - needed;
    if (settings->max_open_files == 0)
        settings->max_open_files = MAX(usable / 2, 1);
    if (settings->max_open_files >= usable)
        return error_set(err, LEAT_INVALID,
                         "the limit of %d open files leaves none for clients: raise it (ulimit -n) "
                         "above %d, or lower log.max.open.files",
                         usable + needed, needed + settings->max_open_files);
    settings->max_connections = MIN(settings->max_connections, usable - settings->max_open_files);
    return LEAT_OK;
}

/* Fetches and large frames take and return megabytes at a time. Left to itself, glibc would map
 * and unmap each, and the page faults would cost more than the copy. */
static void tune_allocator(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 16 << 20); /* NOLINT(concurrency-mt-unsafe): no threads yet */
    mallopt(M_TRIM_THRESHOLD, 32 << 20); /* NOLINT(concurrency-mt-unsafe) */
#endif
}

leat_status machine_open(struct machine *machine, struct settings *settings, leat_error *err)
{
    tune_allocator();
    size_t loop_count = count_loops(settings);
    LEAT_TRY(share_descriptors(settings, loop_count, err));
    if (posix_fs_open(settings->data_dir, true, &machine->fs, err) != LEAT_OK)
        return error_wrap(err, "cannot use the data folder (--data chooses another)");
    machine->disk_workers = thread_pool_new("leat-disk", BROKER_DISK_THREADS);
    machine->read_workers = thread_pool_new("leat-read", READ_THREADS);
    for (; machine->loop_count < loop_count; machine->loop_count++)
        LEAT_TRY(event_loop_new(&machine->loops[machine->loop_count], err));
    return LEAT_OK;
}

static void *run_loop(void *loop)
{
    event_loop_run(loop);
    return NULL;
}

leat_status machine_start(struct machine *machine, leat_error *err)
{
    for (size_t i = 1; i < machine->loop_count; i++) {
        LEAT_TRY(thread_start(&machine->threads[i], "leat-loop", run_loop, machine->loops[i], err));
        machine->thread_count++;
    }
    return LEAT_OK;
}

void machine_stop(struct machine *machine)
{
    for (; machine->thread_count > 0; machine->thread_count--) {
        event_loop_stop(machine->loops[machine->thread_count]);
        pthread_join(machine->threads[machine->thread_count], NULL);
    }
}

void machine_drain(struct machine *machine)
{
    for (size_t i = 0; i < machine->loop_count; i++) {
        event_loop_stop(machine->loops[i]);
        event_loop_run(machine->loops[i]);
    }
}

void machine_close(struct machine *machine)
{
    for (size_t i = 0; i < machine->loop_count; i++)
        event_loop_free(machine->loops[i]);
    if (machine->disk_workers != NULL) {
        thread_pool_free(machine->disk_workers);
        thread_pool_free(machine->read_workers);
    }
    if (machine->fs != NULL)
        posix_fs_close(machine->fs);
}
