check_PROGRAMS += test-mirror
TESTS += test-mirror
test_mirror_LDADD = $(HARNESS_LIBS) $(ALL_LIBS)
test_mirror_SOURCES = tests/unit/mirror/shifts_test.c
