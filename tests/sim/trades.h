/* The history's transactions. A trade is one that libleat made, and these rules hold for it:
 *   H8   It has one outcome, whether an answer, a record, a marker or a group's offset shows it.
 *   H9   It commits, and its records show, only once its producer has asked for that.
 *   H10  A group's stable offset is that of the last committed trade that had one.
 *   H11  It ends, so that the last stable offset reaches the end of each log.
 *   H12  None fails for a batch that is out of sequence, unless its partition has lost records.
 *   H13  None commits if its producer asks for that after a successor has been granted the id.
 *   H14  Copiers copy each record exactly once. See copiers.c.
 * Its records are the history's like any others, so H1 to H7 hold for them too. */
#pragma once

#include "common/base/arena.h"
#include "common/wire/batch.h"
#include "common/wire/messages.h"

struct history;
struct sent;

enum outcome {
    UNDECIDED,
    COMMITTED,
    ABORTED,
};

struct trade {
    size_t number;
    size_t account; /* Stands for its transactional id, and for the group of the same name. */
    int64_t begun_us;
    bool has_offset; /* Whose metadata is `number`. */
    bool has_records;
    bool has_originals;
    bool is_fenced;
    bool has_failed; /* One of its records has. */
    bool commit_asked;
    bool left_unknown; /* Its producer asked to commit, and never heard. */
    bool unpromised;   /* A coordinator may have lost records while it was under way. */
    enum outcome outcome;
    uint64_t committed_step; /* When that was first known. */
};

struct copy {
    const struct sent *original;
    const struct trade *trade;
};

struct trades {
    VECTOR(struct copy) copies;
    VECTOR(struct trade *) all; /* By number. */
    size_t finished;            /* So many of the first have all their markers. */
    bool coordinators_lost;     /* They have lost records, so that H10 and H11 are off. */
    bool ids_expire;            /* Soon, so that a producer that was fenced may come back. */
    uint64_t unknown_commits;   /* Of those left unknown, as readers found them. */
    uint64_t unknown_aborts;
};

struct trade *trade_begin(struct history *history, size_t account);
/* `witness` says what showed the outcome. */
void trade_settle(struct history *history, struct trade *trade, enum outcome outcome,
                  const char *witness);
void trade_see_refusal(struct history *history, const struct sent *sent, const leat_error *error);
/* The account's stable offset is from trade `number`, or with -1 there is none. With `all_ended`,
 * no transaction was under way when it was asked for. */
void trades_see_offset(struct history *history, size_t account, uint64_t asked_step, int64_t number,
                       bool all_ended);
void trades_lose_coordinators(struct trades *trades);

/* Reads a Fetch's list as Kafka's consumers do. Call it for each batch in turn: an entry is struck
 * out once its marker has gone by. */
bool batch_is_listed(const uint8_t *batch, const struct batch_header *header,
                     struct aborted_transaction_array aborted);
leat_bytes batches_after(leat_bytes batches, const struct batch_header *first);
/* What the producer's first marker among the batches says. */
enum outcome outcome_by_marker(leat_bytes batches, int64_t producer_id);
