/* A Fetch in progress. fetch_plan.c decides which partitions are read and reported, fetch_source.c
 * what each gives, and fetch.c when to read and when to reply. */
#pragma once

#include "broker/api/held_topics.h"

/* One partition that is read. */
struct source {
    const struct topic *topic;
    struct partition *partition;
    const struct fetch_request_partition *asked;
    struct fetch_response_partition *response;
    struct log_batches batches;
    /* As the last read found them. */
    uint64_t appended_bytes; /* The log's, at most. */
    int32_t leader_epoch;
    bool settled;
    struct watch watch;
};

struct fetch {
    struct request *request;
    struct fetch_session *session; /* NULL if there is none, and once the reply is complete. */
    bool planned;
    struct arena later_plan; /* The first lies in the request's arena. */
    struct held_topics topics;
    struct source *sources;
    size_t count;
    size_t next; /* The source to read next. */
    size_t bytes;
    bool has_lease;
    bool must_reply;    /* Waiting would not help, or is over. */
    bool may_be_behind; /* An error might be due to a change that this node has yet to hear of. */
    struct arena abort_lists; /* Apart from the request's, since each read makes them anew. */
    struct waiter waiter;
};

/* Takes in what has changed in the session, and says whether that calls for a new plan. */
bool fetch_gather(struct fetch *fetch);
/* Finds the sources, and lays out the reply. An earlier plan holds no records and no watches. */
void fetch_plan(struct fetch *fetch);
/* Tells the session what was read, and takes out of the reply what the consumer knows. */
void fetch_conclude(struct fetch *fetch);

bool fetch_is_in_clients_rack(const struct request *request);
void fetch_fail(struct fetch *fetch, struct fetch_response_partition *response, int16_t error);
/* Fills in the source's part of the reply. False if it would have had to wait for the disk. */
bool fetch_read_source(struct fetch *fetch, struct source *source, size_t budget, bool cached_only);
