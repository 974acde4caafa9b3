/* Feeds a topic's source in a run that is not a job. One survey of the source's topics is shared by
 * its tasks, each of which has a tap on the partitions that it owns. */
#pragma once

#include "client/stream/io/source.h"

struct topic_survey;
struct topic_tap;

/* Finds the partitions, and where each starts and ends. LEAT_NOT_FOUND if a topic is missing. */
MUST_USE leat_status topic_survey_take(leat_client *client, const struct vertex *vertex,
                                       uint32_t width, struct topic_survey **survey,
                                       leat_error *err);
void topic_survey_free(struct topic_survey *survey);

/* After the flow's first tick. A failure, here or later, is the flow's. */
struct topic_tap *topic_tap_open(leat_client *client, struct topic_survey *survey,
                                 struct source *source);
void topic_tap_close(struct topic_tap *tap);
/* Pushes a batch, if there is one. `now_ms` is by the steady clock. */
enum poll_result topic_tap_poll(struct topic_tap *tap, int64_t now_ms);
/* When to poll again even if the client's descriptor stays quiet, or END_OF_TIME. */
int64_t topic_tap_wake_ms(const struct topic_tap *tap);
