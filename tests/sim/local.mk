# Simulated time, workers, disk, loops and network. Unit tests link these too.
check_LTLIBRARIES += libsim.la
libsim_la_SOURCES = \
	tests/sim/disk.c tests/sim/disk.h tests/sim/disk_internal.h \
	tests/sim/disk_blocks.c tests/sim/disk_names.c \
	tests/sim/loop.c tests/sim/loop_internal.h \
	tests/sim/network.c tests/sim/network.h \
	tests/sim/schedule.c tests/sim/schedule.h \
	tests/sim/workers.c tests/sim/workers.h
