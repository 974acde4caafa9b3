#check_PROGRAMS += test-group
#TESTS += test-group
#test_group_LDADD = $(HARNESS_LIBS) $(BROKER_LIBS)
#test_group_SOURCES =
