EXTRA_DIST += tests/system

# libleat from end to end. pytest starts a broker and runs it; see tests/support/library.py.
if HAVE_TESTING
check_PROGRAMS += library-checks
library_checks_LDADD = $(HARNESS_LIBS) $(CLIENT_LIBS)
library_checks_SOURCES = \
	tests/system/library/admin_test.c \
	tests/system/library/consuming_test.c \
	tests/system/library/groups_test.c \
	tests/system/library/inspecting_test.c \
	tests/system/library/outages_test.c \
	tests/system/library/producing_test.c \
	tests/system/library/stage.c \
	tests/system/library/stage.h \
	tests/system/library/transactions_test.c

# The job runtime from end to end. test_job_runtime.py starts a broker and runs it.
check_PROGRAMS += job-runtime-checks
job_runtime_checks_LDADD = $(HARNESS_LIBS) $(STREAM_LIBS)
job_runtime_checks_SOURCES = \
	tests/system/job_runtime/changes_test.c \
	tests/system/job_runtime/inputs_test.c \
	tests/system/job_runtime/recovery_test.c \
	tests/system/job_runtime/tables_test.c \
	tests/system/job_runtime/volume_test.c \
	tests/system/job_runtime/works.c tests/system/job_runtime/works.h \
	tests/system/library/stage.c tests/system/library/stage.h
endif

# A stream job whose options come from its arguments; see tests/system/job_rig.py.
check_PROGRAMS += job-program
job_program_SOURCES = tests/system/job_program.c
job_program_LDADD = $(STREAM_LIBS)

# A pipeline from its arguments, for test_stream_files.py.
check_PROGRAMS += flow-runner
flow_runner_LDADD = $(STREAM_LIBS)
flow_runner_SOURCES = tests/system/stream/flow_runner.c

.PHONY: system-programs
system-programs: library-checks job-runtime-checks job-program flow-runner
