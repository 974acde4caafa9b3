#check_PROGRAMS += test-wire
#TESTS += test-wire
#test_wire_LDADD = $(HARNESS_LIBS) $(COMMON_LIBS)
#test_wire_SOURCES =
