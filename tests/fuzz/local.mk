# libFuzzer's entry points. They need clang; `tools/check fuzz` builds and runs fuzz-NAME for each
# NAME.c in this folder.
EXTRA_PROGRAMS += fuzz-batches fuzz-json_rows fuzz-requests
FUZZ_FILES = tests/fuzz/entry.h tests/unit/wire/properties.c
FUZZ_FLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

fuzz_batches_SOURCES = tests/fuzz/batches.c $(FUZZ_FILES)
fuzz_batches_LDFLAGS = $(FUZZ_FLAGS)
fuzz_batches_LDADD = $(COMMON_LIBS)

fuzz_json_rows_SOURCES = tests/fuzz/json_rows.c tests/fuzz/entry.h tests/unit/format/decodings.c
fuzz_json_rows_LDFLAGS = $(FUZZ_FLAGS)
fuzz_json_rows_LDADD = $(FORMAT_LIBS)

fuzz_requests_SOURCES = tests/fuzz/requests.c $(FUZZ_FILES)
fuzz_requests_LDFLAGS = $(FUZZ_FLAGS)
fuzz_requests_LDADD = $(COMMON_LIBS)
