#check_PROGRAMS += test-gateway
#TESTS += test-gateway
#test_gateway_LDADD = $(HARNESS_LIBS) $(ALL_LIBS)
#test_gateway_SOURCES =
