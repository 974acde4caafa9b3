check_PROGRAMS += test-api
TESTS += test-api
test_api_LDADD = $(HARNESS_LIBS) libsim.la $(BROKER_LIBS)
test_api_SOURCES = \
	tests/unit/api/consumer.c \
	tests/unit/api/consumer.h \
	tests/unit/api/coordinators_test.c \
	tests/unit/api/fetch_cache_test.c \
	tests/unit/api/fetch_session_test.c \
	tests/unit/api/forwarding_test.c \
	tests/unit/api/live_settings_test.c \
	tests/unit/api/mirror_test.c \
	tests/unit/api/overview_test.c \
	tests/unit/api/process.c \
	tests/unit/api/process.h \
	tests/unit/api/records_test.c \
	tests/unit/api/requests.c \
	tests/unit/api/requests.h \
	tests/unit/api/trio.c \
	tests/unit/api/trio.h \
	tests/unit/api/txn_requests_test.c
