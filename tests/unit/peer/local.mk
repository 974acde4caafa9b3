check_PROGRAMS += test-peer
TESTS += test-peer
test_peer_LDADD = libsim.la $(HARNESS_LIBS) $(BROKER_LIBS)
test_peer_SOURCES = \
	tests/unit/peer/admission_test.c \
	tests/unit/peer/frame_test.c \
	tests/unit/peer/sessions_test.c
