#check_PROGRAMS += test-replica
#TESTS += test-replica
#test_replica_LDADD = $(HARNESS_LIBS) $(BROKER_LIBS)
#test_replica_SOURCES =
