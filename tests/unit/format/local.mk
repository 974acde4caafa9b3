#check_PROGRAMS += test-format
#TESTS += test-format
#test_format_LDADD = $(HARNESS_LIBS) $(FORMAT_LIBS)
#test_format_SOURCES =
