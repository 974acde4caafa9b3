check_PROGRAMS += test-storage
TESTS += test-storage
test_storage_LDADD = $(HARNESS_LIBS) libsim.la $(STORAGE_LIBS)
test_storage_SOURCES = \
	tests/unit/storage/cleaner_model_test.c \
	tests/unit/storage/cleaner_test.c \
	tests/unit/storage/cut_test.c \
	tests/unit/storage/damage_test.c \
	tests/unit/storage/history_test.c \
	tests/unit/storage/identity_test.c \
	tests/unit/storage/key_map_test.c \
	tests/unit/storage/log_test.c \
	tests/unit/storage/overlap_test.c \
	tests/unit/storage/repair_test.c \
	tests/unit/storage/rig.c \
	tests/unit/storage/rig.h
