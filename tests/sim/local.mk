# Simulated time, workers, disk, loops and network. Unit tests link these too.
check_LTLIBRARIES += libsim.la
libsim_la_SOURCES = \
	tests/sim/disk.c tests/sim/disk.h tests/sim/disk_internal.h \
	tests/sim/disk_blocks.c tests/sim/disk_names.c \
	tests/sim/loop.c tests/sim/loop_internal.h \
	tests/sim/network.c tests/sim/network.h \
	tests/sim/schedule.c tests/sim/schedule.h \
	tests/sim/workers.c tests/sim/workers.h

# The real broker and libleat in that world.
check_PROGRAMS += test-sim
TESTS += test-sim
test_sim_LDADD = libsim.la $(HARNESS_LIBS) libclient.la $(BROKER_LIBS)
test_sim_SOURCES = \
	tests/sim/admin.c tests/sim/audit.c tests/sim/clients.c \
	tests/sim/history.c tests/sim/history.h \
	tests/sim/node.c tests/sim/node.h \
	tests/sim/runs.c tests/sim/runs.h \
	tests/sim/story.c tests/sim/story.h \
	tests/sim/swarm.c tests/sim/swarm.h \
	tests/sim/world.c tests/sim/world.h tests/sim/tallies.def \
	tests/sim/crash_test.c tests/sim/damage_test.c tests/sim/disk_test.c \
	tests/sim/folder_test.c tests/sim/planted_test.c tests/sim/swarm_test.c
