check_PROGRAMS += test-group
TESTS += test-group
test_group_LDADD = $(HARNESS_LIBS) libsim.la $(BROKER_LIBS)
test_group_SOURCES = \
	tests/unit/group/admin_test.c \
	tests/unit/group/clients.c \
	tests/unit/group/clients.h \
	tests/unit/group/failover_test.c \
	tests/unit/group/load_test.c \
	tests/unit/group/offsets_test.c \
	tests/unit/group/random_test.c \
	tests/unit/group/rebalance_test.c \
	tests/unit/group/records_test.c \
	tests/unit/group/rig.c \
	tests/unit/group/rig.h \
	tests/unit/group/static_test.c
