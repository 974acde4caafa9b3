check_PROGRAMS += test-quorum
TESTS += test-quorum
test_quorum_LDADD = $(HARNESS_LIBS) libsim.la $(BROKER_LIBS)
test_quorum_SOURCES = \
	tests/unit/quorum/cluster.c \
	tests/unit/quorum/cluster.h \
	tests/unit/quorum/election_test.c \
	tests/unit/quorum/files_test.c \
	tests/unit/quorum/gathering_test.c \
	tests/unit/quorum/log_test.c \
	tests/unit/quorum/node.c \
	tests/unit/quorum/property_test.c \
	tests/unit/quorum/rig.c \
	tests/unit/quorum/rig.h
