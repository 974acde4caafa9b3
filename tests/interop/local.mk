EXTRA_DIST += tests/interop

check_PROGRAMS += with-libleat
with_libleat_SOURCES = tests/interop/programs/with_libleat.c
with_libleat_LDADD = $(CLIENT_LIBS)
