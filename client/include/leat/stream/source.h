/* Where rows come from. Include <leat/stream.h>. */
#ifndef LEAT_STREAM_SOURCE_H
#define LEAT_STREAM_SOURCE_H

#include <leat/leat.h>
#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum leat_format {
    LEAT_FORMAT_DEFAULT = 0, /* By a file's extension, and otherwise JSON. */
    LEAT_FORMAT_JSON = 1,
    LEAT_FORMAT_CSV = 2, /* A file has a header. A record holds the columns in their order. */
    LEAT_FORMAT_RAW = 3, /* A record's value, or a line, is one column. */
} leat_format;

typedef struct leat_source {
    size_t size;
    leat_format format;
    /* As in row.h, and each may end in "from WHERE": a JSON path such as geometry.coordinates.0, a
     * column of a CSV file, or one of $key, $value, $time, $input, $partition, $offset and
     * $header.NAME. A missing field is null. With no columns the format is raw, and they are
     * "key binary from $key, value binary from $value". */
    const char *columns;
    const char *time_zone; /* Of times that do not give their offset: UTC. */
    /* What a time that is a bare number counts: "s", "ms", "us" or "ns". By default that is judged
     * by its size, and a number that could be before March 1973 is a bad row. */
    const char *time_unit;
    const char *date_order; /* Of 01/02/2024: "dmy" or "mdy". */
    char delimiter;         /* Of CSV: found out in a file, and a comma in a record. */

    /* The column that holds event time: a timestamp, or an integer of milliseconds. Without it,
     * that is the record's timestamp. */
    const char *time;
    bool ingestion_time; /* Event time is the time of reading, and nothing is late. */
    /* Either of these gives each partition a watermark: the greatest time that it has shown, less
     * the delay. With neither, nothing is late, and event time moves only when the input ends. */
    int64_t max_delay_ms;
    bool in_order; /* A delay of 0. */
    /* A partition that has been read to its end, and then had nothing for this long, stops holding
     * time back. While all are so, event time moves on with the clock, and the last window appears.
     * What comes afterwards may be late. By default no partition is ever idle. */
    int64_t idle_ms;

    /* These are for topics. */
    leat_where from; /* Where a new job starts. Partitions added later start at 0. */
    bool until_end;  /* The input ends where each partition did at the first start. */
    /* Adds the boolean column "tombstone", which is true for a record whose value is null. Such a
     * record then gives a row, with the record's own time and nulls for what its value would hold.
     */
    bool tombstones;
    const char *brokers;        /* Another cluster than the job's. */
    const leat_options *client; /* For that cluster. Borrowed until the pipeline is freed. */
} leat_source;
#define LEAT_SOURCE(...) (&(leat_source){.size = sizeof(leat_source), __VA_ARGS__})

/* `topics` is as for leat_subscribe(). Only committed records are read. In JSON and CSV, a record
 * whose value is null or blank is passed over, and counted as filtered; but see `tombstones`. */
LEAT_API leat_stream *leat_from_topic(leat_pipeline *pipeline, const char *topics,
                                      const leat_source *options);

#ifdef __cplusplus
}
#endif

#endif
