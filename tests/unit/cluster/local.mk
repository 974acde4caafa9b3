check_PROGRAMS += test-cluster
TESTS += test-cluster
test_cluster_CPPFLAGS = $(AM_CPPFLAGS) -DDOCS_FOLDER='"$(abs_top_srcdir)/docs"'
test_cluster_LDADD = $(HARNESS_LIBS) libsim.la $(BROKER_LIBS)
test_cluster_SOURCES = \
	tests/unit/cluster/assignment_test.c \
	tests/unit/cluster/controller_test.c \
	tests/unit/cluster/formats_test.c \
	tests/unit/cluster/history_test.c \
	tests/unit/cluster/manual_test.c \
	tests/unit/cluster/metadata_test.c \
	tests/unit/cluster/requests_test.c \
	tests/unit/cluster/rig.c \
	tests/unit/cluster/rig.h \
	tests/unit/cluster/sandbox.c \
	tests/unit/cluster/sandbox.h \
	tests/unit/cluster/settings_test.c \
	tests/unit/cluster/spread_test.c \
	tests/unit/cluster/support.h \
	tests/unit/cluster/survey_test.c
