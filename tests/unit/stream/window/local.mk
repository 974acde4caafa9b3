check_PROGRAMS += test-stream-window
TESTS += test-stream-window
test_stream_window_LDADD = $(STREAM_TEST_LIBS)
test_stream_window_SOURCES = \
	tests/unit/stream/window/aggregate_test.c \
	tests/unit/stream/window/story.c \
	tests/unit/stream/window/story.h \
	tests/unit/stream/window/exact_test.c \
	tests/unit/stream/window/grid_test.c \
	tests/unit/stream/window/own_test.c \
	tests/unit/stream/window/property_test.c \
	tests/unit/stream/window/trial.c \
	tests/unit/stream/window/trial.h \
	tests/unit/stream/window/trigger_test.c \
	tests/unit/stream/window/window_test.c
