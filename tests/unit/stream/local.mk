check_LTLIBRARIES += libstreamrig.la
libstreamrig_la_SOURCES = tests/unit/stream/rig.c tests/unit/stream/rig.h
STREAM_TEST_LIBS = libstreamrig.la $(HARNESS_LIBS) $(STREAM_LIBS)

include tests/unit/stream/core/local.mk
include tests/unit/stream/window/local.mk
include tests/unit/stream/keyed/local.mk
include tests/unit/stream/join/local.mk
include tests/unit/stream/pattern/local.mk
include tests/unit/stream/connect/local.mk
include tests/unit/stream/job/local.mk
