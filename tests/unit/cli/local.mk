#check_PROGRAMS += test-cli
#TESTS += test-cli
#test_cli_LDADD = $(HARNESS_LIBS) $(ALL_LIBS)
#test_cli_SOURCES =
