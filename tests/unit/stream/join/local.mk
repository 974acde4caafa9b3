check_PROGRAMS += test-stream-join
TESTS += test-stream-join
test_stream_join_LDADD = $(STREAM_TEST_LIBS)
test_stream_join_SOURCES = \
	tests/unit/stream/join/interval_test.c \
	tests/unit/stream/join/property_test.c \
	tests/unit/stream/join/sides.c \
	tests/unit/stream/join/sides.h \
	tests/unit/stream/join/table_test.c \
	tests/unit/stream/join/window_test.c
