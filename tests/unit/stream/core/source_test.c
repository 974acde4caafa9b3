#include "tests/unit/stream/rig.h"
