check_PROGRAMS += test-wire
TESTS += test-wire
test_wire_LDADD = $(HARNESS_LIBS) $(COMMON_LIBS)
test_wire_SOURCES = \
	tests/unit/wire/batch_test.c \
	tests/unit/wire/codec_test.c \
	tests/unit/wire/compression_test.c \
	tests/unit/wire/properties.c \
	tests/unit/wire/properties.h \
	tests/unit/wire/round_trip_test.c \
	tests/unit/wire/samples.c \
	tests/unit/wire/samples.h
