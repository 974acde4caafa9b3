#include "common/base/process.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_LIMIT UINT64_MAX

/* Reads up to two numbers from a small file. One that is not there, such as "max", gives 0. */
static void read_numbers(const char *path, long *first, long *second)
{
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        if (fgets(line, sizeof line, file) == NULL)
            line[0] = '\0';
        (void)fclose(file);
    }
    char *end = NULL;
    *first = strtol(line, &end, 10);
    if (second != NULL)
        *second = strtol(end, NULL, 10);
}

static uint64_t cores_in(long quota_us, long period_us)
{
    return quota_us > 0 && period_us > 0 ? (uint64_t)((quota_us + period_us - 1) / period_us)
                                         : NO_LIMIT;
}

static uint64_t read_cores(const char *path)
{
    long quota_us = 0;
    long period_us = 0;
    read_numbers(path, &quota_us, &period_us);
    return cores_in(quota_us, period_us);
}

static uint64_t read_bytes(const char *path)
{
    long bytes = 0;
    read_numbers(path, &bytes, NULL);
    return bytes > 0 ? (uint64_t)bytes : NO_LIMIT;
}

/* The tightest limit in the files of that name, from this process's control group up to the root.
 */
static uint64_t tightest(const char *name, uint64_t (*read_limit)(const char *path))
{
    uint64_t least = NO_LIMIT;
    char line[1024] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL)
        return least;
    while (fgets(line, sizeof line, file) != NULL && strncmp(line, "0::", 3) != 0)
        continue;
    (void)fclose(file);
    char *end = strncmp(line, "0::", 3) == 0 ? strchr(line, '\n') : NULL;
    for (; end != NULL; end = strrchr(line, '/')) {
        *end = '\0';
        char *path = mem_format("/sys/fs/cgroup%s/%s", line + 3, name);
        uint64_t limit = read_limit(path);
        free(path);
        least = MIN(least, limit);
    }
    return least;
}

size_t process_cores(void)
{
    cpu_set_t allowed;
    uint64_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : 1;
    long quota_us = 0;
    long period_us = 0;
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota_us, NULL);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period_us, NULL);
    uint64_t first_version = cores_in(quota_us, period_us);
    uint64_t second_version = tightest("cpu.max", read_cores);
    uint64_t limit = MIN(first_version, second_version);
    return (size_t)MIN(cores, limit);
}

uint64_t process_memory_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    uint64_t machine = pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : NO_LIMIT;
    uint64_t first_version = read_bytes("/sys/fs/cgroup/memory/memory.limit_in_bytes");
    uint64_t second_version = tightest("memory.max", read_bytes);
    uint64_t limit = MIN(first_version, second_version);
    return MIN(machine, limit);
}
