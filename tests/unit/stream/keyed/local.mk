check_PROGRAMS += test-stream-keyed
TESTS += test-stream-keyed
test_stream_keyed_LDADD = $(STREAM_TEST_LIBS)
test_stream_keyed_SOURCES = \
	tests/unit/stream/keyed/async_test.c \
	tests/unit/stream/keyed/inputs_test.c \
	tests/unit/stream/keyed/process_property_test.c \
	tests/unit/stream/keyed/script.c \
	tests/unit/stream/keyed/script.h \
	tests/unit/stream/keyed/state_test.c \
	tests/unit/stream/keyed/timer_test.c \
	tests/unit/stream/keyed/upgrade_test.c
