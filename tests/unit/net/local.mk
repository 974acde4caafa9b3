#check_PROGRAMS += test-net
#TESTS += test-net
#test_net_LDADD = $(HARNESS_LIBS) $(COMMON_LIBS)
#test_net_SOURCES =
