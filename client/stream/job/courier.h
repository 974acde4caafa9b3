/* A client that takes any record at once. What its buffer has no room for waits in a queue, which
 * the owner bounds by making no more while there is any. */
#pragma once

#include "client/stream/job/ledger.h"
#include "client/stream/job/record_queue.h"
#include "client/stream/job/site.h"

#define NO_RECEIPT SIZE_MAX

/* Zero is closed. */
struct courier {
    struct site *site;
    leat_client *client;
    struct receipts *receipts;
    bool holds_back; /* While it is set, all that is sent stays in the queue. */
    struct record_queue queue;
};

/* A client with the user's options, as far as a job can honour them. `given` may be NULL. */
MUST_USE leat_status courier_open(struct courier *courier, struct site *site, const char *brokers,
                                  const leat_options *given, const char *transactional_id,
                                  size_t receipt_count, struct bell bell, leat_error *err);
void courier_close(struct courier *courier);

/* `topic` must outlive the courier. */
MUST_USE leat_status courier_send(struct courier *courier, const char *topic,
                                  const leat_record *record, leat_error *err);
/* To one of the job's own topics. Its offset is noted under `receipt`, unless that is NO_RECEIPT.
 */
MUST_USE leat_status courier_put(struct courier *courier, const char *topic, int32_t partition,
                                 leat_bytes value, int64_t time_ms, size_t receipt,
                                 leat_error *err);
MUST_USE leat_status courier_put_note(struct courier *courier, const char *topic,
                                      const struct note *note, size_t receipt, leat_error *err);
/* The offset of the latest record acknowledged under it, or LEAT_NO_OFFSET. */
int64_t courier_receipt(const struct courier *courier, size_t receipt);

/* LEAT_OK once the queue is empty. */
MUST_USE leat_status courier_drain(struct courier *courier, leat_error *err);
/* LEAT_OK once every record has been acknowledged. */
MUST_USE leat_status courier_flush(struct courier *courier, leat_error *err);
