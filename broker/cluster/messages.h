/* The frames between members and the controller. */
#pragma once

#include "broker/cluster/entry.h"

/* Longer lists are sent in several frames, so that none holds up a heartbeat. */
#define MAX_MESSAGE_ROWS 2048

#define STRUCT WIRE_DECLARE
#include "broker/cluster/messages.def"
#undef STRUCT
