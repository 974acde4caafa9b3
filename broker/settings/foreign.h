/* Kafka's broker settings that Leat has no use for, so that an existing file still works. */
#pragma once

#include "common/base/base.h"

enum foreign_kind {
    FOREIGN_UNKNOWN,  /* Not one of Kafka's either. */
    FOREIGN_HARMLESS, /* Passed over with a warning. */
    FOREIGN_SECURITY, /* It asks for a protection that would silently be missing. */
};

enum foreign_kind foreign_setting_kind(const char *name, const char *value);
/* The names in turn, and NULL after the last. Families such as "ssl." are not among them. */
const char *foreign_setting_name(size_t index);
