# Simulated time, workers and disk. Unit tests link these too.
check_LTLIBRARIES += libsim.la
libsim_la_SOURCES = \
	tests/sim/disk.c tests/sim/disk.h tests/sim/disk_internal.h \
	tests/sim/disk_blocks.c tests/sim/disk_names.c \
	tests/sim/schedule.c tests/sim/schedule.h \
	tests/sim/workers.c tests/sim/workers.h
