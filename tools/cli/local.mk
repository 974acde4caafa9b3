# What the commands share.
libcli_la_SOURCES += \
	tools/cli/command.c tools/cli/command.h \
	tools/cli/flags.c tools/cli/flags.h \
	tools/cli/help.c tools/cli/help.h \
	tools/cli/listing.c tools/cli/listing.h \
	tools/cli/output.c tools/cli/output.h \
	tools/cli/progress.c tools/cli/progress.h \
	tools/cli/render.c tools/cli/render.h \
	tools/cli/session.c tools/cli/session.h \
	tools/cli/signals.c tools/cli/signals.h

# The commands.

# The one program. It holds all our code, so it runs without libleat installed.
#bin_PROGRAMS += leat
#leat_SOURCES = tools/cli/main.c
#leat_LDADD = $(ALL_LIBS)
