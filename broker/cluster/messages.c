#include "broker/cluster/messages.h"

#define STRUCT WIRE_DEFINE
#include "broker/cluster/messages.def"
#undef STRUCT
