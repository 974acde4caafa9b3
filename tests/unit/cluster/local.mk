#check_PROGRAMS += test-cluster
#TESTS += test-cluster
#test_cluster_LDADD = $(HARNESS_LIBS) $(BROKER_LIBS)
#test_cluster_SOURCES =
