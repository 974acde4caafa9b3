check_PROGRAMS += test-stream-job
TESTS += test-stream-job
test_stream_job_LDADD = $(STREAM_TEST_LIBS)
test_stream_job_SOURCES = \
	tests/unit/stream/job/ledger_test.c \
	tests/unit/stream/job/policy_test.c \
	tests/unit/stream/job/stored_test.c

# The runtime from end to end. tests/system/test_job_runtime.py starts a broker and runs it.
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
