check_PROGRAMS += test-client
TESTS += test-client
test_client_LDADD = libsim.la $(HARNESS_LIBS) $(CLIENT_LIBS)
test_client_SOURCES = \
	tests/unit/client/assignor_test.c \
	tests/unit/client/cluster_test.c \
	tests/unit/client/failover_test.c \
	tests/unit/client/hanging_test.c \
	tests/unit/client/lane_test.c \
	tests/unit/client/mock.c \
	tests/unit/client/mock.h \
	tests/unit/client/mock_group.c \
	tests/unit/client/options_test.c \
	tests/unit/client/partitioner_test.c \
	tests/unit/client/reading_test.c
