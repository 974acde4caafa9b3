/* A time zone's offsets through history. The C library knows one zone per process, set through the
 * environment, which a library may not touch; so we read the zone files (RFC 8536) ourselves.
 * A zone never changes once made, and NULL is UTC everywhere. */
#pragma once

#include "common/base/bytes.h"

struct time_zone;

/* "UTC", an offset such as "+05:30", or a name such as "Europe/Paris", which is looked up under
 * $TZDIR or /usr/share/zoneinfo. */
MUST_USE leat_status time_zone_open(const char *name, struct time_zone **zone, leat_error *err);
/* From the bytes of a zone file. */
MUST_USE leat_status time_zone_decode(leat_bytes file, struct time_zone **zone, leat_error *err);
void time_zone_free(struct time_zone *zone);

/* Seconds east of UTC at an instant. */
int time_zone_offset_s(const struct time_zone *zone, int64_t utc_s);
/* The instant at which the zone's clocks show `local_s`. Of an hour that occurs twice this is the
 * first; a time that is skipped is read by the clocks from before the change. */
int64_t time_zone_to_utc_s(const struct time_zone *zone, int64_t local_s);
