#check_PROGRAMS += test-client
#TESTS += test-client
#test_client_LDADD = $(HARNESS_LIBS) $(CLIENT_LIBS)
#test_client_SOURCES =
