/* The producer. Application threads add records to parcels (send.c); the loop takes parcels to
 * brokers (sender.c) and reports what became of them (producer.c).
 *   R1  Every record accepted gets exactly one report.
 *   R2  A parcel holds its place in the pool until it has been reported. */
#pragma once

#include "client/core/wait.h"
#include "client/producer/lane.h"

/* A topic, as the producer sees it. */
struct outlet {
    struct producer *producer;
    struct topic *topic;
    VECTOR(struct lane *) lanes; /* By partition; NULL until one is used. */
    struct lane *sticky;         /* Where records without a key are going. */
    size_t parcel_bytes;         /* The limit on a parcel; lowered if the broker's is lower. */
    uint64_t serial;

    /* While a send is searching for its partition. */
    uint64_t ticket; /* Of the metadata that it waits for, or 0. */
    unsigned answers;
    int64_t wanted_since_ms;
};

struct producer {
    struct part part;
    leat_client *client;
    struct table outlets;
    struct outlet *recent;
    struct list active;     /* Lanes that hold parcels. */
    struct list unreported; /* Parcels, by serial. */
    struct pool pool;
    size_t token_bytes;
    struct buffer headers; /* Scratch for leat_send(). */
    struct timespec tick;  /* The coarse clock when `wall_ms` was read. */
    int64_t wall_ms;

    uint64_t flush_serial; /* Parcels before this one do not linger. */
    bool starved;          /* A send found the pool full, so none does. */
    int64_t linger_end_ms; /* There will be a turn by then. */
    int64_t search_end_ms; /* Senders are woken then, to give up. */
    int64_t idle_since_ms;
    leat_error first_failure; /* Since the last flush that gave one. */
    uint64_t failed_records;

    struct links links;
    struct packer packer;
    VECTOR(struct parcel *) picked;
    int64_t id; /* -1 until a broker has given one. */
    int16_t epoch;
    bool wants_id;
    bool asking_for_id;
    const struct link *id_asked_of;
    struct backoff id_backoff;
    leat_error id_error;
    struct transaction *transaction; /* NULL without a transactional id. It gets the id instead. */
};

/* Made on first use. */
struct producer *producer_of(leat_client *client);
struct outlet *producer_add_outlet(struct producer *producer, const char *topic);
struct lane *outlet_lane(struct outlet *outlet, int32_t partition);

/* Settles a parcel that is not in flight as failed. */
void producer_fail(struct parcel *parcel, const leat_error *error);
void producer_fail_waiting(struct lane *lane, const leat_error *error);
/* Adds to a timeout's message how many records are waiting, and why. */
void producer_explain_wait(const struct producer *producer, leat_error *err);
/* In a turn: sends whatever is due. Releases the lock while it compresses. */
void sender_step(struct producer *producer);
