#check_PROGRAMS += test-storage
#TESTS += test-storage
#test_storage_LDADD = $(HARNESS_LIBS) $(STORAGE_LIBS)
#test_storage_SOURCES =
