check_PROGRAMS += test-stream-pattern
TESTS += test-stream-pattern
test_stream_pattern_LDADD = $(STREAM_TEST_LIBS)
test_stream_pattern_SOURCES = \
	tests/unit/stream/pattern/limits_test.c \
	tests/unit/stream/pattern/naive.c \
	tests/unit/stream/pattern/naive.h \
	tests/unit/stream/pattern/pattern_test.c \
	tests/unit/stream/pattern/property_test.c \
	tests/unit/stream/pattern/search.c \
	tests/unit/stream/pattern/search.h
