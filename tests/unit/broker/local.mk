#check_PROGRAMS += test-broker
#TESTS += test-broker
#test_broker_LDADD = $(HARNESS_LIBS) $(BROKER_LIBS)
#test_broker_SOURCES =
