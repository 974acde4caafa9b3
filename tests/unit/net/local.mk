check_PROGRAMS += test-net
TESTS += test-net
test_net_LDADD = libsim.la $(HARNESS_LIBS) $(COMMON_LIBS)
test_net_SOURCES = \
	tests/unit/net/address_test.c \
	tests/unit/net/connection_test.c \
	tests/unit/net/event_loop_test.c
