check_PROGRAMS += test-base
TESTS += test-base
test_base_LDADD = libsim.la $(HARNESS_LIBS) $(COMMON_LIBS)
test_base_SOURCES = \
	tests/unit/base/bytes_test.c \
	tests/unit/base/fs_test.c \
	tests/unit/base/pattern_test.c \
	tests/unit/base/table_test.c \
	tests/unit/base/text_test.c \
	tests/unit/base/thread_pool_test.c
