/* Mends damaged batches with another replica's (R11). Leaders and followers alike ask, and answer.
 * A replica can help if it has the same epoch at the end of the range, for then its log is the same
 * up to there. Each is asked in turn, for as long as the damage is there. One repair is under way
 * at a time. Lives on the control loop. */
#pragma once

#include "broker/replica/message.h"
#include "broker/replica/replication.h"

struct link;

struct repairer *repairer_new(struct replication *replication);
void repairer_free(struct repairer *repairer);

/* From any thread. */
void repairer_report(struct repairer *repairer, struct partition *partition, int64_t from,
                     int64_t to);
/* On the link's loop: MESSAGE_ASK_REPAIR or MESSAGE_REPAIR. */
void repairer_receive(struct repairer *repairer, struct link *link, const struct message *message);
