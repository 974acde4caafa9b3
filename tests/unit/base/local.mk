#check_PROGRAMS += test-base
#TESTS += test-base
#test_base_LDADD = $(HARNESS_LIBS) $(COMMON_LIBS)
#test_base_SOURCES =
