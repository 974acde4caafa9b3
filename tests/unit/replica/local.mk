check_PROGRAMS += test-replica
TESTS += test-replica
test_replica_LDADD = $(HARNESS_LIBS) $(BROKER_LIBS)
test_replica_SOURCES = \
	tests/unit/replica/agreement_test.c \
	tests/unit/replica/intake_test.c \
	tests/unit/replica/isr_test.c \
	tests/unit/replica/message_test.c \
	tests/unit/replica/producers_test.c \
	tests/unit/replica/transactions_test.c \
	tests/unit/replica/txn_state_test.c
