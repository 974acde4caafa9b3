check_PROGRAMS += test-stream-core
TESTS += test-stream-core
test_stream_core_LDADD = $(STREAM_TEST_LIBS)
test_stream_core_SOURCES = \
	tests/unit/stream/core/dataflow_test.c \
	tests/unit/stream/core/plan_test.c \
	tests/unit/stream/core/sink_test.c \
	tests/unit/stream/core/source_test.c \
	tests/unit/stream/core/state_test.c \
	tests/unit/stream/core/upsert_test.c
