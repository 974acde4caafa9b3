/* Kafka's error numbers. */
#pragma once

#include "common/base/base.h"

/* KAFKA_ and then Kafka's own name for each: KAFKA_NONE, KAFKA_OFFSET_OUT_OF_RANGE... The one
 * that Kafka itself starts with KAFKA_ is KAFKA_STORAGE_ERROR. */
enum kafka_error {
#define KAFKA_ERROR(name, code, ...) KAFKA_##name = (code),
#include "common/wire/kafka_errors.def"
#undef KAFKA_ERROR
};

/* Such as "OFFSET_OUT_OF_RANGE"; "UNKNOWN" for a number that we do not know. */
const char *kafka_error_name(int code);
/* A few words for a person, in lower case. */
const char *kafka_error_text(int code);
bool kafka_error_is_retriable(int code);
/* Retriable, and a sign that the client's view of the cluster is stale. */
bool kafka_error_needs_metadata(int code);
/* Sets the nearest status, the code and `retriable`, with the message "CONTEXT: text (NAME)". */
PRINTF_LIKE(3, 4) leat_status kafka_error_set(leat_error *err, int code, const char *format, ...);
