check_PROGRAMS += test-stream-job
TESTS += test-stream-job
test_stream_job_LDADD = $(STREAM_TEST_LIBS)
test_stream_job_SOURCES = \
	tests/unit/stream/job/ledger_test.c \
	tests/unit/stream/job/policy_test.c \
	tests/unit/stream/job/stored_test.c
