EXTRA_DIST += tests/chaos

check_PROGRAMS += chaos-libleat
chaos_libleat_SOURCES = tests/chaos/programs/libleat.c
chaos_libleat_LDADD = $(CLIENT_LIBS)
