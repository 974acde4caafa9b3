libcli_la_SOURCES +=

# The one program. It holds all our code, so it runs without libleat installed.
#bin_PROGRAMS += leat
#leat_SOURCES = tools/cli/main.c
#leat_LDADD = $(ALL_LIBS)
