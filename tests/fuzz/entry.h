/* What libFuzzer calls with each input. */
#pragma once

#include "tests/unit/wire/properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
