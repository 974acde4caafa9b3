/* How much of the machine this process may use, within the limits of its control group. */
#pragma once

#include "common/base/base.h"

size_t process_cores(void);
uint64_t process_memory_bytes(void);
