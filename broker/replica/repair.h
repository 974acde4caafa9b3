/* Mends damaged batches with another replica's (R11). Leaders and followers alike ask, and answer.
 * A replica can help if it has the same epoch at the end of the range or just after, for then its
 * log is the same up to there. Each is asked in turn, for as long as the damage is there. One
 * repair is under way at a time. Lives on the control loop. */
#pragma once

#include "broker/replica/agreement.h"
#include "broker/replica/message.h"
#include "broker/replica/replication.h"

struct link;

struct repairer *repairer_new(struct replication *replication);
void repairer_free(struct repairer *repairer);

/* From any thread. */
void repairer_report(struct repairer *repairer, struct partition *partition, int64_t from,
                     int64_t to);
/* On the link's loop, for MESSAGE_REPAIR and for MESSAGE_ASK_REPAIR. */
void repairer_receive(struct repairer *repairer, struct link *link, const struct message *reply);
void repair_answer(struct link *link, const struct message *request);

/* The epoch of the offset before `to`, or -1 unless the log has that offset. Takes the partition's
 * lock, so `outline` comes without its epochs. */
int32_t repair_epoch_before(struct partition *partition, int64_t to, struct log_outline *outline);
