check_PROGRAMS += test-stream-connect
TESTS += test-stream-connect
test_stream_connect_LDADD = libsim.la $(STREAM_TEST_LIBS)
test_stream_connect_SOURCES = \
	tests/unit/stream/connect/callbacks_test.c \
	tests/unit/stream/connect/desk.c \
	tests/unit/stream/connect/desk.h \
	tests/unit/stream/connect/files_test.c \
	tests/unit/stream/connect/follow_test.c \
	tests/unit/stream/connect/local_test.c \
	tests/unit/stream/connect/parts_test.c \
	tests/unit/stream/connect/sinks_test.c \
	tests/unit/stream/connect/socket_test.c
