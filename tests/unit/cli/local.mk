check_PROGRAMS += test-cli
TESTS += test-cli
test_cli_LDADD = $(HARNESS_LIBS) $(ALL_LIBS)
test_cli_SOURCES = \
	tests/unit/cli/bench_load_test.c \
	tests/unit/cli/diagnosis_test.c \
	tests/unit/cli/render_test.c \
	tests/unit/cli/where_test.c
