check_PROGRAMS += test-gateway
TESTS += test-gateway
test_gateway_LDADD = $(HARNESS_LIBS) libgateway.la $(COMMON_LIBS)
test_gateway_SOURCES = \
	tests/unit/gateway/gateway_test.c
