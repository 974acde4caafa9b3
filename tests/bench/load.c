#include "tests/bench/load.h"

#include <stdio.h>

static const struct {
    const char *name;
    void (*run)(char **arguments);
    const char *arguments;
} modes[] = {
    {"create", run_create, "topic= setting=[NAME] value= [partitions=1] [awaited=PARTITIONS]"},
    {"delete", run_delete, "topic="},
    {"count", run_count, ""},
    {"controller", run_controller, ""},
    {"probe", run_probe, "topic="},
    {"produce", run_produce,
     "topic= receipts=FILE codec= (requests= | ms=) [partitions=1] [connections=1]\n"
     "    [batch_records=1] [key_bytes=0] [value_bytes=100] [until_killed=0]"},
    {"read", run_read, "topic= receipts=FILE [bytes_per_s=0]"},
    {"tail", run_tail,
     "topic= records= [records_per_s=10000] [producers=1] [batch_records=1] [consumers=1]\n"
     "    [commit=0]"},
};

int main(int count, char **arguments)
{
    for (size_t i = 0; i < COUNT_OF(modes) && count > 1; i++) {
        if (strcmp(arguments[1], modes[i].name) == 0) {
            modes[i].run(arguments);
            return 0;
        }
    }
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        fprintf(stderr, "bench-load %s broker= [replicas=1] %s\n", modes[i].name,
                modes[i].arguments);
    return 2;
}
