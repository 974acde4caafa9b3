/* A lane: one partition's parcels in order, and the rules that store each once and in that order.
 * It does no I/O; the sender carries out what it says. The head is the first parcel not settled.
 *   Q1  Parcels leave in order, over one link at a time. After a setback nothing leaves until all
 *       in flight are answered, and then it starts again from the head.
 *   Q2  A broker that does not know our epoch may accept any sequence number. So one parcel goes
 *       at a time until it has acknowledged one; and always, without idempotence.
 *   Q3  A parcel that may be in the log keeps its sequence number, so that a retry is recognised.
 *       Numbers are given anew, under a higher epoch, only once the head is known not to be there.
 *   Q4  An error counts only for the head. Behind it, the error may be the head's doing.
 *   Q5  Once an attempt may have stored a parcel, no later refusal takes that back.
 *   Q6  Q2's proof holds for one topic id. So requests name that where the broker allows, or a
 *       parcel could be first into a new topic of the same name, ahead of one that is refused.
 *   Q7  A transactional lane never raises its epoch, but starts again under each that it is given.
 *       So Q3's numbers are given anew under the same one, and only if none may be in the log. */
#pragma once

#include "client/producer/parcel.h"

struct lane {
    struct outlet *outlet;
    int32_t partition;
    struct parcel *open;   /* The last parcel, while it takes records. */
    size_t usual_capacity; /* The block that the last parcel came to need. */
    struct list parcels;
    struct list in_active;

    struct link *link; /* The one last used. */
    unsigned in_flight;
    bool set_back;
    struct backoff backoff;
    int32_t leader_epoch;   /* That the last parcel was sent in. A later one ends the backoff. */
    leat_error *last_error; /* Of the attempts since the last success, or NULL. */

    int64_t producer_id; /* -1 until a parcel needs one. */
    int16_t epoch;
    int32_t next_sequence;
    bool proven;   /* Q2 */
    bool has_gap;  /* A numbered parcel has failed, so the next number will not do. */
    bool renumber; /* Q3 */
    int64_t answered_ms;
    uint32_t incarnation;
    bool transactional;   /* Q7 */
    uint64_t enrolled_in; /* The serial of the last transaction that it was added to. */
};

void lane_init(struct lane *lane, struct outlet *outlet, int32_t partition);
struct parcel *lane_head(const struct lane *lane);
/* The parcel that may be sent next, or NULL. */
struct parcel *lane_next(struct lane *lane);
/* Gives that parcel a number unless it has one. `producer_id` is taken if the lane lacks one, or
 * has run out of epochs. False if it will not do: it is -1, or the one that ran out; or
 * under Q7, the numbers have a gap. */
bool lane_number(struct lane *lane, struct parcel *parcel, int64_t producer_id, int16_t epoch);
void lane_note_sent(struct lane *lane, struct parcel *parcel);

enum verdict {
    VERDICT_STORED,
    VERDICT_RETRY,
    VERDICT_FAIL, /* The caller settles the parcel with lane_note_failed(). */
};

/* `error` is the broker's, or KAFKA_NETWORK_EXCEPTION if no answer came. */
enum verdict lane_note_answer(struct lane *lane, struct parcel *parcel, int error, bool from_leat);
/* For a parcel that is not in flight. */
void lane_note_failed(struct lane *lane, struct parcel *parcel);
