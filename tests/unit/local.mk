# One program per area. harness.c supplies its main().
check_LTLIBRARIES += libharness.la
libharness_la_SOURCES = tests/unit/harness.c tests/unit/harness.h tests/unit/main.c
HARNESS_LIBS = libharness.la $(TESTING_LIBS)

include tests/unit/base/local.mk
include tests/unit/net/local.mk
include tests/unit/wire/local.mk
include tests/unit/storage/local.mk
include tests/unit/replica/local.mk
include tests/unit/peer/local.mk
include tests/unit/quorum/local.mk
include tests/unit/cluster/local.mk
include tests/unit/group/local.mk
include tests/unit/api/local.mk
include tests/unit/client/local.mk
include tests/unit/format/local.mk
include tests/unit/stream/local.mk
include tests/unit/cli/local.mk
include tests/unit/gateway/local.mk
include tests/unit/mirror/local.mk
