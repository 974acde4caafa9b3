check_PROGRAMS += test-format
TESTS += test-format
test_format_LDADD = $(HARNESS_LIBS) $(FORMAT_LIBS)
test_format_SOURCES = \
	tests/unit/format/column_batch_test.c \
	tests/unit/format/csv_test.c \
	tests/unit/format/decodings.c \
	tests/unit/format/decodings.h \
	tests/unit/format/json_test.c \
	tests/unit/format/lines_test.c \
	tests/unit/format/number_test.c \
	tests/unit/format/reader_property_test.c \
	tests/unit/format/reader_test.c \
	tests/unit/format/stencil_test.c \
	tests/unit/format/time_test.c \
	tests/unit/format/transcript.c \
	tests/unit/format/transcript.h
